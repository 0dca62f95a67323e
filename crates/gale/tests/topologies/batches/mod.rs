//! Transactional topologies, Trident and DRPC requests as batches.

mod exactness;
mod operations;
mod requests;
mod restarts;
mod spouts;
mod transactional;
mod windows;

use std::ops::Range;

use gale::prelude::*;
use gale::trident::{Emitter, Next, PartitionedSpout, Trident};
use tempfile::TempDir;

use crate::support::*;

/// Three partitions of the numbers below `end`, as the field `n`. Batches are small, and each plan has its own size.
#[derive(Clone, Copy)]
pub struct Thirds {
    end: u64,
    plans: &'static Counter,
}

impl Thirds {
    pub fn up_to(end: u64) -> Self {
        Self { end, plans: shared() }
    }

    fn numbers(&self, partition: &str, positions: Range<u64>) -> impl Iterator<Item = u64> {
        let (first, end) = (partition.parse::<u64>().unwrap(), self.end);
        positions.map(move |position| first + 3 * position).filter(move |&n| n < end)
    }
}

impl PartitionedSpout for Thirds {
    type Position = u64;

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["n"]);
    }

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok(vec!["0".into(), "1".into(), "2".into()])
    }

    fn start(&mut self, _: &str) -> Result<u64> {
        Ok(0)
    }

    fn plan(&mut self, partition: &str, from: &u64, _: usize) -> Result<Next<u64>> {
        let tuples = self.numbers(partition, *from..from + 1 + self.plans.add() * 7 % 23).count();
        Ok(if tuples == 0 { Next::Ended } else { Next::Ready { plan: from + tuples as u64, tuples } })
    }

    fn emit(&mut self, partition: &str, from: &u64, to: &u64, out: &mut Emitter) -> Result<()> {
        self.numbers(partition, *from..*to).for_each(|n| out.emit((n,)));
        Ok(())
    }
}

/// Runs a Trident topology to its end, with a new store.
fn run_trident(trident: &Trident, workers: usize) {
    run(&storing_in(&TempDir::new().unwrap(), trident.build()), workers);
}

pub fn storing_in(folder: &TempDir, topology: Result<TopologyBuilder>) -> TopologyBuilder {
    let mut topology = topology.unwrap();
    topology.config("gale.state.store", folder.path().to_str());
    topology
}

/// A function that fails at the first six multiples of `every` calls. The third of those failures is a panic.
pub fn mishap(every: u64) -> impl Fn() -> Result<()> + Copy + Send + Sync {
    let calls = shared::<Counter>();
    move || {
        let call = calls.add() + 1;
        assert!(call != 3 * every, "a planned panic");
        anyhow::ensure!(!call.is_multiple_of(every) || call > 6 * every, "a planned failure");
        Ok(())
    }
}
