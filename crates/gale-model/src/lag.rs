//! How far a Kafka spout is behind, as the UI and `gale offsets` show it.

use serde::Serialize;

/// The key of a spout's settings under which it publishes what it reads.
pub const KAFKA_SOURCE: &str = "gale.kafka.source";

/// How far a group is behind.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Lag {
    /// In order of topic and number.
    pub partitions: Vec<PartitionLag>,
    /// Why topics or partitions are missing from those.
    pub problems: Vec<String>,
}

/// How far a group is behind in one partition.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PartitionLag {
    /// The topic.
    pub topic: String,
    /// The partition.
    pub partition: i32,
    /// The next offset to read, if one was ever committed.
    pub committed: Option<i64>,
    /// The first offset that Kafka still has.
    pub earliest: i64,
    /// The offset after the last record that no open transaction holds back.
    pub end: i64,
    /// The offsets up to the end from the committed one, or else from the earliest.
    pub lag: i64,
}
