//! A task that takes a workload's results.

use std::path::PathBuf;

use anyhow::Result;

use super::mix;
use crate::job::{Job, now_us};
use crate::report::{self, SinkReport, Totals};

/// A summary of results, whatever their order.
#[derive(Default)]
pub struct Digest(pub Totals);

impl Digest {
    #[inline]
    pub fn add(&mut self, [first, second, third]: [u64; 3]) {
        self.0.tuples += 1;
        self.0.digest = self.0.digest.wrapping_add(mix(first ^ mix(second ^ mix(third))) as i64);
    }
}

/// What stands for a key that is text in a result.
pub fn text_hash(text: &str) -> u64 {
    crate::sink::fnv1a(text)
}

pub struct Results {
    pub digest: Digest,
    path: PathBuf,
    first_tuple_us: Option<u64>,
}

impl Results {
    pub fn new(job: &Job, index: usize) -> Result<Self> {
        let path = job.sink_path(index);
        report::announce(&path)?;
        Ok(Self { digest: Digest::default(), path, first_tuple_us: None })
    }

    /// A count calls this after each tuple, so that the driver learns when it first worked.
    #[inline]
    pub fn worked(&mut self) {
        self.first_tuple_us.get_or_insert_with(now_us);
    }

    /// Writes the report. Call it once, after the last result.
    pub fn finish(&self) -> Result<()> {
        let progress = Vec::from_iter(self.first_tuple_us.map(|at_us| (at_us, 1)));
        report::write(&self.path, &SinkReport { totals: self.digest.0, progress })
    }
}
