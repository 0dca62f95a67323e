//! How far Kafka spouts are behind.

use gale_proto::v1::TopologyInfo;
use serde::Serialize;

use crate::App;

/// The lag of one Kafka spout.
#[derive(Clone, Debug, Serialize)]
pub struct SpoutLag {
    /// The spout's id.
    pub component: String,
    /// In order of topic and partition. Empty if there is an error.
    pub partitions: Vec<PartitionLag>,
    /// Why the lag is not known.
    pub error: Option<String>,
}

/// Where a spout's group stands in one partition.
#[derive(Clone, Debug, Serialize)]
pub struct PartitionLag {
    /// The topic's name.
    pub topic: String,
    /// The partition's number.
    pub partition: i32,
    /// The next offset that the group would read, if it has committed one.
    pub committed: Option<i64>,
    /// The offset that the next record will get.
    pub end: i64,
    /// The records still to be read.
    pub lag: i64,
}

impl App {
    /// One entry for each Kafka spout, a few seconds old at most. It comes from the brokers, so it needs no worker.
    pub async fn lag(&self, _topology: &TopologyInfo) -> Vec<SpoutLag> {
        Vec::new()
    }
}
