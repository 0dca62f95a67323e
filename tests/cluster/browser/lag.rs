//! Kafka lag on the page of a topology that has no worker.

use gale::kafka::KafkaSpoutOptions;
use gale_tests::Cluster;
use gale_tests::kafka::Broker;
use serde_json::json;

use super::card;
use super::driver::Browser;
use crate::kafka::client::Topic;
use crate::numbers;

#[test]
fn lag_follows_the_brokers_while_the_topology_waits_for_slots() {
    let (broker, topic, cluster) = (Broker::shared(), Topic::new("browsed", 1), Cluster::start(&[]));
    topic.write(0..20);
    let source = KafkaSpoutOptions::new(&broker.address, "browsed", ["browsed"]).subscription();
    let setting = format!("gale.kafka.source={}", json!(source));
    numbers::submit(&cluster, 1, &["-c", &setting]).finish().ok();
    let browser = Browser::open(&cluster, "/#/topology?name=numbers");

    browser.see(".verdicts", "Waiting for slots");
    browser.see(".node", "not reporting");
    browser.see(&card("Kafka lag"), "20 behind in all");
    topic.commit(15, "");
    topic.write(20..32);
    browser.see(&card("Kafka lag"), "17 behind in all");
    assert_eq!(browser.texts("[data-table=lag] tbody tr > *"), ["browsed", "numbers", "0", "15", "32", "17"]);
    browser.assert_no_script_errors();
}
