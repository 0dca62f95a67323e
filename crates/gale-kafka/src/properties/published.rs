//! The properties that a spout shows to operators' tools, so that those can reach its brokers.
//!
//! Only listed names pass, in either direction: others may be secret, or have librdkafka load a library on
//! the host of whoever looks.

use serde::{Deserialize, Serialize};

use super::{Properties, Value};

const PUBLIC: &[&str] = &[
    "broker.address.family",
    "client.dns.lookup",
    "enable.ssl.certificate.verification",
    "isolation.level",
    "sasl.mechanism",
    "sasl.mechanisms",
    "sasl.username",
    "security.protocol",
    "ssl.ca.location",
    "ssl.ca.pem",
    "ssl.certificate.location",
    "ssl.certificate.pem",
    "ssl.cipher.suites",
    "ssl.crl.location",
    "ssl.endpoint.identification.algorithm",
    "ssl.key.location",
    "ssl.keystore.certificate.chain",
    "ssl.keystore.location",
    "ssl.keystore.type",
    "ssl.truststore.certificates",
    "ssl.truststore.location",
    "ssl.truststore.type",
];

const SECRET: &[&str] = &[
    "sasl.jaas.config",
    "sasl.password",
    "ssl.key.password",
    "ssl.key.pem",
    "ssl.keystore.key",
    "ssl.keystore.password",
];

/// A list and not a map, since whatever stands under a key such as `sasl.password` is masked when shown.
#[derive(Serialize, Deserialize)]
pub struct Published(Vec<Entry>);

#[derive(Serialize, Deserialize)]
struct Entry {
    name: String,
    value: Value,
}

fn fit_to_show((name, value): (String, Value)) -> Option<(String, Value)> {
    match value {
        _ if PUBLIC.contains(&&*name) => Some((name, value)),
        _ if !SECRET.contains(&&*name) => None,
        Value::Text(_) => Some((name, Value::Withheld)),
        reference => Some((name, reference)),
    }
}

impl From<Properties> for Published {
    fn from(properties: Properties) -> Self {
        let shown = properties.0.into_iter().filter_map(fit_to_show);
        Self(shown.map(|(name, value)| Entry { name, value }).collect())
    }
}

impl From<Published> for Properties {
    fn from(published: Published) -> Self {
        Self(published.0.into_iter().map(|entry| (entry.name, entry.value)).filter_map(fit_to_show).collect())
    }
}
