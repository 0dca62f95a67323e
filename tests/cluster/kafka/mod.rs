//! The Kafka spout and bolt, on a real broker.
