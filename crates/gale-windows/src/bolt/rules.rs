//! What a prepared bolt knows of its windows, and how it keeps their timers.

use gale_engine::{Clock, Collector, Key};
use serde::Deserialize;

use crate::Bounds;
use crate::logic::{Cursor, Cut, Span};

pub struct Rules {
    pub cut: Cut,
    pub clock: Clock,
    pub is_per_key: bool,
    /// The last watermark that was passed on, or the time of the last wall timer.
    pub passed: i64,
}

/// One key's cursor, and its one timer.
#[derive(Default, Deserialize)]
pub struct Progress {
    pub cursor: Cursor,
    pub timer: Option<i64>,
}

stored_as_list!(Progress: cursor, timer);

impl Rules {
    #[inline]
    pub fn is_on_the_wall(&self) -> bool {
        matches!(self.clock, Clock::Wall)
    }

    /// The time under which a tuple is filed.
    #[inline]
    pub fn time_for(&self, progress: &Progress, time: i64) -> i64 {
        if self.is_on_the_wall() { progress.cursor.not_before(time) } else { time }
    }

    /// Whether each tuple moves its windows on, since none can come before it.
    #[inline]
    pub fn advances_at_once(&self) -> bool {
        self.is_on_the_wall() && self.cut.counts_tuples()
    }

    /// Makes the key's timer that of its next window.
    pub fn arm(&self, key: &Key, progress: &mut Progress, waiting: Option<Span>, out: &mut Collector) {
        let due = self.cut.due(&progress.cursor, waiting);
        let old = std::mem::replace(&mut progress.timer, due);
        if old != due {
            old.into_iter().for_each(|time| out.cancel_timer(key, self.clock, time));
            due.into_iter().for_each(|time| out.set_timer(key, self.clock, time));
        }
    }

    /// A count that closes unfilled may lie far behind the watermark.
    pub fn timely(&self, bounds: Bounds) -> Bounds {
        if self.is_on_the_wall() { bounds } else { Bounds { time: bounds.time.max(self.passed), ..bounds } }
    }
}
