//! Checkpoints in each kind of store, and `gale state`.

mod command;

use std::fs;

use gale_tests::seaweed::Seaweed;
use gale_tests::stores::{Database, Dialect, Redis};
use gale_tests::{Cluster, Outcome, Signal, program, send, wait_for};
use serde_json::Value;

/// Gives the topology to `gale local` or `gale submit`.
fn launch(cluster: &Cluster, verb: &[&str], arguments: &str) -> Outcome {
    let program = program("kept-sums");
    cluster.gale(verb.iter().copied().chain([&*program, "--"]).chain(arguments.split(' ')))
}

#[track_caller]
pub fn run_locally(cluster: &Cluster, options: &[&str], arguments: &str) {
    launch(cluster, &[&["local", "--local-ttl", "0"], options].concat(), arguments).ok();
}

/// The sums of the last run whose input ended.
pub fn take_sums(cluster: &Cluster) -> Vec<u64> {
    let mut sums = Vec::new();
    for path in (0..).map(|task| cluster.path(format!("sums-{task}"))).take_while(|path| path.exists()) {
        sums.extend(fs::read_to_string(&path).unwrap().lines().map(|sum| sum.parse::<u64>().unwrap()));
        fs::remove_file(path).unwrap();
    }
    sums
}

/// Waits until the topology's checkpoint has every key.
fn wait_for_keys(cluster: &Cluster) -> Value {
    let shown =
        || serde_json::from_str::<Value>(&cluster.gale(["state", "show", "sums", "--json"]).stdout).ok();
    wait_for("a checkpoint", || shown().filter(|checkpoint| checkpoint["keys"] == 100))
}

/// State outlasts a crash, a kill, a change of parallelism and a trip through a file.
pub fn check_resuming(store: &str) {
    let cluster = Cluster::plan(1, 1).with("gale.state.store", store).started(&[2]);
    launch(&cluster, &["submit", "-c", "topology.workers=2"], "100 1 2").ok();
    wait_for_keys(&cluster);
    cluster.running_workers("sums", 2).into_iter().for_each(|(_, pid)| send(pid, Signal::KILL));
    cluster.running_workers("sums", 2);
    cluster.gale(["state", "save", "sums", "saved"]).ok();
    cluster.gale(["kill", "sums"]).ok();

    let store = format!("gale.state.store={store}");
    run_locally(&cluster, &["-c", &store], "1100 1000 3 --end");
    assert_eq!(take_sums(&cluster), [10_001; 100]);
    cluster.gale(["state", "restore", "sums", "saved", "--replace", "--yes"]).ok();
    run_locally(&cluster, &["-c", &store], "300 10 1 --end");
    assert_eq!(take_sums(&cluster), [21; 100]);

    let listed = cluster.gale(["state", "list"]).ok();
    assert!(listed.lines().nth(1).is_some_and(|row| row.starts_with("sums ")), "{listed}");
    let discarded = cluster.gale(["state", "discard", "sums", "--yes"]).ok();
    assert!(!discarded.contains(Redis::PASSWORD) && !discarded.contains(Seaweed::SECRET_KEY), "{discarded}");
    assert_eq!(cluster.gale(["state", "list", "--json"]).ok(), "[]\n");
}

#[test]
fn a_topology_resumes_from_a_directory() {
    check_resuming(tempfile::tempdir().unwrap().path().to_str().unwrap());
}

#[test]
#[cfg_attr(not(feature = "all"), ignore = "make test-all")]
fn a_topology_resumes_from_redis() {
    check_resuming(&Redis::start("").url());
}

#[test]
#[cfg_attr(not(feature = "all"), ignore = "make test-all")]
fn a_topology_resumes_from_postgres() {
    check_resuming(&Database::start(Dialect::Postgres).url());
}

#[test]
#[cfg_attr(not(feature = "all"), ignore = "make test-all")]
fn a_topology_resumes_from_mysql() {
    check_resuming(&Database::start(Dialect::MySql).url());
}

#[test]
#[cfg_attr(not(feature = "all"), ignore = "make test-all")]
fn a_topology_resumes_from_s3() {
    check_resuming(&Seaweed::start().store_url("state"));
}
