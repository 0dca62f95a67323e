//! A bolt's timers and watermark.

use anyhow::anyhow;

use crate::keyed::prefetch::{KEYS_AHEAD, prefetch};
use crate::{Bolt, Clock, Collector, Key, Result};

impl Collector {
    /// The event time up to which the input is complete: a tuple with an earlier time is late. It is `i64::MIN` at
    /// first, and `i64::MAX` at the end of input.
    #[inline]
    pub fn watermark(&self) -> i64 {
        self.watermark
    }

    /// Asks for a call of [`timer`](crate::Bolt::timer) once a clock reaches this time, in milliseconds since
    /// 1970. Timers are state: they are stored, and follow their key. Setting one twice sets it once.
    ///
    /// At the end of input each timer fires early, and those that are set then never do.
    #[inline]
    pub fn set_timer(&mut self, key: &Key, clock: Clock, time: i64) {
        if !self.env.shared.plan.is_checkpointed {
            self.emit_error.get_or_insert_with(|| anyhow!("timers need state, or `streams.checkpointed()`"));
        } else if self.watermark < i64::MAX {
            let place = self.place();
            self.timers[place][clock as usize].set(key, time);
        }
    }

    /// Removes a timer, if it is set.
    pub fn cancel_timer(&mut self, key: &Key, clock: Clock, time: i64) {
        let place = self.place();
        self.timers[place][clock as usize].cancel(key, time);
    }

    /// Fires the current task's timers up to `now`, for as long as `goes_on` returns true.
    pub(crate) fn fire_timers(
        &mut self,
        bolt: &mut dyn Bolt,
        clock: Clock,
        now: i64,
        goes_on: impl Fn() -> bool,
    ) -> Result<()> {
        let (place, mut fired) = (self.place(), 0);
        while goes_on() {
            let timers = &mut self.timers[place][clock as usize];
            if fired % KEYS_AHEAD == 1 {
                prefetch(bolt, &timers.prefetch_due(now), &[]);
            }
            let Some(due) = timers.pop_due(now) else { break };
            fired += 1;
            bolt.timer(&due.timer(clock), self)?;
        }
        Ok(())
    }
}
