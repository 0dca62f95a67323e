//! Tuple trees (contract 1).

use std::time::{Duration, Instant};

use anyhow::ensure;
use gale::prelude::*;

use crate::support::*;

#[test]
fn each_tree_gets_one_ack_or_fail_and_an_ack_means_all_of_it() {
    in_each_layout(|workers| {
        let ((mut topology, tally), leaves) = (Numbers::up_to(2000).topology(), shared::<Log<u64>>());
        let leaf = step(move |_, input, _| {
            let n = input.get("n")?;
            ensure!(n % 7 != 0, "unlucky");
            assert!(n % 100 != 1 || !tally.acked.all().contains(&n), "acked before its last leaf");
            leaves.push(n);
            Ok(())
        });
        topology.bolt("b", || repeat(3)).parallelism(2).shuffle_grouping("a");
        topology.bolt("c", leaf).parallelism(2).all_grouping("b");
        let report = run(&topology, workers);
        let (unlucky, lucky): (Vec<u64>, Vec<u64>) = (0..2000).partition(|n| n % 7 == 0);
        assert_eq!(leaves.len(), lucky.len() * 6);
        let counts = report.component("a").unwrap().counts;
        assert_eq!((counts.acked, counts.failed), (lucky.len() as u64, unlucky.len() as u64));
        assert_eq!((tally.acked.sorted(), tally.failed.sorted()), (lucky, unlucky));
    });
}

#[test]
fn a_spout_replays_from_inside_fail() {
    in_each_layout(|workers| {
        let ((mut topology, tally), tries) = (Numbers::up_to(1).replaying().topology(), shared::<Counter>());
        topology.bolt("b", move || failing_if(move |_| tries.add() != 2)).shuffle_grouping("a");
        run(&topology, workers);
        assert_eq!((tally.failed.all(), tally.acked.all()), (vec![0, 0], vec![0]));
    });
}

/// Joins each odd input to the even one before it.
#[derive(Default)]
struct Pairs(Option<Held>);

impl Bolt for Pairs {
    fn declare(&self, streams: &mut Streams) {
        streams.declare(FIELDS);
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        match self.0.take() {
            None => self.0 = Some(out.hold(input)),
            Some(first) => {
                out.anchored([&first]).emit(input.values());
                out.ack(first);
            }
        }
        Ok(())
    }
}

#[test]
fn a_tuple_with_several_anchors_settles_all_their_trees() {
    in_each_layout(|workers| {
        let (mut topology, tally) = Numbers::up_to(8).topology();
        topology.bolt("b", Pairs::default).shuffle_grouping("a");
        topology.bolt("c", relay).shuffle_grouping("b");
        topology.bolt("d", || failing_if(|n| n == 3)).shuffle_grouping("c");
        run(&topology, workers);
        assert_eq!((tally.failed.sorted(), tally.acked.sorted()), (vec![2, 3], vec![0, 1, 4, 5, 6, 7]));
    });
}

#[test]
fn anchors_that_share_a_tree_count_once() {
    in_each_layout(|workers| {
        let ((mut topology, tally), arrivals) = (Numbers::up_to(50).topology(), shared());
        topology.bolt("b", || repeat(2)).shuffle_grouping("a");
        topology.bolt("c", Pairs::default).shuffle_grouping("b");
        topology.bolt("d", move || sink(arrivals)).shuffle_grouping("c");
        run(&topology, workers);
        assert_eq!((tally.acked.sorted(), arrivals.at(0)), (numbers(0..50), numbers(0..50)));
    });
}

#[test]
fn an_unanchored_tuple_cannot_fail_its_parent_and_a_dropped_hold_does() {
    in_each_layout(|workers| {
        let (mut topology, tally) = Numbers::up_to(4).topology();
        let careless = step(|_, input, out| {
            match input.get::<u8>("n")? {
                0 => drop(out.hold(input)),
                1 => {
                    let held = out.hold(input);
                    out.fail(held);
                }
                _ => _ = out.unanchored().emit(input.values()),
            }
            Ok(())
        });
        topology.bolt("b", careless).shuffle_grouping("a");
        topology.bolt("c", step(|_, _, _| anyhow::bail!("no"))).shuffle_grouping("b");
        let report = run_with_losses(&topology, workers);
        assert_eq!((tally.failed.sorted(), tally.acked.sorted()), (vec![0, 1], vec![2, 3]));
        assert_eq!((errors(&report, "b").len(), errors(&report, "c").len()), (0, 2));
    });
}

