//! Transactional topologies: one spout of batches, batch bolts, and committers.

use anyhow::{Context as _, ensure};
use gale_engine::{Context, Result, StreamId, Streams, TopologyBuilder, Tuple};

use crate::batch::wiring::{self, BoltSpec, Input, Origin};
use crate::coordinator::SpoutGroup;
use crate::emitter::BatchInfo;
use crate::source::Source;
use crate::{BatchBolt, BatchCollector, BatchSpout, Emitter, Partitioning};

/// Builds a topology of batch bolts. To be exact, a committer stores the txid beside its data, and skips a batch
/// that it has stored already. [`Trident`](crate::Trident) does that for you.
pub struct TransactionalTopology {
    name: String,
    source: Source,
    specs: Vec<BoltSpec>,
}

/// Sets up the component that was just added.
pub struct BatchDeclarer<'a>(pub(crate) &'a mut BoltSpec);

impl TransactionalTopology {
    /// A topology with one spout. Its progress is stored under `spout_id`, so it survives a kill and a new submit;
    /// no other topology with the same state store may use that id.
    pub fn new<S: BatchSpout>(
        name: impl Into<String>,
        spout_id: impl Into<String>,
        make: impl Fn() -> S + Send + Sync + 'static,
    ) -> Self {
        let source = Source::new(spout_id.into(), make);
        let emitting = source.clone();
        let mut spec = BoltSpec::declared(source.id.clone(), 0, move || Emitters {
            source: emitting.clone(),
            emit: None,
            scratch: Default::default(),
        });
        (spec.starts, spec.config) = (Some(0), source.config.clone());
        Self { name: name.into(), source, specs: vec![spec] }
    }

    /// Sets up the spout's emitting tasks.
    pub fn spout(&mut self) -> BatchDeclarer<'_> {
        BatchDeclarer(&mut self.specs[0])
    }

    /// Adds a bolt that finishes each batch as soon as it has all of it.
    pub fn bolt<B: BatchBolt>(
        &mut self,
        id: impl Into<String>,
        make: impl Fn() -> B + Send + Sync + 'static,
    ) -> BatchDeclarer<'_> {
        BatchDeclarer(self.specs.push_mut(BoltSpec::declared(id.into(), 0, make)))
    }

    /// Adds a bolt that finishes batches in the commit phase: one at a time, in order.
    pub fn committer<B: BatchBolt>(
        &mut self,
        id: impl Into<String>,
        make: impl Fn() -> B + Send + Sync + 'static,
    ) -> BatchDeclarer<'_> {
        let declarer = self.bolt(id, make);
        declarer.0.commits.insert(0);
        declarer
    }

    /// The topology, to configure and run.
    pub fn build(mut self) -> Result<TopologyBuilder> {
        self.source.check()?;
        // The engine would let such a committer pass, since it reads the order to commit.
        for BoltSpec { id, inputs, .. } in &self.specs[1..] {
            ensure!(!inputs.is_empty(), "the bolt `{id}` has no input; call `reads` on it");
        }
        self.source.config = self.specs[0].config.clone();
        let mut topology = TopologyBuilder::new(self.name);
        let spouts = SpoutGroup { sources: vec![self.source], is_volatile: false, windows: Vec::new() };
        wiring::add_all(&mut topology, vec![Origin::Spouts(spouts)], self.specs);
        Ok(topology)
    }
}

impl BatchDeclarer<'_> {
    /// The number of executors. The default is 1.
    pub fn parallelism(&mut self, executors: u32) -> &mut Self {
        self.0.parallelism = executors;
        self
    }

    /// Sets a key for this component alone.
    pub fn config(&mut self, key: &str, value: impl Into<serde_json::Value>) -> &mut Self {
        self.0.config.set(key, value);
        self
    }

    /// Subscribes to `"component"`, or to `("component", "stream")`.
    pub fn reads(&mut self, source: impl Into<StreamId>, partitioning: Partitioning) -> &mut Self {
        let (component, stream) = source.into().into_parts();
        self.0.inputs.push(Input { component, stream, partitioning });
        self
    }
}

type Emit = Box<dyn FnMut(&str, &mut Emitter) -> Result<()>>;

/// The spout's tasks.
struct Emitters {
    source: Source,
    emit: Option<Emit>,
    scratch: [Vec<u8>; 2],
}

impl BatchBolt for Emitters {
    type Batch = ();

    fn declare(&self, streams: &mut Streams) {
        streams.declare(&self.source.fields);
    }

    fn prepare(&mut self, context: &Context) -> Result<()> {
        self.emit = Some(Box::new(self.source.open_emitter(context)?));
        Ok(())
    }

    fn execute(&mut self, (): &mut (), plans: &Tuple, out: &mut BatchCollector) -> Result<()> {
        let emit = self.emit.as_mut().context("the spout is not open")?;
        let info = BatchInfo { is_chosen: false, ..out.info(&self.source.fields) };
        Emitter::run(info, &mut self.scratch, &mut |row| out.send(0, row), |out| emit(plans.get(0)?, out))
    }
}
