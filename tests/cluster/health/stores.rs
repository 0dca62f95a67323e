//! A state store that goes missing while no input comes.

use std::fs;

use gale_tests::assert_says;

use super::*;

const CHECKPOINTS: [&str; 2] = ["gale.checkpoints=true", "topology.state.checkpoint.interval.ms=100"];

/// Waits until the topology has confirmed that it has nothing to store, and returns its checkpoint's number.
fn idle_checkpoint(cluster: &Cluster) -> Value {
    wait_until("an idle topology", || cluster.gale(["top"]).ok().contains("nothing has changed since"));
    top(cluster, "copy")["checkpoints"]["latest"].take()
}

#[test]
fn a_directory_that_is_moved_away_is_a_problem_and_a_kill_says_so() {
    let cluster = Cluster::start(&[1]);
    start_copy(&cluster, &CHECKPOINTS);
    let stored = idle_checkpoint(&cluster);
    fs::rename(cluster.path("state"), cluster.path("unmounted")).unwrap();
    assert_says(cluster.wait_for_kind("copy", "state_store")["cause"].to_string(), &["is missing"]);
    assert_eq!(top(&cluster, "copy")["checkpoints"]["latest"], stored);
    fs::rename(cluster.path("unmounted"), cluster.path("state")).unwrap();
    wait_until_well(&cluster, "copy");

    fs::rename(cluster.path("state"), cluster.path("unmounted")).unwrap();
    assert_says(cluster.gale(["kill", "copy"]).stderr, &["results may be incomplete"]);
    cluster.wait_for_event(Some("copy"), "; results may be incomplete");
}

#[test]
#[cfg(feature = "all")]
fn a_server_that_stops_is_a_problem_and_a_kill_says_so() {
    let (cluster, mut redis) = (Cluster::start(&[1]), gale_tests::stores::Redis::start(""));
    start_copy(&cluster, &[&CHECKPOINTS[..], &[&format!("gale.state.store={}", redis.url())]].concat());
    let stored = idle_checkpoint(&cluster);
    redis.server.stop();
    assert_says(cluster.wait_for_kind("copy", "state_store")["cause"].to_string(), &["Redis"]);
    assert_eq!(top(&cluster, "copy")["checkpoints"]["latest"], stored);
    redis.server.start();
    wait_until_well(&cluster, "copy");

    redis.server.stop();
    assert_says(cluster.gale(["kill", "copy", "-w", "3"]).stderr, &["its last checkpoint was not stored"]);
}
