//! Jars on a real JVM: the programs in `tests/java/`, and Storm's published examples.

mod cluster;
mod examples;
mod local;

use gale_tests::tally::Tally;
use gale_tests::{Cluster, Outcome};
use serde_json::Value;

const TESTS_JAR: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../target/tools/java-tests/tests.jar");

/// Runs `gale VERB tests.jar acme.CLASS`, with further words.
#[track_caller]
fn run(cluster: &Cluster, verb: &str, class: &str, words: &[&str]) -> Outcome {
    cluster.gale([&[verb, TESTS_JAR, &format!("acme.{class}")], words].concat())
}

/// Submits a program that keeps its files in the cluster's folder.
#[track_caller]
pub fn submit(cluster: &Cluster, class: &str, workers: usize) {
    let (folder, workers) = (cluster.path("").display().to_string(), format!("topology.workers={workers}"));
    run(cluster, "jar", class, &[&folder, "-c", &workers, "-c", &format!("gale.state.store={folder}state")])
        .ok();
}

/// Submits `numbers`, and returns once they flow.
pub fn start_numbers(cluster: &Cluster, workers: usize) -> Tally {
    submit(cluster, "Numbers", workers);
    let tally = Tally::open(&cluster.path(""));
    tally.wait_for_progress();
    tally
}

/// How many tuples a component has acked in all, as `gale top` has it.
fn acked(cluster: &Cluster, topology: &str, component: &str) -> u64 {
    let top = cluster.gale(["top", topology, "--json", "--window", "0"]).stdout;
    serde_json::from_str::<Value>(&top).unwrap_or_default()[0]["components"][component]["acked"]
        .as_u64()
        .unwrap_or(0)
}
