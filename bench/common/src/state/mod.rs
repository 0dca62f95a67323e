//! The workloads that keep state: what they are, their records, and their two ends.
//!
//! A record depends only on its source and its position there, so a source replays from any checkpoint.

mod replay;
mod results;

use serde::{Deserialize, Serialize};

pub use self::replay::{Replay, Trace};
pub use self::results::{Digest, Results, text_hash};

/// How many records of one source share a millisecond of event time.
pub const RECORDS_PER_MS: u64 = 100;
pub const ADS_WINDOW_MS: u64 = 10_000;
pub const TOP_WINDOW_MS: u64 = 10_000;
pub const TOP_SLIDE_MS: u64 = 2_000;
pub const TOP_KEYS: usize = 10;
pub const JOIN_WINDOW_MS: u64 = 1_000;
/// A payment is for one of this many latest orders.
const OPEN_ORDERS: u64 = 1_000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Workload {
    /// Count by key; the results are (key, 0, count), at the end of input.
    Count,
    /// Count the views of each campaign in tumbling windows: (campaign, window end, count).
    Ads,
    /// Find the most frequent keys in sliding windows: (key, window end, count).
    Top,
    /// Join source 0's orders to source 1's payments in tumbling windows: (order, customer, cents).
    Join,
}

/// What a job with state adds to its [`Job`](crate::Job).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stateful {
    pub workload: Workload,
    /// The keys of a count. Sources emit each once before the schedule starts.
    pub keys: u64,
    pub checkpoint_ms: u64,
    /// Whether a worker will be killed. Sources then go on until soon after they are restored.
    pub crashes: bool,
}

#[inline]
pub fn event_time(position: u64) -> u64 {
    position / RECORDS_PER_MS
}

/// Every key in turn, and then keys at random.
#[inline]
pub fn counted_key(keys: u64, sources: u64, source: u64, position: u64) -> u64 {
    let turn = position * sources + source;
    if turn < keys { turn } else { below(turn, keys) }
}

/// The customer of the order at this position, which is also its id.
#[inline]
pub fn customer(order: u64) -> u64 {
    below(order, 1_000_000)
}

/// The order and the cents of a payment. An order gets any number of them, one on average.
#[inline]
pub fn payment(position: u64) -> (u64, u64) {
    (position.saturating_sub(below(position, OPEN_ORDERS)), below(!position, 100_000))
}

/// A number under `bound` that looks random, and is short to write alike in every language.
#[inline]
fn below(seed: u64, bound: u64) -> u64 {
    ((mix(seed) >> 32) * bound) >> 32
}

#[inline]
fn mix(seed: u64) -> u64 {
    let once = seed.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (once ^ (once >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
