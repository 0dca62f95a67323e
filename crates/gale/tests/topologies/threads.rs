//! Emitting and acking from other threads.

use std::thread;

use gale::SpoutHandle;
use gale::prelude::*;

use crate::support::*;

#[test]
fn another_thread_emits_and_acks_while_the_bolt_blocks() {
    in_each_layout(|workers| {
        let ((mut topology, tally), arrivals) = (Numbers::up_to(50).topology(), shared::<Arrivals>());
        let hands_over = step(move |_, input, out| {
            let (held, handle, n) = (out.hold(input), out.handle(), input.get::<usize>("n")?);
            thread::spawn(move || {
                handle.anchored([&held]).emit(held.tuple().values()).unwrap();
                if n == 7 { held.fail() } else { held.ack() }
            });
            wait_until(|| arrivals.len() > n);
            Ok(())
        });
        topology.bolt("b", hands_over).shuffle_grouping("a");
        topology.bolt("c", move || sink(arrivals)).shuffle_grouping("b");
        run(&topology, workers);
        assert_eq!((arrivals.at(0), tally.failed.all(), tally.acked.len()), (numbers(0..50), vec![7], 49));
    });
}

#[test]
fn the_end_waits_for_untracked_work_on_other_threads() {
    in_each_layout(|workers| {
        let ((mut topology, tally), arrivals) = (Numbers::up_to(20).topology(), shared::<Arrivals>());
        let (handed_over, handles) = (shared::<Counter>(), shared::<Log<_>>());
        let hands_over = step(move |_, input, out| {
            let (held, handle) = (out.hold(input), out.handle());
            handles.push(handle.clone());
            handed_over.add();
            thread::spawn(move || {
                wait_until(|| handed_over.get() == 20 && tally.acked.len() == 20);
                handle.emit(held.tuple().values()).unwrap();
                held.ack();
            });
            Ok(())
        });
        topology.config("topology.acker.executors", 0).bolt("b", hands_over).shuffle_grouping("a");
        topology.bolt("c", move || sink(arrivals)).shuffle_grouping("b");
        run(&topology, workers);
        assert_eq!(arrivals.numbers(), numbers(0..20));
        let error = handles.all()[0].emit((0, 0, "")).unwrap_err().to_string();
        assert_eq!(error, "`b` has ended, so its handles can emit no more");
    });
}

/// Leaves all emitting to a thread of its own.
struct Pushed {
    tally: &'static Tally,
    was_refused: &'static Flag,
}

fn push(handle: &SpoutHandle<u64>, tally: &Tally, end: u64) -> Result<()> {
    for n in 0..end {
        handle.emit_with_id((n,), n)?;
        tally.emitted.add();
    }
    handle.finish();
    Ok(())
}

impl Spout for Pushed {
    type Id = u64;

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["n"]);
    }

    fn open(&mut self, context: &Context, out: &mut SpoutCollector<u64>) -> Result<()> {
        let Self { tally, was_refused } = *self;
        let (handle, end) = (out.handle(), context.config().get("end")?.unwrap_or(ENDLESS));
        thread::spawn(move || was_refused.set(push(&handle, tally, end).is_err()));
        Ok(())
    }

    fn next_tuple(&mut self, _: &mut SpoutCollector<u64>) -> Result<()> {
        Ok(())
    }

    fn ack(&mut self, n: u64, _: &mut SpoutCollector<u64>) -> Result<()> {
        self.tally.acked.push(n);
        Ok(())
    }
}

#[test]
fn a_spouts_thread_emits_tracked_tuples_and_finishes() {
    for (workers, ackers) in [(1, 1), (3, 1), (3, 0)] {
        let (mut topology, tally, arrivals) = (TopologyBuilder::new("test"), shared(), shared());
        topology.config("topology.acker.executors", ackers).config("end", 2000);
        topology.spout("a", move || Pushed { tally, was_refused: shared() }).max_spout_pending(10);
        topology.bolt("b", move || sink(arrivals)).shuffle_grouping("a");
        run(&topology, workers);
        assert_eq!((arrivals.at(0), tally.acked.sorted()), (numbers(0..2000), numbers(0..2000)));
    }
}

#[test]
fn a_kill_refuses_a_spouts_thread_and_settles_what_it_had_emitted() {
    in_each_layout(|workers| {
        let (mut topology, tally, arrivals) = (TopologyBuilder::new("test"), shared::<Tally>(), shared());
        let was_refused = shared();
        topology.spout("a", move || Pushed { tally, was_refused });
        topology.bolt("b", move || sink(arrivals)).shuffle_grouping("a");
        let cluster = start(&topology, workers);
        wait_until(|| tally.emitted.get() > 500);
        cluster.kill(DEADLINE).unwrap();
        wait_until(|| was_refused.get());
        let all = numbers(0..tally.emitted.get());
        assert!(arrivals.at(0) == all && tally.acked.sorted() == all);
    });
}
