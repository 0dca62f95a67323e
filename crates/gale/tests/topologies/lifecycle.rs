//! Calls in order, context, ticks, and stopping.

use std::time::Duration;

use gale::prelude::*;

use crate::support::*;

#[derive(Clone, Copy)]
struct Recorder(&'static Log<&'static str>);

impl Recorder {
    fn note(&self, call: &'static str) -> Result<()> {
        if self.0.all().last() != Some(&call) {
            self.0.push(call);
        }
        Ok(())
    }
}

impl Spout for Recorder {
    type Id = ();

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["n"]);
    }

    fn open(&mut self, _: &Context, out: &mut SpoutCollector<()>) -> Result<()> {
        out.emit((0,));
        self.note("open")
    }

    fn activate(&mut self) -> Result<()> {
        self.note("activate")
    }

    fn deactivate(&mut self) -> Result<()> {
        self.note("deactivate")
    }

    fn next_tuple(&mut self, _: &mut SpoutCollector<()>) -> Result<()> {
        self.note("next_tuple")
    }

    fn close(&mut self) -> Result<()> {
        self.note("close")
    }
}

impl Bolt for Recorder {
    fn prepare(&mut self, _: &Context, _: &mut Collector) -> Result<()> {
        self.note("prepare")
    }

    fn execute(&mut self, _: &Tuple, _: &mut Collector) -> Result<()> {
        self.note("execute")
    }

    fn flush(&mut self, _: &mut Collector) -> Result<()> {
        self.note("flush")
    }

    fn cleanup(&mut self, _: &mut Collector) -> Result<()> {
        self.note("cleanup")
    }
}

#[test]
fn every_lifecycle_call_comes_in_order() {
    in_each_layout(|workers| {
        let (mut topology, spout, bolt) =
            (TopologyBuilder::new("test"), Recorder(shared()), Recorder(shared()));
        topology.spout("a", move || spout);
        topology.bolt("b", move || bolt).shuffle_grouping("a");
        let cluster = start(&topology, workers);
        wait_until(|| spout.0.len() == 3);
        cluster.deactivate();
        wait_until(|| spout.0.len() == 4);
        cluster.activate();
        wait_until(|| spout.0.len() == 6);
        cluster.kill(DEADLINE).unwrap();
        let cycle = ["activate", "next_tuple", "deactivate"];
        assert_eq!(spout.0.all(), [&["open"][..], &cycle, &cycle, &["close"]].concat());
        assert_eq!(bolt.0.all(), ["prepare", "execute", "flush", "cleanup"]);
    });
}

#[test]
fn a_task_knows_its_place_and_its_settings() {
    let ((mut topology, _), seen) = (Numbers::up_to(1).topology(), shared::<Log<String>>());
    let describe = step(move |context, _, _| {
        let setting = |key| context.config().get::<String>(key).map(Option::unwrap);
        let (id, index, count) = (context.task_id(), context.task_index(), context.task_count());
        assert_eq!((context.component_id(), context.task_component(1)), ("b", Some("a")));
        let settings = [setting("colour")?, setting("size")?, setting("topology.name")?];
        assert_eq!(settings, ["red", "small", "test"]);
        let (worker, tasks) = (context.worker_index(), context.worker_tasks());
        seen.push(format!("{id}: {index} of {count} in {worker} {tasks:?}"));
        Ok(())
    });
    topology.config("colour", "blue").config("size", "small").config("topology.max.task.parallelism", 3);
    topology.bolt("b", describe).parallelism(2).tasks(8).config("colour", "red").all_grouping("a");
    run(&topology, 2);
    assert_eq!(seen.sorted(), ["2: 0 of 3 in 1 [2, 3]", "3: 1 of 3 in 1 [2, 3]", "4: 2 of 3 in 0 [1, 4]"]);
}

#[test]
fn ticks_reach_every_task_even_while_inactive() {
    in_each_layout(|workers| {
        let (mut topology, ticks) = (TopologyBuilder::new("test"), shared::<Arrivals>());
        let count_ticks = step(move |context, input, _| {
            if input.is_tick() {
                assert_eq!((input.source_component(), input.source_stream()), ("__system", "__tick"));
                ticks.push((context.task_index(), (input.get::<f64>("rate_secs")? * 1000.0) as u64));
            }
            Ok(())
        });
        topology.spout("a", || Recorder(shared()));
        topology.bolt("b", count_ticks).tasks(2).tick_every(Duration::from_millis(10)).shuffle_grouping("a");
        let cluster = start(&topology, workers);
        wait_until(|| ticks.len() > 0);
        cluster.deactivate();
        let before = ticks.len();
        wait_until(|| ticks.at(0).len() > before + 2 && ticks.at(1).len() > before + 2);
        cluster.kill(DEADLINE).unwrap();
        assert!(ticks.numbers().iter().all(|&millis| millis == 10));
    });
}

#[test]
fn a_kill_drains_queues_and_held_tuples_tracked_or_not() {
    for (workers, ackers) in [(1, 1), (3, 1), (1, 0), (3, 0)] {
        let ((mut topology, tally), arrivals) = (Numbers::up_to(ENDLESS).topology(), shared::<Arrivals>());
        topology.config("topology.acker.executors", ackers).config(TIMEOUT, 3600);
        topology.bolt("b", HoldUntilFlush::default).parallelism(2).shuffle_grouping("a");
        topology.bolt("c", HoldUntilFlush::default).parallelism(2).fields_grouping("b", ["key"]);
        topology.bolt("d", move || sink(arrivals)).shuffle_grouping("c");
        let cluster = start(&topology, workers);
        wait_until(|| tally.emitted.get() > 5000);
        cluster.kill(DEADLINE).unwrap();
        let all = numbers(0..tally.emitted.get());
        assert!(arrivals.numbers() == all && tally.acked.sorted() == all);
    }
}

#[test]
fn a_replay_that_is_held_gets_another_flush() {
    in_each_layout(|workers| {
        let ((mut topology, tally), tries) = (Numbers::up_to(1).replaying().topology(), shared::<Counter>());
        topology.config(TIMEOUT, 3600).bolt("b", HoldUntilFlush::default).shuffle_grouping("a");
        topology.bolt("c", move || failing_if(move |_| tries.add() != 2)).shuffle_grouping("b");
        run(&topology, workers);
        assert_eq!((tally.failed.all(), tally.acked.all()), (vec![0, 0], vec![0]));
    });
}

#[test]
fn trees_still_open_when_a_kill_runs_out_fail() {
    in_each_layout(|workers| {
        let ((mut topology, tally), kept) = (Numbers::up_to(10).topology(), shared::<Counter>());
        let never_acks = step(move |_, input, out| {
            std::mem::forget(out.hold(input));
            kept.add();
            Ok(())
        });
        topology.config(TIMEOUT, 3600).bolt("b", never_acks).shuffle_grouping("a");
        let cluster = start(&topology, workers);
        wait_until(|| kept.get() == 10);
        let error = cluster.kill(Duration::from_millis(20)).unwrap_err();
        assert_says(error, &["stopped before it had drained; `b` still held 10 tuples"]);
        assert_eq!(tally.failed.all(), numbers(0..10));
    });
}
