//! A real Kafka broker.
