//! The windowed built-ins, and a program's own windowed bolt.

use anyhow::Result;
use gale::LocalCluster;
use gale::flux::Registry;
use gale::windows::{Firing, WindowedBolt};
use gale_engine::{Bolt, Collector, Streams};

use super::{Items, Project};
use crate::support::*;

/// A bolt that logs each input as text, without its window's bounds.
fn collect(results: &'static Log<String>) -> impl Bolt {
    step(move |_, input, _| {
        let fields =
            input.fields().iter().zip(input.values()).filter(|(name, _)| !name.starts_with("window_"));
        results.push(Vec::from_iter(fields.map(|(name, value)| format!("{name}={value:?}"))).join(" "));
        Ok(())
    })()
}

#[derive(Clone, serde::Deserialize)]
struct Sizes {
    label: String,
}

impl WindowedBolt for Sizes {
    fn declare(&self, streams: &mut Streams) {
        streams.declare([&self.label]);
    }

    fn execute(&mut self, window: &Firing, out: &mut Collector) -> Result<()> {
        out.emit(([window.tuples().len(), window.new_tuples().len(), window.expired().len()],));
        Ok(())
    }
}

/// What the bolt `last` emits, sorted.
fn results(components: &str, bolts: &str, streams: &str) -> Vec<String> {
    let (results, mut registry) = (shared(), Registry::new());
    let sales: [(i64, _, i64); 6] =
        [(0, "b", 5), (400, "a", 1), (999, "a", 2), (1000, "b", 7), (1500, "c", 9), (1999, "b", 3)];
    registry.spout("sales", move |()| Items(&["ts", "shop", "amount"], sales.into_iter()));
    registry.bolt("collect", move |()| collect(results));
    registry.windowed_bolt("sizes", |sizes: Sizes| sizes);
    let store = tempfile::tempdir().unwrap();
    let file = format!(
        "name: t
config: {{gale.state.store: {:?}}}
components: [{components}]
spouts: [{{id: sales, className: sales}}]
bolts: [{bolts}, {{id: collect, className: collect}}]
streams: [{streams}, {{from: last, to: collect, grouping: {{type: GLOBAL}}}}]",
        store.path()
    );
    LocalCluster::run(&registry.parse(&file).unwrap(), DEADLINE).unwrap();
    results.sorted()
}

#[test]
fn each_aggregate_takes_its_key_from_the_grouping() {
    for (class, options, field, values) in [
        ("count", "", "count", ["2", "1", "2", "1"]),
        ("sum", "field: amount, as: total", "total", ["3", "10", "5", "9"]),
        ("min", "field: amount", "min", ["1", "3", "5", "9"]),
        ("max", "field: amount", "max", ["2", "5", "7", "9"]),
        ("mean", "field: amount", "mean", ["1.5", "5.0", "5.0", "9.0"]),
    ] {
        let bolt = format!(
            "{{id: last, className: window-{class}, parallelism: 2, options: {{length: 1s, time: ts, {options}}}}}"
        );
        let expected = ["a", "b", "b", "c"]
            .iter()
            .zip(values)
            .map(|(shop, value)| format!("shop={shop:?} {field}={value}"));
        let stream = "{from: sales, to: last, grouping: {type: FIELDS, args: [shop]}}";
        assert_eq!(results("", &bolt, stream), Vec::from_iter(expected));
    }
}

#[test]
fn a_ranking_follows_a_count_in_either_time() {
    for (window, expected) in [
        ("length: 2 seconds, slide: 1s, time: ts, lag: 100ms", &[("a", 2), ("b", 2), ("b", 3)][..]),
        ("length: 36500d, processing_time: true", &[("b", 3)]),
    ] {
        let bolts = format!(
            "{{id: count, className: window-count, parallelism: 3, options: {{{window}}}}},
             {{id: last, className: window-top, parallelism: 2, options: {{n: 1, item: [shop]}}}}"
        );
        let streams = "{from: sales, to: count, grouping: {type: FIELDS, args: [shop]}},
            {from: count, to: last, grouping: {type: FIELDS, args: [window_end]}}";
        let expected = expected.iter().map(|(shop, count)| format!("rank=1 shop={shop:?} count={count}"));
        assert_eq!(results("", &bolts, streams), Vec::from_iter(expected));
    }
}

#[test]
fn storms_methods_set_the_windows_of_a_registered_bolt() {
    let components = "{id: three, className: org.apache.storm.topology.base.BaseWindowedBolt$Count, constructorArgs: [3]},
        {id: second, className: org.apache.storm.topology.base.BaseWindowedBolt$Duration, constructorArgs: [1, SECONDS]}";
    for (methods, expected) in [
        ("{name: withWindow, args: [{ref: three}, 2 tuples]}", &["[2, 2, 0]", "[3, 2, 1]", "[3, 2, 2]"][..]),
        (
            "{name: withTumblingWindow, args: [{ref: second}]}, {name: withTimestampField, args: [ts]},
             {name: withLag, args: [{ref: second}]}, {name: withWatermarkInterval, args: [{ref: second}]}",
            &["[3, 3, 0]", "[3, 3, 3]"],
        ),
    ] {
        let bolt =
            format!("{{id: last, className: sizes, options: {{label: n}}, configMethods: [{methods}]}}");
        let results = results(components, &bolt, "{from: sales, to: last, grouping: {type: SHUFFLE}}");
        assert_eq!(results, Vec::from_iter(expected.iter().map(|sizes| format!("n={sizes}"))));
    }
}

#[test]
fn wrong_options_are_refused_with_their_cause() {
    for (class, options, cause) in [
        ("count", "", "it needs a `length`"),
        ("count", "lenght: 1s", "did you mean `length`?"),
        ("count", "length: 100", "`length`: `100` needs a unit, as in `100 tuples` or `100s`"),
        ("count", "length: 1 month", "has no fixed length"),
        ("count", "length: -5s", "is negative"),
        ("count", "length: soon", "is not a time such as"),
        ("count", "length: 0 tuples", "length must be from 1 to"),
        ("count", "length: 1s, slide: 0s", "slide must be whole milliseconds"),
        ("count", "length: 365d, slide: 1ms", "use a longer slide"),
        ("count", "length: 1s, gap: 1s", "a session has a `gap`"),
        ("count", "length: 1s, lag: 1s", "`lag` needs `time`"),
        ("count", "length: 1s, late_stream: old", "needs event time"),
        ("count", "length: 1s, field: word", "takes no `field`"),
        ("sum", "length: 1s", "`field` is missing"),
        ("top", "n: 3, item: [word]", "GLOBAL or FIELDS"),
    ] {
        Project::with_bolt(&format!("className: window-{class}, options: {{{options}}}")).refused(cause);
    }
}

#[test]
fn the_guides_example_ranks_names() {
    let guide = include_str!("../../../../../docs/windows.md");
    let example = guide.split("```yaml\n").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    let (results, mut registry, store) = (shared(), Registry::new(), tempfile::tempdir().unwrap());
    registry.bolt("log-bolt", move |()| collect(results));
    let mut topology = registry.parse(example).unwrap();
    topology.config("gale.state.store", store.path().to_str());
    let _cluster = LocalCluster::start(&topology).unwrap();
    wait_until(|| results.len() > 0);
    let first = results.all().remove(0);
    assert!(first.starts_with("rank=1 word=\"") && first.contains(" count="), "{first}");
}
