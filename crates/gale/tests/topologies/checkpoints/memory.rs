//! What a rollback, a rescale or a changed program would do to a bolt's memory in silence.

use std::sync::mpsc;

use gale::state::Key;
use gale::testkit::BoltKit;
use gale::{BoltDeclarer, LocalCluster};
use serde_json::json;

use super::*;

#[test]
fn a_bolt_behind_a_fields_grouping_must_say_what_becomes_of_its_memory() {
    let check = |declare: fn(&mut BoltDeclarer)| {
        let (mut topology, _store) = finite(10, 1);
        declare(topology.config("gale.checkpoints", true).bolt("b", relay).fields_grouping("a", ["key"]));
        topology.check_new()
    };
    assert_fails(
        check(|_| {}),
        "`config: {gale.stateless: true}` on the bolt in YAML, or `.stateless()` in Rust",
    );
    check(|bolt| _ = bolt.stateless()).unwrap();
    check(|bolt| _ = bolt.config("gale.stateless", true)).unwrap();
}

#[test]
fn a_rollback_is_lost_memory_behind_a_global_grouping_unless_the_bolt_is_stateless() {
    for is_stateless in [false, true] {
        let (folder, spout) = (TempDir::new().unwrap(), Replay::up_to(200).allowing(100));
        let (mut topology, has_failed, copies) = (spout.topology(&folder, 1), shared::<Flag>(), shared());
        let flaky = move || failing_if(move |n| n == 150 && !has_failed.set(true));
        topology.bolt("b", flaky).config("gale.stateless", is_stateless).global_grouping("a");
        add_copy(&mut topology, "a", copies);
        let cluster = start(&topology, 1);
        wait_until(|| copies.len() == 100);
        spout.allowed.raise_to(200);
        match is_stateless {
            true => _ = cluster.wait(DEADLINE).unwrap(),
            false => assert_fails(cluster.wait(DEADLINE), "results may be incomplete"),
        }
    }
}

