//! The spouts and bolts for files, JSON, Redis, SQL and HBase.

pub mod files;
#[cfg(feature = "hbase")]
pub mod hbase;
pub mod json;
#[cfg(feature = "redis")]
pub mod redis;
#[cfg(feature = "sql")]
pub mod sql;
