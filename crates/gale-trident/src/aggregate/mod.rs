//! The three ways to turn a batch's tuples into results.

pub mod step;
pub mod stock;

use std::sync::Arc;

use gale_engine::{Result, Tuple};
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::step::{Column, Partials};
use crate::Emitter;

/// An aggregate whose parts can be combined in any order, so most of the work is done before the network.
pub trait Combiner: Send + Sync + Sized + 'static {
    /// The result, and any part of it.
    type Value: Serialize + DeserializeOwned + Clone + Send + 'static;

    /// The value of one tuple.
    fn init(&self, input: &Tuple) -> Result<Self::Value>;

    /// The value of two parts together.
    fn combine(&self, left: Self::Value, right: Self::Value) -> Result<Self::Value>;

    /// The value of no tuples.
    fn zero(&self) -> Self::Value;

    /// The fields that [`init`](Self::init) reads. A stream that lacks one is refused before it runs.
    fn reads(&self) -> Vec<String> {
        Vec::new()
    }

    /// Names the result's field.
    fn named(self, field: impl Into<String>) -> Aggregation {
        let (reads, combiner) = (self.reads(), Arc::new(self));
        let reading = move |parts_at| Partials::factory(Combining { combiner: combiner.clone(), parts_at });
        let part =
            Part { whole: reading(None), merging: Some(Arc::new(move |at| reading(Some(at)))), width: 1 };
        Aggregation { fields: vec![field.into()], reads, parts: vec![part] }
    }
}

/// An aggregate that takes tuples one by one, on one task.
pub trait Reducer: Send + Sync + Sized + 'static {
    /// The result.
    type Value: Serialize + DeserializeOwned + Clone + Send + 'static;

    /// The value of no tuples.
    fn init(&self) -> Self::Value;

    /// The value with one more tuple.
    fn reduce(&self, value: Self::Value, input: &Tuple) -> Result<Self::Value>;

    /// Names the result's field.
    fn named(self, field: impl Into<String>) -> Aggregation {
        Reducing(self).named([field])
    }
}

/// An aggregate that may give any number of tuples, with any number of fields.
pub trait Aggregator: Send + Sync + Sized + 'static {
    /// What it gathers for one batch, or for one key in it.
    type Partial: Default + 'static;

    /// Takes one tuple.
    fn aggregate(&self, partial: &mut Self::Partial, input: &Tuple) -> Result<()>;

    /// Emits the results.
    fn complete(&self, partial: Self::Partial, out: &mut Emitter) -> Result<()>;

    /// Names the results' fields.
    fn named(self, fields: impl IntoIterator<Item: Into<String>>) -> Aggregation {
        let fields = crate::names(fields);
        let part = Part { whole: Partials::factory(self), merging: None, width: fields.len() };
        Aggregation { fields, reads: Vec::new(), parts: vec![part] }
    }
}

pub(crate) type ColumnFactory = Arc<dyn Fn() -> Box<dyn Column> + Send + Sync>;

/// One or more aggregates with the names of their fields, as in `Count.named("count")`.
#[derive(Clone)]
pub struct Aggregation {
    pub(crate) fields: Vec<String>,
    /// The fields that it is known to read.
    pub(crate) reads: Vec<String>,
    pub(crate) parts: Vec<Part>,
}

#[derive(Clone)]
pub(crate) struct Part {
    pub whole: ColumnFactory,
    /// Only for a combiner: makes the aggregate that merges partial results, given their field's position.
    merging: Option<Arc<dyn Fn(usize) -> ColumnFactory + Send + Sync>>,
    pub width: usize,
}

impl Aggregation {
    /// Both in one pass. Each result of one is paired with each of the other.
    pub fn and(mut self, other: Self) -> Self {
        self.fields.extend(other.fields);
        self.reads.extend(other.reads);
        self.parts.extend(other.parts);
        self
    }

    /// If every part is a combiner: the aggregation that merges their partial results, which follow the key's fields.
    pub(crate) fn merging(&self, key_width: usize) -> Option<Self> {
        let merge = |(at, part): (usize, &Part)| {
            Some(Part { whole: part.merging.as_ref()?(at), merging: None, width: 1 })
        };
        let parts = (key_width..).zip(&self.parts).map(merge).collect::<Option<_>>()?;
        Some(Self { fields: self.fields.clone(), reads: Vec::new(), parts })
    }
}

pub(crate) struct Combining<C> {
    pub combiner: Arc<C>,
    /// The position of the partial result in each input tuple. `None` if the input is raw tuples.
    pub parts_at: Option<usize>,
}

impl<C: Combiner> Combining<C> {
    #[inline]
    pub fn combine(&self, so_far: Option<C::Value>, more: C::Value) -> Result<C::Value> {
        match so_far {
            Some(so_far) => self.combiner.combine(so_far, more),
            None => Ok(more),
        }
    }
}

impl<C: Combiner> Aggregator for Combining<C> {
    type Partial = Option<C::Value>;

    #[inline]
    fn aggregate(&self, partial: &mut Self::Partial, input: &Tuple) -> Result<()> {
        let value =
            self.parts_at.map_or_else(|| self.combiner.init(input), |position| input.get(position))?;
        *partial = Some(self.combine(partial.take(), value)?);
        Ok(())
    }

    fn complete(&self, partial: Self::Partial, out: &mut Emitter) -> Result<()> {
        out.try_emit((partial.unwrap_or_else(|| self.combiner.zero()),))
    }
}

struct Reducing<R>(R);

impl<R: Reducer> Aggregator for Reducing<R> {
    type Partial = Option<R::Value>;

    fn aggregate(&self, partial: &mut Self::Partial, input: &Tuple) -> Result<()> {
        *partial = Some(self.0.reduce(partial.take().unwrap_or_else(|| self.0.init()), input)?);
        Ok(())
    }

    fn complete(&self, partial: Self::Partial, out: &mut Emitter) -> Result<()> {
        out.try_emit((partial.unwrap_or_else(|| self.0.init()),))
    }
}
