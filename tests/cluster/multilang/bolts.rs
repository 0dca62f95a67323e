//! pystorm's bolts.

use gale_tests::{assert_says, wait_until};
use serde_json::json;

use super::*;

#[test]
fn tuples_pass_once_and_in_order_tracked_or_not() {
    for is_tracked in [true, false] {
        let (topology, sink) = through(pystorm("Double", "json"), 0..20_000, is_tracked);
        assert_eq!(run(&topology).component("shell").unwrap().counts.acked, 20_000);
        assert!(sink.values() == doubles(20_000));
    }
}

#[test]
fn values_come_back_exactly_in_either_encoding() {
    let rng = &mut fastrand::Rng::with_seed(1);
    let mut values = vec![
        json!([null, true, i64::MIN, u64::MAX, 1.0, "", "\nend\n", "é🌬\u{2028}\"\\"]),
        json!({"a": {"b": [[], {}]}}),
        json!("large ".repeat(500_000)),
    ];
    values.extend((0..500).map(|_| json!(f64::from_bits(rng.u64(..)))));
    let encodings =
        [("json", "org.apache.storm.multilang.JsonSerializer"), ("msgpack", "a.b.MessagePackSerializer")];
    for (serializer, class) in encodings {
        let (mut topology, sink) = through(pystorm("Echo", serializer), values.clone(), true);
        topology.config("topology.multilang.serializer", class);
        run(&topology);
        assert!(sink.values() == values, "{serializer} changed a value");
    }
}

#[test]
fn half_a_surrogate_pair_is_replaced_and_an_emit_that_nobody_reads_passes() {
    let (topology, sink) = through(pystorm("Halves", "json").stream("unread", ["n"]), [1], true);
    assert!(gale_tests::errors(&run(&topology)).is_empty());
    assert_eq!(sink.values(), [json!("a\u{FFFD} 😀")]);
}

#[test]
fn a_child_knows_its_place_and_can_emit_to_a_task() {
    let shell = pystorm("Introspect", "json").stream("aimed", ["report"]).env("OF_SHELL", "two");
    let (mut topology, sink) = (TopologyBuilder::new("place"), Sink::default());
    let copy = sink.clone();
    topology
        .config("greeting", "hello")
        .config("topology.environment", json!({"OF_TOPOLOGY": 1, "OF_SHELL": 0}));
    topology.spout("source", || Source { due: vec![json!(0)], is_tracked: true });
    topology.bolt("shell", move || shell.bolt()).fields_grouping("source", ["n"]);
    topology.bolt("sink", move || copy.clone()).shuffle_grouping("shell").direct_grouping(("shell", "aimed"));
    run(&topology);
    let context = json!({
        "taskid": 1,
        "componentid": "shell",
        "task->component": {"1": "shell", "2": "sink", "3": "source"},
        "streams": ["default", "aimed"],
        "stream->outputfields": {"default": ["n"], "aimed": ["report"]},
        "stream->target->grouping": {"default": {"sink": {"type": "SHUFFLE"}}, "aimed": {"sink": {"type": "DIRECT"}}},
        "source->stream->grouping": {"source": {"default": {"type": "FIELDS", "fields": ["n"]}}},
        "source->stream->fields": {"source": {"default": ["n"]}},
    });
    let conf = json!({"topology.name": "place", "greeting": "hello"});
    let report = json!({"context": context, "conf": conf, "environment": ["1", "two"]});
    assert_eq!(sink.values(), [json!({"tuple": ["source", "default", 3]}), report]);
}

#[test]
fn ticks_look_as_they_do_in_storm() {
    let (mut topology, notes) = (TopologyBuilder::new("ticks"), tempfile::NamedTempFile::new().unwrap());
    topology.config("notes", notes.path().to_str());
    topology.spout("source", || pystorm("Endless", "json").stream("quiet", ["n"]).spout());
    let mut ticks = topology.bolt("shell", || pystorm("Ticks", "json").bolt());
    ticks.config("topology.tick.tuple.freq.secs", 1).shuffle_grouping(("source", "quiet"));
    let sink = Sink::after("shell", &mut topology);
    let cluster = LocalCluster::start(&topology).unwrap();
    cluster.deactivate();
    wait_until("two ticks", || sink.values().len() >= 2);
    assert_eq!(sink.values()[1], json!(["__system", "__tick", -1, 1]));
    assert_eq!(errors(&cluster.kill(PATIENCE).unwrap()), "");
}

#[test]
fn batching_bolts_are_drained_without_waiting_for_their_ticks() {
    for (class, is_tracked) in
        [("Batching", true), ("Batching", false), ("Tickless", true), ("Tickless", false)]
    {
        let mut topology = TopologyBuilder::new("batches");
        topology.spout("source", move || Source { due: (0..5000).map(Value::from).collect(), is_tracked });
        let mut batcher = topology.bolt("shell", move || pystorm(class, "json").bolt());
        batcher.config("topology.tick.tuple.freq.secs", 3600).shuffle_grouping("source");
        let sink = Sink::after("shell", &mut topology);
        run(&topology);
        assert_eq!(sink.sorted_numbers().iter().sum::<i64>(), (0..5000).sum::<i64>(), "{class}");
    }
}

#[test]
fn waiting_for_a_slow_child_times_nothing_out() {
    let (mut topology, sink) = through(pystorm("Slow", "json"), 0..200, true);
    topology.config("topology.message.timeout.secs", 6);
    assert_eq!(run(&topology).component("source").unwrap().counts.failed, 0);
    assert_eq!(sink.sorted_numbers(), doubles(200));
}

#[test]
fn a_child_may_emit_when_it_is_told_to_stop() {
    let (topology, sink) = through(pystorm("Farewell", "json"), 0..1, true);
    run(&topology);
    assert_eq!(sink.values(), ["farewell"]);
}

#[test]
fn failed_and_forgotten_tuples_are_replayed_and_a_second_ack_is_only_reported() {
    let (mut topology, sink) = through(pystorm("Careless", "json"), 0..10, true);
    topology.config("topology.message.timeout.secs", 3);
    let report = LocalCluster::run(&topology, PATIENCE).unwrap();
    assert_eq!(BTreeSet::from_iter(sink.sorted_numbers()), BTreeSet::from_iter(doubles(10)));
    assert!(errors(&report).contains("has settled already"), "{}", errors(&report));
}

#[test]
fn a_refused_emit_fails_its_anchors_and_no_other_tuple() {
    let (topology, sink) = through(pystorm("Clumsy", "json"), 0..3000, true);
    let report = LocalCluster::run(&topology, PATIENCE).unwrap();
    assert!(errors(&report).contains("emit of 2 values"), "{}", errors(&report));
    assert_eq!(["source", "shell"].map(|id| report.component(id).unwrap().counts.failed), [300, 300]);
    assert!(sink.sorted_numbers() == doubles(3000));
}

#[test]
fn a_refused_emit_that_nothing_replays_is_a_loss() {
    for is_loose in [true, false] {
        let (mut topology, sink) = through(pystorm("Clumsy", "json"), 0..100, is_loose);
        if is_loose {
            topology.config("loose", true);
        }
        assert_says(failure(&topology), &["results may be incomplete"]);
        assert_eq!(sink.values().len(), 90);
    }
}
