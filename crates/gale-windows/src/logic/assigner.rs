//! Works out which windows a time or position is in, for one kind of window.

use std::fmt;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::Span;
use crate::window::Form;
use crate::{Extent, Window};

/// Times are limited to 2^62, so with these limits no sum of a time and a length overflows.
const MAX_DAYS: u128 = 36_500;
const MAX_TUPLES: u64 = 1_000_000_000_000_000;
/// One tuple gives a result in each window that it is in, and each of those is a stored pane.
const MAX_OVERLAP: i64 = 100_000;

/// A checked window definition, which assigns tuples to windows. Stored state is only valid for an equal one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assigner(pub(super) Rule);

/// Times are in milliseconds. A name gives the length's unit, and then the slide's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Rule {
    TimeByTime { length: i64, slide: i64 },
    TimeByCount { length: i64, slide: i64 },
    CountByTime { length: i64, slide: i64 },
    CountByCount { length: i64, slide: i64 },
    Session { gap: i64 },
}

fn amount(what: &str, extent: Extent) -> Result<i64> {
    match extent {
        Extent::Tuples(count) => {
            ensure!(
                (1..=MAX_TUPLES).contains(&count),
                "a window's {what} must be from 1 to {MAX_TUPLES} tuples, but is {count}"
            );
            Ok(count as i64)
        }
        Extent::Time(time) => {
            ensure!(
                (1..=MAX_DAYS * 86_400_000).contains(&time.as_millis())
                    && time.subsec_nanos() % 1_000_000 == 0,
                "a window's {what} must be whole milliseconds, from 1 ms to {MAX_DAYS} days, but is {time:?}"
            );
            Ok(time.as_millis() as i64)
        }
    }
}

impl Assigner {
    /// The assigner for these windows, or why they are invalid.
    pub fn new(window: &Window) -> Result<Self> {
        let (given_length, given_slide) = match window.form {
            Form::Session { gap } => return Ok(Self(Rule::Session { gap: amount("gap", gap.into())? })),
            Form::Sliding { length, slide } => (length, slide),
        };
        let (length, slide) = (amount("length", given_length)?, amount("slide", given_slide)?);
        let assigner = Self(match (given_length, given_slide) {
            (Extent::Time(_), Extent::Time(_)) => Rule::TimeByTime { length, slide },
            (Extent::Time(_), Extent::Tuples(_)) => Rule::TimeByCount { length, slide },
            (Extent::Tuples(_), Extent::Time(_)) => Rule::CountByTime { length, slide },
            (Extent::Tuples(_), Extent::Tuples(_)) => Rule::CountByCount { length, slide },
        });
        ensure!(
            assigner.counts_tuples() || length / slide <= MAX_OVERLAP,
            "{assigner} would put each tuple in {} windows, and the limit is {MAX_OVERLAP}; use a longer slide",
            length / slide
        );
        Ok(assigner)
    }

    /// Whether the length or the slide is a count, so that the order of tuples matters.
    #[inline]
    pub fn counts_tuples(&self) -> bool {
        !matches!(self.0, Rule::TimeByTime { .. } | Rule::Session { .. })
    }

    /// How often to [`advance`](Self::advance), in milliseconds, where there are no timers.
    pub fn tick_ms(&self) -> Option<i64> {
        match self.0 {
            Rule::Session { gap } => Some(gap.min(1000)),
            Rule::TimeByTime { slide, .. } | Rule::CountByTime { slide, .. } => Some(slide),
            Rule::TimeByCount { .. } | Rule::CountByCount { .. } => None,
        }
    }

    /// Whether a window that this time belongs in may have closed. That is exact when length and slide are both times.
    #[inline]
    pub fn is_late(&self, time: i64, watermark: i64) -> bool {
        time < watermark
            && match self.0 {
                Rule::TimeByTime { slide, .. } => next_multiple(time, slide) <= watermark,
                _ => true,
            }
    }
}

/// The least multiple of `step` above `position`.
pub fn next_multiple(position: i64, step: i64) -> i64 {
    position - position.rem_euclid(step) + step
}

/// The positions that are in the same windows as this one. Windows' ends and starts cut each slide in two at most.
pub(super) fn pane(position: i64, length: i64, slide: i64) -> Span {
    let (end, start) = (next_multiple(position, slide), next_multiple(position + length, slide) - length);
    Span { first: end.max(start) - slide, last: end.min(start) - 1 }
}

impl fmt::Display for Assigner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Rule::TimeByTime { length, slide } => write!(f, "windows of {length} ms every {slide} ms"),
            Rule::TimeByCount { length, slide } => write!(f, "windows of {length} ms every {slide} tuples"),
            Rule::CountByTime { length, slide } => write!(f, "windows of {length} tuples every {slide} ms"),
            Rule::CountByCount { length, slide } => {
                write!(f, "windows of {length} tuples every {slide} tuples")
            }
            Rule::Session { gap } => write!(f, "sessions with a gap of {gap} ms"),
        }
    }
}
