//! HBase, through its Thrift2 gateway: bolts that put, count and look up, a spout that scans, and Trident map state.
//!
//! ```no_run
//! use gale_connectors::hbase::{HBaseCounter, HBaseServer};
//!
//! let counts = HBaseCounter::new(HBaseServer::new("localhost:9090"), "counts", "word", "totals");
//! # let mut topology = gale_engine::TopologyBuilder::new("words");
//! topology.bolt("count", move || counts.bolt()).shuffle_grouping("split");
//! ```

mod bolt;
mod cells;
mod client;
mod columns;
mod connection;
mod errors;
mod map;
mod options;
mod scan;
mod server;
mod structs;

pub use bolt::{HBaseBolt, HBaseConnector};
pub use cells::CellType;
pub use client::HBaseClient;
pub use map::HBaseMap;
pub use options::{HBaseCounter, HBaseLookup, HBasePut};
pub use scan::{HBaseScan, HBaseSpout, RowId};
pub use server::HBaseServer;
pub use structs::{Cell, ColumnName, Found, Puts, Scan};
