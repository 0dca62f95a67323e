//! A spout that reads Kafka, and a bolt that writes to it.
