//! A window's length or slide, as people write it.

use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Error, Result, ensure};
use jiff::{Span, SpanRelativeTo};

/// A length or a slide. A `u64` converts to a count, and a `Duration` to a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// So many tuples.
    Tuples(u64),
    /// So much time, in whole milliseconds.
    Time(Duration),
}

impl From<u64> for Extent {
    fn from(tuples: u64) -> Self {
        Self::Tuples(tuples)
    }
}

impl From<Duration> for Extent {
    fn from(time: Duration) -> Self {
        Self::Time(time)
    }
}

/// Reads `100 tuples`, or what [`parse_duration`] does.
impl FromStr for Extent {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.trim().to_lowercase();
        ensure!(lower.parse::<f64>().is_err(), "`{text}` needs a unit, as in `{text} tuples` or `{text}s`");
        match lower.strip_suffix("tuples").or(lower.strip_suffix("tuple")) {
            Some(count) => count
                .trim()
                .parse()
                .map(Self::Tuples)
                .ok()
                .with_context(|| format!("`{text}` is not a number of tuples, such as `100 tuples`")),
            None => parse_duration(text).map(Self::Time),
        }
    }
}

/// Reads a time such as `500ms`, `10s`, `5 minutes`, `1h 30m` or `7d`. A day is 24 hours.
pub fn parse_duration(text: &str) -> Result<Duration> {
    let lower = text.trim().to_lowercase();
    if lower == "0" {
        return Ok(Duration::ZERO);
    }
    let span = lower.parse::<Span>().ok();
    let span = span.with_context(|| format!("`{text}` is not a time such as 500ms, 10s, 5m, 1h or 7d"))?;
    let time = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok();
    let time = time.with_context(|| format!("`{text}` has no fixed length; give it in days"))?;
    time.try_into().ok().with_context(|| format!("`{text}` is negative"))
}
