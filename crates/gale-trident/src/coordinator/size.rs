//! How large batches are.

use std::time::Duration;

use gale_model::config::{Config, ConfigError};

pub const MAX_BATCH_SIZE: &str = "topology.spout.max.batch.size";
const FIRST: usize = 1000;
/// A batch should take about this long: enough to make its commit cheap, and far from the message timeout.
const TARGET: Duration = Duration::from_millis(500);

pub fn largest(config: &Config) -> Result<u32, ConfigError> {
    Ok(config.integer(MAX_BATCH_SIZE, 1..=u32::MAX)?.unwrap_or(1_000_000))
}

/// Checks the values of the keys that only batches read.
pub fn check_settings(config: &Config) -> Result<(), ConfigError> {
    largest(config).and(config.flag(super::progress::TAKE_OVER)).map(drop)
}

/// The limit for the next batch. It only matters while there is a backlog; otherwise a batch is what has arrived.
pub struct BatchSize {
    tuples: usize,
    largest: usize,
    target: Duration,
}

impl BatchSize {
    pub fn new(largest: usize, message_timeout: Duration) -> Self {
        Self { tuples: FIRST.min(largest), largest, target: TARGET.min(message_timeout / 16) }
    }

    pub fn get(&self) -> usize {
        self.tuples
    }

    /// Adjusts the limit, given how long a batch of this many tuples kept the topology busy.
    pub fn committed(&mut self, tuples: usize, took: Duration) {
        let fitting = (tuples as f64 * self.target.div_duration_f64(took)) as usize;
        self.tuples = if took > self.target {
            // A commit may be slow whatever its size, and tiny batches would then get nowhere.
            fitting.max(self.tuples / 2).max(FIRST).min(self.tuples)
        } else {
            // Grow to at most four times the measured batch, so that a fast, tiny batch cannot lead to a huge one.
            fitting.min(tuples.saturating_mul(4)).max(self.tuples).min(self.largest)
        };
    }

    pub fn timed_out(&mut self) {
        self.tuples = self.tuples.div_ceil(4);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settled(fixed_ms: u64, micros_each: u64, arriving: usize) -> usize {
        let mut size = BatchSize::new(1_000_000, Duration::from_secs(30));
        for _ in 0..50 {
            let tuples = size.get().min(arriving);
            size.committed(tuples, Duration::from_micros(1000 * fixed_ms + micros_each * tuples as u64));
        }
        size.get()
    }

    #[test]
    fn batches_grow_to_their_target_time_and_only_under_load() {
        assert!((48_000..=49_000).contains(&settled(10, 10, usize::MAX)));
        assert_eq!(
            [settled(1, 0, usize::MAX), settled(1, 1, 10), settled(2000, 1, usize::MAX)],
            [1_000_000, FIRST, FIRST]
        );
    }
}
