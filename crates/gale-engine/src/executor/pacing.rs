//! Keeps batches large when there are more busy executors than CPUs.
//!
//! A bolt that wakes for every batch, and ships a sliver to each of its targets, wakes them in turn. On a
//! saturated machine that overhead crowds out the spouts, so batches stay tiny. Two things break the circle:
//! executors do not preempt each other, and a bolt that had to queue for a CPU lingers while input gathers.
//! Neither has any effect while a CPU is free.

use std::num::NonZero;
use std::time::Duration;

/// Many times the real cost of one wake-up, and of one batch sent. A bolt lingers for their sum, so that the worker
/// spends only a small share of its time on this overhead.
const WAKE_COST: Duration = Duration::from_micros(120);
const BATCH_COST: Duration = Duration::from_micros(12);
/// Waking takes up to this long even on an idle machine.
const UNCONTENDED: Duration = Duration::from_micros(150);
/// The linger time reaches its full length when the wait for a CPU is this much longer still.
const CONTENDED: Duration = Duration::from_micros(250);
const SHORTEST_LINGER: Duration = Duration::from_millis(1);
const LONGEST_LINGER: Duration = Duration::from_millis(50);

pub struct Linger {
    executors_per_cpu: u32,
    longest: Duration,
    /// How long this thread has lately waited for a CPU after it was woken.
    delay: Duration,
}

impl Linger {
    pub fn new(executors: usize, cpus: NonZero<usize>, message_timeout: Duration) -> Self {
        let (executors_per_cpu, longest) =
            ((executors / cpus) as u32, LONGEST_LINGER.min(message_timeout / 64));
        Self { executors_per_cpu, longest, delay: Duration::ZERO }
    }

    pub fn woke_late_by(&mut self, delay: Duration) {
        self.delay = (self.delay * 7 + delay.min(LONGEST_LINGER)) / 8;
    }

    /// How long to ignore the inbox after running out of input and shipping this many batches.
    pub fn after_shipping(&self, batches: usize) -> Option<Duration> {
        let needed = (WAKE_COST + BATCH_COST * batches as u32) * self.executors_per_cpu;
        let contention = self.delay.saturating_sub(UNCONTENDED).div_duration_f32(CONTENDED).min(1.0);
        Some(needed.min(self.longest).mul_f32(contention)).filter(|&pause| pause >= SHORTEST_LINGER)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pause(executors: usize, delay_micros: u64, batches: usize) -> Option<u128> {
        let mut linger = Linger::new(executors, NonZero::new(2).unwrap(), Duration::from_secs(30));
        (0..100).for_each(|_| linger.woke_late_by(Duration::from_micros(delay_micros)));
        linger.after_shipping(batches).map(|pause| pause.as_millis())
    }

    #[test]
    fn only_a_crowded_worker_on_a_busy_machine_lingers() {
        assert_eq!([pause(200, 50, 100), pause(6, 5000, 3)], [None, None]);
        assert_eq!([pause(200, 5000, 1), pause(200, 5000, 100)], [Some(13), Some(50)]);
    }
}
