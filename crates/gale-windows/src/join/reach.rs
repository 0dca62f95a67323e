//! Which tuples of one key are partners, and when a tuple can have no more.

use std::time::Duration;

use anyhow::{Result, ensure};
use gale_model::value::Row;
use serde::Serialize;

use super::Side;
use super::buffer::Buffer;
use super::select::Output;
use crate::logic::{Cut, next_multiple};
use crate::{Bounds, Window};

/// With times held to 2^62, this keeps all sums far from overflow.
const MAX_DAYS: u64 = 36_500;

/// In milliseconds.
#[derive(Clone, Copy, Serialize)]
pub enum Reach {
    Windows {
        cut: Cut,
        length: i64,
        slide: i64,
    },
    /// By side, how long after a tuple its partner may be.
    Interval([i64; 2]),
}

/// What a join may emit for one key.
#[derive(Clone, Copy)]
pub struct Rules {
    /// By side, whether a tuple with no partner is emitted.
    pub keeps: [bool; 2],
    /// A key with a null in it matches nothing.
    pub can_match: bool,
}

impl Reach {
    pub fn windows(length: Duration, slide: Duration) -> Result<Self> {
        let cut = Cut::new(&Window::sliding(length, slide))?;
        Ok(Self::Windows { cut, length: length.as_millis() as i64, slide: slide.as_millis() as i64 })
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
            Self::Windows { cut, .. } => cut.is_late(time, watermark),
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

    /// When a tuple is first to be looked at again.
    #[inline]
    pub fn due(self, side: Side, time: i64) -> i64 {
        match self {
            Self::Windows { slide, .. } => next_multiple(time, slide),
            Self::Interval(waits) => time + waits[side as usize] + 1,
        }
    }

    /// Stores a tuple. In an interval, it is first paired with those that are there.
    #[inline]
    pub fn arrive(
        self,
        (side, time, row): (Side, i64, Row),
        buffer: &mut Buffer,
        rules: Rules,
        output: &mut Output,
    ) -> Result<()> {
        let (mut is_paired, other) = (false, side.other());
        if let (Self::Interval(waits), true) = (self, rules.can_match) {
            let times = time - waits[other as usize]..=time + waits[side as usize];
            for (partner_time, partner) in buffer.during(other, times.clone()) {
                output.emit(side.order(row, partner), &[time.max(partner_time)])?;
                is_paired = true;
            }
            if is_paired && rules.keeps[other as usize] {
                buffer.pair_off(other, times);
            }
        }
        buffer.insert(side, time, row, rules.keeps[side as usize] && !is_paired);
        Ok(())
    }

    /// Emits and removes what is due at `now`, and says when the key is next due, if it has tuples left.
    #[inline]
    pub fn settle(
        self,
        now: i64,
        buffer: &mut Buffer,
        rules: Rules,
        output: &mut Output,
    ) -> Result<Option<i64>> {
        let soonest = match self {
            Self::Windows { length, slide, .. } => {
                join_window(now - length, now, buffer, rules, output)?;
                for side in Side::BOTH {
                    while buffer.pop(side, now - length + slide - 1).is_some() {}
                }
                now + slide
            }
            Self::Interval(waits) => {
                for side in Side::BOTH {
                    let last = now - 1 - waits[side as usize];
                    while let Some((time, row, is_alone)) = buffer.pop(side, last) {
                        if is_alone {
                            output.emit(side.order(row.as_row(), Row::default()), &[time])?;
                        }
                    }
                }
                now
            }
        };
        let dues = Side::BOTH.into_iter().filter_map(|side| Some(self.due(side, buffer.earliest(side)?)));
        Ok(dues.min().map(|due| due.max(soonest)))
    }
}

fn join_window(start: i64, end: i64, buffer: &Buffer, rules: Rules, output: &mut Output) -> Result<()> {
    let times = [start, end, end - 1];
    let rows = |side| buffer.during(side, start..=end - 1).map(|(_, row)| row);
    if rules.can_match && Side::BOTH.into_iter().all(|side| rows(side).next().is_some()) {
        return rows(Side::Left)
            .try_for_each(|left| rows(Side::Right).try_for_each(|right| output.emit([left, right], &times)));
    }
    for side in Side::BOTH.into_iter().filter(|&side| rules.keeps[side as usize]) {
        rows(side).try_for_each(|row| output.emit(side.order(row, Row::default()), &times))?;
    }
    Ok(())
}
