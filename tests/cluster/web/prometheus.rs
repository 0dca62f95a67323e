//! A real Prometheus, set up with the files in deploy/.

use std::fs;
use std::process::Command;

use gale_tests::web::{Web, token};
use gale_tests::{Cluster, Process, free_port, wait_for, wait_until};
use serde_json::Value;

use super::http::Client;
use crate::numbers;
use crate::security::secured;
use crate::state::job::Job;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const NAME: &str = r#"odd "name", {é} # <b>"#;

fn tool(name: &str) -> Command {
    let path = format!("{ROOT}/target/tools/prometheus/usr/bin/{name}");
    assert!(fs::exists(&path).unwrap(), "Prometheus is not installed; run `make needs`");
    Command::new(path)
}

fn deployed(file: &str) -> String {
    fs::read_to_string(format!("{ROOT}/deploy/{file}")).unwrap()
}

fn start_prometheus(cluster: &Cluster, ui: &Web) -> (Process, Client) {
    let settings =
        deployed("prometheus/prometheus.yml").replace("localhost:8080", &format!("127.0.0.1:{}", ui.port));
    cluster.write("prometheus.yml", settings.replace("15s", "1s"));
    cluster.write("alerts.yml", deployed("prometheus/alerts.yml"));
    cluster.write("gale-token", token(cluster, false) + "\n");
    let (mut command, address) = (tool("prometheus"), format!("127.0.0.1:{}", free_port()));
    command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb"]);
    command.args(["--web.listen-address", &address]);
    let process = cluster.spawn(command);
    process.wait_for_line("ready to receive web requests");
    (process, Client::at(&format!("http://{address}/api/v1/query")))
}

#[test]
fn its_counts_equal_the_true_ones_and_every_panel_has_data() {
    let cluster = secured(1, 1, &[3]);
    let ui = Web::ui(&cluster, &[]);
    let scraper = Client::secured(&cluster, &ui).with_token(&cluster, false);
    let (_process, prometheus) = start_prometheus(&cluster, &ui);
    let query = |text: &str| {
        prometheus.with(["--data-urlencode", &format!("query={text}")]).json("")["data"]["result"].take()
    };
    let value = |text: &str| {
        query(&format!("sum({text})"))[0]["value"][1].as_str().map(|value| value.parse::<f64>().unwrap())
    };

    let tally =
        numbers::start(&cluster, 2, &["-c", &format!("topology.name={NAME}"), "--", "--dislike", "3"]);
    wait_until("a first scrape", || value("gale_spout_acked_total") > Some(0.0));
    cluster.gale(["rebalance", NAME, "-e", "sink=1"]).ok();
    tally.wait_for_progress();
    cluster.gale(["deactivate", NAME]).ok();
    wait_until("every number to be counted", || {
        let count = Some(tally.sent.count() as f64);
        value("gale_spout_acked_total") == count && value("gale_bolt_acked_total / 2") == count
    });
    let count = tally.sent.count();
    let digits = || (0..count).map(|n| n % 10);
    let expected = [
        (r#"gale_emitted_total{component="numbers"}"#, count + 1),
        (r#"gale_transferred_total{component="relay",stream="default"}"#, count),
        (r#"gale_bolt_executed_total{component="relay",source="numbers"}"#, count + 1),
        (
            r#"gale_bolt_executed_total{component="sink"}"#,
            (0..count).map(|n| u64::from(tally.arrived.get(n))).sum(),
        ),
        (r#"gale_bolt_failed_total{component="relay"}"#, 1),
        (r#"gale_spout_failed_total{cause="bolt"}"#, 1),
        (r#"gale_spout_failed_total{cause!="bolt"}"#, 0),
        (r#"gale_bolt_execute_latency_seconds_bucket{component="sink",le="0.0009765625"}"#, 0),
        (r#"gale_user_total{name="relayed"}"#, count),
        (r#"gale_user_value{name="open"}"#, 2),
        (r#"gale_user_observations_sum{name="last digit"}"#, digits().sum()),
        (
            r#"gale_user_observations_bucket{le=~"4\\..*"}"#,
            digits().filter(|&digit| digit <= 4).count() as u64,
        ),
        ("resets(gale_bolt_executed_total[1h])", 0),
        ("gale_worker_running", 2),
    ];
    for (series, count) in expected {
        // A scrape that times out leaves no value until the next.
        assert_eq!(wait_for(series, || value(series)), count as f64, "{series}");
    }
    wait_until("the name", || query("gale_topology_info")[0]["metric"]["topology"] == NAME);

    let job = Job::start(&cluster, 1, &[]);
    job.roll_back("no luck");
    let holds = [
        r#"gale_topology_checkpointed{topology="state"} == 1"#,
        "gale_rollbacks_total >= 1",
        "gale_checkpoints_total > 1 and gale_checkpoint_stored_bytes > 0",
        r#"gale_state_keys{component="results"} == 1"#,
        r#"gale_watermark_lag_seconds{component="windows"} >= 0.3"#,
        "abs(time() - gale_watermark_timestamp_seconds - gale_watermark_lag_seconds) < 60",
        r#"absent({__name__=~"gale_spout_(acked|complete).*",topology="state"})"#,
    ];
    holds.into_iter().for_each(|condition| wait_until(condition, || value(condition).is_some()));

    let (text, dashboard) = (scraper.get("/metrics").ok(), deployed("grafana/gale.json"));
    cluster.write("metrics", &text);
    let metrics = fs::File::open(cluster.path("metrics")).unwrap();
    let lint = tool("promtool").args(["check", "metrics"]).stdin(metrics).output().unwrap();
    assert!(lint.status.success(), "{lint:?}");
    let alerts = deployed("prometheus/alerts.yml");
    let words = alerts.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    for name in words.filter(|word| word.starts_with("gale_") && !word.starts_with("gale_kafka_")) {
        assert!(text.contains(&format!("# TYPE {name} ")), "{name}");
    }
    let panels = serde_json::from_str::<Value>(&dashboard).unwrap()["panels"].take();
    for target in panels.as_array().unwrap().iter().flat_map(|panel| panel["targets"].as_array().unwrap()) {
        let text = target["expr"].as_str().unwrap().replace("$instance", &format!("127.0.0.1:{}", ui.port));
        let text = text.replace("$topology", ".*").replace("$__rate_interval", "1h");
        wait_until(&text, || value(&text).is_some() || text.contains("gale_kafka_lag_records"));
    }
}
