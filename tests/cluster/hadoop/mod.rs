//! Tests against Hadoop's real servers. Each is ignored, and `make test-hadoop` runs them.

mod files;
mod flume;
mod hbase;
mod store;
