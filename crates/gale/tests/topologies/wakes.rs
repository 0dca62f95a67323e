//! Wakes, receipts, restarts on request, and the causes of failure.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use gale::prelude::*;
use gale::{Failure, Receipt, Restart};

use crate::support::*;

type Work = (u64, Receipt);

/// Sends each input round another thread, and passes it on when it is woken.
#[derive(Default)]
struct RoundTrip(Option<(mpsc::SyncSender<Work>, mpsc::Receiver<Work>)>);

impl Bolt for RoundTrip {
    fn declare(&self, streams: &mut Streams) {
        streams.declare(["n"]);
    }

    fn prepare(&mut self, _: &Context, out: &mut Collector) -> Result<()> {
        let ((requests, waiting), (finished, results), waker) =
            (mpsc::sync_channel(64), mpsc::channel(), out.waker());
        std::thread::spawn(move || {
            waiting.into_iter().try_for_each(|work| finished.send(work).map(|()| waker.wake_by_ref()).ok())
        });
        self.0 = Some((requests, results));
        Ok(())
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        self.0.as_ref().unwrap().0.send((input.get("n")?, out.defer())).unwrap();
        Ok(())
    }

    fn wake(&mut self, out: &mut Collector) -> Result<()> {
        for (n, receipt) in self.0.as_ref().unwrap().1.try_iter() {
            out.anchored([&receipt]).emit((n,));
            out.ack(receipt);
        }
        Ok(())
    }
}

#[test]
fn results_from_another_thread_all_arrive_and_are_counted_tracked_or_not() {
    in_each_layout(|workers| {
        for ackers in [0, 1] {
            let ((mut topology, tally), arrivals) = (Numbers::up_to(20_000).topology(), shared::<Arrivals>());
            topology.config("topology.acker.executors", ackers);
            topology.bolt("b", RoundTrip::default).tasks(2).shuffle_grouping("a");
            topology.bolt("c", || sink(arrivals)).shuffle_grouping("b");
            let counts = run(&topology, workers).component("b").unwrap().counts;
            assert_eq!((arrivals.numbers(), tally.acked.sorted()), (numbers(0..20_000), numbers(0..20_000)));
            assert_eq!([counts.executed, counts.emitted, counts.transferred, counts.acked], [20_000; 4]);
        }
    });
}

/// Emits two tuples, and is then held back by its limit. It notes each wake, and why each tuple failed.
struct RecordsWakes {
    next: u64,
    wakes: &'static Counter,
    failures: &'static Log<(u64, Failure)>,
}

impl Spout for RecordsWakes {
    type Id = u64;

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["n"]);
    }

    fn next_tuple(&mut self, out: &mut SpoutCollector<u64>) -> Result<()> {
        out.emit_with_id((self.next,), self.next);
        self.next += 1;
        out.wake_at(Instant::now() + DEADLINE);
        out.wake_at(Instant::now());
        Ok(())
    }

    fn wake(&mut self, out: &mut SpoutCollector<u64>) -> Result<()> {
        self.wakes.add();
        out.wake_at(Instant::now() + Duration::from_millis(1));
        Ok(())
    }

    fn fail(&mut self, n: u64, out: &mut SpoutCollector<u64>) -> Result<()> {
        self.failures.push((n, out.failure()));
        Ok(())
    }
}

#[test]
fn a_spout_is_woken_while_held_back_and_hears_why_each_tree_failed() {
    for (timeout, expected) in [(1, Failure::TimedOut), (600, Failure::Lost)] {
        let (mut topology, wakes, failures, held) =
            (TopologyBuilder::new("test"), shared(), shared(), shared::<Log<u64>>());
        topology.config(TIMEOUT, timeout);
        topology.spout("a", move || RecordsWakes { next: 0, wakes, failures }).max_spout_pending(1);
        let fail_then_forget = move |_: &Context, input: &Tuple, out: &mut Collector| {
            anyhow::ensure!(input.get::<u64>("n")? > 0, "not this one");
            std::mem::forget(out.defer());
            held.push(input.get("n")?);
            Ok(())
        };
        topology.bolt("b", step(fail_then_forget)).shuffle_grouping("a");
        let cluster = start(&topology, 2);
        wait_until(|| wakes.get() > 20 && held.len() > 0);
        if expected == Failure::Lost {
            cluster.stop_worker(1);
        }
        wait_until(|| failures.len() >= 2);
        assert_eq!(failures.all()[..2], [(0, Failure::Failed), (1, expected)]);
    }
}

#[test]
fn a_restart_error_makes_the_task_anew_and_its_input_is_replayed() {
    let ((mut topology, tally), has_broken, firsts) =
        (Numbers::up_to(100).replaying().topology(), shared::<Flag>(), shared::<Counter>());
    let mut is_first = true;
    let break_once = move |_: &Context, input: &Tuple, _: &mut Collector| {
        if std::mem::take(&mut is_first) {
            firsts.add();
        }
        let breaks = input.get::<u64>("n")? == 50 && !has_broken.set(true);
        if breaks { Err(Restart::because(anyhow!("the child died")).context("in a call")) } else { Ok(()) }
    };
    topology.bolt("b", step(break_once)).shuffle_grouping("a");
    let report = run_with_losses(&topology, 1);
    assert_eq!((firsts.get(), tally.failed.all(), tally.acked.sorted()), (2, vec![50], numbers(0..100)));
    assert_eq!(errors(&report, "b"), ["in a call: the child died"]);
}
