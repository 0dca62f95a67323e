//! What a prepared bolt knows of its windows, and how it keeps their timers.

use gale_engine::{Clock, Collector, Key};
use serde::Deserialize;

use crate::Bounds;
use crate::logic::{Assigner, Cursor, Span};

pub struct Timing {
    pub assigner: Assigner,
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

impl Timing {
    #[inline]
    pub fn is_processing_time(&self) -> bool {
        matches!(self.clock, Clock::Wall)
    }

    /// The time that a tuple is stored with. Processing time never goes back, even if the clock does.
    #[inline]
    pub fn time_for(&self, progress: &Progress, time: i64) -> i64 {
        if self.is_processing_time() { progress.cursor.not_before(time) } else { time }
    }

    /// Whether windows advance with each tuple. Counts in processing time do, since no earlier tuple can still arrive.
    #[inline]
    pub fn advances_at_once(&self) -> bool {
        self.is_processing_time() && self.assigner.counts_tuples()
    }

    /// Moves the key's one timer to the time at which its next window is due.
    pub fn reset_timer(
        &self,
        key: &Key,
        progress: &mut Progress,
        waiting: Option<Span>,
        out: &mut Collector,
    ) {
        let due = self.assigner.due(&progress.cursor, waiting);
        let old = std::mem::replace(&mut progress.timer, due);
        if old != due {
            old.into_iter().for_each(|time| out.cancel_timer(key, self.clock, time));
            due.into_iter().for_each(|time| out.set_timer(key, self.clock, time));
        }
    }

    /// Keeps a result's event time from lying behind the watermark, as that of an unfilled count window could.
    pub fn not_behind_watermark(&self, bounds: Bounds) -> Bounds {
        if self.is_processing_time() {
            bounds
        } else {
            Bounds { time: bounds.time.max(self.passed), ..bounds }
        }
    }
}
