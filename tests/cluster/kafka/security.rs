//! TLS and SASL, set up with a Java client's properties.

use gale::kafka::{KafkaBolt, KafkaBoltOptions, KafkaSpoutOptions, Properties};
use gale_tests::kafka::{Broker, PASSWORD, USER};
use gale_tests::stores::Feed;

use super::client::Topic;
use super::reader::Plan;

fn tls(broker: &Broker, protocol: &str) -> Properties {
    let mut properties = Properties::default();
    properties
        .set("security.protocol", protocol)
        .set("ssl.truststore.location", broker.certificate().display());
    properties
}

fn jaas(module: &str, user: &str, password: &str) -> String {
    format!("org.apache.kafka.common.security.{module} required username=\"{user}\" password=\"{password}\";")
}

pub fn scram(broker: &Broker, user: &str, password: &str) -> Properties {
    let mut properties = tls(broker, "SASL_SSL");
    properties
        .set("sasl.mechanism", "SCRAM-SHA-256")
        .set("sasl.jaas.config", jaas("scram.ScramLoginModule", user, password));
    properties
}

#[test]
fn scram_plain_and_client_certificates_work() {
    let (broker, topic, folder) = (Broker::shared(), Topic::new("secured", 1), tempfile::tempdir().unwrap());
    let (mut plain, mut mutual, file) =
        (tls(broker, "SASL_SSL"), tls(broker, "SSL"), folder.path().join("jaas"));
    std::fs::write(&file, jaas("plain.PlainLoginModule", USER, PASSWORD) + "\r\n").unwrap();
    plain.set_from_file("sasl.jaas.config", file);
    mutual.set("ssl.keystore.type", "PEM").set("ssl.keystore.location", broker.keystore().display());
    let logins = [
        (&broker.sasl_address, scram(broker, USER, PASSWORD)),
        (&broker.sasl_address, plain),
        (&broker.tls_address, mutual),
    ];
    for (number, (brokers, properties)) in (0..).zip(logins) {
        let sink =
            KafkaBoltOptions { brokers: brokers.clone(), properties: properties.clone(), ..topic.bolt() };
        let feed = Feed::start(&["value"], move || KafkaBolt::new(sink.clone()));
        feed.deliver([(number,)]);
        let options = KafkaSpoutOptions { brokers: brokers.clone(), properties, ..topic.backfill() };
        let plan = Plan::new("secured", options);
        assert!(!format!("{:?}", plan.topology.description()).contains(PASSWORD));
        assert_eq!(plan.run().numbers, [number]);
    }
}

#[test]
fn a_wrong_password_or_an_unknown_certificate_ends_the_run() {
    let broker = Broker::shared();
    let mut untrusting = Properties::default();
    untrusting.set("security.protocol", "ssl");
    let cases = [
        (&broker.sasl_address, scram(broker, USER, "hunter2"), "Authentication failed"),
        (&broker.tls_address, untrusting, "certificate verify failed"),
    ];
    for (brokers, properties, cause) in cases {
        let options =
            KafkaSpoutOptions { properties, ..KafkaSpoutOptions::new(brokers, "refused", ["refused"]) };
        let error = format!("{:#}", Plan::new("refused", options).start().finish().unwrap_err());
        assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
    }
}
