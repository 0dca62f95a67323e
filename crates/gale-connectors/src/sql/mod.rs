//! Bolts that insert, upsert, run a statement and look up rows, for MySQL, MariaDB and PostgreSQL.
//!
//! ```no_run
//! use gale_connectors::Secret;
//! use gale_connectors::sql::{SqlServer, SqlUpsert};
//!
//! let counts = SqlUpsert::new(SqlServer::new(Secret::env("DATABASE_URL")), "counts", ["word"]);
//! # let mut topology = gale_engine::TopologyBuilder::new("words");
//! topology.bolt("save", move || counts.bolt()).fields_grouping("count", ["word"]);
//! ```

mod bolt;
mod cells;
mod errors;
mod fold;
mod kinds;
mod mysql;
mod options;
pub(crate) mod placeholders;
pub(crate) mod plan;
mod postgres;
mod server;

pub use bolt::{SqlBolt, SqlConnector, SqlSession};
pub use errors::classify;
pub use options::{SqlExecute, SqlInsert, SqlLookup, SqlUpsert};
pub use server::{SqlConnection, SqlServer};
