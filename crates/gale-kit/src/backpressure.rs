//! The pace of a bolt that is full.

use std::time::{Duration, Instant};

use anyhow::Result;
use gale_engine::Context;
use gale_model::settings::TopologySettings;

const LONGEST_WAIT: Duration = Duration::from_secs(1);
const MAX_OVERDRAFT_BYTES: usize = 64 << 20;
/// Roughly what holding a tuple costs besides its values.
const TUPLE_OVERHEAD_BYTES: usize = 256;

/// Tells a full bolt how long to block in `execute`, and when to reset the timeouts of what it holds.
///
/// A bolt pushes back by blocking. But only between calls does its executor see a halt, or tell the spouts
/// that the queue is slow, which keeps queued tuples from timing out. So a full bolt still takes one tuple
/// after each wait, until that overdraft reaches 64 MiB.
pub struct Backpressure {
    reset_interval: Duration,
    next_reset: Instant,
    overdraft_bytes: usize,
}

impl Backpressure {
    /// Follows the topology's message timeout.
    pub fn new(context: &Context) -> Result<Self> {
        let reset_interval = TopologySettings::read(context.config())?.message_timeout / 4;
        Ok(Self { reset_interval, next_reset: Instant::now() + reset_interval, overdraft_bytes: 0 })
    }

    /// When a wait that starts now must end.
    pub fn deadline(&self) -> Instant {
        Instant::now() + (self.reset_interval / 2).min(LONGEST_WAIT)
    }

    /// After a wait that made no room: whether to take a tuple of this size all the same, or wait again.
    pub fn may_overdraw(&mut self, tuple_bytes: usize) -> bool {
        let may = self.overdraft_bytes < MAX_OVERDRAFT_BYTES;
        self.overdraft_bytes += if may { tuple_bytes + TUPLE_OVERHEAD_BYTES } else { 0 };
        may
    }

    /// Notes that the bolt has room again.
    pub fn has_room(&mut self) {
        self.overdraft_bytes = 0;
    }

    /// When [`is_reset_due`](Self::is_reset_due) will next be true.
    pub fn next_reset(&self) -> Instant {
        self.next_reset
    }

    /// Whether to reset the timeouts of all held tuples now. It is true once in each interval.
    pub fn is_reset_due(&mut self, now: Instant) -> bool {
        let is_due = now >= self.next_reset;
        if is_due {
            self.next_reset = now + self.reset_interval;
        }
        is_due
    }
}
