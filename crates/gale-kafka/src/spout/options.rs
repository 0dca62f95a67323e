//! How a spout is set up.

use std::time::Duration;

use anyhow::{Result, ensure};
use gale_engine::Streams;
use gale_kit::check_distinct;
use gale_kit::source::SourceOptions;
use gale_model::lag::KAFKA_SOURCE;
use serde::Deserialize;

use crate::subscription::{comma_list, list};
use crate::{Properties, Subscription};

const LONGEST_MS: u64 = 86_400_000;

/// What a [`KafkaSpout`](super::KafkaSpout) reads, and how.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KafkaSpoutOptions {
    /// `host:port`, with commas between several.
    #[serde(deserialize_with = "comma_list")]
    pub brokers: String,
    /// The group under which offsets are stored. The spout does not join it.
    pub group: String,
    /// The topics, unless there is a pattern.
    #[serde(deserialize_with = "list")]
    pub topics: Vec<String>,
    /// A regular expression for whole topic names.
    pub pattern: Option<String>,
    /// The client's properties.
    pub properties: Properties,
    /// Where a newly submitted topology starts.
    pub first_offset: FirstOffset,
    /// Whether to finish at the end that each partition has when the spout starts.
    pub stop_at_end: bool,
    /// The tuple's fields, unless there is a translator.
    pub fields: Vec<RecordField>,
    /// Unset, it follows the property `key.deserializer`, or is text.
    pub key_format: Option<Format>,
    /// Unset, it follows the property `value.deserializer`, or is text.
    pub value_format: Option<Format>,
    /// After so many retries a record becomes a dead letter or, if nothing subscribes to those, is dropped.
    /// Unset, it becomes a dead letter after 10, and is never dropped.
    pub max_retries: Option<u32>,
    /// The pause before the first retry. It doubles with each further one.
    pub retry_delay_ms: u64,
    /// The longest pause before a retry.
    pub max_retry_delay_ms: u64,
    /// The longest time between commits.
    pub commit_interval_ms: u64,
    /// The time between looks for new topics and partitions.
    pub partition_refresh_ms: u64,
    /// A partition is paused this far past its first unacked record, which bounds what a crash replays.
    pub max_uncommitted_offsets: u32,
}

/// Where a newly submitted topology starts. A task that restarts always resumes from its own commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FirstOffset {
    /// At the group's commit, or else at the beginning.
    #[serde(alias = "UNCOMMITTED_EARLIEST")]
    UncommittedEarliest,
    /// At the group's commit, or else at the end.
    #[serde(alias = "UNCOMMITTED_LATEST")]
    UncommittedLatest,
    /// At the beginning.
    #[serde(alias = "EARLIEST")]
    Earliest,
    /// At the end.
    #[serde(alias = "LATEST")]
    Latest,
}

/// How a key or value appears in a tuple. A missing one is null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    /// As a string. A record that is not UTF-8 is a bad one, and is never altered to fit.
    Text,
    /// As it is.
    Bytes,
}

/// A part of a record, as a field of a tuple.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RecordField {
    /// `topic`.
    Topic,
    /// `partition`.
    Partition,
    /// `offset`.
    Offset,
    /// `key`.
    Key,
    /// `value`.
    Value,
    /// `timestamp`, in milliseconds since 1970.
    Timestamp,
    /// `headers`, as a map.
    Headers,
}

impl RecordField {
    pub(crate) const ALL: [Self; 7] =
        [Self::Topic, Self::Partition, Self::Offset, Self::Key, Self::Value, Self::Timestamp, Self::Headers];

    pub(crate) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl Default for KafkaSpoutOptions {
    fn default() -> Self {
        Self {
            brokers: String::new(),
            group: String::new(),
            topics: Vec::new(),
            pattern: None,
            properties: Properties::default(),
            first_offset: FirstOffset::UncommittedEarliest,
            stop_at_end: false,
            fields: RecordField::ALL[..5].to_vec(),
            key_format: None,
            value_format: None,
            max_retries: None,
            retry_delay_ms: SourceOptions::default().retry_delay.as_millis() as u64,
            max_retry_delay_ms: SourceOptions::default().max_retry_delay.as_millis() as u64,
            commit_interval_ms: 1000,
            partition_refresh_ms: 2000,
            max_uncommitted_offsets: 10_000_000,
        }
    }
}

impl KafkaSpoutOptions {
    /// Reads these topics, with the default for all else.
    pub fn new(
        brokers: impl Into<String>,
        group: impl Into<String>,
        topics: impl IntoIterator<Item: Into<String>>,
    ) -> Self {
        let topics = topics.into_iter().map(Into::into).collect();
        Self { brokers: brokers.into(), group: group.into(), topics, ..Self::default() }
    }

    /// Reads every topic whose whole name matches, with the default for all else.
    pub fn matching(
        brokers: impl Into<String>,
        group: impl Into<String>,
        pattern: impl Into<String>,
    ) -> Self {
        Self { pattern: Some(pattern.into()), ..Self::new(brokers, group, Vec::<String>::new()) }
    }

    /// Finds what is wrong, without reading a secret or reaching a broker.
    pub fn check(&self) -> Result<()> {
        self.subscription().check()?;
        ensure!(!self.fields.is_empty(), "`fields` is empty");
        check_distinct("`fields`", &Vec::from_iter(self.fields.iter().map(|field| field.name())))?;
        let times = [
            ("retry_delay_ms", self.retry_delay_ms, 1),
            ("max_retry_delay_ms", self.max_retry_delay_ms, self.retry_delay_ms),
            ("commit_interval_ms", self.commit_interval_ms, 10),
            ("partition_refresh_ms", self.partition_refresh_ms, 10),
        ];
        for (name, time, least) in times {
            let is_in_range = (least..=LONGEST_MS).contains(&time);
            ensure!(is_in_range, "`{name}` must be from {least} to {LONGEST_MS}, but is {time}");
        }
        ensure!(self.max_uncommitted_offsets > 0, "`max_uncommitted_offsets` must be at least 1");
        Ok(())
    }

    /// What the spout reads, from which its lag can be had.
    pub fn subscription(&self) -> Subscription {
        let Self { brokers, group, topics, pattern, properties, .. } = self.clone();
        Subscription { brokers, group, topics, pattern, properties }
    }

    /// Lets the UI and `gale offsets` find what the spout reads.
    pub(crate) fn publish(&self, streams: &mut Streams) {
        // Options that are refused may have a secret in the wrong place.
        if self.check().is_ok() {
            streams.config(KAFKA_SOURCE, serde_json::json!(self.subscription()));
        }
    }

    /// The formats of the key and the value.
    pub(crate) fn formats(&self) -> [Format; 2] {
        [(self.key_format, "key.deserializer"), (self.value_format, "value.deserializer")]
            .map(|(format, class)| format.or_else(|| self.properties.format(class)).unwrap_or(Format::Text))
    }

    pub(crate) fn round_interval(&self) -> Duration {
        Duration::from_millis(self.commit_interval_ms.min(self.partition_refresh_ms))
    }
}
