//! Checkpointed topologies on a cluster, and with connectors.

mod connectors;
pub mod ledger;
