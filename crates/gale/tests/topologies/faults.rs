//! Errors, panics (contract 5) and lost workers.

use std::collections::BTreeSet;

use gale::LocalCluster;
use gale::prelude::*;

use crate::support::*;

#[test]
fn an_error_fails_one_tuple_and_is_recorded_with_its_causes() {
    in_each_layout(|workers| {
        let (mut topology, tally) = Numbers::up_to(100).topology();
        let refuse = step(|_, input, _| match input.get::<u8>("n")? {
            42 => Err(anyhow::anyhow!("disk full").context("cannot store 42")),
            _ => Ok(()),
        });
        topology.bolt("b", refuse).shuffle_grouping("a");
        let errors = errors(&run(&topology, workers), "b");
        assert!(
            matches!(&errors[..], [it] if it.starts_with("cannot store 42: disk full (input [42, ")),
            "{errors:?}"
        );
        assert_eq!((tally.failed.all(), tally.acked.len()), (vec![42], 99));
    });
}

#[test]
fn a_panic_restarts_one_task_and_the_job_says_so() {
    in_each_layout(|workers| {
        let ((mut topology, tally), has_panicked) =
            (Numbers::up_to(100).replaying().topology(), shared::<Flag>());
        let (first_inputs, mut is_new) = (shared::<Log<usize>>(), true);
        let fragile = step(move |context, input, _| {
            if std::mem::take(&mut is_new) {
                first_inputs.push(context.task_index());
            }
            let is_due = context.task_index() != 0 && input.get::<u8>("n")? == 42;
            assert!(!is_due || has_panicked.set(true), "boom");
            Ok(())
        });
        topology.bolt("b", fragile).tasks(2).all_grouping("a");
        let cluster = start(&topology, workers);
        let error = cluster.wait(DEADLINE).unwrap_err().to_string();
        assert_eq!(error, "results may be incomplete: `b` task 3: it panicked and lost its memory");
        assert_eq!(errors(&cluster.report(), "b"), ["panicked: boom"]);
        assert_eq!(first_inputs.sorted(), [0, 1, 1], "only the task that panicked is new");
        assert_eq!((tally.failed.all(), tally.acked.sorted()), (vec![42], numbers(0..100)));
    });
}

/// Emits how often it has been opened before, and panics the first time.
struct PanicsOnce {
    life: u64,
    lives: &'static Counter,
    acked: &'static Log<u64>,
}

impl Spout for PanicsOnce {
    type Id = u64;

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["n"]);
    }

    fn open(&mut self, _: &Context, _: &mut SpoutCollector<u64>) -> Result<()> {
        self.life = self.lives.add();
        Ok(())
    }

    fn next_tuple(&mut self, out: &mut SpoutCollector<u64>) -> Result<()> {
        out.emit_with_id((self.life,), self.life);
        assert!(self.life > 0, "boom");
        out.finish();
        Ok(())
    }

    fn ack(&mut self, life: u64, _: &mut SpoutCollector<u64>) -> Result<()> {
        self.acked.push(life);
        Ok(())
    }
}

#[test]
fn a_restarted_spout_hears_nothing_of_its_earlier_trees() {
    in_each_layout(|workers| {
        let (mut topology, lives, acked, arrivals) =
            (TopologyBuilder::new("test"), shared(), shared(), shared());
        topology.spout("a", move || PanicsOnce { life: 0, lives, acked });
        topology.bolt("b", move || sink(arrivals)).shuffle_grouping("a");
        let cluster = start(&topology, workers);
        assert!(cluster.wait(DEADLINE).unwrap_err().to_string().contains("panicked"));
        assert_eq!((arrivals.at(0), acked.all()), (vec![0, 1], vec![1]));
    });
}

