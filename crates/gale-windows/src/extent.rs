//! A window's length or slide, as people write it.

use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Error, Result, ensure};
use gale_model::duration::parse_duration;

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
        let Some(count) = lower.strip_suffix("tuples").or(lower.strip_suffix("tuple")) else {
            return parse_duration(text).map(Self::Time);
        };
        let tuples = count.trim().parse().map(Self::Tuples).ok();
        tuples.with_context(|| format!("`{text}` is not a number of tuples, such as `100 tuples`"))
    }
}
