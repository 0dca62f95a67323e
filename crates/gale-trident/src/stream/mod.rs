//! Trident: streams of batches, and the operations on them.

mod aggregating;
mod graph;
pub mod join;
pub mod persist;
mod state_steps;
pub mod step;
mod tuples;
mod windowing;

use std::cell::RefCell;
use std::rc::Rc;

use gale_drpc::Function;
use gale_engine::{Context, Result, TopologyBuilder, Tuple};
use gale_model::config::Config;
use gale_model::validate::listed;

use self::graph::{Graph, Node, Role};
use self::step::{Opener, per_tuple};
use crate::keys::Picker;
use crate::source::Source;
use crate::{BatchSpout, Emitter, Partitioning};

/// Builds a topology out of streams. Operations between two repartitionings are fused into one bolt.
///
/// Mistakes, such as an unknown field, are reported by [`build`](Self::build).
pub struct Trident(Rc<RefCell<Graph>>);

/// A sequence of batches of tuples. Each operation gives a new stream, and leaves this one usable.
///
/// Each task has its own clone of a closure. An `Err` or a panic fails the batch, which is replayed.
#[derive(Clone)]
pub struct Stream {
    graph: Rc<RefCell<Graph>>,
    node: usize,
    /// How the next operation gets these tuples, unless it is in the same bolt.
    partitioning: Option<Partitioning>,
    /// Whether all of a batch is on the task that a partitioning by batch picks.
    is_gathered: bool,
}

/// A stream whose aggregates are by key.
#[derive(Clone)]
pub struct Grouped {
    stream: Stream,
    key: Vec<String>,
}

impl Trident {
    /// An empty topology with this name.
    pub fn new(name: impl Into<String>) -> Self {
        Self(Rc::new(RefCell::new(Graph { name: name.into(), ..Graph::default() })))
    }

    /// A spout's batches. Its progress is stored under `id`, so it survives a kill and a new submit; no other
    /// topology with the same state store may use that id.
    pub fn stream<S: BatchSpout>(
        &self,
        id: impl Into<String>,
        make: impl Fn() -> S + Send + Sync + 'static,
    ) -> Stream {
        let source = Source::new(id.into(), make);
        let emitting = source.clone();
        let open = per_tuple(move |context| {
            let mut emit = emitting.open_emitter(context)?;
            Ok(move |plans: &Tuple, out: &mut Emitter| emit(plans.get(0)?, out))
        });
        let config = source.config.clone();
        let stream = add(&self.0, "spout", source.fields.clone(), &[], open, Role::Spout(source));
        self.0.borrow_mut().nodes[stream.node].config = config;
        stream
    }

    /// The requests for a DRPC function, each a batch of one tuple with the field `args`. End it with
    /// [`reply`](Stream::reply).
    pub fn drpc_stream(&self, function: impl Into<Function>) -> Stream {
        let (fields, role) = (vec!["args".to_owned()], Role::Requests(function.into()));
        Stream { is_gathered: true, ..add(&self.0, "request", fields, &[], passing_on(), role) }
    }

    /// Accepts a pairing of spout and state that may lose a tuple, or count one twice.
    pub fn allow_inexact(&self) {
        self.0.borrow_mut().allows_inexact = true;
    }

    /// The topology, to configure and run.
    pub fn build(&self) -> Result<TopologyBuilder> {
        self.0.borrow().build()
    }
}

fn passing_on() -> Opener {
    per_tuple(|_: &Context| Ok(|input: &Tuple, out: &mut Emitter| out.try_emit(input.values())))
}

fn add(
    graph: &Rc<RefCell<Graph>>,
    label: &'static str,
    fields: Vec<String>,
    inputs: &[&Stream],
    open: Opener,
    role: Role,
) -> Stream {
    let mut whole = graph.borrow_mut();
    if let Some((_, twice)) = fields.iter().enumerate().find(|(at, field)| fields[..*at].contains(field)) {
        whole.mistakes.push(format!("`{label}` would give two fields called `{twice}`"));
    }
    if inputs.iter().any(|input| !Rc::ptr_eq(&input.graph, graph)) {
        whole.mistakes.push(format!("`{label}` mixes the streams of two topologies"));
    }
    let is_gathered = !inputs.is_empty() && inputs.iter().all(|input| input.is_gathered);
    let inputs = inputs.iter().map(|input| (input.node, input.partitioning.clone())).collect();
    whole.nodes.push(Node {
        label,
        fields,
        inputs,
        open,
        role,
        parallelism: 1,
        name: None,
        config: Config::new(),
    });
    Stream { graph: graph.clone(), node: whole.nodes.len() - 1, partitioning: None, is_gathered }
}

