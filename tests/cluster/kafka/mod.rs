//! The Kafka spout, the Kafka bolt and `gale offsets`, against Apache Kafka's own broker.

mod checkpoints;
pub mod client;
mod failures;
mod offsets;
mod reader;
mod reading;
mod security;
mod writing;
