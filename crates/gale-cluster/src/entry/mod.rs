//! The way in for callers that do not speak gRPC: browsers, scripts and Storm's own clients.

pub mod http;
mod port;
pub mod token;

pub(crate) use port::listen;
pub use port::{Connection, Peer, Port, PublicTls};
