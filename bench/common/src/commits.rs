//! The sink of a run in batches, where the engine's own state does the counting.

use std::path::PathBuf;

use anyhow::Result;

use crate::Tally;
use crate::job::{Job, now_us};
use crate::report::{self, SinkReport};

pub struct Commits {
    path: PathBuf,
    lines: u64,
    /// The wall clock at each commit, and the lines up to it.
    progress: Vec<(u64, u64)>,
}

impl Commits {
    pub fn new(job: &Job) -> Result<Self> {
        let path = job.sink_path(0);
        report::announce(&path)?;
        Ok(Self { path, lines: 0, progress: Vec::new() })
    }

    pub fn add(&mut self, lines: u64) {
        self.lines += lines;
        self.progress.push((now_us(), self.lines));
    }

    /// Writes the report, given all that the state holds.
    pub fn finish<'a>(&self, counts: impl Iterator<Item = (&'a str, u64)>) -> Result<()> {
        let mut tally = Tally::default();
        let words: u64 =
            counts.inspect(|&(word, count)| tally.add(word, count)).map(|(_, count)| count).sum();
        let in_words =
            |&(at_us, lines): &(u64, u64)| (at_us, (lines as f64 * words as f64 / self.lines as f64) as u64);
        report::write(
            &self.path,
            &SinkReport {
                totals: tally.totals(words),
                progress: self.progress.iter().map(in_words).collect(),
            },
        )
    }
}
