//! Storm's REST API.

use gale_tests::web::Web;
use gale_tests::{Cluster, Signal, assert_says};
use serde_json::{Value, json};

use super::http::{Client, pick};
use crate::numbers::{self, NAME};

#[track_caller]
fn decimal(text: &Value) -> f64 {
    let text = text.as_str().unwrap();
    assert_eq!(text.split_once('.').unwrap().1.len(), 3);
    text.parse().unwrap()
}

#[test]
fn a_monitoring_script_finds_storms_fields_with_exact_counts() {
    let mut cluster = Cluster::plan(1, 2).with("db.password", "hunter2").started(&[3]);
    let (tally, ui) = (numbers::start(&cluster, 2, &["--", "--dislike", "3"]), Web::ui(&cluster, &[]));
    let api = Client::at(&format!("{}/api/v1", ui.url));
    let id = api.json("/topology/summary")["topologies"][0]["id"].as_str().unwrap().to_owned();
    let path = format!("/topology/{id}");
    let paused = api.post(&format!("{path}/deactivate"), "").json();
    assert_eq!(paused, json!({"topologyOperation": "deactivate", "topologyId": id, "status": "success"}));
    let page = api.wait_for(&path, |page| {
        page["status"] == "INACTIVE"
            && page["bolts"][0]["errorTime"].is_u64()
            && pick(page, "spouts/0/acked bolts/0/acked bolts/1/acked")
                == json!([tally.sent.count(); 3].to_vec())
    });
    let n = tally.sent.count();

    assert_eq!(
        pick(&page, "name window windowHint msgTimeout workersTotal tasksTotal replicationCount"),
        json!([NAME, ":all-time", "All time", 600, 2, 5, 2])
    );
    let all_time = pick(&page["topologyStats"], "0/window 0/windowPretty 3/emitted 3/acked 3/failed");
    assert_eq!(all_time, json!(["600", "10m 0s", 2 * n + 1, n, 1]));
    let relay = pick(&page["bolts"][0], "boltId executors executed emitted failed lastError errorHost");
    assert_eq!(relay, json!(["relay", 2, n + 1, n, 1, "3 is not welcome (input [3])", "127.0.0.1"]));
    assert_eq!(
        pick(&page["bolts"][1], "lastError errorHost errorPort errorTime"),
        json!(["", "", null, null])
    );
    assert!(decimal(&page["bolts"][1]["executeLatency"]) >= 2.0);
    assert!(decimal(&page["spouts"][0]["completeLatency"]) >= 2.0);
    assert!(decimal(&page["bolts"][1]["capacity"]) <= 1.0);
    assert_says(Client::follow(&page["workers"][0]["workerLogLink"]), &["opened first"]);
    assert_eq!(
        pick(&api.json(&format!("{path}/metrics?window=600&sys=true")), "window spouts/0/acked"),
        json!(["600", n])
    );

    let bolt = api.json(&format!("{path}/component/relay"));
    let fields = "name componentType inputStats/0/component inputStats/0/executed outputStats/0/transferred componentErrors/0/error";
    assert_eq!(
        pick(&bolt, fields),
        json!([NAME, "bolt", "numbers", n + 1, n, "3 is not welcome (input [3])"])
    );
    assert_eq!(pick(&bolt, "executorStats/0/id boltStats/3/acked"), json!(["[2-2]", n]));
    let spout = api.json(&format!("{path}/component/numbers"));
    assert!(spout["spoutSummary"][3]["completeLatency"].is_f64());
    assert!(spout["outputStats"][0]["completeLatency"].is_string());
    assert_eq!(api.json(&format!("{path}/visualization"))["sink"][":inputs"][0][":grouping"], "FIELDS");
    assert_eq!(api.json(&format!("{path}/lag")), json!({}));
    assert_eq!(
        pick(&api.json(&format!("/topology-workers/{id}")), "hostPortList/1/host logviewerPort"),
        json!(["127.0.0.1", 8000])
    );

    assert_eq!(
        pick(&api.json("/cluster/summary"), "supervisors topologies slotsTotal slotsFree tasksTotal"),
        json!([1, 1, 3, 1, 5])
    );
    let host = pick(
        &api.json("/supervisor?host=127.0.0.1"),
        "supervisors/0/version supervisors/0/slotsUsed workers/0/componentNumTasks/sink",
    );
    assert_eq!(host, json!([env!("CARGO_PKG_VERSION"), 2, 1]));
    assert_eq!(pick(&api.json("/owner-resources"), "owners/0/totalWorkers"), json!([2]));
    let settings = api.json("/cluster/configuration");
    assert!(settings["ui.port"] == 8080 && settings["db.password"].is_string());
    assert!(!format!("{settings}{page}").contains("hunter2"));

    api.get("/topology/numbers-9-9").refused(404, r#""error":"404 Not Found""#);
    api.get(&format!("{path}/component/none")).refused(404, "no component `none`");
    api.get(&format!("{path}?window=soon")).refused(400, "window must be");
    api.post(&format!("{path}/debug/enable/10"), "").refused(501, "gale tap");

    cluster.nimbuses[0].stop(Signal::TERM);
    let nimbuses = api.wait_for("/nimbus/summary", |all| all["nimbuses"][1]["status"] == "Offline");
    let ports = &cluster.nimbus_ports;
    assert_eq!(
        pick(&nimbuses["nimbuses"], "0/status 0/port 1/port"),
        json!(["Leader", ports[1], ports[0].to_string()])
    );
    cluster.nimbuses[1].stop(Signal::TERM);
    api.get("/cluster/summary").refused(503, "cannot reach nimbus");
}

#[test]
fn a_script_changes_log_levels_restarts_a_worker_rebalances_and_kills() {
    let (cluster, name) = (Cluster::start(&[2]), "a <b>&%20 é-1");
    let tally = numbers::start(&cluster, 1, &["-c", &format!("topology.name={name}")]);
    let ui = Web::ui(&cluster, &[]);
    let api = Client::at(&format!("{}/api/v1", ui.url));
    let listed = api.json("/topology/summary")["topologies"][0].take();
    let topology = Client::at(&format!("{}/topology/{}", api.url, listed["encodedId"].as_str().unwrap()));

    let levels =
        |levels: Value| topology.post("/logconfig", &json!({"namedLoggerLevels": levels}).to_string());
    let set = levels(json!({"ROOT": {"target_level": "DEBUG", "timeout": 0}})).json();
    assert_eq!(pick(&set["namedLoggerLevels"]["ROOT"], "target_level timeout"), json!(["DEBUG", 0]));
    levels(json!({"ROOT": {"target_level": "DEBUG"}})).refused(400, "`timeout`");
    levels(json!({"ROOT": {"target_level": "LOUD", "timeout": "9"}})).refused(400, "not a log level");
    assert_eq!(levels(json!({"ROOT": {"target_level": null}})).json(), json!({"namedLoggerLevels": {}}));

    let (port, pid) = cluster.running_workers(name, 1)[0];
    let worker = format!("127.0.0.1:{port}");
    assert_eq!(
        topology.post(&format!("/profiling/restartworker/{worker}"), "").json(),
        json!({"status": "ok", "id": worker})
    );
    cluster.wait_for(name, "a new process", |now| {
        now["workers"][0]["pid"].as_u64().is_some_and(|new| new != u64::from(pid))
    });

    topology.post("/rebalance/30", r#"{"numWorkers": 2}"#).refused(400, "rebalanceOptions");
    topology.post("/rebalance/30", r#"{"rebalanceOptions": {"executors": {"snk": 1}}}"#).refused(400, "snk");
    topology.post("/kill/-1", "").refused(400, "whole number");
    let rebalance = r#"{"rebalanceOptions": {"numWorkers": 2, "executors": {"sink": 1}}, "callback": "f"}"#;
    topology.post("/rebalance/30", rebalance).json();
    topology
        .wait_for("", |page| pick(page, "status workersTotal bolts/1/executors") == json!(["ACTIVE", 2, 1]));
    tally.wait_for_progress();
    topology.post("/kill/30", "").json();
    api.wait_for("/topology/summary", |all| all["topologies"] == json!([]));
    assert_eq!(api.json("/history/summary"), json!({"topo-history": [listed["id"]]}));
    assert!(cluster.gale(["logs", name]).ok().contains("| opened first\n"));
}

#[test]
fn an_error_links_to_the_log_that_has_it_after_its_task_has_moved() {
    let mut cluster = Cluster::start(&[1]);
    numbers::start(&cluster, 1, &["--", "--dislike", "3"]);
    let ui = Web::ui(&cluster, &[]);
    let topology = Client::at(&format!("{}/api/v1/topology/{NAME}", ui.url));
    let before = topology.wait_for("", |page| page["bolts"][0]["errorTime"].is_u64());
    cluster.add_supervisor(4, &[]);
    cluster.gale(["rebalance", NAME, "-n", "5"]).ok();
    let relay = topology.wait_for("/component/relay", |page| {
        page["executorStats"][0]["port"] != page["executorStats"][1]["port"]
    });
    let error = &relay["componentErrors"][0];
    assert_eq!(error["errorPort"], before["workers"][0]["port"]);
    assert_says(Client::follow(&error["errorWorkerLogLink"]), &["3 is not welcome (input [3])"]);
}

#[test]
fn a_bolt_that_has_not_run_yet_is_not_scraped_as_a_spout() {
    let cluster = Cluster::start(&[]);
    cluster.gale(["submit", gale_tests::binary("storefront").to_str().unwrap()]).ok();
    let ui = Web::ui(&cluster, &[]);
    let scraped = Client::at(&ui.url).get("/metrics").ok();
    assert!(scraped.contains("geocode") && !scraped.contains("gale_spout_"), "{scraped}");
}
