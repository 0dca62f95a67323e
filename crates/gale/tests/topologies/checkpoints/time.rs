//! Timers, expiry and watermarks.

use std::time::Duration;

use gale::state::{Clock, EventTime, Timer};
use gale::testkit::BoltKit;

use super::*;

const SPAN: u64 = 500;

/// Counts the `n` in each span, as their event time, and emits the count with the span's start as its key.
struct Spans {
    counts: Keyed<BTreeMap<u64, u64>>,
    late: &'static Counter,
    closed_early: &'static Counter,
}

impl Bolt for Spans {
    fn declare(&self, streams: &mut Streams) {
        streams.declare(FIELDS).event_time(EventTime::field("n").lag(Duration::ZERO));
    }

    fn state(&mut self, states: &mut States) {
        states.keep("counts", &mut self.counts);
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        let (key, n) = (input.key()?, input.get::<u64>("n")?);
        if (n as i64) < out.watermark() {
            self.late.add();
        }
        *self.counts.get_or_default(&key).entry(n / SPAN * SPAN).or_default() += 1;
        out.set_timer(&key, Clock::Event, (n / SPAN * SPAN + SPAN) as i64);
        Ok(())
    }

    fn timer(&mut self, timer: &Timer, out: &mut Collector) -> Result<()> {
        let start = timer.time as u64 - SPAN;
        out.emit((self.counts.get_or_default(&timer.key).remove(&start), start, ""));
        if out.ending().is_none() {
            self.closed_early.raise_to(timer.time as u64);
        }
        Ok(())
    }
}

fn add_spans(topology: &mut TopologyBuilder, source: &str) -> (&'static Published, [&'static Counter; 2]) {
    let (counts, late, closed_early) = (shared::<Published>(), shared(), shared());
    let spans = move || Spans { counts: Keyed::default(), late, closed_early };
    topology.bolt("spans", spans).parallelism(2).fields_grouping(source, ["key"]);
    topology.bolt("counts", counts.sink()).shuffle_grouping("spans");
    (counts, [late, closed_early])
}

#[test]
fn watermarks_wait_for_the_slowest_partition_through_shuffles_holds_and_rollbacks() {
    const END: u64 = 20 * SPAN;
    for (workers, last) in [(1, "a"), (3, "relay"), (1, "dam"), (3, "second")] {
        let (folder, spout) = (TempDir::new().unwrap(), Replay::up_to(END));
        let mut topology = spout.topology(&folder, 2);
        topology.config("gale.watermark.idle.secs", 3600);
        topology.bolt("relay", relay).parallelism(2).shuffle_grouping("a");
        topology.bolt("dam", HoldUntilFlush::default).parallelism(2).shuffle_grouping("relay");
        topology.bolt("second", relay).stateless().parallelism(3).fields_grouping("dam", ["key"]);
        let (counts, [late, closed_early]) = add_spans(&mut topology, last);
        let cluster = start(&topology, workers);
        for limit in [END / 4, END / 2] {
            spout.allowed.raise_to(limit + SPAN);
            wait_until(|| closed_early.get() >= limit);
            cluster.restart_worker(workers - 1).unwrap();
        }
        spout.allowed.raise_to(END);
        cluster.wait(DEADLINE).unwrap();
        let mut expected = BTreeMap::new();
        (0..END).for_each(|n| *expected.entry((n / SPAN * SPAN, n % KEYS)).or_default() += 1);
        let mut expected = Vec::from_iter(expected.into_iter().map(|((start, _), count)| (start, count)));
        expected.sort();
        assert!(late.get() == 0 && counts.sorted() == expected, "after {last}: {} late", late.get());
    }
}

#[test]
fn a_resumed_run_closes_what_is_due_although_no_more_input_comes() {
    for source in ["a", "relay"] {
        let (folder, spout) = (TempDir::new().unwrap(), Replay::up_to(ENDLESS).allowing(SPAN + 1));
        let copies = shared::<Published>();
        for idle_secs in [3600.0, 0.05] {
            let mut topology = spout.topology(&folder, 2);
            topology.config("gale.watermark.idle.secs", idle_secs);
            topology.bolt("relay", relay).parallelism(2).shuffle_grouping("a");
            add_copy(&mut topology, "a", copies);
            let (counts, _) = add_spans(&mut topology, source);
            let cluster = start(&topology, 1);
            wait_until(|| copies.len() == SPAN + 1 && counts.len() == if idle_secs < 1.0 { KEYS } else { 0 });
            cluster.kill(DEADLINE).unwrap();
        }
    }
}

/// Holds its inputs for a moment, and passes them on in reverse order.
#[derive(Default)]
struct Unordered(Vec<Held>);

impl Bolt for Unordered {
    fn declare(&self, streams: &mut Streams) {
        streams.declare(FIELDS);
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        self.0.push(out.hold(input));
        out.wake_at(std::time::Instant::now() + Duration::from_millis(1));
        Ok(())
    }

