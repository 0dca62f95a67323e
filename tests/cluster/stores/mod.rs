//! Async bolts, the connectors' kit, and the Redis and SQL bolts against real servers.

mod async_bolts;
mod kit;
#[cfg(feature = "all")]
mod options;
#[cfg(feature = "all")]
mod redis;
#[cfg(feature = "all")]
mod redis_topologies;
#[cfg(feature = "all")]
mod sql;
#[cfg(feature = "all")]
mod sql_limits;
#[cfg(feature = "all")]
mod sql_lookups;
#[cfg(feature = "all")]
mod sql_types;

use gale::connectors::BatchOptions;
use gale_tests::stores::Feed;
use serde::de::DeserializeOwned;

/// Options as the registry reads them.
#[track_caller]
fn options<T: DeserializeOwned>(json: serde_json::Value) -> T {
    serde_json::from_value(json).unwrap()
}

/// A batch that leaves only when it has this many records.
fn batches_of(max_records: usize) -> BatchOptions {
    BatchOptions { max_records, max_wait_ms: 3_600_000, ..BatchOptions::default() }
}

/// Asserts that exactly these tuples have failed, and that an error gives the cause.
#[track_caller]
fn assert_failed(feed: &Feed, numbers: &[usize], cause: &str) {
    assert_eq!(feed.settle(), numbers, "{:?}", feed.errors());
    assert!(feed.errors().iter().any(|error| error.contains(cause)), "{:?}", feed.errors());
}

#[track_caller]
fn assert_refused(feed: &Feed, cause: &str) {
    let refusal = feed.refusal();
    assert!(refusal.contains(cause) && !refusal.contains("hunter2"), "{refusal}");
}
