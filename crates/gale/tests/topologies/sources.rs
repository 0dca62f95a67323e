//! One source under each guarantee, and the spout and bolt that are made of closures.

use std::collections::BTreeSet;

use anyhow::ensure;
use gale::prelude::*;
use gale::source::{Listing, Partitions, Read, Source, Tuples};
use gale::state::{Keyed, States};
use gale::trident::{Count, Map, Memory, Partitioned, Trident};

use crate::batches::{mishap, storing_in};
use crate::support::*;

const SHARDS: u64 = 5;

/// The numbers below `end`, in shards. Reads have random sizes, and some fail or have to be repeated.
struct Shards {
    end: u64,
    follows: bool,
    random: fastrand::Rng,
}

fn shards(end: u64, follows: bool, seed: u64) -> Shards {
    Shards { end, follows, random: fastrand::Rng::with_seed(seed) }
}

impl Source for Shards {
    type Partition = u64;
    type Batch = Tuples<u64>;

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["n"]);
    }

    fn list(&mut self, partitions: &mut Partitions<Self>) -> Result<Listing> {
        (0..SHARDS).for_each(|shard| partitions.add(shard, shard));
        Ok(if self.follows { Listing::Current } else { Listing::Final })
    }

    fn read(&mut self, _: &u64, &from: &u64) -> Result<Read<Tuples<u64>>> {
        ensure!(self.random.u8(..40) > 0, "a planned outage");
        if self.random.u8(..10) == 0 {
            return Ok(Read::Pending);
        } else if from >= self.end {
            return Ok(if self.follows { Read::CaughtUp } else { Read::Ended });
        }
        let mut tuples = Tuples::new(from);
        for n in (from..self.end).step_by(SHARDS as usize).take(self.random.usize(1..100)) {
            tuples.push((n,), n + SHARDS)?;
        }
        Ok(Read::Records(tuples))
    }
}

