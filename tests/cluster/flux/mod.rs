//! YAML topologies, and the verbs `local`, `jar` and `new`.

mod local;
mod projects;
mod python;
#[cfg(feature = "all")]
mod samples;
mod submit;

use std::collections::BTreeMap;

use gale_tests::Cluster;

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// A topology of built-in components that never ends.
const NAMES: &str = "name: names
spouts: [{id: words, className: org.apache.storm.testing.TestWordSpout}]
bolts: [{id: log, className: org.apache.storm.flux.wrappers.bolts.LogInfoBolt}]
streams: [{from: words, to: log, grouping: {type: SHUFFLE}}]
";

/// A folder in which to run commands, with no daemon.
fn folder() -> Cluster {
    Cluster::plan(0, 0)
}

/// Runs `gale` with the words of this line.
#[track_caller]
fn gale(cluster: &Cluster, line: &str) -> gale_tests::Outcome {
    cluster.gale(line.split(' '))
}

/// The highest count that the log bolt has logged for each word.
fn logged_counts(log: &str) -> BTreeMap<&str, u64> {
    let tuples =
        log.lines().filter_map(|line| line.split_once("id: {}, [")?.1.strip_suffix(']')?.rsplit_once(", "));
    tuples.map(|(word, count)| (word, count.parse().unwrap())).collect()
}

/// Asserts that the log has the counts of the Python example's own text.
#[track_caller]
fn assert_example_counts(log: &str) {
    let expected = [("the", 3), ("wind", 2), ("rose", 1), ("fell", 1), ("sea", 1), ("kept", 1), ("still", 1)];
    assert_eq!(logged_counts(log), expected.into(), "{log}");
}
