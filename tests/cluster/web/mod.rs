//! The web servers: access, the REST API, metrics and logs.

mod access;
pub mod http;
#[cfg(feature = "all")]
mod lag;
mod logs;
#[cfg(feature = "all")]
mod prometheus;
mod rest;
mod state;
