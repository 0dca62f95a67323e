//! Bolts that store, increment, look up and filter with Redis: one server, a Cluster, or behind Sentinel.
//!
//! ```no_run
//! use gale_connectors::redis::{DataType, RedisIncrement, RedisServer};
//!
//! let counts = RedisIncrement {
//!     data_type: DataType::Hash,
//!     additional_key: Some("counts".into()),
//!     ..RedisIncrement::new(RedisServer::new("redis://localhost"), "word")
//! };
//! # let mut topology = gale_engine::TopologyBuilder::new("words");
//! topology.bolt("count", move || counts.bolt()).shuffle_grouping("split");
//! ```

mod bolt;
mod commands;
mod once;
mod options;
mod requests;

pub use bolt::{RedisBolt, RedisConnector};
use gale_clients::redis::RedisConnection;
pub use gale_clients::redis::{RedisServer, RedisTls, Sentinel};
pub use options::{DataType, RedisFilter, RedisIncrement, RedisLookup, RedisStore};
