//! Keyed state, timers and event time, on a directory store.

mod bad_records;
mod exactness;
mod memory;
mod refusals;
mod stored;
mod time;

use std::collections::BTreeMap;
use std::sync::Mutex;

use gale::prelude::*;
use gale::state::{Checkpoint, Keyed, Partition, States};
use tempfile::TempDir;

use crate::support::*;

const PARTITIONS: u64 = 4;
const KEYS: u64 = 97;
const INTERVAL: &str = "topology.state.checkpoint.interval.ms";

/// Emits each `n` below `end` with the key `n % KEYS`, as far as `allowed` lets it. Partition `n % PARTITIONS` is
/// in order, and each is read in runs of its own length, so that they drift apart.
#[derive(Clone)]
struct Replay {
    end: u64,
    allowed: &'static Counter,
    next: BTreeMap<u64, u64>,
}

impl Replay {
    fn up_to(end: u64) -> Self {
        Self { end, allowed: shared(), next: BTreeMap::new() }
    }

    fn allowing(self, limit: u64) -> Self {
        self.allowed.raise_to(limit);
        self
    }

    fn topology(&self, folder: &TempDir, tasks: u32) -> TopologyBuilder {
        let (mut topology, spout) = (TopologyBuilder::new("test"), self.clone());
        topology.config("gale.state.store", folder.path().to_str()).config(INTERVAL, 5);
        topology.spout("a", move || spout.clone()).parallelism(tasks);
        topology
    }
}

impl Spout for Replay {
    type Id = ();

    fn declare(&self, streams: &mut Streams) {
        streams.declare(FIELDS).replayable();
    }

    fn open(&mut self, context: &Context, out: &mut SpoutCollector<()>) -> Result<()> {
        let saved = BTreeMap::from_iter(context.restored::<Vec<(u64, u64)>>()?.concat());
        for partition in (0..PARTITIONS).skip(context.task_index()).step_by(context.task_count()) {
            self.next.insert(partition, saved.get(&partition).copied().unwrap_or(partition));
            out.partition(partition, Partition::Behind);
        }
        Ok(())
    }

    fn next_tuple(&mut self, out: &mut SpoutCollector<()>) -> Result<()> {
        let limit = self.end.min(self.allowed.get());
        for (&partition, next) in &mut self.next {
            if *next < limit {
                out.partition(partition, Partition::Reading);
            }
            for n in (*next..limit).step_by(PARTITIONS as usize).take(1 + 20 * partition as usize) {
                out.emit((n, n % KEYS, ""));
                *next = n + PARTITIONS;
            }
            if *next >= limit {
                out.partition(partition, Partition::CaughtUp);
            }
        }
        if self.next.values().all(|&next| next >= self.end) {
            out.finish();
        }
        Ok(())
    }

    fn checkpoint(&mut self, checkpoint: &mut Checkpoint, _: &mut SpoutCollector<()>) -> Result<()> {
        checkpoint.save(&Vec::from_iter(&self.next))
    }
}

/// A topology whose spout emits every number below `end` without a pause, and the folder of its store.
fn finite(end: u64, tasks: u32) -> (TopologyBuilder, TempDir) {
    let folder = TempDir::new().unwrap();
    (Replay::up_to(end).allowing(ENDLESS).topology(&folder, tasks), folder)
}

/// Adds up each key's `n`, and emits the sums when the input has ended.
#[derive(Default)]
struct Sum(Keyed<u64>);

impl Bolt for Sum {
    fn declare(&self, streams: &mut Streams) {
        streams.declare(FIELDS);
    }

    fn state(&mut self, states: &mut States) {
        states.keep("sums", &mut self.0);
    }

    fn execute(&mut self, input: &Tuple, _: &mut Collector) -> Result<()> {
        *self.0.get_or_default(&input.key()?) += input.get::<u64>("n")?;
        Ok(())
    }

    fn flush(&mut self, out: &mut Collector) -> Result<()> {
        if out.ending() == Some(Ending::InputEnded) {
            self.0.iter().for_each(|(key, sum)| out.emit((sum, key.values().get(0), "")));
        }
        Ok(())
    }
}

/// The sums of the numbers below `end`, as a [`Published`] has them.
fn sums(end: u64, keys: u64) -> Vec<(u64, u64)> {
    (0..keys).map(|key| (key, (key..end).step_by(keys as usize).sum())).collect()
}

/// Batches of `key` and `n`, each under an id that makes publishing it again harmless.
#[derive(Default)]
struct Published(Mutex<BTreeMap<u64, Vec<(u64, u64)>>>);

impl Published {
    fn sorted(&self) -> Vec<(u64, u64)> {
        let mut rows = Vec::from_iter(self.0.lock().unwrap().values().flatten().copied());
        rows.sort();
        rows
    }

    fn len(&self) -> u64 {
        self.0.lock().unwrap().values().map(|rows| rows.len() as u64).sum()
    }

    fn sink(&'static self) -> impl Fn() -> TwoPhase + Send + Sync {
        move || TwoPhase { published: self, open: Vec::new(), prepared: None }
    }
}

/// Publishes each tuple exactly once.
struct TwoPhase {
    published: &'static Published,
    open: Vec<(u64, u64)>,
    prepared: Option<(u64, Vec<(u64, u64)>)>,
}

impl Bolt for TwoPhase {
    fn declare(&self, streams: &mut Streams) {
        streams.checkpointed();
    }

    fn prepare(&mut self, context: &Context, _: &mut Collector) -> Result<()> {
        self.published.0.lock().unwrap().extend(context.restored::<(u64, Vec<(u64, u64)>)>()?);
        Ok(())
    }

    fn execute(&mut self, input: &Tuple, _: &mut Collector) -> Result<()> {
        self.open.push((input.get("key")?, input.get("n")?));
        Ok(())
    }

    fn checkpoint(&mut self, checkpoint: &mut Checkpoint, _: &mut Collector) -> Result<()> {
        checkpoint.save(self.prepared.insert((fastrand::u64(..), std::mem::take(&mut self.open))))
    }

    fn committed(&mut self, _: &mut Collector) -> Result<()> {
        self.published.0.lock().unwrap().extend(self.prepared.take());
        Ok(())
    }
}

/// Adds a [`Sum`] of a component's tuples, and returns where its results go.
fn add_sum(topology: &mut TopologyBuilder, source: &str, tasks: u32) -> &'static Published {
    let totals: &Published = shared();
    topology.bolt("sum", Sum::default).parallelism(tasks).fields_grouping(source, ["key"]);
    topology.bolt("totals", totals.sink()).shuffle_grouping("sum");
    totals
}

/// Adds a sink for a component's tuples, whose length shows how far checkpoints have got.
fn add_copy(topology: &mut TopologyBuilder, source: &str, copies: &'static Published) {
    topology.bolt("copy", copies.sink()).parallelism(2).shuffle_grouping(source);
}
