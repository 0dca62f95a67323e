//! Kafka in exactly-once topologies: as a source of batches, and as a sink for them.

mod sink;
mod source;

pub use self::sink::KafkaSink;
pub use self::source::{KafkaBatchSpout, KafkaPosition};
