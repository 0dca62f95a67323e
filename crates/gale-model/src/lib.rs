//! What every part of Gale agrees on: values and their encoding, the topology graph, settings, and the
//! documents that pass between processes. There is no I/O here.

pub mod assignment;
pub mod backoff;
pub mod capabilities;
pub mod checkpoints;
pub mod config;
pub mod duration;
pub mod format;
pub mod graph;
pub mod jvm;
pub mod keys;
pub mod lag;
pub mod launch;
pub mod lenient_json;
pub mod manifest;
pub mod settings;
pub mod thrift;
pub mod time;
pub mod validate;
pub mod value;
#[cfg(feature = "yaml")]
pub mod yaml;