#[test]
fn with_acks_each_record_is_acked_once_or_is_a_dead_letter() {
    for (seed, workers) in [(1, 1), (2, 3)] {
        let (seen, letters, calls) = (shared::<Log<u64>>(), shared::<Log<String>>(), shared::<Counter>());
        let mut topology = TopologyBuilder::new("acks");
        topology.spout("shards", move || shards(3000, false, seed).spout()).parallelism(2);
        let picky = move |input: &Tuple, _: &mut Collector| {
            let n = input.get("n")?;
            ensure!(n != 2997 && calls.add() % 97 != 0, "a planned failure");
            seen.push(n);
            Ok(())
        };
        topology.bolt_fn("picky", [], picky).parallelism(2).shuffle_grouping("shards");
        let keep = move |input: &Tuple, _: &mut Collector| {
            letters.push(format!("{:?}", input.values()));
            Ok(())
        };
        topology.bolt_fn("letters", [], keep).shuffle_grouping(("shards", "dead_letter"));
        run(&topology, workers);
        assert_eq!(seen.sorted(), Vec::from_iter((0..3000).filter(|&n| n != 2997)));
        assert_eq!(letters.all(), [r#"["2", 2997, [2997], "a bolt failed it; it has failed 11 times"]"#]);
    }
}

#[test]
fn with_acks_the_next_run_goes_on_from_the_stored_positions_with_any_number_of_tasks() {
    let (folder, seen) = (tempfile::tempdir().unwrap(), shared::<Log<u64>>());
    for (end, tasks) in [(500, 2), (1000, 3), (1500, 2), (2000, 1)] {
        let mut topology = storing_in(&folder, Ok(TopologyBuilder::new("resumed")));
        topology.spout("shards", move || shards(end, true, end).spout()).parallelism(tasks);
        topology
            .bolt_fn("keep", [], |input, _| input.get("n").map(|n| seen.push(n)))
            .shuffle_grouping("shards");
        let cluster = start(&topology, 1);
        wait_until(|| seen.len() >= end as usize);
        cluster.kill(DEADLINE).unwrap();
        assert_eq!(seen.sorted(), numbers(0..end));
    }
}

/// Counts each number, and in the end logs those that came once.
struct Once<F>(Keyed<(u64, u64)>, F, &'static Log<u64>);

impl<F: Fn() -> Result<()> + 'static> Bolt for Once<F> {
    fn state(&mut self, states: &mut States) {
        states.keep("counts", &mut self.0);
    }

    fn execute(&mut self, input: &Tuple, _: &mut Collector) -> Result<()> {
        let entry = self.0.get_or_default(&input.key()?);
        *entry = (input.get("n")?, entry.1 + 1);
        self.1()
    }

    fn cleanup(&mut self, _: &mut Collector) -> Result<()> {
        self.0.iter().filter(|(_, (_, count))| *count == 1).for_each(|(_, &(n, _))| self.2.push(n));
        Ok(())
    }
}

#[test]
fn with_checkpoints_each_record_counts_once_through_rollbacks() {
    in_each_layout(|workers| {
        let (folder, once, mishap) = (tempfile::tempdir().unwrap(), shared(), mishap(2500));
        let mut topology = storing_in(&folder, Ok(TopologyBuilder::new("checkpoints")));
        topology.config("topology.state.checkpoint.interval.ms", 5);
        topology.spout("shards", || shards(20_000, false, 3).spout()).parallelism(2);
        topology.bolt("once", move || Once(Keyed::default(), mishap, once)).fields_grouping("shards", ["n"]);
        run(&topology, workers);
        assert_eq!(once.sorted(), numbers(0..20_000));
    });
}

#[test]
fn in_trident_each_record_counts_once_through_replays() {
    let (folder, counts, calls) = (tempfile::tempdir().unwrap(), Memory::default(), shared::<Counter>());
    let flaky = move |_: &Tuple| {
        ensure!(![300, 700, 1500].contains(&calls.add()), "a planned failure");
        Ok(())
    };
    let trident = Trident::new("batches");
    let stream = trident.stream("shards", || Partitioned::transactional(shards(2000, false, 4)));
    stream.peek(flaky).group_by(["n"]).persistent_aggregate(Map::opaque(counts.clone()), Count, "count");
    run(&storing_in(&folder, trident.build()), 1);
    assert_eq!(
        (counts.entries().len(), BTreeSet::from_iter(counts.entries().into_iter().map(|it| it.1))),
        (2000, [1].into())
    );
}

#[test]
fn an_iterator_is_emitted_once_whatever_the_parallelism_and_each_task_has_its_own_closure() {
    let (counts, calls, mut own) = (shared::<Log<u64>>(), shared::<Counter>(), 0);
    let mut topology = TopologyBuilder::new("closures");
    topology.spout_from("numbers", ["n"], || (0..100).map(|n| (n,))).parallelism(3);
    let flaky = move |input: &Tuple, out: &mut Collector| {
        ensure!(calls.add() % 10 != 0, "a planned failure");
        out.emit(input.values());
        Ok(())
    };
    topology.bolt_fn("flaky", ["n"], flaky).shuffle_grouping("numbers");
    let count = move |_: &Tuple, _: &mut Collector| {
        counts.push(own);
        own += 1;
        Ok(())
    };
    topology.bolt_fn("count", [], count).parallelism(2).shuffle_grouping("flaky");
    run(&topology, 1);
    assert_eq!(counts.sorted(), Vec::from_iter((0..50).flat_map(|count| [count; 2])));
}

#[test]
fn a_capability_is_no_setting() {
    let mut topology = TopologyBuilder::new("settings");
    topology.spout_from("numbers", ["n"], || [(1,)]).config("gale.component.replayable", false);
    let refusal = gale::LocalCluster::start(&topology).err().unwrap().to_string();
    assert!(refusal.contains("`gale.component.replayable` is no setting"), "{refusal}");
}

/// Numbers as text, of which the second is none.
struct Texts {
    step: usize,
}

impl Source for Texts {
    type Partition = u8;
    type Batch = Tuples<usize>;

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["n"]);
    }

    fn list(&mut self, partitions: &mut Partitions<Self>) -> Result<Listing> {
        partitions.add(7, 0);
        Ok(Listing::Final)
    }

    fn read(&mut self, _: &u8, &from: &usize) -> Result<Read<Tuples<usize>>> {
        let mut tuples = Tuples::new(from);
        for (at, text) in ["1", "x", "3"].into_iter().enumerate().skip(from) {
            match text.parse::<u64>() {
                Ok(n) => tuples.push((n,), at + self.step)?,
                Err(error) => tuples.refuse((text,), error, at + self.step)?,
            }
        }
        Ok(if from < 3 { Read::Records(tuples) } else { Read::Ended })
    }
}

#[test]
fn a_malformed_record_is_a_dead_letter_with_acks_and_with_checkpoints() {
    for is_checkpointed in [false, true] {
        let (folder, seen) = (tempfile::tempdir().unwrap(), shared::<Log<String>>());
        let mut topology = storing_in(&folder, Ok(TopologyBuilder::new("texts")));
        topology.config("gale.checkpoints", is_checkpointed).spout("a", || Texts { step: 1 }.spout());
        let keep = |input: &Tuple, _: &mut Collector| {
            seen.push(format!("{:?}", input.values()));
            Ok(())
        };
        topology.bolt_fn("keep", [], keep).shuffle_grouping("a").shuffle_grouping(("a", "dead_letter"));
        run(&topology, 1);
        assert_eq!(seen.all(), ["[1]", r#"["7", 1, ["x"], "invalid digit found in string"]"#, "[3]"]);
    }
}

#[test]
fn a_read_that_does_not_move_its_position_on_is_named() {
    let mut topology = TopologyBuilder::new("stuck");
    topology.spout("a", || Texts { step: 0 }.spout());
    topology.bolt("b", relay).shuffle_grouping("a").shuffle_grouping(("a", "dead_letter"));
    let cluster = start(&topology, 1);
    let expected = "cannot read the partition `7` at 2: its records end where they began";
    wait_until(|| errors(&cluster.report(), "a").iter().any(|error| error.contains(expected)));
}
