//! Spouts that emit batches.
//!
//! A spout has two roles. One instance, in the coordinator, *plans* each batch: it says which part of the input the
//! batch is. Instances in the spout's tasks then *emit* that part. Plans are what Gale stores as progress.

mod driver;
pub mod fixed;
pub mod partitioned;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context as _, ensure};
use gale_engine::{Context, Result, Streams};
use gale_model::config::Config;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Emitter;

/// What a spout promises of a replay, or what a state can make of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Guarantee {
    /// A spout that may lose or repeat tuples, or a state that counts a replay twice.
    NonTransactional,
    /// A spout whose replay may have other tuples, though each is in exactly one committed batch; or a state that
    /// is exact even so.
    Opaque,
    /// A spout whose replay has the same tuples, or a state that is exact only then.
    Transactional,
}

/// What a spout has for the next batch.
#[derive(Clone, Debug, PartialEq)]
pub enum Next<P> {
    /// Something to emit.
    Ready {
        /// Which part of the input it is.
        plan: P,
        /// About how many tuples that makes, which is how batches size themselves.
        tuples: usize,
    },
    /// Nothing now. It is asked again within 20 ms.
    NotYet,
    /// Nothing ever again. Once all spouts have ended and their batches are committed, so does the topology.
    Ended,
}

/// A source of batches. For input that comes in partitions, [`PartitionedSpout`](crate::PartitionedSpout) is easier.
#[allow(unused_variables)]
pub trait BatchSpout: 'static {
    /// Says which part of the input a batch is. It is stored as JSON, and must stay readable by your later versions.
    type Plan: Serialize + DeserializeOwned;

    /// Names the fields, on the default stream. It is called on a spare instance.
    fn declare(&self, streams: &mut Streams);

    /// A transactional spout's batch is replayed from the same plan. Any other is planned again.
    fn guarantee(&self) -> Guarantee;

    /// Called first, in both roles.
    fn open(&mut self, context: &Context) -> Result<()> {
        Ok(())
    }

    /// Plans the batch that follows `previous`, of about `size` tuples at most. After a failure it is called with
    /// an earlier `previous` again, so it must not keep its own place.
    fn plan(&mut self, previous: Option<&Self::Plan>, size: usize) -> Result<Next<Self::Plan>>;

    /// Emits this task's share of a batch. Every task of the spout is called.
    fn emit(&mut self, plan: &Self::Plan, out: &mut Emitter) -> Result<()>;

    /// Tells the planning instance that a batch, and all before it, will not be replayed.
    fn committed(&mut self, plan: &Self::Plan) -> Result<()> {
        Ok(())
    }
}

/// One batch's plans, by spout id. A spout that has nothing in the batch is left out.
pub type Plans = BTreeMap<String, Value>;

/// A [`BatchSpout`] whose plans are JSON.
pub trait AnySpout {
    fn open(&mut self, context: &Context) -> Result<()>;
    fn plan(&mut self, previous: Option<&Value>, size: usize) -> Result<Next<Value>>;
    fn emit(&mut self, plan: &Value, out: &mut Emitter) -> Result<()>;
    fn committed(&mut self, plan: &Value) -> Result<()>;
}

fn typed<P: DeserializeOwned>(plan: &Value) -> Result<P> {
    Deserialize::deserialize(plan)
        .context("the stored progress is not this kind of spout's; give the spout another id")
}

impl<S: BatchSpout> AnySpout for S {
    fn open(&mut self, context: &Context) -> Result<()> {
        BatchSpout::open(self, context)
    }

    fn plan(&mut self, previous: Option<&Value>, size: usize) -> Result<Next<Value>> {
        Ok(match BatchSpout::plan(self, previous.map(typed).transpose()?.as_ref(), size)? {
            Next::Ready { plan, tuples } => Next::Ready { plan: serde_json::to_value(plan)?, tuples },
            Next::NotYet => Next::NotYet,
            Next::Ended => Next::Ended,
        })
    }

    fn emit(&mut self, plan: &Value, out: &mut Emitter) -> Result<()> {
        BatchSpout::emit(self, &typed(plan)?, out)
    }

    fn committed(&mut self, plan: &Value) -> Result<()> {
        BatchSpout::committed(self, &typed(plan)?)
    }
}

/// A spout in a topology.
#[derive(Clone)]
pub struct Source {
    /// Its progress is stored under this.
    pub id: String,
    pub fields: Vec<String>,
    pub config: Config,
    pub guarantee: Guarantee,
    pub make: Arc<dyn Fn() -> Box<dyn AnySpout> + Send + Sync>,
    has_one_stream: bool,
}

impl Source {
    pub fn new<S: BatchSpout>(id: String, make: impl Fn() -> S + Send + Sync + 'static) -> Self {
        let (spare, mut streams) = (make(), Streams::default());
        spare.declare(&mut streams);
        let (streams, config) = streams.into_parts();
        let has_one_stream = streams.len() == 1;
        let fields = streams.into_iter().next().map(|stream| stream.fields).unwrap_or_default();
        let guarantee = spare.guarantee();
        Self { id, fields, config, guarantee, make: Arc::new(move || Box::new(make())), has_one_stream }
    }

    pub fn check(&self) -> Result<()> {
        ensure!(self.has_one_stream, "spout `{}` must declare the fields of one stream", self.id);
        // An id becomes a name in the state store.
        gale_model::validate::check_name(&self.id)
            .with_context(|| format!("the id of spout `{}` must be a valid name", self.id))
    }

    /// Opens the instance for one task. The result takes a batch's plans, as the coordinator sends them.
    pub fn open_emitter(
        &self,
        context: &Context,
    ) -> Result<impl FnMut(&str, &mut Emitter) -> Result<()> + use<>> {
        let (id, mut spout) = (self.id.clone(), (self.make)());
        spout.open(context)?;
        Ok(move |plans: &str, out: &mut Emitter| {
            serde_json::from_str::<Plans>(plans)?.get(&id).map_or(Ok(()), |plan| spout.emit(plan, out))
        })
    }
}