struct FailsIn(&'static str);

impl Bolt for FailsIn {
    fn prepare(&mut self, _: &Context, _: &mut Collector) -> Result<()> {
        anyhow::ensure!(self.0 != "prepare", "no database");
        Ok(())
    }

    fn execute(&mut self, _: &Tuple, _: &mut Collector) -> Result<()> {
        Ok(())
    }

    fn cleanup(&mut self, _: &mut Collector) -> Result<()> {
        anyhow::bail!("disk full")
    }
}

#[test]
fn a_task_that_cannot_start_or_save_its_results_fails_the_run() {
    let cases = [
        ("prepare", "`b` could not start: no database"),
        ("cleanup", "results may be incomplete: `b` task 2: cleanup failed: disk full"),
    ];
    for (call, expected) in cases {
        in_each_layout(|workers| {
            let (mut topology, _) = Numbers::up_to(10).topology();
            topology.config("topology.workers", workers);
            topology.bolt("b", move || FailsIn(call)).shuffle_grouping("a");
            assert_eq!(LocalCluster::run(&topology, DEADLINE).unwrap_err().to_string(), expected);
        });
    }
}

#[test]
fn a_lost_worker_fails_open_trees_without_waiting_for_their_timeout() {
    let ((mut topology, tally), arrivals) =
        (Numbers::up_to(3000).replaying().topology(), shared::<Arrivals>());
    let (is_first_life, kept) = (shared::<Flag>(), shared::<Counter>());
    is_first_life.set(true);
    let swallows_then_works = step(move |_, input, out| {
        if is_first_life.get() {
            std::mem::forget(out.hold(input));
            kept.add();
        } else {
            arrivals.push((0, input.get("n")?));
        }
        Ok(())
    });
    topology.config("topology.enable.message.timeouts", false);
    topology.bolt("b", relay).shuffle_grouping("a");
    topology.bolt("c", swallows_then_works).shuffle_grouping("b");
    let cluster = start(&topology, 3);
    wait_until(|| kept.get() == 3000);
    cluster.stop_worker(2);
    wait_until(|| tally.failed.len() >= 3000);
    is_first_life.set(false);
    cluster.restart_worker(2).unwrap();
    assert!(cluster.wait(DEADLINE).unwrap_err().to_string().contains("the connection to worker 2 broke"));
    assert_eq!(tally.acked.sorted(), numbers(0..3000));
    assert_eq!(BTreeSet::from_iter(arrivals.at(0)).len(), 3000);
}

/// STORM-543
#[test]
fn a_spout_whose_worker_came_back_gets_its_acks() {
    let (mut topology, tally) = Numbers::up_to(ENDLESS).topology();
    topology.config("topology.max.spout.pending", 100).bolt("b", relay).shuffle_grouping("a");
    let cluster = start(&topology, 2);
    wait_until(|| tally.acked.len() > 1000);
    cluster.restart_worker(0).unwrap();
    let (acked, failed) = (tally.acked.len(), tally.failed.len());
    wait_until(|| tally.acked.len() > acked + 1000);
    assert_eq!(tally.failed.len(), failed);
}

#[test]
fn a_job_still_ends_when_a_worker_restarts_after_the_end() {
    for restarted in 0..3 {
        let (mut topology, _) = Numbers::up_to(1000).topology();
        topology.bolt("b", relay).shuffle_grouping("a");
        topology.bolt("c", relay).shuffle_grouping("b");
        let cluster = start(&topology, 3);
        cluster.wait(DEADLINE).unwrap();
        cluster.restart_worker(restarted).unwrap();
        assert!(cluster.wait(DEADLINE).unwrap_err().to_string().starts_with("results may be incomplete"));
    }
}

/// Emits one tracked tuple, and then stays in that call until it is let go.
struct BlocksAfterEmit {
    may_return: &'static Flag,
    outcomes: &'static Log<&'static str>,
}

impl Spout for BlocksAfterEmit {
    type Id = ();

    fn declare(&self, streams: &mut Streams) {
        streams.declare(FIELDS);
    }

    fn next_tuple(&mut self, out: &mut SpoutCollector<()>) -> Result<()> {
        out.emit_with_id((0, 0, ""), ());
        out.finish();
        wait_until(|| self.may_return.get());
        Ok(())
    }

    fn ack(&mut self, (): (), _: &mut SpoutCollector<()>) -> Result<()> {
        self.outcomes.push("ack");
        Ok(())
    }

    fn fail(&mut self, (): (), _: &mut SpoutCollector<()>) -> Result<()> {
        self.outcomes.push("fail");
        Ok(())
    }
}

#[test]
fn an_emit_that_a_halt_drops_keeps_its_tree_from_being_acked() {
    let (mut topology, may_return, outcomes) = (TopologyBuilder::new("test"), shared::<Flag>(), shared());
    let is_jammed = shared::<Flag>();
    let emits_twice = step(|_, input, out| {
        // The first copy uses all the credit of a new channel, so the anchored one has to wait.
        out.unanchored().emit(input.values());
        out.emit(input.values());
        Ok(())
    });
    let jam = step(move |_, _, _| {
        is_jammed.set(true);
        wait_until(|| may_return.get());
        Ok(())
    });
    topology.spout("a", move || BlocksAfterEmit { may_return, outcomes });
    topology.bolt("b", emits_twice).shuffle_grouping("a");
    topology.bolt("c", jam).shuffle_grouping("b");
    let cluster = start(&topology, 1);
    wait_until(|| is_jammed.get());
    std::thread::scope(|scope| {
        scope.spawn(|| cluster.kill(std::time::Duration::ZERO).unwrap_err());
        wait_until(|| cluster.report().component("b").unwrap().counts.executed == 1);
        may_return.set(true);
    });
    wait_until(|| outcomes.len() > 0);
    assert_eq!(outcomes.all(), ["fail"]);
}
