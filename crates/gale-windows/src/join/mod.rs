//! Joins two streams on a key, within a window or an interval of time.

mod bolt;
mod buffer;
mod intervals;
mod range;
mod select;
mod windows;
mod wiring;

use std::fmt;
use std::time::Duration;

use anyhow::{Context as _, Error, Result, ensure};
use gale_engine::{EventTime, StreamId};
use gale_model::graph::DEFAULT_STREAM;
use gale_model::value::{Row, Value};
use serde::{Deserialize, Serialize};

pub use self::bolt::JoinBolt;
use self::range::JoinRange;
use crate::LATE_STREAM;

/// What to join, and how near in time two tuples must be. [`select`](Self::select) makes the bolt.
///
/// ```
/// # use std::time::Duration;
/// # use gale_engine::EventTime;
/// # use gale_windows::Join;
/// let bolt = Join::new("orders", ["id"])
///     .left_join("payments", ["order_id"])
///     .interval(Duration::ZERO, Duration::from_secs(600))
///     .event_time(EventTime::field("ts"))
///     .select("id, customer, payments:ts as paid_at");
/// bolt.check()?;
/// # Ok::<(), gale_engine::Error>(())
/// ```
#[derive(Clone)]
pub struct Join {
    /// The left stream, and then each that was joined to it.
    sources: Vec<Source>,
    /// By side, whether a tuple with no partner is emitted.
    keeps: [bool; 2],
    /// The window or interval, or the reason that it is missing or invalid.
    range: Result<JoinRange, String>,
    event_time: Option<EventTime>,
    late_stream: String,
}

#[derive(Clone, Serialize)]
struct Source {
    component: String,
    stream: String,
    key: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "bool", from = "bool")]
enum Side {
    Left,
    Right,
}

impl Side {
    const BOTH: [Self; 2] = [Self::Left, Self::Right];

    fn other(self) -> Self {
        Self::from(self == Self::Left)
    }

    /// A value of this side and one of the other, as left and right.
    fn order<T>(self, own: T, other: T) -> [T; 2] {
        if self == Self::Left { [own, other] } else { [other, own] }
    }
}

impl From<bool> for Side {
    fn from(is_right: bool) -> Self {
        if is_right { Self::Right } else { Self::Left }
    }
}

impl From<Side> for bool {
    fn from(side: Side) -> Self {
        side == Side::Right
    }
}

/// A key with a null in it matches nothing.
#[inline]
fn can_match(mut key: Row) -> bool {
    key.all(|value| !matches!(value, Value::Null))
}

impl Join {
    /// Starts with the left stream, and the fields of its key. The bolt must take it by a fields grouping on them.
    pub fn new(left: impl Into<StreamId>, key: impl IntoIterator<Item: Into<String>>) -> Self {
        let (sources, late_stream) = (Vec::new(), LATE_STREAM.into());
        let range = Err("a join needs `tumbling`, `sliding` or `interval`".into());
        Self { sources, keeps: [false; 2], range, event_time: None, late_stream }.join(left, key)
    }

    /// Names the right stream and its key. Only pairs are emitted.
    pub fn join(mut self, right: impl Into<StreamId>, key: impl IntoIterator<Item: Into<String>>) -> Self {
        let (component, stream) = right.into().into_parts();
        self.sources.push(Source { component, stream, key: crate::names(key) });
        self
    }

    /// As [`join`](Self::join), and a left tuple with no partner is emitted with nulls.
    pub fn left_join(self, right: impl Into<StreamId>, key: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { keeps: [true, false], ..self.join(right, key) }
    }

    /// As [`join`](Self::join), and a tuple of either stream with no partner is emitted with nulls.
    pub fn outer_join(self, right: impl Into<StreamId>, key: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { keeps: [true; 2], ..self.join(right, key) }
    }

    /// Pairs tuples that fall in the same window, when it closes.
    pub fn tumbling(self, length: Duration) -> Self {
        self.sliding(length, length)
    }

    /// Joins each window by itself when it closes, so a pair is emitted once for each window that has both.
    pub fn sliding(self, length: Duration, slide: Duration) -> Self {
        Self { range: JoinRange::windows(length, slide).map_err(|error| error.to_string()), ..self }
    }

    /// Pairs a left tuple with the right ones from `before` it until `after` it, both included, as they arrive.
    pub fn interval(self, before: Duration, after: Duration) -> Self {
        Self { range: JoinRange::interval(before, after).map_err(|error| error.to_string()), ..self }
    }

    /// Takes each tuple's time from a field. Without this, it is the time of arrival.
    pub fn event_time(self, event_time: EventTime) -> Self {
        Self { event_time: Some(event_time), ..self }
    }

    /// Renames the stream for tuples that come after the watermark has passed them.
    pub fn late_stream(self, id: impl Into<String>) -> Self {
        Self { late_stream: id.into(), ..self }
    }

    /// The bolt that emits these fields, separated by commas: `id, orders:total, address.city as city`.
    ///
    /// A window also has `window_start`, `window_end` and `window_time`, and an interval has `join_time`.
    pub fn select(self, fields: &str) -> JoinBolt {
        JoinBolt::new(self, fields)
    }

    fn checked(&self) -> Result<(&[Source; 2], JoinRange)> {
        ensure!(self.sources.len() > 1, "a join needs a second stream: `join`, `left_join` or `outer_join`");
        let sources = self.sources.as_array().context("a join takes two streams; chain joins for more")?;
        let [left, right] = sources;
        ensure!(!left.is(&right.component, &right.stream), "{left} is on both sides; emit it on two streams");
        ensure!(!left.key.is_empty(), "the key of {left} has no fields");
        ensure!(
            left.key.len() == right.key.len(),
            "the keys differ in length: {:?} of {left}, and {:?} of {right}",
            left.key,
            right.key
        );
        Ok((sources, self.range.clone().map_err(Error::msg)?))
    }
}

impl Source {
    #[inline]
    fn is(&self, component: &str, stream: &str) -> bool {
        self.component == component && self.stream == stream
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.stream != DEFAULT_STREAM {
            write!(f, "stream `{}` of ", self.stream)?;
        }
        write!(f, "`{}`", self.component)
    }
}
