//! Bounded memory, and no timeouts from queueing (contract 4).

use std::time::Duration;

use crate::support::*;

const TUPLE_BYTES: usize = 32 << 10;
/// What one channel may hold: a window of 512 KiB, and the tuple that crosses it.
const TUPLES_PER_CHANNEL: u64 = (512 << 10) / TUPLE_BYTES as u64 + 2;

fn work(millis: u64) {
    std::thread::sleep(Duration::from_millis(millis));
}

/// On two workers the components alternate, so tuples cross three times.
#[test]
fn a_chain_with_a_slow_last_bolt_neither_deadlocks_nor_times_out_nor_grows() {
    for workers in [1, 2] {
        let (mut topology, tally) = Numbers::up_to(1000).padded(TUPLE_BYTES).topology();
        let (executed, most_queued) = (shared::<Counter>(), shared::<Counter>());
        let slow = step(move |_, _, _| {
            most_queued.raise_to(tally.emitted.get() - executed.add());
            work(4);
            Ok(())
        });
        // The last tuple would wait twice this long in queues without a bound.
        topology.config(TIMEOUT, 2);
        topology.bolt("b", relay).shuffle_grouping("a");
        topology.bolt("c", relay).shuffle_grouping("b");
        topology.bolt("d", slow).shuffle_grouping("c");
        run(&topology, workers);
        assert_eq!((tally.acked.len(), tally.failed.len()), (1000, 0));
        assert!(most_queued.get() <= 3 * TUPLES_PER_CHANNEL, "{}", most_queued.get());
    }
}

#[test]
fn a_bolt_that_slows_down_with_a_full_queue_causes_no_timeouts() {
    in_each_layout(|workers| {
        let (mut topology, tally) = Numbers::up_to(20_700).topology();
        let slows_down = step(|_, input, _| {
            if input.get::<u64>("n")? >= 20_000 {
                work(5);
            }
            Ok(())
        });
        topology.config(TIMEOUT, 2).bolt("b", slows_down).shuffle_grouping("a");
        run(&topology, workers);
        assert_eq!((tally.acked.len(), tally.failed.len()), (20_700, 0));
    });
}

/// STORM-339
#[test]
fn without_ackers_a_slow_bolt_still_holds_the_spout_back() {
    in_each_layout(|workers| {
        let (mut topology, tally) = Numbers::up_to(500).padded(TUPLE_BYTES).topology();
        let (executed, most_queued) = (shared::<Counter>(), shared::<Counter>());
        let slow = step(move |_, _, _| {
            most_queued.raise_to(tally.emitted.get() - executed.add());
            work(1);
            Ok(())
        });
        topology.config("topology.acker.executors", 0).bolt("b", slow).shuffle_grouping("a");
        run(&topology, workers);
        assert_eq!(executed.get(), 500);
        assert!(most_queued.get() <= TUPLES_PER_CHANNEL, "{}", most_queued.get());
    });
}

#[test]
fn a_bolt_that_holds_tuples_is_not_starved() {
    in_each_layout(|workers| {
        let (mut topology, tally) = Numbers::up_to(50_000).topology();
        topology.bolt("b", HoldUntilFlush::default).shuffle_grouping("a");
        run(&topology, workers);
        assert_eq!((tally.most_open.get(), tally.acked.len()), (50_000, 50_000));
    });
}

/// STORM-1949
#[test]
fn flow_returns_after_congestion_and_after_the_congested_worker_dies() {
    let ((mut topology, tally), is_jammed) =
        (Numbers::up_to(ENDLESS).padded(1000).topology(), shared::<Flag>());
    let (stuck, starts) = (shared::<Counter>(), shared::<Counter>());
    let jammable = move || {
        let life = starts.add();
        let execute = step(move |_, _, _| {
            if is_jammed.get() {
                stuck.add();
                wait_until(|| !is_jammed.get() || starts.get() > life + 1);
            }
            Ok(())
        });
        execute()
    };
    topology.bolt("b", jammable).shuffle_grouping("a");
    let cluster = start(&topology, 2);
    for kills_the_worker in [false, true] {
        let times_stuck = stuck.get();
        is_jammed.set(true);
        wait_until(|| stuck.get() > times_stuck);
        if kills_the_worker {
            cluster.restart_worker(1).unwrap();
        }
        is_jammed.set(false);
        let acked = tally.acked.len();
        wait_until(|| tally.acked.len() > acked + 20_000);
    }
}

#[test]
fn a_long_queue_on_a_bolts_own_thread_causes_no_timeouts() {
    in_each_layout(|workers| {
        let (mut topology, tally) = Numbers::up_to(700).topology();
        let (queue, queued) = std::sync::mpsc::channel::<gale::Held>();
        std::thread::spawn(move || {
            for held in queued {
                work(5);
                held.ack();
            }
        });
        let hands_over =
            step(move |_, input, out| queue.send(out.hold(input)).map_err(|_| anyhow::anyhow!("gone")));
        topology.config(TIMEOUT, 2).bolt("b", hands_over).shuffle_grouping("a");
        run(&topology, workers);
        assert_eq!((tally.acked.len(), tally.failed.len()), (700, 0));
    });
}
