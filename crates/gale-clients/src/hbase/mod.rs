//! HBase, through its Thrift2 gateway.

mod client;
mod connection;
mod errors;
mod server;
mod structs;

pub use client::{HBaseClient, REQUEST_BYTES};
pub use server::{HBaseServer, check_table};
pub use structs::{Cell, ColumnName, Found, Puts, Scan, key_after};
