//! Async bolts, what all connectors share, and the connectors to Redis, SQL and files.

mod async_bolt;
pub mod files;
#[cfg(feature = "hbase")]
pub mod hbase;
pub mod json;
pub mod kit;
#[cfg(feature = "redis")]
pub mod redis;
pub mod remote;
#[cfg(feature = "sql")]
pub mod sql;
pub mod state;

pub use async_bolt::{Async, AsyncBolt, Emits};
pub use kit::{BatchOptions, Fault, FaultKind, Secret};
