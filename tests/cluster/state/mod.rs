//! Checkpointed topologies on a cluster, and with connectors.

mod connectors;
pub mod job;
pub mod ledger;
mod missing_store;
mod survival;
