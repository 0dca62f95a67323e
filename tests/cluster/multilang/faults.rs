//! Children that misbehave.

use std::fs;

use gale_tests::{assert_says, is_alive, wait_until};

use super::*;

/// Runs a topology whose child commits one fault, and returns the errors.
fn run_with_fault(topology: &mut TopologyBuilder) -> String {
    let folder = tempfile::tempdir().unwrap();
    let pids = folder.path().join("pids");
    let cluster = LocalCluster::start(topology.config("pids", pids.to_str())).unwrap();
    assert!(cluster.ends_within(PATIENCE), "{}", errors(&cluster.report()));
    for pid in fs::read_to_string(pids).unwrap().split(' ') {
        wait_until("the child and its own child to end", || !is_alive(pid.parse().unwrap()));
    }
    let report = cluster.report();
    assert!(report.losses.iter().all(|loss| loss.starts_with("`shell`")), "{:?}", report.losses);
    errors(&report)
}

fn bolt_is_restarted_after(fault: &str, causes: &[&str]) {
    let (mut topology, sink) = through(pystorm("Faulty", "json"), 0..100, true);
    // Replays must not depend on the message timeout.
    topology.config("fault", fault).config("topology.enable.message.timeouts", false);
    if fault == "hang" {
        topology.config("topology.subprocess.timeout.secs", 3);
    }
    let errors = run_with_fault(&mut topology);
    assert!(causes.iter().chain(&["last words"]).all(|cause| errors.contains(cause)), "{errors}");
    assert_eq!(BTreeSet::from_iter(sink.sorted_numbers()), BTreeSet::from_iter(doubles(100)));
}

#[test]
fn an_exception() {
    bolt_is_restarted_after("exception", &["ended (exit status: 1)", "ValueError: out of cheese"]);
}

#[test]
fn a_kill() {
    bolt_is_restarted_after("killed", &["SIGKILL"]);
}

#[test]
fn a_hang() {
    bolt_is_restarted_after("hang", &["did not answer for 3s"]);
}

#[test]
fn a_flood() {
    bolt_is_restarted_after("flood", &["flooded its standard error"]);
}

#[test]
fn junk() {
    bolt_is_restarted_after("junk", &["`hello there`", "print to standard error"]);
}

#[test]
fn a_malformed_message() {
    bolt_is_restarted_after("malformed", &["[1],}", "the JSON is malformed"]);
}

#[test]
fn an_oversized_message() {
    bolt_is_restarted_after("oversized", &["over 128 MiB"]);
}

#[test]
fn a_spout_that_hangs() {
    let (mut topology, sink) = from(pystorm("Stuck", "json"));
    topology.config("count", 10).config("topology.subprocess.timeout.secs", 3);
    assert!(run_with_fault(&mut topology).contains("did not answer for 3s"));
    assert_eq!(BTreeSet::from_iter(sink.sorted_numbers()), BTreeSet::from_iter(0..10));
}

#[test]
fn a_child_that_cannot_start_ends_a_local_run_with_the_cause() {
    let cases = [
        (Shell::new([""; 0]), "json", "its command is empty"),
        (Shell::new(["no-such-program"]), "json", "not on the PATH"),
        (Shell::new(["python3 split.py"]), "json", "each argument as an item of its own"),
        (Shell::new(["python3", "-c", "import no_such_module"]), "json", "No module named 'no_such_module'"),
        (Shell::new(["true"]), "pickle", "`topology.multilang.serializer` must be `json` or `msgpack`"),
        (pystorm("Double", "json"), "msgpack", "UnicodeDecodeError"),
    ];
    for (shell, serializer, cause) in cases {
        let mut topology = TopologyBuilder::new("unstartable");
        topology.spout("shell", move || shell.spout());
        topology.config("topology.multilang.serializer", serializer);
        assert_says(failure(&topology), &[cause]);
    }
}
