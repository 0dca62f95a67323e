//! What a spout reads, described so that other processes can look at its offsets.

use anyhow::{Context as _, Error, Result, ensure};
use gale_model::config::Config;
use gale_model::lag::KAFKA_SOURCE;
use serde::{Deserialize, Deserializer, Serialize};

use crate::Properties;
use crate::properties::{Published, Role};
use crate::topics::Topics;

const VERSION: u32 = 1;

/// A spout's brokers, topics and group.
///
/// Its serialized form has only the properties that reach the brokers, and of secrets only where they are.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Description", try_from = "Description")]
pub struct Subscription {
    /// `host:port`, with commas between several.
    pub brokers: String,
    /// The group under which offsets are stored.
    pub group: String,
    /// The topics, unless there is a pattern.
    pub topics: Vec<String>,
    /// A regular expression for whole topic names.
    pub pattern: Option<String>,
    /// The client's properties.
    pub properties: Properties,
}

impl Subscription {
    /// The source in a component's settings, if it is a Kafka spout.
    pub fn of_component(config: &Config) -> Result<Option<Self>> {
        config.raw(KAFKA_SOURCE).map(Self::read).transpose()
    }

    /// Reads what a spout has published.
    pub fn read(published: &serde_json::Value) -> Result<Self> {
        Self::deserialize(published).with_context(|| format!("cannot read the setting `{KAFKA_SOURCE}`"))
    }

    pub(crate) fn check(&self) -> Result<Topics> {
        check_brokers(&self.brokers)?;
        ensure!(!self.group.trim().is_empty(), "set `group`, the name under which Kafka keeps the offsets");
        self.properties.check(Role::Consumer)?;
        Topics::new(&self.topics, self.pattern.as_deref())
    }
}

#[derive(Serialize, Deserialize)]
struct Description {
    version: u32,
    brokers: String,
    group: String,
    topics: Vec<String>,
    pattern: Option<String>,
    properties: Published,
}

impl From<Subscription> for Description {
    fn from(Subscription { brokers, group, topics, pattern, properties }: Subscription) -> Self {
        Self { version: VERSION, brokers, group, topics, pattern, properties: properties.into() }
    }
}

impl TryFrom<Description> for Subscription {
    type Error = Error;

    fn try_from(description: Description) -> Result<Self> {
        let Description { version, brokers, group, topics, pattern, properties } = description;
        ensure!(version == VERSION, "it is of version {version}, which needs a newer Gale");
        Ok(Self { brokers, group, topics, pattern, properties: properties.into() })
    }
}

pub(crate) fn check_brokers(brokers: &str) -> Result<()> {
    ensure!(!brokers.trim().is_empty(), "set `brokers` to `host:port`, with commas between several");
    ensure!(!brokers.contains('@'), "`brokers` takes no user or password; set the `sasl.*` properties");
    Ok(())
}

/// Reads a list, or one text with commas between its items.
pub(crate) fn list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected text, or a list of texts")]
    enum Given {
        One(String),
        Several(Vec<String>),
    }
    Ok(match Given::deserialize(deserializer)? {
        Given::One(text) => text.split(',').map(|item| item.trim().to_owned()).collect(),
        Given::Several(items) => items,
    })
}

pub(crate) fn comma_list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    list(deserializer).map(|items| items.join(","))
}
