//! Exactly-once batches.
