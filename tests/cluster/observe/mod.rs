//! Metrics, taps and log levels, through the commands that show them.

use std::fs;

use gale_tests::tally::Tally;
use gale_tests::{Cluster, Signal, wait_for, wait_until};
use serde_json::{Value, json};

use crate::numbers::{self, NAME};

/// Waits until `gale top` shows figures over this window that meet the condition.
#[track_caller]
fn top(cluster: &Cluster, window: &str, what: &str, condition: impl Fn(&Value) -> bool) -> Value {
    let read =
        || serde_json::from_str::<Value>(&cluster.gale(["top", NAME, "--json", "-w", window]).stdout).ok();
    wait_for(what, || read().map(|topologies| topologies[0].clone()).filter(&condition))
}

/// Pauses the spout, and returns the totals once they show every number as acked.
fn settled_totals(cluster: &Cluster, tally: &Tally) -> Value {
    cluster.gale(["deactivate", NAME]).ok();
    let totals = top(cluster, "0", "the totals to equal the tally", |top| {
        let (count, components) = (tally.sent.count(), &top["components"]);
        ["numbers", "sink", "relay"].iter().all(|id| components[id]["acked"] == count)
    });
    totals["components"].clone()
}

#[test]
fn counts_are_exact_through_a_rebalance_a_failover_and_a_restart_of_nimbus() {
    let mut cluster = Cluster::start_with(1, 2, &[2]);
    let tally = numbers::start(&cluster, 2, &["--", "--dislike", "3"]);
    cluster.gale(["rebalance", NAME, "-e", "sink=1"]).ok();
    tally.wait_for_progress();
    let (totals, count) = (settled_totals(&cluster, &tally), tally.sent.count());
    let figures = |component: &str| {
        ["executed", "emitted", "failed", "timed_out", "lost"]
            .map(|name| totals[component][name].as_u64().unwrap())
    };
    assert_eq!(
        ["numbers", "relay", "sink"].map(figures),
        [[0, count + 1, 1, 0, 0], [count + 1, count, 1, 0, 0], [count, 0, 0, 0, 0]]
    );
    let relay = &totals["relay"];
    assert_eq!((&relay["counters"], &relay["gauges"]), (&json!({"relayed": count}), &json!({"open": 2.0})));
    assert_eq!(relay["histograms"]["last digit"]["sum"], (0..count).map(|n| n % 10).sum::<u64>() as f64);
    // The sink sleeps this long in each call.
    for (component, latency) in
        [("sink", "execute_secs"), ("sink", "process_secs"), ("numbers", "complete_secs")]
    {
        assert!(totals[component][latency].as_f64().unwrap() >= 0.002, "{totals}");
    }

    // The workers from before the rebalance are gone, so only the history knows their share.
    let history = cluster.home("nimbus", cluster.nimbus_ports[1]).join("history");
    let saved = || fs::read_dir(&history).ok()?.next()?.ok()?.metadata().ok()?.modified().ok();
    let now = std::time::SystemTime::now();
    wait_until("the standby to copy the history", || {
        saved().is_some_and(|time| time > now + std::time::Duration::from_secs(1))
    });
    cluster.nimbuses[0].kill();
    assert_eq!(settled_totals_after_election(&cluster, &tally)["relay"]["counters"], relay["counters"]);
    cluster.nimbuses[1].stop(Signal::TERM);
    cluster.nimbuses[1].start();
    assert_eq!(settled_totals_after_election(&cluster, &tally)["numbers"]["failed"], 1);
    assert!(cluster.gale(["get-errors", NAME]).ok().contains("3 is not welcome"));
}

fn settled_totals_after_election(cluster: &Cluster, tally: &Tally) -> Value {
    cluster.running_workers(NAME, 2);
    settled_totals(cluster, tally)
}

