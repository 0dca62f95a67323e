//! How an object's keys become a component.

use gale_model::graph::Grouping;
use serde_json::json;

use super::{FEEDS_B, Probe, Project, Start};

#[test]
fn options_properties_arguments_and_methods_are_one_thing() {
    let expected = Probe {
        topic: "orders".into(),
        max_retries: 3,
        hosts: vec!["a".into(), "7".into()],
        start: Some(Start::UncommittedEarliest),
        verbose: true,
        ..Probe::default()
    };
    for keys in [
        "className: probe, options: {topic: orders, max_retries: 3, hosts: [a, 7], start: uncommitted_earliest, verbose: yes}",
        "className: probe, options: {topic: orders, max-retries: '3', hosts: [a, '7'], start: uncommitted-earliest, verbose: 'true'}",
        "className: com.acme.Probe, constructorArgs: [replaced, [a, 7]],
         properties: [{name: maxRetries, value: 3}, {name: start, value: UNCOMMITTED_EARLIEST}],
         configMethods: [{name: withTopic, args: [orders]}, {name: setVerbose}]",
    ] {
        assert_eq!(Project::with_bolt(keys).probe(), expected, "{keys}");
    }
    let timed = Project::with_bolt("className: probe, options: {start: {timestamp: 9}}");
    assert_eq!(timed.probe().start, Some(Start::Timestamp(9)));
}

#[test]
fn refs_name_earlier_components() {
    let file = FEEDS_B.to_owned()
        + "
components:
  - {id: a, className: java.lang.String, constructorArgs: [first]}
  - {id: fields, className: backtype.storm.tuple.Fields, constructorArgs: [[x, y]]}
  - {id: longer, className: list, constructorArgs: [ref: fields], configMethods: [{name: add, args: [ref: a]}]}
  - {id: shared, className: map, options: {k: 1}, configMethods: [{name: put, args: [l, ref: longer]}]}
bolts:
  - id: b
    className: probe
    constructorArgs: [ref: a, reflist: [a, a]]
    properties: [{name: extra, ref: shared}]
";
    let probe = Project::of(&[("t.yaml", &file)]).probe();
    assert_eq!((&*probe.topic, probe.hosts), ("first", vec!["first".to_owned(); 2]));
    assert_eq!(probe.extra, json!({"k": 1, "l": ["x", "y", "first"]}));
}

#[test]
fn the_shell_wrappers_take_what_streamparse_writes() {
    let bolt = Project::with_bolt(
        "className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt, parallelism: 2, numTasks: 4,
         cpuLoad: 50, onHeapMemoryLoad: 64, offHeapMemoryLoad: -1, config: {own: 1},
         constructorArgs: [[streamparse_run, bolts.Count], [replaced]],
         properties: [{name: env, value: {N: 1}}],
         configMethods: [{name: setDefaultStream, args: [[word]]}, {name: changeChildCWD, args: [false]},
           {name: setNamedStream, args: [odd, [n]]}, {name: setNamedStream, args: [even, [n, half]]},
           {name: addComponentConfig, args: [topology.tick.tuple.freq.secs, 2]}]",
    )
    .component("b");
    let streams = Vec::from_iter(bolt.streams.iter().map(|stream| (&stream.id, &stream.fields)));
    assert_eq!(json!(streams), json!([["default", ["word"]], ["even", ["n", "half"]], ["odd", ["n"]]]));
    assert_eq!(bolt.parallelism, 2);
    assert_eq!(
        json!(bolt.config),
        json!({"own": 1, "topology.tasks": 4, "topology.tick.tuple.freq.secs": 2,
            "topology.component.cpu.pcore.percent": 50.0, "topology.component.resources.onheap.memory.mb": 64.0})
    );
    assert_eq!(
        Project::with_bolt("className: shell-bolt, constructorArgs: [[cat]]").component("b").streams,
        []
    );
}

#[test]
fn every_grouping_has_its_name() {
    let key = |field: &str| vec![field.to_owned()];
    let custom = "type: CUSTOM, customClass: {className: org.apache.storm.grouping";
    let cases = [
        ("type: SHUFFLE", Grouping::Shuffle),
        ("type: local_or_shuffle", Grouping::LocalOrShuffle),
        ("type: FIELDS, args: [count]", Grouping::Fields(key("count"))),
        ("type: PARTIAL_KEY, args: [count]", Grouping::PartialKey(key("count"))),
        ("type: ALL", Grouping::All),
        ("type: GLOBAL", Grouping::Global),
        ("type: NONE", Grouping::None),
        ("type: DIRECT", Grouping::Direct),
        (&format!("{custom}.ShuffleGrouping}}"), Grouping::Shuffle),
        (&format!("{custom}.PartialKeyGrouping}}"), Grouping::PartialKey(key("word"))),
        (
            &format!("{custom}.PartialKeyGrouping, constructorArgs: [[count]]}}"),
            Grouping::PartialKey(key("count")),
        ),
    ];
    for (grouping, expected) in cases {
        let file = format!(
            "name: t
spouts: [{{id: s, className: backtype.storm.testing.TestWordSpout}}]
bolts: [{{id: last, className: log-bolt}}, {{id: b, className: org.apache.storm.testing.TestWordCounter}}]
streams: [{{from: s, to: b, grouping: {{type: ALL}}}}, {{from: b, to: last, grouping: {{{grouping}}}}}]"
        );
        assert_eq!(Project::of(&[("t.yaml", &file)]).component("last").inputs[0].grouping, expected);
    }
}
