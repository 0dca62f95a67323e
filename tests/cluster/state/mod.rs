//! Checkpointed topologies on a cluster, and with connectors.

#[cfg(feature = "all")]
mod connectors;
pub mod job;
pub mod ledger;
mod missing_store;
mod survival;
mod undoing;