#[test]
fn top_names_the_slow_bolt_and_then_the_call_in_which_it_hangs() {
    let cluster = Cluster::start(&[2]);
    numbers::start(&cluster, 2, &[]);
    top(&cluster, "10", "the sink to be named", |top| top["bottleneck"] == "sink");
    fs::write(cluster.path("hang"), "").unwrap();
    let hung = top(&cluster, "10", "the call to be named", |top| {
        top["verdict"].as_str().unwrap().contains("one call of `execute`")
    });
    let spout = &hung["executors"][0];
    assert_eq!(
        (&hung["bottleneck"], &spout["component"], &spout["state"]),
        (&json!("sink"), &json!("numbers"), &json!("blocked"))
    );
    let screen = cluster.gale(["top"]).ok();
    assert!(screen.lines().any(|line| line.starts_with("sink [") && line.contains("in execute")), "{screen}");
    cluster.gale(["top", "nobody"]).refused("no topology is named `nobody`");

    // Both workers have a sink, and the spout's trees are open in them.
    let executors = hung["executors"].as_array().unwrap();
    let mut workers = executors.iter().map(|executor| &executor["worker"]);
    let other = workers.find(|&worker| *worker != spout["worker"]).unwrap();
    cluster.gale(["restart-worker", NAME, "127.0.0.1:1"]).refused("has no worker at 127.0.0.1:1");
    cluster.gale(["restart-worker", NAME, other.as_str().unwrap()]).ok();
    let after = top(&cluster, "0", "the trees to be lost", |top| {
        top["components"]["numbers"]["lost"].as_u64() > Some(0)
    });
    assert_eq!(after["components"]["numbers"]["lost"], after["components"]["numbers"]["failed"]);
    fs::remove_file(cluster.path("hang")).unwrap();
    numbers::finish_without_loss(&cluster);
}

#[test]
fn tap_monitor_and_log_levels_reach_every_worker() {
    let cluster = Cluster::start(&[2]);
    let tally = numbers::start(&cluster, 2, &[]);
    let tapped = cluster.gale(["tap", NAME, "relay", "--json", "-r", "100", "-n", "100"]).ok();
    let tuples = Vec::from_iter(tapped.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    assert_eq!(tuples.len(), 100);
    assert!(tuples.iter().all(|tuple| tally.sent.get(tuple["values"]["n"].as_u64().unwrap()) == 1));
    assert!([2, 3].iter().all(|&task| tuples.iter().any(|tuple| tuple["task"] == task)), "{tapped}");
    assert!(cluster.gale(["tap", NAME, "numbers", "-n", "1"]).ok().contains("task 1 default: n="));
    cluster.gale(["tap", NAME, "sink"]).refused("to see its input, tap `relay`");
    cluster.gale(["tap", NAME, "relay", "-s", "odd"]).refused("has no stream `odd`");

    assert!(cluster.gale(["monitor", NAME]).ok().contains("---\nnumbers\nrelay\nsink\n---"));
    let mut monitor = cluster.spawn(cluster.command(["monitor", NAME, "-m", "relay", "-i", "1"]));

    let logs = || cluster.worker_logs();
    let all_have =
        |text: &str| wait_until(text, || logs().iter().filter(|log| log.contains(text)).count() == 2);
    assert!(!logs().concat().contains("relayed"));
    cluster.gale(["set_log_level", NAME, "-l", "ROOT=LOUD"]).refused("`LOUD` is not a log level");
    let printed = cluster.gale(["set_log_level", NAME, "-l", "tested_programs=debug"]).ok();
    assert_eq!(printed, "tested_programs is at DEBUG until reset.\n");
    all_have("DEBUG relayed");
    cluster.gale(["set_log_level", NAME, "-l", "tested_programs=TRACE:1"]).ok();
    all_have("the log levels are now []");
    assert_eq!(cluster.gale(["set_log_level", NAME]).ok(), "Every logger is at INFO.\n");

    let mut open_tap = cluster.spawn(cluster.command(["tap", NAME, "relay"]));
    wait_until("both to print", || {
        monitor.stdout().contains("numbers\trelay\t2\tdefault\t") && !open_tap.stdout().is_empty()
    });
    numbers::finish_without_loss(&cluster);
    assert_eq!(open_tap.finish().stderr, "numbers has ended.\n");
    monitor.finish().refused("no topology is named");
}
