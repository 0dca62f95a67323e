//! Real Redis and SQL servers, and the suite that every connector passes.

pub mod conformance;
mod feed;
mod redis;
mod server;
mod sql;

pub use feed::{Fed, Feed};
pub use redis::{Redis, RedisCluster};
pub use server::Server;
pub use sql::{Database, Dialect};
