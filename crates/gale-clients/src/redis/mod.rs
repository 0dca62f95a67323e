//! Redis: one server, a Cluster, or behind Sentinel.

mod connection;
mod server;

pub use connection::RedisConnection;
pub use server::{RedisServer, RedisTls, Sentinel};
