//! Kafka lag, in clusters that have no supervisor and so no worker.

use gale::kafka::{KafkaSpoutOptions, Properties};
use gale_tests::kafka::{Broker, PASSWORD, USER};
use gale_tests::web::Web;
use gale_tests::{Cluster, assert_says};
use serde_json::json;

use super::http::Client;
use crate::kafka::client::Topic;
use crate::numbers;
use crate::security::secured;

const OPEN: &str = "/api/v1/topology/open/lag";
const LOCKED: &str = "/api/v1/topology/locked/lag";

/// The topology never runs, so its spout needs only what a Kafka spout publishes.
fn submit(cluster: &Cluster, name: &str, brokers: &str, properties: Properties) {
    let source = KafkaSpoutOptions { properties, ..KafkaSpoutOptions::new(brokers, "watched", ["watched"]) }
        .subscription();
    let settings = [format!("topology.name={name}"), format!("gale.kafka.source={}", json!(source))];
    numbers::submit(cluster, 1, &["-c", &settings[0], "-c", &settings[1]]).finish().ok();
}

#[test]
fn lag_stays_current_without_workers_and_a_network_ui_reads_only_its_own_secrets() {
    let (broker, topic, cluster) = (Broker::shared(), Topic::new("watched", 1), secured(1, 1, &[]));
    topic.write(0..20);
    cluster.write("password", PASSWORD);
    let properties = json!({
        "security.protocol": "SASL_SSL", "ssl.ca.location": broker.certificate(), "sasl.mechanism": "PLAIN",
        "sasl.username": USER, "sasl.password": {"file": cluster.path("password")},
    });
    submit(&cluster, "open", &broker.address, Properties::default());
    submit(&cluster, "locked", &broker.sasl_address, serde_json::from_value(properties.clone()).unwrap());

    let result = |committed: i64, head: i64, lag: i64| json!({"watched": {"0": {"consumerCommittedOffset": committed, "logHeadOffset": head, "lag": lag}}});
    let ui = Web::ui(&cluster, &[]);
    let client = Client::secured(&cluster, &ui).with_token(&cluster, false);
    client.wait_for(OPEN, |lag| lag["numbers"]["spoutLagResult"] == result(-1, 20, 20));
    assert!(client.json(LOCKED)["numbers"]["errorInfo"].as_str().unwrap().contains("gale.kafka.clusters"));
    topic.commit(15, "");
    topic.write(20..30);
    client.wait_for(OPEN, |lag| lag["numbers"]["spoutLagResult"] == result(15, 30, 15));

    let ui =
        Web::ui(&cluster, &[&format!("gale.kafka.clusters={}", json!({&broker.sasl_address: properties}))]);
    let client = Client::secured(&cluster, &ui).with_token(&cluster, false);
    client.wait_for(LOCKED, |lag| lag["numbers"]["spoutLagResult"] == result(15, 30, 15));
    let series =
        r#"gale_kafka_lag_records{topology="locked",component="numbers",topic="watched",partition="0"} 15"#;
    gale_tests::wait_until("the lag's series", || client.get("/metrics").ok().contains(series));
}

#[test]
fn brokers_that_are_down_give_a_reason_and_do_not_fail_a_scrape() {
    let (cluster, brokers) = (Cluster::start(&[]), format!("127.0.0.1:{}", gale_tests::free_port()));
    submit(&cluster, "open", &brokers, Properties::default());
    let ui = Web::ui(&cluster, &[]);
    let client = Client::at(&ui.url);
    client.wait_for(OPEN, |lag| {
        lag["numbers"]["errorInfo"].as_str().is_some_and(|reason| reason.contains(&brokers))
    });
    let series = r#"gale_kafka_lag_known{topology="open",component="numbers"} 0"#;
    assert_says(client.get("/metrics").ok(), &[series]);
}