impl Stream {
    /// The names of its tuples' values.
    pub fn fields(&self) -> Vec<String> {
        self.graph.borrow().nodes[self.node].fields.clone()
    }

    /// Asks for this many executors of the bolt that makes this stream. A bolt has the most that any of its
    /// operations asks for, and by default one.
    pub fn parallelism(&self, executors: u32) -> Self {
        self.graph.borrow_mut().nodes[self.node].parallelism = executors;
        self.clone()
    }

    /// Names the bolt that makes this stream.
    pub fn name(&self, name: impl Into<String>) -> Self {
        self.graph.borrow_mut().nodes[self.node].name = Some(name.into());
        self.clone()
    }

    /// Puts the next operation in another bolt, whose tasks share the tuples in this way.
    pub fn partition(&self, partitioning: Partitioning) -> Self {
        self.picker("partition_by", partitioning.key_fields());
        Self { partitioning: Some(partitioning), is_gathered: false, ..self.clone() }
    }

    /// See [`Partitioning::shuffle`].
    pub fn shuffle(&self) -> Self {
        self.partition(Partitioning::shuffle())
    }

    /// See [`Partitioning::local_or_shuffle`].
    pub fn local_or_shuffle(&self) -> Self {
        self.partition(Partitioning::local_or_shuffle())
    }

    /// See [`Partitioning::by`].
    pub fn partition_by(&self, fields: impl IntoIterator<Item: Into<String>>) -> Self {
        self.partition(Partitioning::by(fields))
    }

    /// See [`Partitioning::broadcast`].
    pub fn broadcast(&self) -> Self {
        self.partition(Partitioning::broadcast())
    }

    /// See [`Partitioning::global`].
    pub fn global(&self) -> Self {
        self.partition(Partitioning::global())
    }

    /// See [`Partitioning::batch_global`].
    pub fn batch_global(&self) -> Self {
        Self { is_gathered: true, ..self.partition(Partitioning::batch_global()) }
    }

    /// See [`Partitioning::identity`].
    pub fn identity_partition(&self) -> Self {
        self.partition(Partitioning::identity())
    }

    /// Makes the next aggregate one for each key.
    pub fn group_by(&self, fields: impl IntoIterator<Item: Into<String>>) -> Grouped {
        Grouped { stream: self.clone(), key: crate::names(fields) }
    }

    /// All of a batch on one task, with no further hop if it is there already.
    fn gathered(&self) -> Self {
        if self.is_gathered { self.clone() } else { self.batch_global() }
    }

    /// For an operation that always starts a bolt.
    fn detached(&self) -> Self {
        if self.partitioning.is_some() { self.clone() } else { self.local_or_shuffle() }
    }

    fn then(&self, label: &'static str, fields: Vec<String>, open: Opener) -> Self {
        self.then_as(Role::Plain, label, fields, open)
    }

    fn then_as(&self, role: Role, label: &'static str, fields: Vec<String>, open: Opener) -> Self {
        add(&self.graph, label, fields, &[self], open, role)
    }

    fn mistake(&self, text: impl Into<String>) {
        let (text, mistakes) = (text.into(), &mut self.graph.borrow_mut().mistakes);
        if !mistakes.contains(&text) {
            mistakes.push(text);
        }
    }

    fn position(&self, label: &str, field: &String) -> usize {
        let own = self.fields();
        own.iter().position(|known| known == field).unwrap_or_else(|| {
            let own = listed(&own);
            self.mistake(format!(
                "`{label}` names the field `{field}`, which its stream lacks (fields: {own})"
            ));
            0
        })
    }

    fn picker(&self, label: &str, fields: &[String]) -> Picker {
        Picker::new(fields.iter().map(|field| self.position(label, field)))
    }

    /// Its fields, and then these.
    fn fields_and(&self, more: impl IntoIterator<Item: Into<String>>) -> Vec<String> {
        [self.fields(), crate::names(more)].concat()
    }
}
