//! The operations that look at one tuple at a time, and the one that answers a request.

use gale_engine::{Context, Result, Tuple};
use gale_model::value::{Value, Values};

use super::graph::Role;
use super::step::{Opener, Step, per_batch, per_tuple};
use super::{Stream, add, passing_on};
use crate::Emitter;

fn cloning(
    function: impl FnMut(&Tuple, &mut Emitter) -> Result<()> + Clone + Send + Sync + 'static,
) -> Opener {
    per_tuple(move |_| Ok(function.clone()))
}

impl Stream {
    /// Emits any number of tuples for each one. The emitted values, named `fields`, are appended to the input's.
    pub fn each<F>(&self, fields: impl IntoIterator<Item: Into<String>>, function: F) -> Self
    where
        F: FnMut(&Tuple, &mut Emitter) -> Result<()> + Clone + Send + Sync + 'static,
    {
        self.each_with(fields, move |_| Ok(function.clone()))
    }

    /// As [`each`](Self::each), with a function that each task makes for itself, say to hold a connection or a metric.
    pub fn each_with<F>(
        &self,
        fields: impl IntoIterator<Item: Into<String>>,
        open: impl Fn(&Context) -> Result<F> + Send + Sync + 'static,
    ) -> Self
    where
        F: FnMut(&Tuple, &mut Emitter) -> Result<()> + 'static,
    {
        let appending = per_tuple(move |context| {
            let mut function = open(context)?;
            Ok(move |input: &Tuple, out: &mut Emitter| out.after(input.values(), |out| function(input, out)))
        });
        self.then("each", self.fields_and(fields), appending)
    }

    /// Emits any number of tuples, with these fields alone, for each one.
    pub fn flat_map<F>(&self, fields: impl IntoIterator<Item: Into<String>>, function: F) -> Self
    where
        F: FnMut(&Tuple, &mut Emitter) -> Result<()> + Clone + Send + Sync + 'static,
    {
        self.then("flat_map", crate::names(fields), cloning(function))
    }

    /// Replaces each tuple with the values that the function returns.
    pub fn map<V: Values, F>(&self, fields: impl IntoIterator<Item: Into<String>>, mut function: F) -> Self
    where
        F: FnMut(&Tuple) -> Result<V> + Clone + Send + Sync + 'static,
    {
        self.then("map", crate::names(fields), cloning(move |input, out| out.try_emit(function(input)?)))
    }

    /// Keeps the tuples for which the function is true.
    pub fn filter(
        &self,
        mut keeps: impl FnMut(&Tuple) -> Result<bool> + Clone + Send + Sync + 'static,
    ) -> Self {
        let filter =
            cloning(move |input, out| if keeps(input)? { out.try_emit(input.values()) } else { Ok(()) });
        self.then("filter", self.fields(), filter)
    }

    /// Drops the tuples that have a null.
    pub fn filter_nulls(&self) -> Self {
        self.filter(|input| Ok(!input.values().any(|value| value == Value::Null)))
    }

    /// Shows each tuple to the function, again in a replay, and passes it on.
    pub fn peek(&self, mut look: impl FnMut(&Tuple) -> Result<()> + Clone + Send + Sync + 'static) -> Self {
        let peek = cloning(move |input, out| look(input).and_then(|()| out.try_emit(input.values())));
        self.then("peek", self.fields(), peek)
    }

    /// Keeps these fields, in this order.
    pub fn project(&self, fields: impl IntoIterator<Item: Into<String>>) -> Self {
        let fields = crate::names(fields);
        let mut picker = self.picker("project", &fields);
        self.then("project", fields, cloning(move |input, out| out.try_emit(picker.pick(input.values())?)))
    }

    /// The tuples of this stream and of others with as many fields, under this one's names. Their spouts then share
    /// their batches. The result is in a bolt of its own.
    pub fn merge<'a>(&self, others: impl IntoIterator<Item = &'a Stream>) -> Self {
        let (fields, mut all) = (self.fields(), vec![self.detached()]);
        all.extend(others.into_iter().map(Stream::detached));
        if let Some(odd) = all.iter().map(Stream::fields).find(|other| other.len() != fields.len()) {
            self.mistake(format!("`merge` needs equal numbers of fields, and has {fields:?} and {odd:?}"));
        }
        add(&self.graph, "merge", fields, &Vec::from_iter(&all), passing_on(), Role::Plain)
    }

    /// Answers each DRPC request with its tuples, as a JSON list of lists, such as `[["cat",2]]`.
    pub fn reply(&self) {
        self.gathered().then_as(Role::Reply, "reply", vec!["result".to_owned()], per_batch(Answer::default));
    }
}

#[derive(Default)]
struct Answer(Vec<String>);

impl Step for Answer {
    fn take(&mut self, _: usize, input: &Tuple, _: &mut Emitter) -> Result<()> {
        self.0.push(serde_json::to_string(&Value::List(input.values()))?);
        Ok(())
    }

    fn finish(&mut self, out: &mut Emitter) -> Result<()> {
        if out.info.is_chosen { out.try_emit((format!("[{}]", self.0.join(",")),)) } else { Ok(()) }
    }
}
