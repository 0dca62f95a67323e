//! How much credit a receiver gives one channel.
//!
//! The window holds about [`QUEUE_TIME`] of measured work, shared among the receiver's channels, so queues
//! are short in time however slow the bolt is, and never above a share of the worker's memory budget.

use std::time::Duration;

pub const MAX_WINDOW: u64 = 512 << 10;
const MIN_BUDGET_SHARE: u64 = 8 << 10;
const WORKER_BUDGET: u64 = 64 << 20;
const QUEUE_TIME: Duration = Duration::from_millis(100);

/// What each window of one receiver may take.
#[derive(Clone, Copy)]
pub struct CreditLimit {
    bytes: u64,
    channels: u64,
}

impl CreditLimit {
    /// The receivers of a worker share its budget equally, and a receiver's channels share that.
    pub fn new(channels: usize, receivers: usize) -> Self {
        let channels = channels.max(1) as u64;
        let share = WORKER_BUDGET / receivers.max(1) as u64 / channels;
        Self { bytes: share.clamp(MIN_BUDGET_SHARE, MAX_WINDOW), channels }
    }
}

/// How fast a bolt gets through one component's tuples.
#[derive(Default)]
pub struct ServiceRate {
    /// Recent work; old work fades as new is added.
    bytes: f64,
    nanos: f64,
    consumed: u64,
}

impl ServiceRate {
    pub fn record_work(&mut self, bytes: usize, took: Duration) {
        let kept = (1.0 - took.div_duration_f64(QUEUE_TIME)).max(0.0);
        self.bytes = self.bytes * kept + bytes as f64;
        self.nanos = self.nanos * kept + took.as_nanos() as f64;
        self.consumed += bytes as u64;
    }

    pub fn window_size(&self, allowance: CreditLimit) -> u64 {
        let by_time = (self.bytes * QUEUE_TIME.as_nanos() as f64 / self.nanos.max(1.0)) as u64;
        // A few quick tuples prove little, so windows grow with what has been seen.
        (by_time.min(4 * self.consumed) / allowance.channels).clamp(1, allowance.bytes)
    }
}

#[derive(Default)]
pub struct Window {
    granted: u64,
}

impl Window {
    /// The limit to grant now that all below `offset` is consumed, if it is worth a message. The sender
    /// knew of `known_limit` when it shipped those bytes.
    pub fn grant(&mut self, offset: u64, known_limit: u64, size: u64) -> Option<u64> {
        // A grant far ahead was meant for an earlier process.
        let granted = if self.granted <= offset + MAX_WINDOW { self.granted } else { 0 };
        let limit = offset + size;
        // A sender at its limit may have lost the last grant with a connection, so it always gets one.
        (offset >= known_limit || limit > granted.max(known_limit).saturating_add(size / 2)).then(|| {
            self.granted = limit;
            limit
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn window_after(bytes: usize, took: Duration, channels: usize) -> u64 {
        let mut pace = ServiceRate::default();
        (0..1000).for_each(|_| pace.record_work(bytes, took));
        pace.window_size(CreditLimit::new(channels, 1))
    }

    #[test]
    fn a_window_holds_a_tenth_of_a_second_of_work_within_the_budget() {
        assert!((999..=1000).contains(&window_after(100, Duration::from_millis(10), 1)));
        assert!((249..=250).contains(&window_after(100, Duration::from_millis(10), 4)));
        assert_eq!(window_after(100, Duration::from_secs(60), 1), 1);
        assert_eq!(window_after(65536, Duration::from_micros(10), 1), MAX_WINDOW);
        assert_eq!(window_after(65536, Duration::from_micros(10), 1024), WORKER_BUDGET / 1024);
    }

    #[test]
    fn grants_are_sent_by_the_half_window_and_to_any_stalled_sender() {
        let mut window = Window::default();
        let grants =
            [(10, 1), (20, 110), (70, 110), (5, 5)].map(|(offset, known)| window.grant(offset, known, 100));
        assert_eq!(grants, [Some(110), None, Some(170), Some(105)]);
    }
}
