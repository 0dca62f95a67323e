//! Restarts, rebalances, supervisors that go, and the timeline of all that.

use gale_tests::{Signal, assert_says, program};
use serde_json::json;

use super::*;
use crate::numbers::{self, NAME};
use crate::web::http::pick;

fn hosts(cluster: &Cluster) -> Value {
    serde_json::from_str(&cluster.gale(["hosts", "--json", "--all"]).ok()).unwrap()
}

#[test]
fn a_restart_while_tuples_flow_is_counted_and_leaves_the_counts_exact() {
    let cluster = Cluster::start(&[1]);
    let tally = numbers::start(&cluster, 1, &[]);
    for restarts in 1..=2 {
        let (port, _) = cluster.running_workers(NAME, 1)[0];
        cluster.gale(["restart-worker", NAME, &format!("127.0.0.1:{port}")]).ok();
        cluster.wait_for(NAME, "the restart", |it| {
            pick(it, "workers/0/restarts workers/0/phase") == json!([restarts, "RUNNING"])
        });
        tally.wait_for_progress();
    }
    numbers::finish_without_loss(&cluster);
    let timeline: Value = serde_json::from_str(&cluster.gale(["events", NAME, "--json"]).ok()).unwrap();
    let arrivals: u64 = (0..tally.sent.count()).map(|n| u64::from(tally.arrived.get(n))).sum();
    let last =
        pick(&timeline, "ended/0/outcome ended/0/components/sink/executed ended/0/components/numbers/acked");
    assert_eq!(last, json!(["finished", arrivals, tally.sent.count()]));
    assert_says(
        cluster.gale(["events", NAME]).ok(),
        &["restarting worker", "has started again", "numbers finished in"],
    );
}

#[test]
fn a_rebalance_loses_only_the_memory_that_it_names_and_that_can_be_cleared() {
    let cluster = Cluster::start(&[4]);
    start_copy(&cluster, &[]);
    let rebalanced = cluster.gale(["rebalance", "copy", "-n", "40"]);
    assert_says(&rebalanced.stderr, &["it asks for 40 workers, but has executors for only 2"]);
    cluster.gale(["rebalance", "copy", "-n", "2"]).ok();
    assert_eq!(cluster.wait_for("copy", "it", |_| true)["health"], json!([]));

    numbers::start(&cluster, 1, &[]);
    let mut dates = Vec::new();
    for _ in 0..2 {
        cluster.gale(["rebalance", NAME, "-e", "relay=1"]).ok();
        let loss = cluster.wait_for_kind(NAME, "loss");
        assert!(loss["cause"].to_string().ends_with("in the memory of `sink`\""), "{loss}");
        dates.push(loss["since_unix_ms"].as_u64());
        cluster.gale(["clear-losses", NAME]).ok();
        assert_eq!(pick(&cluster.wait_for(NAME, "it", |_| true), "losses health"), json!([[], []]));
    }
    assert!(dates[0] < dates[1]);
    cluster.wait_for_event(Some(NAME), "rebalancing, to `relay` × 1");
}

#[test]
fn a_supervisor_that_goes_is_shown_with_where_its_workers_run() {
    let mut cluster = Cluster::start(&[1]);
    numbers::start(&cluster, 1, &[]);
    cluster.wait_for_event(None, "has joined");
    let spare = cluster.add_supervisor(3, &[])[0];
    let (address, own_port) =
        (format!("127.0.0.1:{}", cluster.supervisor_ports[0][0]), cluster.supervisor_ports[0][0]);
    cluster.wait_for_event(None, &format!("{} has joined", cluster.supervisor_ports[1][0]));
    cluster.supervisors[0].stop(Signal::TERM);
    let says = |text: &str| wait_until(text, || cluster.gale(["hosts"]).stderr.contains(text));
    says("still runs there");
    cluster.wait_for_event(None, &format!("supervisor {address} is down"));
    assert_says(cluster.gale(["hosts"]).ok(), &["DOWN"]);
    assert_says(cluster.gale(["list"]).stderr, &[&format!("cluster: warning: supervisor {address} is down")]);
    assert_says(cluster.gale(["logs", NAME]).stderr, &[&format!("the logs at {address} are left out")]);
    cluster.worker_processes().into_iter().for_each(|pid| gale_tests::send(pid, Signal::KILL));
    says(&format!("has moved to 127.0.0.1:{spare}"));
    cluster.wait_for_event(Some(NAME), "since its host is lost");

    let free = |cluster: &Cluster| -> u64 {
        hosts(cluster).as_array().unwrap().iter().map(|it| it["free_slots"].as_u64().unwrap()).sum()
    };
    assert_eq!(free(&cluster), 2);
    cluster.supervisors[0].start();
    cluster.wait_for_event(None, &format!("{own_port} is back"));
    assert_eq!(free(&cluster), 3);
    cluster.gale(["drain", &address]).ok();
    assert_eq!(free(&cluster), 2);
}

#[test]
fn the_timeline_outlives_the_topology_a_failover_and_a_restart_of_nimbus() {
    let mut cluster = Cluster::start_with(1, 2, &[1]);
    cluster.gale(["events", NAME]).refused("has had an event");
    numbers::start(&cluster, 1, &[]);
    cluster.gale(["kill", NAME]).ok();
    let before = cluster.wait_for_event(Some(NAME), "numbers was killed, and has stopped.");
    assert_says(
        &before,
        &["submitted", "assigned to 1 worker: 127.0.0.1:", "killed", "removed, having drained"],
    );
    let copy = cluster.home("nimbus", cluster.nimbus_ports[1]).join("timeline");
    let is_saved =
        || std::fs::read(&copy).is_ok_and(|it| String::from_utf8_lossy(&it).contains("having drained"));
    wait_until("the standby's copy", is_saved);

    cluster.nimbuses[0].kill();
    cluster.wait_for_event(None, &format!("{} has taken the lead", cluster.nimbus_ports[1]));
    cluster.nimbuses[1].kill();
    cluster.nimbuses[1].start();
    assert_eq!(cluster.wait_for_event(Some(NAME), "submitted"), before);
}

#[test]
fn a_dry_run_refuses_what_a_submit_would() {
    let cluster = Cluster::start(&[]);
    cluster.write("copy.yaml", copy_yaml("options: {paths: [in]}", "options: {path: out}"));
    for verb in [&["submit"][..], &["submit", "--dry-run"]] {
        cluster.gale([verb, &["copy.yaml"]].concat()).refused("set gale.state.store");
        cluster
            .gale([verb, &["copy.yaml", "-c", "gale.state.store=state"]].concat())
            .refused("an absolute path");
        cluster
            .gale([verb, &["-c", "topology.name=a/b", &program(NAME)]].concat())
            .refused("may not contain");
    }
    cluster
        .write("typo.yaml", copy_yaml("options: {paths: [in]}", "").replace("file-bolt", "nothing-like-it"));
    let refusal = cluster.gale(["submit", "--dry-run", "typo.yaml"]).stderr;
    assert!(refusal.contains("`window-sum`") && !refusal.contains(" more"), "{refusal}");
}
