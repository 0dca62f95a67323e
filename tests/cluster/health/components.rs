//! Spouts and bolts in trouble are named.

use gale_tests::web::Web;
use gale_tests::{assert_says, program, wait_for};
use serde_json::json;

use super::*;
use crate::multilang::{CHILDREN, TOOLS};
use crate::numbers;
use crate::state::job::{self, Job};
use crate::web::http::{Client, pick};

#[test]
fn a_sink_that_is_down_is_one_problem_everywhere_until_it_is_back() {
    let cluster = Cluster::start(&[1]);
    start_copy(&cluster, &[]);
    break_sink(&cluster);
    let problem = cluster.wait_for_kind("copy", "outage");
    assert_eq!(pick(&problem, "component severity"), json!(["copy", "error"]));
    assert_says(
        cluster.gale(["list"]).stderr,
        &["copy: `copy` waits for its service: ", "Since 20", "Bring the"],
    );
    wait_until("top to blame the sink", || {
        top(&cluster, "copy")["verdict"].to_string().contains("service is down")
    });
    assert_eq!(pick(&top(&cluster, "copy"), "bottleneck health/0/kind"), json!(["copy", "outage"]));

    let ui = Web::ui(&cluster, &[]);
    let (client, since) = (Client::at(&ui.url), &problem["since_unix_ms"]);
    let rest = client.json("/api/v1/topology/copy");
    assert_eq!(pick(&rest, "health/0/kind health/0/sinceUnixMs"), json!(["outage", since]));
    let series = r#"gale_problem_start_timestamp_seconds{topology="copy",kind="outage",severity="error",component="copy""#;
    assert_says(client.get("/metrics").ok(), &[series, r#"gale_topology_problems{topology="copy"} 1"#]);

    cluster.wait_for_event(Some("copy"), "waits for its service");
    cluster.shell("rm out; mv out.away out");
    wait_until_well(&cluster, "copy");
    cluster.wait_for_event(Some("copy"), "over after ");
}

#[test]
fn input_that_stalls_is_a_dated_warning_until_more_comes() {
    let cluster = Cluster::start(&[1]);
    start_copy(&cluster, &["gale.input.stall.secs=5"]);
    let stall = cluster.wait_for_kind("copy", "input_stalled");
    assert_eq!(
        pick(&stall, "component severity cause"),
        json!(["lines", "warning", "`lines` has had no input"])
    );
    assert_says(cluster.gale(["top"]).ok(), &["warning: `lines` has had no input", "Since 20"]);
    append(cluster.path("in"), "second\n");
    cluster.wait_for("copy", "the stall to end", |it| {
        it["health"][0]["since_unix_ms"] != stall["since_unix_ms"]
    });
}

#[test]
fn a_childs_time_counts_as_its_bolts_and_its_long_call_as_stuck() {
    let cluster = Cluster::start(&[1]);
    let command = format!("[{TOOLS}/python/bin/python, {CHILDREN}/sleeper.py]");
    let yaml = copy_yaml(
        "options: {paths: [in], follow: true, resume: false}",
        &format!("options: {{command: {command}}}"),
    );
    cluster.write("copy.yaml", yaml.replace("file-bolt", "shell-bolt"));
    cluster.write("in", "");
    let store = format!("gale.state.store={}", cluster.path("state").display());
    cluster.gale(["submit", "copy.yaml", "-c", &store, "-c", "topology.message.timeout.secs=600"]).ok();
    cluster.running_workers("copy", 1);

    // One at a time, so that the child's executor never has to wait for room.
    let figures = || top(&cluster, "copy")["components"]["copy"].take();
    let acked = || cluster.wait_for("copy", "it", |_| true)["components"]["copy"]["acked"].as_u64();
    for count in 1..=2 {
        append(cluster.path("in"), "1.5\n");
        wait_until("the tuple's ack", || acked() == Some(count));
    }
    let seen = wait_for("its time", || Some(figures()).filter(|it| it["busy"].as_f64() > Some(0.1)));
    assert!(seen["execute_secs"].as_f64() >= Some(1.4) && seen["p50_secs"].as_f64() >= Some(1.4), "{seen}");

    append(cluster.path("in"), "600\n");
    assert_eq!(cluster.wait_for_kind("copy", "stuck")["component"], "copy");
    assert_eq!(pick(&top(&cluster, "copy"), "bottleneck executors/0/state"), json!(["copy", "busy"]));
}

#[test]
fn a_bolt_that_fails_a_tuple_under_checkpoints_is_named() {
    let cluster = Cluster::start(&[1]);
    Job::start(&cluster, 1, &[]).roll_back("no luck");
    let problem = cluster.wait_for_kind(job::NAME, "rolled_back");
    let bolt = problem["component"].as_str().unwrap();
    assert!(!bolt.is_empty() && bolt != "events", "{problem}");
    assert_says(problem["cause"].to_string(), &[&format!("`{bolt}` failed a tuple"), "no luck"]);
    assert!(!cluster.gale(["list"]).stderr.contains("lost with"));
    cluster.wait_for_event(Some(job::NAME), "rolled back to its checkpoint, because");
}

#[test]
fn a_bolt_that_never_acks_some_tuples_is_named() {
    let cluster = Cluster::start(&[1]);
    cluster.gale(["submit", &program("storefront"), "--", "--forgetful"]).ok();
    assert_eq!(cluster.wait_for_kind("storefront", "unacked")["component"], "archive");
}

#[test]
fn bad_records_push_no_error_out() {
    let cluster = Cluster::start(&[1]);
    let yaml = "name: copy
spouts: [{id: lines, className: file-spout, options: {paths: [in], follow: true}}]
bolts:
  - {id: parse, className: json-parse, options: {fields: [line]}}
  - {id: copy, className: file-bolt, options: {path: out}}
streams: [{from: lines, to: parse, grouping: {type: SHUFFLE}}, {from: parse, to: copy, grouping: {type: SHUFFLE}}]";
    cluster.write("copy.yaml", yaml);
    cluster.write("in", "");
    cluster
        .gale(["submit", "copy.yaml", "-c", &format!("gale.state.store={}", cluster.path("state").display())])
        .ok();
    cluster.running_workers("copy", 1);
    cluster.shell("rm -rf out; touch out; echo '{\"line\": 1}' >> in");
    cluster.wait_for_kind("copy", "outage");
    append(cluster.path("in"), "{\n".repeat(50));
    let text = wait_for("a bad record", || {
        Some(cluster.gale(["top"]).ok()).filter(|it| it.contains("Latest bad record"))
    });
    assert_says(text, &["Latest error, in `copy`", "Latest bad record, in `parse`"]);
}

#[test]
fn a_level_is_set_for_root_in_any_case_or_for_a_component_and_a_tap_waits_for_its_text() {
    let cluster = Cluster::start(&[1]);
    numbers::start(&cluster, 1, &[]);
    let set = |setting| cluster.gale(["set_log_level", numbers::NAME, "-l", setting]);
    set("Relay=DEBUG").refused("neither ROOT, a module's path nor a component");
    set("sink=DEBUG").ok();
    wait_until("the level", || cluster.worker_logs().concat().contains("[sink=debug]"));
    assert!(!cluster.worker_logs().concat().contains("relayed"));
    set("relay=DEBUG").ok();
    wait_until("the component's lines", || cluster.worker_logs().concat().contains("DEBUG relayed"));
    assert_says(set("root=warn").ok(), &["ROOT is at WARN"]);

    let tapped = cluster.gale(["tap", numbers::NAME, "relay", "--containing", "77]", "-n", "3"]).ok();
    assert!(tapped.lines().all(|line| line.ends_with("77")), "{tapped}");
}

#[test]
fn a_rebalance_names_a_built_in_counter_whose_counts_it_resets() {
    let cluster = Cluster::start(&[1]);
    cluster.write(
        "words.yaml",
        "name: words
spouts: [{id: words, className: org.apache.storm.testing.TestWordSpout}]
bolts: [{id: count, className: word-count-bolt}]
streams: [{from: words, to: count, grouping: {type: FIELDS, args: [word]}}]
",
    );
    cluster.gale(["submit", "words.yaml"]).ok();
    cluster.running_workers("words", 1);
    cluster.gale(["rebalance", "words"]).ok();
    cluster.wait_for("words", "the loss", |topology| {
        topology["losses"].to_string().contains("memory of `count`")
    });
}
