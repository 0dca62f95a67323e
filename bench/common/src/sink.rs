//! A sink task: counts by key and notes its progress over time.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use compact_str::CompactString;
use foldhash::HashMap;

use crate::job::{Job, now_us};
use crate::report::{self, SinkReport, Totals};

/// A sink reads the clock once in this many tuples.
const CLOCK_STRIDE: u64 = 256;
/// Few enough that a long run does not seem to leak memory.
const MAX_SAMPLES: u64 = 1000;

/// Sums by key, in the one map that every Rust engine uses.
#[derive(Default)]
pub struct Tally(HashMap<CompactString, u64>);

impl Tally {
    #[inline]
    pub fn add(&mut self, key: &str, amount: u64) {
        match self.0.get_mut(key) {
            Some(sum) => *sum = sum.wrapping_add(amount),
            None => drop(self.0.insert(key.into(), amount)),
        }
    }

    pub fn totals(&self, tuples: u64) -> Totals {
        let terms = self.0.iter().map(|(key, sum)| fnv1a(key).wrapping_mul(*sum));
        Totals { tuples, keys: self.0.len() as u64, digest: terms.fold(0, u64::wrapping_add) as i64 }
    }
}

/// A hash that is short enough to write alike in every language.
pub(crate) fn fnv1a(key: &str) -> u64 {
    key.bytes()
        .fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

pub struct Sink {
    path: PathBuf,
    pause: Duration,
    sample_gap_us: u64,
    tally: Tally,
    tuples: u64,
    progress: Vec<(u64, u64)>,
}

impl Sink {
    pub fn new(job: &Job, index: usize) -> Result<Self> {
        let path = job.sink_path(index);
        report::announce(&path)?;
        Ok(Self {
            path,
            pause: Duration::from_micros(job.sink_pause_us),
            sample_gap_us: job.schedule.end_us / MAX_SAMPLES,
            tally: Tally::default(),
            tuples: 0,
            progress: Vec::new(),
        })
    }

    /// Takes one tuple.
    #[inline]
    pub fn add(&mut self, key: &str, amount: u64) {
        self.tally.add(key, amount);
        self.tuples += 1;
        if self.tuples % CLOCK_STRIDE == 1 {
            self.sample();
        }
    }

    #[cold]
    fn sample(&mut self) {
        let now_us = now_us();
        let last = self.progress.last();
        if last.is_none_or(|(at_us, _)| now_us >= at_us + self.sample_gap_us) {
            self.progress.push((now_us, self.tuples));
        }
        if !self.pause.is_zero() {
            std::thread::sleep(self.pause);
        }
    }

    /// Writes the report. Call it once, after the last tuple.
    pub fn finish(&mut self) -> Result<()> {
        self.progress.push((now_us(), self.tuples));
        let report = SinkReport {
            totals: self.tally.totals(self.tuples),
            progress: std::mem::take(&mut self.progress),
        };
        report::write(&self.path, &report)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn totals(keys: &[&str]) -> Totals {
        let mut tally = Tally::default();
        keys.iter().for_each(|key| tally.add(key, 1));
        tally.totals(keys.len() as u64)
    }

    #[test]
    fn totals_add_up_only_if_each_key_has_one_task() {
        let whole = totals(&["a", "b", "a"]);
        let sum = |parts: [&[&str]; 2]| parts.into_iter().map(totals).sum::<Totals>();
        assert_eq!(sum([&["b"], &["a", "a"]]), whole);
        assert_ne!(sum([&["a"], &["a", "b"]]), whole);
        assert_ne!(sum([&["a"], &["b", "b"]]), whole);
    }
}