/// Counts what comes from `rules`, and emits that count with each other input.
#[derive(Default)]
struct Rules(Keyed<u64>, Option<Key<'static>>);

impl Bolt for Rules {
    fn declare(&self, streams: &mut Streams) {
        streams.declare(FIELDS);
    }

    fn state(&mut self, states: &mut States) {
        states.keep("rules", &mut self.0);
    }

    fn prepare(&mut self, context: &Context, _: &mut Collector) -> Result<()> {
        self.1 = Some(context.task_key());
        Ok(())
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        let rules = self.0.get_or_default(self.1.as_ref().unwrap());
        match input.source_component() {
            "rules" => *rules += 1,
            _ => out.emit((*rules, 0, "")),
        }
        Ok(())
    }
}

#[test]
fn an_added_task_gets_the_broadcast_state() {
    let (folder, data, rules) =
        (TempDir::new().unwrap(), Replay::up_to(ENDLESS), Replay::up_to(ENDLESS).allowing(5));
    for (tasks, allowed) in [(2, 0), (5, 500), (3, 1000)] {
        let (mut topology, rules, copies) = (data.topology(&folder, 1), rules.clone(), shared::<Published>());
        let before = data.allowed.get();
        data.allowed.raise_to(allowed);
        topology.spout("rules", move || rules.clone());
        topology
            .bolt("b", Rules::default)
            .parallelism(tasks)
            .fields_grouping("a", ["key"])
            .all_grouping("rules");
        let arrivals = shared::<Arrivals>();
        topology.bolt("sink", move || sink(arrivals)).shuffle_grouping("b");
        add_copy(&mut topology, "rules", copies);
        let cluster = start(&topology, 1);
        wait_until(
            || if allowed == 0 { copies.len() == 5 } else { arrivals.len() as u64 == allowed - before },
        );
        cluster.kill(DEADLINE).unwrap();
        assert!(arrivals.numbers().iter().all(|&rules| rules == 5), "with {tasks} tasks");
    }
}

#[test]
fn a_changed_key_type_is_refused() {
    let (folder, spout) = (TempDir::new().unwrap(), Replay::up_to(ENDLESS));
    let start_with = |is_text: bool, allowed| {
        let (mut topology, copies) = (spout.topology(&folder, 1), shared::<Published>());
        let retype = move |_: &Context, input: &Tuple, out: &mut Collector| {
            let key: u64 = input.get("key")?;
            out.emit((1, if is_text { json!(key.to_string()) } else { json!(key) }, ""));
            Ok(())
        };
        topology.bolt("retype", step(retype)).shuffle_grouping("a");
        add_copy(&mut topology, "a", copies);
        add_sum(&mut topology, "retype", 1);
        spout.allowed.raise_to(allowed);
        (start(&topology, 1), copies)
    };
    let (first, copies) = start_with(false, 200);
    wait_until(|| copies.len() == 200);
    first.kill(DEADLINE).unwrap();
    assert_fails(start_with(true, 400).0.wait(DEADLINE), "the type of its keys has changed");
    let (mended, copies) = start_with(false, 400);
    wait_until(|| copies.len() >= 200);
    mended.kill(DEADLINE).unwrap();
}

#[test]
fn equal_maps_are_one_key() {
    /// Has its entries in the order given.
    struct Entries<V>([(&'static str, V); 2]);

    impl<V: serde::Serialize> serde::Serialize for Entries<V> {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
        }
    }

    let mut kit = BoltKit::new(Sum::default(), ["n", "key"]).unwrap().keyed_by(["key"]);
    kit.execute((1, [Entries([("x", 1), ("y", 2)])])).unwrap();
    kit.execute((10, [Entries([("y", 2), ("x", 1)])])).unwrap();
    kit.restart(Sum::default()).unwrap();
    kit.execute((100, [Entries([("y", 2.0), ("x", 1.0)])])).unwrap();
    kit.end_input().unwrap();
    assert_eq!(Vec::from_iter(kit.emitted().iter().map(|it| it.get::<u64>("n").unwrap())), [111]);
}

/// A replayable spout whose `next_tuple` is a closure.
struct Calling<F>(F);

impl<F: FnMut(&mut SpoutCollector<()>) + 'static> Spout for Calling<F> {
    type Id = ();

    fn declare(&self, streams: &mut Streams) {
        streams.declare(FIELDS).replayable();
    }

    fn next_tuple(&mut self, out: &mut SpoutCollector<()>) -> Result<()> {
        self.0(out);
        Ok(())
    }
}

#[test]
fn a_replayable_spout_may_not_emit_through_a_handle() {
    let (mut topology, _store) = finite(0, 1);
    topology.spout("b", || Calling(|out: &mut SpoutCollector<()>| _ = out.handle().emit((1, 1, ""))));
    add_sum(&mut topology, "b", 1);
    assert_says(
        failure(&topology),
        &["`b` is replayable, so with checkpoints it cannot emit through a handle"],
    );
}

#[test]
fn a_spout_that_blocks_does_not_freeze_the_other_input() {
    const END: u64 = 300_000;
    let (folder, spout, arrivals) = (TempDir::new().unwrap(), Replay::up_to(END), shared::<Arrivals>());
    let (mut topology, is_blocked) = (spout.topology(&folder, 1), shared::<Flag>());
    let (release, released) = mpsc::channel::<()>();
    let released = &*Box::leak(Box::new(Mutex::new(released)));
    let block = move |out: &mut SpoutCollector<()>| {
        is_blocked.set(true);
        _ = released.lock().unwrap().recv();
        out.finish();
    };
    topology.config("gale.checkpoints", true).spout("blocked", move || Calling(block));
    topology.bolt("both", move || sink(arrivals)).shuffle_grouping("a").shuffle_grouping("blocked");
    let cluster: LocalCluster = start(&topology, 2);
    wait_until(|| is_blocked.get());
    spout.allowed.raise_to(END);
    wait_until(|| arrivals.len() as u64 == END);
    drop(release);
    cluster.wait(DEADLINE).unwrap();
}
