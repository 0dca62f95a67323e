//! A spout that reads Kafka, and a bolt that writes to it. For exactly-once topologies there are [`KafkaBatchSpout`]
//! and [`KafkaSink`].
//!
//! ```
//! # use gale_engine::TopologyBuilder;
//! use gale_kafka::{KafkaBolt, KafkaBoltOptions, KafkaSpout, KafkaSpoutOptions};
//!
//! let from = KafkaSpoutOptions::new("localhost:9092", "copier", ["orders"]);
//! let to = KafkaBoltOptions::new("localhost:9092", "orders-copy");
//! let mut topology = TopologyBuilder::new("copy");
//! topology.spout("read", move || KafkaSpout::new(from.clone()));
//! topology.bolt("write", move || KafkaBolt::new(to.clone())).shuffle_grouping("read");
//! ```

mod access;
#[cfg(feature = "trident")]
mod batches;
mod bolt;
mod brokers;
mod client_error;
mod commit;
mod consumer;
mod native;
mod offsets;
mod picker;
mod properties;
mod record;
mod spout;
mod subscription;
mod topics;

pub use access::Access;
#[cfg(feature = "trident")]
pub use batches::{KafkaBatchSpout, KafkaPosition, KafkaSink};
pub use bolt::{KafkaBolt, KafkaBoltOptions};
pub use gale_kit::source::Emitter;
pub use gale_model::lag::{Lag, PartitionLag};
pub use offsets::{Move, PartitionMove, Target};
pub use properties::Properties;
pub use record::{Headers, Record};
pub use spout::{
    DEAD_LETTER_STREAM, FirstOffset, Format, KafkaSpout, KafkaSpoutOptions, RecordField, origin_name,
};
pub use subscription::Subscription;

/// The key by which an operator tells a sink its last batch.
const LAST_TXID: &str = "gale.kafka.sink.last.txid";

/// Checks the values of the keys that only Kafka's components and commands read.
pub fn check_settings(config: &gale_model::config::Config) -> anyhow::Result<()> {
    config.get::<u64>(LAST_TXID)?;
    Access::read(config).map(drop)
}
