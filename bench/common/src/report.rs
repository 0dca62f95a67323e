//! The JSON files through which tasks report to the driver.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::job::{Job, now_us};

/// The origin of a run's schedule, set by whichever source is polled first.
#[derive(Debug, Serialize, Deserialize)]
pub struct Start {
    pub at_us: u64,
}

/// What a source task emitted.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SourceReport {
    pub emitted: u64,
    pub failed: u64,
    /// HDR buckets of (microseconds from due time to ack, tuples).
    pub latencies: Vec<(u64, u64)>,
}

/// What a sink task received.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SinkReport {
    pub totals: Totals,
    /// Samples of (wall clock in microseconds, tuples so far), starting with the first tuple.
    pub progress: Vec<(u64, u64)>,
}

/// A summary of counts that does not depend on how keys are spread over tasks, provided that each
/// key goes to only one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    pub tuples: u64,
    pub keys: u64,
    /// The wrapping sum of each key's hash times its count. Signed, as Java's `long` is.
    pub digest: i64,
}

impl std::iter::Sum for Totals {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            tuples: sum.tuples + part.tuples,
            keys: sum.keys + part.keys,
            digest: sum.digest.wrapping_add(part.digest),
        })
    }
}

impl Job {
    pub fn start_path(&self) -> PathBuf {
        self.reports.join("start.json")
    }

    pub fn source_path(&self, index: usize) -> PathBuf {
        self.reports.join(format!("source-{index}.json"))
    }

    pub fn sink_path(&self, index: usize) -> PathBuf {
        self.reports.join(format!("sink-{index}.json"))
    }

    /// Starts the run's clock, unless another source has, and returns its origin.
    pub fn start(&self, source: usize) -> Result<u64> {
        let proposal = self.reports.join(format!("start-{source}.json"));
        write(&proposal, &Start { at_us: now_us() })?;
        match fs::hard_link(proposal, self.start_path()) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error.into()),
            _ => Ok(read::<Start>(&self.start_path())?.at_us),
        }
    }
}

/// The file that holds the process id of the task that will write `report`.
pub fn pid_path(report: &Path) -> PathBuf {
    report.with_extension("pid")
}

/// Tells the driver that this process runs the task that will write `report`.
pub fn announce(report: &Path) -> Result<()> {
    write(&pid_path(report), &std::process::id())
}

pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let json = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    serde_json::from_slice(&json).with_context(|| format!("cannot parse {}", path.display()))
}

/// Writes a file that appears whole or not at all.
pub fn write(path: &Path, value: &impl Serialize) -> Result<()> {
    let draft = path.with_extension("draft");
    fs::write(&draft, serde_json::to_vec(value)?)?;
    Ok(fs::rename(draft, path)?)
}
