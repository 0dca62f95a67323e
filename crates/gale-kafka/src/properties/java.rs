//! Turns client properties, under Java's names or librdkafka's, into what librdkafka takes.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result, bail, ensure};

use super::{Role, jaas};
use crate::Format;

pub type Plain = BTreeMap<String, String>;

/// Java's names, and librdkafka's second names. With one name for each, a user's value always replaces
/// Gale's default.
const RENAMED: &[(&str, &str)] = &[
    ("compression.type", "compression.codec"),
    ("delivery.timeout.ms", "message.timeout.ms"),
    ("fetch.max.wait.ms", "fetch.wait.max.ms"),
    ("fetch.message.max.bytes", "max.partition.fetch.bytes"),
    ("max.in.flight", "max.in.flight.requests.per.connection"),
    ("max.request.size", "message.max.bytes"),
    ("message.send.max.retries", "retries"),
    ("metadata.max.age.ms", "topic.metadata.refresh.interval.ms"),
    ("queue.buffering.max.ms", "linger.ms"),
    ("request.required.acks", "acks"),
    ("sasl.mechanisms", "sasl.mechanism"),
    ("ssl.keystore.certificate.chain", "ssl.certificate.pem"),
    ("ssl.keystore.key", "ssl.key.pem"),
    ("ssl.truststore.certificates", "ssl.ca.pem"),
];

/// These tune group membership, polling, blocking or JMX, none of which Gale's clients have.
const WITHOUT_EFFECT: &[&str] = &[
    "auto.commit.interval.ms",
    "auto.include.jmx.reporter",
    "default.api.timeout.ms",
    "exclude.internal.topics",
    "group.instance.id",
    "group.protocol",
    "heartbeat.interval.ms",
    "max.block.ms",
    "max.poll.interval.ms",
    "max.poll.records",
    "metadata.max.idle.ms",
    "metrics.num.samples",
    "metrics.recording.level",
    "metrics.sample.window.ms",
    "partition.assignment.strategy",
    "session.timeout.ms",
    "socket.connection.setup.timeout.max.ms",
    "ssl.keymanager.algorithm",
    "ssl.keystore.type",
    "ssl.protocol",
    "ssl.trustmanager.algorithm",
    "ssl.truststore.password",
    "ssl.truststore.type",
];

/// Each with the values that say what Gale does anyway, and what to do about any other.
const FIXED: &[(&str, &[&str], &str)] = &[
    ("auto.commit.enable", &["false"], COMMITS),
    ("auto.offset.reset", &["earliest"], "use the option `first_offset`"),
    ("bootstrap.servers", &[], "use the option `brokers`"),
    ("delivery.report.only.error", &["false"], "tuples are acked on their delivery reports"),
    ("enable.auto.commit", &["false"], COMMITS),
    ("enable.auto.offset.store", &["false"], COMMITS),
    ("enable.partition.eof", &["true"], "the spout needs to see each partition's end"),
    ("group.id", &[], "use the spout's option `group`"),
    ("interceptor.classes", &[""], "Java classes cannot run here; use a translator or a bolt"),
    ("metadata.broker.list", &[], "use the option `brokers`"),
    ("metric.reporters", &[""], "Java classes cannot run here; Gale has metrics of its own"),
    (
        "partitioner.class",
        &["org.apache.kafka.clients.producer.internals.DefaultPartitioner"],
        "use `partitioner`",
    ),
    ("transactional.id", &[], "the bolt does not use transactions"),
];
const COMMITS: &str = "the spout commits what is acked, as often as the option `commit_interval_ms` says";

/// `given` has every property, since some depend on others.
pub fn translate(role: Role, given: &Plain) -> Result<Plain> {
    let mut translated = Plain::new();
    for (name, value) in given {
        let pairs =
            translate_one(role, name, value, given).with_context(|| format!("the property `{name}`"))?;
        for (native, value) in pairs {
            let earlier = translated.insert(native.to_owned(), value.clone());
            let agrees = earlier.is_none_or(|earlier| earlier == value);
            ensure!(agrees, "two properties set `{native}` differently");
        }
    }
    if role == Role::Producer && rules_out_idempotence(&translated) {
        // As in Java, which refuses this only when idempotence was asked for.
        translated.entry("enable.idempotence".into()).or_insert("false".into());
    }
    Ok(translated)
}

