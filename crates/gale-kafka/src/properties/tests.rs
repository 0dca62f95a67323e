use serde_json::json;

use super::*;

fn config(role: Role, given: Json) -> Result<ClientConfig> {
    Properties::deserialize(given)?.client_config(role, "localhost:1", &[])
}

#[track_caller]
fn assert_has(config: &ClientConfig, expected: &[(&str, &str)]) {
    for &(name, value) in expected {
        assert_eq!(config.get(name), Some(value), "{name}");
    }
    config.create_native_config().unwrap();
}

#[test]
fn the_defaults_lose_nothing_and_partition_as_java_does() {
    let consumer =
        config(Role::Consumer, json!({"auto.offset.reset": "earliest", "enable.auto.commit": false}));
    let expected = [
        ("enable.auto.commit", "false"),
        ("enable.auto.offset.store", "false"),
        ("auto.offset.reset", "error"),
        ("fetch.queue.backoff.ms", "10"),
    ];
    assert_has(&consumer.unwrap(), &expected);
    let expected = [("enable.idempotence", "true"), ("partitioner", "murmur2_random")];
    assert_has(&config(Role::Producer, json!({"acks": "all"})).unwrap(), &expected);
}

#[test]
fn a_java_clients_properties_are_translated() {
    let given = json!({
        "max.poll.records": 200,
        "key.deserializer": "org.apache.kafka.common.serialization.StringDeserializer",
        "fetch.max.wait.ms": 100,
        "receive.buffer.bytes": -1,
        "security.protocol": "SASL_SSL",
        "sasl.jaas.config": "org.apache.kafka.common.security.plain.PlainLoginModule required username='u' password='p';",
        "ssl.truststore.location": "/etc/ca.pem",
        "ssl.endpoint.identification.algorithm": "",
        "ssl.enabled.protocols": ["TLSv1.2", "TLSv1.3"],
    });
    let expected = [
        ("fetch.wait.max.ms", "100"),
        ("socket.receive.buffer.bytes", "0"),
        ("sasl.mechanism", "PLAIN"),
        ("sasl.username", "u"),
        ("sasl.password", "p"),
        ("ssl.ca.location", "/etc/ca.pem"),
        ("ssl.endpoint.identification.algorithm", "none"),
    ];
    assert_has(&config(Role::Consumer, given).unwrap(), &expected);
    let given = json!({"acks": 1, "buffer.memory": 2 << 20, "max.request.size": 5_000_000, "delivery.timeout.ms": 9000});
    let expected = [
        ("enable.idempotence", "false"),
        ("queue.buffering.max.kbytes", "2048"),
        ("message.max.bytes", "5000000"),
        ("message.timeout.ms", "9000"),
    ];
    assert_has(&config(Role::Producer, given).unwrap(), &expected);
}

#[test]
fn a_refusal_names_the_replacement_and_never_the_value() {
    let cases = [
        (json!({"enable.auto.commit": true}), "commit_interval_ms"),
        (json!({"auto.offset.reset": "latest"}), "first_offset"),
        (json!({"group.id": "hunter2"}), "`group`"),
        (json!({"value.deserializer": "io.confluent.KafkaAvroDeserializer"}), "value_format: bytes"),
        (json!({"ssl.truststore.location": "trust.jks"}), "keytool -exportcert"),
        (json!({"ssl.keystore.location": "keys", "ssl.keystore.type": "JKS"}), "PKCS12"),
        (json!({"sasl.mechanism": "GSSAPI"}), "SCRAM-SHA-256"),
        (json!({"sasl.mechanism": "AWS_MSK_IAM"}), "SCRAM-SHA-256"),
        (json!({"security.protocol": "SASL_SSL"}), "`sasl.mechanism`"),
        (json!({"security.protocol": "hunter2"}), "`security.protocol`: Invalid value"),
        (json!({"sasl.pasword": "hunter2"}), "`sasl.pasword` is not one of"),
        (json!({"sasl.password": 7}), "quoted text"),
        (json!({"sasl.password": {"text": "hunter2"}}), "{env: NAME}"),
        (json!({"sasl.password": {"env": "GALE_UNSET"}}), "`GALE_UNSET` is not set"),
        (json!({"linger.ms": 1, "queue.buffering.max.ms": 2}), "set `linger.ms` differently"),
        (json!("sasl.password=hunter2"), "a map"),
    ];
    for (given, advice) in cases {
        let error = format!("{:#}", config(Role::Consumer, given).unwrap_err());
        assert!(error.contains(advice) && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn translating_twice_changes_nothing() {
    let pool = [
        ("acks", "1"),
        ("batch.size", "0"),
        ("buffer.memory", "33554432"),
        ("compression.type", "zstd"),
        ("max.in.flight", "9"),
        ("max.poll.records", "5"),
        ("metadata.max.age.ms", "1000"),
        ("request.timeout.ms", "20000"),
        ("sasl.jaas.config", "ScramLoginModule required username=u password=p;"),
        ("sasl.mechanisms", "scram-sha-256"),
        ("send.buffer.bytes", "-1"),
        ("ssl.keystore.location", "keys.pem"),
        ("ssl.truststore.location", "ca.crt"),
    ];
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let role = if random.bool() { Role::Consumer } else { Role::Producer };
        let given = pool.iter().filter(|_| random.bool()).map(|&(name, value)| (name.into(), value.into()));
        let once = translate(role, &given.collect()).unwrap();
        assert_eq!(translate(role, &once).unwrap(), once, "seed {seed}");
    }
}

#[test]
fn only_references_to_secrets_are_published() {
    let mut properties = Properties::default();
    properties.set("sasl.password", "hunter2").set("sasl.oauthbearer.client.secret", "hunter2");
    properties.set("security.protocol", "ssl").set_from_env("ssl.key.password", "KEY");
    assert!(!format!("{properties:?}").contains("hunter2"));
    let expected = json!([
        {"name": "sasl.password", "value": "withheld"},
        {"name": "security.protocol", "value": {"text": "ssl"}},
        {"name": "ssl.key.password", "value": {"env": "KEY"}},
    ]);
    assert_eq!(json!(Published::from(properties)), expected);
    let unlisted = Published::deserialize(json!([{"name": "plugin.library.paths", "value": {"text": "x"}}]));
    assert_eq!(Properties::from(unlisted.unwrap()), Properties::default());
}
