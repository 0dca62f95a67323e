//! Bolts that insert, upsert, run a statement and look up rows, for MySQL, MariaDB and PostgreSQL.
//!
//! ```no_run
//! use gale_kit::Secret;
//! use gale_connectors::sql::{SqlServer, SqlUpsert};
//!
//! let counts = SqlUpsert::new(SqlServer::new(Secret::env("DATABASE_URL")), "counts", ["word"]);
//! # let mut topology = gale_engine::TopologyBuilder::new("words");
//! topology.bolt("save", move || counts.bolt()).fields_grouping("count", ["word"]);
//! ```

mod bolt;
mod cells;
mod fold;
mod kinds;
mod mysql;
mod options;
mod plan;
mod postgres;

pub use bolt::{SqlBolt, SqlConnector};
use gale_clients::sql::SqlConnection;
pub use gale_clients::sql::SqlServer;
pub use options::{SqlExecute, SqlInsert, SqlLookup, SqlUpsert};