/// The format that a Java serializer or deserializer stands for.
pub fn format_of(class: &str) -> Result<Format> {
    let name = class.trim().trim_start_matches("org.apache.kafka.common.serialization.");
    match name.trim_end_matches("Serializer").trim_end_matches("Deserializer") {
        "String" => Ok(Format::Text),
        "ByteArray" | "ByteBuffer" | "Bytes" => Ok(Format::Bytes),
        _ => bail!(
            "Java classes cannot run here; remove it, and convert in a translator or a bolt (a spout reads \
             bytes with `key_format: bytes` or `value_format: bytes`)"
        ),
    }
}

fn translate_one<'a>(
    role: Role,
    name: &'a str,
    value: &str,
    given: &Plain,
) -> Result<Vec<(&'a str, String)>> {
    let one = |name, value: &str| Ok(vec![(name, value.to_owned())]);
    if let Some(&(_, native)) = RENAMED.iter().find(|(known, _)| *known == name) {
        return translate_one(role, native, value, given);
    }
    if let Some((_, harmless, advice)) = FIXED.iter().find(|(known, ..)| *known == name) {
        let is_harmless = harmless.iter().any(|it| it.eq_ignore_ascii_case(value.trim()));
        ensure!(is_harmless, "it cannot be set: {advice}");
        return Ok(Vec::new());
    }
    match name {
        _ if WITHOUT_EFFECT.contains(&name) => Ok(Vec::new()),
        "key.deserializer" | "value.deserializer" | "key.serializer" | "value.serializer" => {
            format_of(value).map(|_| Vec::new())
        }
        "send.buffer.bytes" => one("socket.send.buffer.bytes", &number(value)?.max(0).to_string()),
        "receive.buffer.bytes" => one("socket.receive.buffer.bytes", &number(value)?.max(0).to_string()),
        "buffer.memory" => one("queue.buffering.max.kbytes", &(number(value)? / 1024).max(1).to_string()),
        "batch.size" => one(name, &number(value)?.max(1).to_string()),
        "request.timeout.ms" if role == Role::Consumer => one("socket.timeout.ms", value),
        "ssl.endpoint.identification.algorithm" if value.trim().is_empty() => one(name, "none"),
        "ssl.enabled.protocols" => {
            ensure!(
                value.contains("TLSv1.2"),
                "OpenSSL chooses the version; set `MinProtocol` in openssl.cnf"
            );
            Ok(Vec::new())
        }
        "ssl.truststore.location" => {
            ensure!(
                store_type(given, "ssl.truststore.type", value) == "PEM",
                "only a PEM truststore can be read; export the certificate with `keytool -exportcert -rfc`, and \
                 name that file in `ssl.ca.location`"
            );
            one("ssl.ca.location", value)
        }
        "ssl.keystore.location" => match &*store_type(given, "ssl.keystore.type", value) {
            "PEM" => Ok(vec![("ssl.key.location", value.into()), ("ssl.certificate.location", value.into())]),
            "JKS" => bail!(
                "a JKS keystore cannot be read; convert it with `keytool -importkeystore -deststoretype PKCS12`"
            ),
            _ => one(name, value),
        },
        "sasl.mechanism" => match &*value.trim().to_uppercase() {
            known @ ("PLAIN" | "SCRAM-SHA-256" | "SCRAM-SHA-512") => one(name, known),
            known @ "OAUTHBEARER" if given.contains_key("enable.sasl.oauthbearer.unsecure.jwt") => {
                one(name, known)
            }
            _ => bail!(
                "Kerberos, OAuth and AWS's IAM are not built in; use PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or a client certificate"
            ),
        },
        "sasl.jaas.config" => {
            let login = jaas::parse(value)?;
            let mut pairs = vec![("sasl.username", login.username), ("sasl.password", login.password)];
            pairs.extend(login.is_plain.then(|| ("sasl.mechanism", "PLAIN".to_owned())));
            Ok(pairs)
        }
        _ if name.ends_with(".class") => bail!("Java classes cannot run here; remove it"),
        _ => one(name, value),
    }
}

fn number(value: &str) -> Result<i64> {
    value.trim().parse().context("it must be a whole number")
}

/// The type that is stated, or else the one that the file's name suggests.
fn store_type(given: &Plain, key: &str, path: &str) -> String {
    let stated = given.get(key).map(|stated| stated.trim());
    match stated.or(path.rsplit('.').next()).unwrap_or_default().to_uppercase() {
        kind if kind == "CRT" => "PEM".to_owned(),
        kind => kind,
    }
}

fn rules_out_idempotence(properties: &Plain) -> bool {
    let get = |name: &str| properties.get(name).and_then(|value| number(value).ok());
    get("acks").is_some_and(|acks| acks != -1)
        || get("retries") == Some(0)
        || get("max.in.flight.requests.per.connection").is_some_and(|requests| requests > 5)
}
