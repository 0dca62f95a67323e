//! How a bolt is set up.

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::Properties;
use crate::properties::Role;
use crate::subscription::{check_brokers, comma_list};
use crate::topics::check_topic_name;

/// Where a [`KafkaBolt`](super::KafkaBolt) writes, and which fields make a record.
///
/// Text and bytes are written as they are, null as no key or value, and anything else as JSON.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KafkaBoltOptions {
    /// `host:port`, with commas between several.
    #[serde(deserialize_with = "comma_list")]
    pub brokers: String,
    /// The topic of every tuple that names none.
    pub topic: Option<String>,
    /// The field in which a tuple names its topic.
    pub topic_field: Option<String>,
    /// Unset, it is `key` if the tuple has that field.
    pub key_field: Option<String>,
    /// Unset, it is `message` if the tuple has that field, and otherwise `value`.
    pub value_field: Option<String>,
    /// A field with the record's time, in milliseconds since 1970. Unset, that is the time of sending.
    pub timestamp_field: Option<String>,
    /// A field with a map of headers.
    pub headers_field: Option<String>,
    /// The client's properties.
    pub properties: Properties,
}

impl KafkaBoltOptions {
    /// Writes to this topic, with the default for all else.
    pub fn new(brokers: impl Into<String>, topic: impl Into<String>) -> Self {
        Self { brokers: brokers.into(), topic: Some(topic.into()), ..Self::default() }
    }

    /// Finds what is wrong, without reading a secret or reaching a broker.
    pub fn check(&self) -> Result<()> {
        check_brokers(&self.brokers)?;
        ensure!(self.topic.is_some() || self.topic_field.is_some(), "set `topic`, `topic_field` or both");
        self.topic.as_deref().map(check_topic_name).transpose()?;
        self.properties.check(Role::Producer)
    }
}
