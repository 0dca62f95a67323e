//! The properties of a Kafka client, some of which are secret.

mod jaas;
mod java;
mod published;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use anyhow::{Context as _, Result, bail, ensure};
use gale_kit::Secret;
use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaConfRes;
use serde::de::{self, Deserializer};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

pub(crate) use self::published::Published;
use crate::Format;

const DEFAULTS: &[(&str, &str)] = &[
    ("client.id", "gale"),
    ("enable.metrics.push", "false"),
    ("reconnect.backoff.max.ms", "1000"),
    ("socket.keepalive.enable", "true"),
];

const CONSUMER_DEFAULTS: &[(&str, &str)] = &[
    // The spout decides where to go on, and reports what is gone.
    ("auto.offset.reset", "error"),
    ("check.crcs", "true"),
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("enable.partition.eof", "true"),
    // librdkafka's default pause is a second, in which a fast spout would long have emptied the queue.
    ("fetch.queue.backoff.ms", "10"),
];

const PRODUCER_DEFAULTS: &[(&str, &str)] = &[
    ("enable.idempotence", "true"),
    // Java's limit.
    ("message.max.bytes", "1048576"),
    // The bolt keeps a tuple alive for as long as its record is tried, so no replay can overtake it.
    ("message.timeout.ms", "0"),
    ("partitioner", "murmur2_random"),
    ("queue.buffering.max.kbytes", "32768"),
    ("topic.metadata.propagation.max.ms", "10000"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Consumer,
    Producer,
}

/// Client properties, under Java's names or librdkafka's.
///
/// In YAML, a value is text, a number, a flag, `{env: NAME}` or `{file: PATH}`. A variable or file is read
/// for each new client, by the process that makes it.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Properties(BTreeMap<String, Value>);

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Value {
    Text(String),
    Env(String),
    File(PathBuf),
    /// A secret that a topology has, and did not publish.
    Withheld,
}

impl Properties {
    /// Sets a property.
    pub fn set(&mut self, name: impl Into<String>, value: impl ToString) -> &mut Self {
        self.put(name.into(), Value::Text(value.to_string()))
    }

    /// Takes a property from an environment variable.
    pub fn set_from_env(&mut self, name: impl Into<String>, variable: impl Into<String>) -> &mut Self {
        self.put(name.into(), Value::Env(variable.into()))
    }

    /// Takes a property from a file.
    pub fn set_from_file(&mut self, name: impl Into<String>, path: impl Into<PathBuf>) -> &mut Self {
        self.put(name.into(), Value::File(path.into()))
    }

    fn put(&mut self, name: String, value: Value) -> &mut Self {
        self.0.insert(name, value);
        self
    }

    /// Checks the properties that are given as text, and reads no variable or file.
    pub(crate) fn check(&self, role: Role) -> Result<()> {
        let texts = self.0.iter().filter_map(|(name, value)| match value {
            Value::Text(text) => Some((name.clone(), text.clone())),
            _ => None,
        });
        translate(role, &texts.collect()).map(drop)
    }

    /// The format that a Java deserializer under this name stands for.
    pub(crate) fn format(&self, name: &str) -> Option<Format> {
        if let Value::Text(class) = self.0.get(name)? { java::format_of(class).ok() } else { None }
    }

    /// Reads the secrets, and lays the properties over Gale's defaults and the caller's.
    pub(crate) fn client_config(
        &self,
        role: Role,
        brokers: &str,
        defaults: &[(&str, &str)],
    ) -> Result<ClientConfig> {
        // Left to librdkafka, OpenSSL would clean up at exit, and crash any thread that is still running or ending.
        openssl_sys::init();
        let revealed = self.0.iter().map(|(name, value)| {
            Ok((name.clone(), value.reveal().with_context(|| format!("the property `{name}`"))?))
        });
        let own = if role == Role::Consumer { CONSUMER_DEFAULTS } else { PRODUCER_DEFAULTS };
        let defaults = [DEFAULTS, own, defaults].concat().into_iter();
        let mut config = ClientConfig::from_iter(defaults.map(|(name, value)| (name.into(), value.into())));
        config.extend(translate(role, &revealed.collect::<Result<_>>()?)?);
        let uses_sasl =
            config.get("security.protocol").is_some_and(|it| it.to_lowercase().starts_with("sasl"));
        ensure!(
            !uses_sasl || config.get("sasl.mechanism").is_some(),
            "set the property `sasl.mechanism` to PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512"
        );
        if config.get("debug").is_some() {
            config.set_log_level(RDKafkaLogLevel::Debug);
        }
        config.set("bootstrap.servers", brokers);
        Ok(config)
    }
}

/// Translates properties, and has librdkafka check each. Its own errors would show the value.
fn translate(role: Role, given: &java::Plain) -> Result<java::Plain> {
    let translated = java::translate(role, given)?;
    for (name, value) in &translated {
        match ClientConfig::new().set(name, value).create_native_config() {
            Ok(_) => {}
            Err(KafkaError::ClientConfig(RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN, ..)) => {
                bail!(
                    "the property `{name}` is not one of librdkafka's, nor one of Java's that Gale translates"
                )
            }
            Err(KafkaError::ClientConfig(_, reason, ..)) => {
                bail!("the property `{name}`: {}", reason.replace(&format!("\"{value}\" "), ""))
            }
            Err(_) => bail!("the property `{name}` has a null character"),
        }
    }
    Ok(translated)
}

impl Value {
    fn reveal(&self) -> Result<String> {
        match self {
            Self::Text(text) => Ok(text.clone()),
            Self::Env(variable) => Secret::env(variable).reveal(),
            Self::File(path) => Secret::file(path).reveal(),
            Self::Withheld => bail!(
                "it is a secret that is written in the topology, and so is not published; have the topology \
                 take it from a variable or file, or pass it to `gale offsets` with `--property-file`"
            ),
        }
    }

    fn from_json(name: &str, json: Json) -> Option<Self> {
        match json {
            Json::String(text) => Some(Self::Text(text)),
            // YAML would have turned the password 007 into 7.
            Json::Number(_) | Json::Bool(_) => {
                (!name.ends_with("password")).then(|| Self::Text(json.to_string()))
            }
            Json::Array(items) => {
                Some(Self::Text(items.iter().map(Json::as_str).collect::<Option<Vec<_>>>()?.join(",")))
            }
            Json::Object(_) => {
                Self::deserialize(json).ok().filter(|it| matches!(it, Self::Env(_) | Self::File(_)))
            }
            Json::Null => None,
        }
    }
}

impl<'de> Deserialize<'de> for Properties {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Serde's own errors quote what they found.
        let Ok(given) = Option::<BTreeMap<String, Json>>::deserialize(deserializer) else {
            return Err(de::Error::custom("properties are a map from names to values"));
        };
        let values = given.into_iter().flatten().map(|(name, json)| match Value::from_json(&name, json) {
            Some(value) => Ok((name, value)),
            None => Err(de::Error::custom(format!(
                "the property `{name}` must be quoted text, `{{env: NAME}}` or `{{file: PATH}}`"
            ))),
        });
        values.collect::<Result<_, _>>().map(Self)
    }
}

impl fmt::Debug for Properties {
    /// Only the names.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
