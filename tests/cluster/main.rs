//! Gale as its users run it: real daemons, workers and etcd. One binary, so that it is linked once.
//!
//! The feature `all` adds the tests that need a JVM, Kafka, a database, S3, a browser, Prometheus or `../shared`.
#![cfg_attr(not(feature = "all"), allow(dead_code, reason = "some helpers serve only those"))]

mod api;
mod bad_input;
mod bad_records;
#[cfg(feature = "all")]
mod browser;
mod chaos;
mod commands;
mod drpc;
mod etcd_access;
mod exactly_once;
mod faults;
mod flux;
mod formats;
#[cfg(feature = "all")]
mod hadoop;
mod health;
#[cfg(feature = "all")]
mod java;
mod joins;
#[cfg(feature = "all")]
mod kafka;
mod kept_state;
mod lifecycle;
mod manual;
mod multilang;
mod numbers;
mod observe;
mod packages;
mod partition;
mod peers;
mod pipelines;
mod placement;
mod security;
mod state;
mod store;
mod stores;
mod supervision;
mod web;
mod windows;
mod word_count;
