//! A length of time, as people write it.

use std::time::Duration;

use anyhow::{Context, Result};
use jiff::{Span, SpanRelativeTo};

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