#[test]
fn a_stuck_tree_times_out_once_and_its_late_ack_is_ignored() {
    in_each_layout(|workers| {
        let (mut topology, tally) = Numbers::up_to(1).topology();
        let stuck = step(move |_, _, _| {
            wait_until(|| tally.failed.len() == 1);
            Ok(())
        });
        topology.config(TIMEOUT, 0.1).bolt("b", stuck).shuffle_grouping("a");
        run(&topology, workers);
        assert_eq!((tally.failed.all(), tally.acked.all()), (vec![0], vec![]));
    });
}

#[test]
fn resetting_the_timeout_keeps_a_tree_open_while_another_expires() {
    in_each_layout(|workers| {
        let (mut topology, tally) = Numbers::up_to(2).topology();
        let keep_the_first_alive = step(move |_, input, out| {
            let started = Instant::now();
            while tally.failed.len() == 0 && started.elapsed() < DEADLINE {
                if input.get::<u8>("n")? == 0 {
                    out.reset_timeout();
                }
                std::thread::sleep(Duration::from_millis(5));
            }
            Ok(())
        });
        topology.config(TIMEOUT, 2).bolt("b", keep_the_first_alive).parallelism(2).shuffle_grouping("a");
        run(&topology, workers);
        assert_eq!((tally.failed.all(), tally.acked.all()), (vec![1], vec![0]));
    });
}

#[test]
fn max_spout_pending_limits_open_trees() {
    in_each_layout(|workers| {
        let (mut topology, tally) = Numbers::up_to(500).topology();
        topology.config("topology.max.spout.pending", 5).bolt("b", relay).shuffle_grouping("a");
        run(&topology, workers);
        assert!(tally.most_open.get() <= 5, "{}", tally.most_open.get());
        assert_eq!(tally.acked.len(), 500);
    });
}

/// STORM-2957: a spout that records an emit after making it must not hear the ack first.
struct RecordsAfterEmit {
    next: u64,
    uncommitted: Vec<u64>,
    committed: &'static Log<u64>,
}

impl Spout for RecordsAfterEmit {
    type Id = u64;

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["n"]);
    }

    fn next_tuple(&mut self, out: &mut SpoutCollector<u64>) -> Result<()> {
        if self.next == 500 {
            out.finish();
        } else if self.uncommitted.len() < 50 {
            out.emit_with_id((self.next,), self.next);
            self.uncommitted.push(self.next);
            self.next += 1;
        }
        Ok(())
    }

    fn ack(&mut self, n: u64, _: &mut SpoutCollector<u64>) -> Result<()> {
        let place = self.uncommitted.iter().position(|&open| open == n).unwrap();
        self.committed.push(self.uncommitted.remove(place));
        Ok(())
    }
}

#[test]
fn without_ackers_every_id_is_acked_after_its_emit_whatever_bolts_say() {
    in_each_layout(|workers| {
        let (mut topology, committed) = (TopologyBuilder::new("test"), shared());
        topology.config("topology.acker.executors", 0);
        topology.spout("a", move || RecordsAfterEmit { next: 0, uncommitted: vec![], committed });
        topology.bolt("b", step(|_, _, _| anyhow::bail!("no"))).shuffle_grouping("a");
        run_with_losses(&topology, workers);
        assert_eq!(committed.all(), numbers(0..500));
    });
}

#[test]
fn a_tuple_that_nobody_reads_is_acked() {
    let (topology, tally) = Numbers::up_to(3).topology();
    run(&topology, 1);
    assert_eq!(tally.acked.all(), [0, 1, 2]);
}
