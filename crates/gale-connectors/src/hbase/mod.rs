//! HBase, through its Thrift2 gateway: bolts that put, count and look up, and a spout that scans.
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
mod columns;
mod options;
mod scan;

pub use bolt::{HBaseBolt, HBaseConnector};
pub use cells::CellType;
pub use gale_clients::hbase::HBaseServer;
use gale_clients::hbase::{Cell, ColumnName, HBaseClient, Puts, Scan};
pub use options::{HBaseCounter, HBaseLookup, HBasePut};
pub use scan::{HBaseScan, HBaseSpout};
