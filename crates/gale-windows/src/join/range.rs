//! How near in time two partners must be.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Serialize;

use crate::logic::Assigner;
use crate::{Bounds, Window};

/// Times are limited to 2^62, so with this limit no sum of a time and an interval overflows.
const MAX_DAYS: u64 = 36_500;

/// In milliseconds.
#[derive(Clone, Copy, Serialize)]
pub enum JoinRange {
    Windows {
        #[serde(rename = "cut")]
        assigner: Assigner,
        length: i64,
        slide: i64,
    },
    /// By side, how long after a tuple its partner may be.
    Interval([i64; 2]),
}

impl JoinRange {
    pub fn windows(length: Duration, slide: Duration) -> Result<Self> {
        let assigner = Assigner::new(&Window::sliding(length, slide))?;
        Ok(Self::Windows { assigner, length: length.as_millis() as i64, slide: slide.as_millis() as i64 })
    }

    pub fn interval(before: Duration, after: Duration) -> Result<Self> {
        let longest = before.max(after);
        ensure!(
            longest.as_secs() <= MAX_DAYS * 86_400,
            "an interval reaches {MAX_DAYS} days at most, not {longest:?}"
        );
        Ok(Self::Interval([after, before].map(|wait| wait.as_millis() as i64)))
    }

    /// Whether a result that a tuple of this time belongs in may have been emitted, or a partner removed.
    #[inline]
    pub fn is_late(self, time: i64, watermark: i64) -> bool {
        match self {
            Self::Windows { assigner, .. } => assigner.is_late(time, watermark),
            Self::Interval(_) => time < watermark,
        }
    }

    /// The names of the times that go with each result.
    pub fn times(self) -> &'static [&'static str] {
        match self {
            Self::Windows { .. } => &Bounds::FIELDS,
            Self::Interval(_) => &["join_time"],
        }
    }

    /// How far behind the watermark the time of an emitted tuple may be.
    pub fn output_delay(self) -> Duration {
        match self {
            Self::Windows { .. } => Duration::ZERO,
            Self::Interval([after, before]) => Duration::from_millis(after.max(before).unsigned_abs()),
        }
    }
}