    fn wake(&mut self, out: &mut Collector) -> Result<()> {
        if let Some(held) = self.0.pop() {
            out.emit(held.tuple().values());
            out.ack(held);
            out.wake_at(std::time::Instant::now());
        }
        Ok(())
    }
}

#[test]
fn a_watermark_does_not_overtake_lookups() {
    let folder = TempDir::new().unwrap();
    let mut topology = TopologyBuilder::new("test");
    topology.config("gale.state.store", folder.path().to_str()).config(INTERVAL, 50);
    topology.config("gale.watermark.idle.secs", 0.05).spout("a", || HalfIdle(0));
    topology.bolt("lookup", Unordered::default).shuffle_grouping("a");
    let (_, [late, closed_early]) = add_spans(&mut topology, "lookup");
    let _cluster = start(&topology, 1);
    wait_until(|| closed_early.get() >= 4 * SPAN);
    assert_eq!(late.get(), 0);
}

/// Has one partition with tuples, and one that is caught up from the start.
struct HalfIdle(u64);

impl Spout for HalfIdle {
    type Id = ();

    fn declare(&self, streams: &mut Streams) {
        streams.declare(FIELDS);
    }

    fn next_tuple(&mut self, out: &mut SpoutCollector<()>) -> Result<()> {
        out.partition(1, Partition::CaughtUp);
        out.partition(0, Partition::Reading);
        out.emit((self.0, 0, ""));
        self.0 += 1;
        std::thread::sleep(Duration::from_micros(100));
        Ok(())
    }
}

#[test]
fn neither_an_idle_partition_nor_an_idle_spout_nor_a_starved_task_stalls_time() {
    let folder = TempDir::new().unwrap();
    let mut topology = TopologyBuilder::new("test");
    topology.config("gale.state.store", folder.path().to_str()).config("gale.watermark.idle.secs", 0.05);
    topology.spout("busy", || HalfIdle(0));
    topology.spout("quiet", || Quiet);
    // One key, so one of these tasks gets nothing.
    topology
        .bolt("relay", relay)
        .stateless()
        .parallelism(2)
        .fields_grouping("busy", ["key"])
        .shuffle_grouping("quiet");
    let (_, [late, closed_early]) = add_spans(&mut topology, "relay");
    let cluster = start(&topology, 2);
    wait_until(|| closed_early.get() >= 2 * SPAN);
    cluster.kill(DEADLINE).unwrap();
    assert_eq!(late.get(), 0);
}

struct Quiet;

impl Spout for Quiet {
    type Id = ();

    fn declare(&self, streams: &mut Streams) {
        streams.declare(FIELDS);
    }

    fn next_tuple(&mut self, _: &mut SpoutCollector<()>) -> Result<()> {
        Ok(())
    }
}

/// Emits each key once, at the time that is set when the key is first seen.
struct SetsTimer(&'static Counter);

impl Bolt for SetsTimer {
    fn declare(&self, streams: &mut Streams) {
        streams.declare(FIELDS).checkpointed();
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        out.set_timer(&input.key()?, Clock::Wall, self.0.get() as i64);
        Ok(())
    }

    fn timer(&mut self, timer: &Timer, out: &mut Collector) -> Result<()> {
        out.emit((u64::from(Clock::now() >= timer.time), timer.key.values().get(0), ""));
        Ok(())
    }
}

#[test]
fn a_timer_fires_once_and_not_early_across_a_rescale() {
    let (folder, spout) = (TempDir::new().unwrap(), Replay::up_to(ENDLESS).allowing(KEYS));
    let (due, fired, copies) = (shared::<Counter>(), shared::<Published>(), shared::<Published>());
    due.raise_to(Clock::now() as u64 + 500);
    for tasks in [2, 3] {
        let mut topology = spout.topology(&folder, 1);
        add_copy(&mut topology, "a", copies);
        topology.bolt("alarm", move || SetsTimer(due)).parallelism(tasks).fields_grouping("a", ["key"]);
        topology.bolt("fired", fired.sink()).shuffle_grouping("alarm");
        let cluster = start(&topology, 1);
        wait_until(|| if tasks == 2 { copies.len() == KEYS } else { fired.len() >= KEYS });
        cluster.kill(DEADLINE).unwrap();
    }
    assert_eq!(fired.sorted(), Vec::from_iter((0..KEYS).map(|key| (key, 1))));
}

#[test]
fn a_key_expires_and_stays_expired_in_a_checkpoint() {
    let new = || Sum(Keyed::default().expiring_after(Duration::from_secs(1)));
    let mut kit = BoltKit::new(new(), ["n", "key"]).unwrap().keyed_by(["key"]);
    kit.execute((1, "old")).unwrap();
    kit.restart(new()).unwrap();
    assert_eq!(kit.bolt.0.len(), 1);
    wait_until(|| kit.bolt.0.iter().count() == 0);
    kit.restart(Sum::default()).unwrap();
    assert!(kit.bolt.0.is_empty());
}
