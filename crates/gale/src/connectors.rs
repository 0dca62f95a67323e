//! Files, JSON, Redis, SQL and HBase, stores for state, and async bolts for any other service.
//!
//! Each connector has a struct of options, whose `spout()` or `bolt()` makes the component.
//!
//! ```
//! use gale::connectors::files::{FileSink, FileSource};
//!
//! let (logs, archive) = (FileSource::new(["logs/*.log"]), FileSink::new("archive"));
//! let mut topology = gale::TopologyBuilder::new("archive");
//! topology.spout("read", move || logs.spout());
//! topology.bolt("write", move || archive.bolt()).shuffle_grouping("read");
//! ```

pub use gale_kit::{Async, AsyncBolt, BatchOptions, Emits, Fault, FaultKind, Secret};

/// A spout that reads or follows the lines of files, and a bolt that writes rolling files: on a disk, in HDFS or in S3.
#[cfg(feature = "files")]
pub mod files {
    pub use gale_connectors::files::{
        DEAD_LETTER_STREAM, Encoding, FileBolt, FileFormat, FileSink, FileSource, FileSpout, LineField,
    };
}

/// Bolts that parse and write JSON.
#[cfg(feature = "files")]
pub mod json {
    pub use gale_connectors::json::{ERRORS_STREAM, JsonParse, JsonParseBolt, JsonWrite, JsonWriteBolt};
}

/// Bolts that put, count and look up, and a spout that scans, through HBase's Thrift2 gateway.
#[cfg(feature = "hbase")]
pub mod hbase {
    pub use gale_connectors::hbase::{
        CellType, HBaseBolt, HBaseCounter, HBaseLookup, HBasePut, HBaseScan, HBaseServer, HBaseSpout,
    };
    pub use gale_stores::HBaseMap;
}

/// Bolts that store, increment, look up and filter with Redis: one server, a Cluster, or behind Sentinel.
#[cfg(feature = "redis")]
pub mod redis {
    pub use gale_connectors::redis::{
        DataType, RedisBolt, RedisFilter, RedisIncrement, RedisLookup, RedisServer, RedisStore, RedisTls,
        Sentinel,
    };
}

/// Bolts that insert, upsert, run a statement and look up rows, for MySQL, MariaDB and PostgreSQL.
#[cfg(feature = "sql")]
pub mod sql {
    pub use gale_connectors::sql::{SqlBolt, SqlExecute, SqlInsert, SqlLookup, SqlServer, SqlUpsert};
}

/// How to reach S3 and HDFS.
pub mod remote {
    pub use gale_clients::remote::RemoteOptions;
}

/// The stores for Trident's map state.
pub mod state {
    #[cfg(feature = "hbase")]
    pub use gale_stores::HBaseMap;
    #[cfg(feature = "redis")]
    pub use gale_stores::RedisMap;
    #[cfg(feature = "sql")]
    pub use gale_stores::SqlMap;
}

/// For a sink or lookup of your own: implement [`Connector`](kit::Connector), and [`Batched`](kit::Batched) makes it a bolt.
pub mod kit {
    pub use gale_kit::{
        Backpressure, Batch, BatchOptions, Batched, Connector, Fault, FaultKind, Metrics, Outage, Secret,
        input_fields,
    };
}
