//! A source task that can go back to a checkpoint, and times the checkpoints that pass through it.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Stateful, Workload};
use crate::job::{Job, now_us};
use crate::records::Records;
use crate::report::{self, SourceReport};

/// A source reads the clock once in this many records.
const CLOCK_STRIDE: u64 = 256;
const SAMPLE_GAP_US: u64 = 50_000;
/// Enough to show that every task works again.
const RECORDS_AFTER_CRASH: u64 = 100_000;

/// What a source has seen since its schedule started. Times are on the wall clock, in microseconds.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Trace {
    /// Samples of (time, position).
    pub progress: Vec<(u64, u64)>,
    /// When it saved its position, and when it heard that the checkpoint was complete.
    pub checkpoints: Vec<(u64, u64)>,
}

impl Job {
    pub fn trace_path(&self, index: usize) -> PathBuf {
        self.reports.join(format!("trace-{index}.json"))
    }

    /// The folder for the engine's checkpoints.
    pub fn store_path(&self) -> PathBuf {
        self.reports.join("checkpoints")
    }
}

pub struct Replay {
    job: Job,
    stateful: Stateful,
    index: usize,
    records: Records,
    position: u64,
    restored: Option<u64>,
    origin_us: Option<u64>,
    saved_us: Option<u64>,
    trace: Trace,
}

impl Replay {
    pub fn open(job: &Job, index: usize, restored: Option<u64>) -> Result<Self> {
        let stateful = job.stateful.context("the job keeps no state")?;
        let (mut records, position) = (Records::open(&job.inputs[index])?, restored.unwrap_or(0));
        if matches!(stateful.workload, Workload::Ads | Workload::Top) {
            (0..position).try_for_each(|_| records.read().map(drop))?;
        }
        report::announce(&job.source_path(index))?;
        let (job, trace) = (job.clone(), Trace::default());
        Ok(Self { job, stateful, index, records, position, restored, origin_us: None, saved_us: None, trace })
    }

    /// The position of the next record, or nothing once the run is over and reported.
    #[inline]
    pub fn advance(&mut self) -> Result<Option<u64>> {
        if self.position.is_multiple_of(CLOCK_STRIDE) && self.is_over()? {
            return Ok(None);
        }
        self.position += 1;
        Ok(Some(self.position - 1))
    }

    /// The next record of the input file, for the workloads that read one.
    #[inline]
    pub fn read(&mut self) -> Result<&str> {
        self.records.read()
    }

    /// The position to keep in a checkpoint.
    pub fn save(&mut self) -> u64 {
        self.saved_us = self.origin_us.map(|_| now_us());
        self.position
    }

    /// The latest checkpoint is complete.
    pub fn committed(&mut self) -> Result<()> {
        self.trace.checkpoints.extend(self.saved_us.take().map(|saved_us| (saved_us, now_us())));
        report::write(&self.job.trace_path(self.index), &self.trace)
    }

    fn is_over(&mut self) -> Result<bool> {
        if self.position * (self.job.inputs.len() as u64) < self.stateful.keys {
            return Ok(false);
        }
        let origin_us = self.origin_us.map_or_else(|| self.job.start(self.index), Ok)?;
        self.origin_us = Some(origin_us);
        let now_us = now_us();
        let is_over = if self.stateful.crashes {
            self.restored.is_some_and(|restored| self.position >= restored + RECORDS_AFTER_CRASH)
        } else {
            now_us >= origin_us + self.job.schedule.end_us
        };
        if is_over || self.trace.progress.last().is_none_or(|last| now_us >= last.0 + SAMPLE_GAP_US) {
            self.trace.progress.push((now_us, self.position));
        }
        if is_over {
            report::write(&self.job.trace_path(self.index), &self.trace)?;
            let report = SourceReport { emitted: self.position, ..SourceReport::default() };
            report::write(&self.job.source_path(self.index), &report)?;
        }
        Ok(is_over)
    }
}
