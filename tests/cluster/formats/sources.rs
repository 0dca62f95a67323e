//! The positions of a user's own source, in the state store and in a checkpoint.

use std::ops::Range;
use std::sync::mpsc;

use gale::prelude::*;
use gale::source::{Listing, Partitions, Read, Source, Tuples};
use gale_tests::{Cluster, PATIENCE, sorted};

use super::job::start_in;
use super::sample::sample_folders;

/// The numbers below its own, in three partitions.
struct Numbers(u64);

impl Source for Numbers {
    type Partition = u64;
    type Batch = Tuples<u64>;

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["n"]);
    }

    fn list(&mut self, partitions: &mut Partitions<Self>) -> Result<Listing> {
        (0..3).for_each(|first| partitions.add(first, first));
        Ok(Listing::Current)
    }

    fn read(&mut self, _: &u64, &from: &u64) -> Result<Read<Tuples<u64>>> {
        let mut tuples = Tuples::new(from);
        (from..self.0).step_by(3).try_for_each(|n| tuples.push((n,), n + 3))?;
        Ok(Read::Records(tuples))
    }
}

/// Asserts that a run with acks, and one with checkpoints, read just these numbers.
fn assert_runs_read(folder: &Cluster, numbers: Range<u64>, tasks: u32) {
    for (name, checkpoints) in [("acks", false), ("checkpoints", true)] {
        let (mut topology, (sender, read)) = (TopologyBuilder::new(name), mpsc::channel());
        topology.config("gale.checkpoints", checkpoints);
        topology.spout("numbers", move || Numbers(numbers.end).spout()).parallelism(tasks);
        let keep = move |input: &Tuple, _: &mut Collector| Ok(sender.send(input.get::<u64>("n")?)?);
        topology.bolt_fn("keep", [], keep).shuffle_grouping("numbers");
        let cluster = start_in(folder, topology);
        let mut seen = Vec::from_iter(numbers.clone().map(|_| read.recv_timeout(PATIENCE).unwrap()));
        cluster.kill(PATIENCE).unwrap();
        seen.extend(read.try_iter());
        assert_eq!(sorted(seen), Vec::from_iter(numbers.clone()), "{name}");
    }
}

#[test]
fn a_source_reads_on_from_its_positions() {
    for folder in sample_folders("source", &["state"], |folder| assert_runs_read(folder, 0..30, 2)) {
        assert_runs_read(&folder, 30..60, 3);
    }
}
