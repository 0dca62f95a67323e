//! Times some tuples from one moment to a later one, without reading the clock for each.
//!
//! The first tuple of each slice of work is timed, so a slow stream is timed in full. After it the gaps double.
//! Each timed tuple stands for those since the one before.

use std::sync::LazyLock;
use std::time::Instant;

/// A prime, so that a pattern in the tuples is unlikely to share it.
const LONGEST_GAP: u16 = 251;

static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);

/// A 32-bit clock, which keeps each open tree small. It wraps after 71 minutes.
fn microseconds() -> u32 {
    ORIGIN.elapsed().as_micros() as u32
}

#[derive(Default)]
pub struct Sampler {
    untimed: u16,
    gap: u16,
}

/// A running clock, or by default none.
#[derive(Clone, Copy, Default)]
#[repr(Rust, packed(2))]
pub struct Timer {
    started: u32,
    weight: u16,
}

impl Sampler {
    #[inline]
    pub fn start_slice(&mut self) {
        self.gap = 0;
    }

    #[inline(always)]
    pub fn next_timer(&mut self) -> Timer {
        self.untimed += 1;
        if self.untimed < self.gap { Timer::default() } else { self.start_timer() }
    }

    #[cold]
    fn start_timer(&mut self) -> Timer {
        self.gap = (self.gap * 2 + 1).min(LONGEST_GAP);
        Timer { started: microseconds(), weight: std::mem::take(&mut self.untimed) }
    }
}

impl Timer {
    /// The seconds that have passed, and the tuples that they stand for.
    #[inline(always)]
    pub fn stop(self) -> Option<(f64, u64)> {
        (self.weight > 0)
            .then(|| (f64::from(microseconds().wrapping_sub(self.started)) / 1e6, self.weight.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_weights_add_up_to_the_tuples_and_few_are_timed() {
        let (mut sampler, mut random) = (Sampler::default(), fastrand::Rng::with_seed(1));
        let mut timers = Vec::new();
        for length in (0..100).map(|_| random.usize(..5000)).chain([1]) {
            sampler.start_slice();
            timers.extend((0..length).map(|_| sampler.next_timer().stop()));
        }
        let weights = Vec::from_iter(timers.iter().flatten().map(|&(_, weight)| weight));
        assert_eq!(weights.iter().sum::<u64>(), timers.len() as u64);
        assert!(weights.len() < timers.len() / 100);
    }
}
