//! Connections to outside services, which the connectors and the state stores share. Each client says whose fault an
//! error is.

#[cfg(feature = "hbase")]
pub mod hbase;
#[cfg(feature = "redis")]
pub mod redis;
pub mod remote;
#[cfg(feature = "sql")]
pub mod sql;
