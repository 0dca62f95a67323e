//! A source task: emits records on the job's schedule and times their acks.

use anyhow::Result;
use hdrhistogram::Histogram;

use crate::job::{Job, now_us};
use crate::records::Records;
use crate::report::{self, SourceReport};

/// A source that runs flat out reads the clock once in this many records.
const CLOCK_STRIDE: u64 = 64;
const LATENCY_DIGITS: u8 = 3;

/// What a source has for its engine.
pub enum Poll<'a> {
    /// Emit `text`; with acking on, pass `id` to `ack` or call `fail` once the outcome is known.
    Record { id: u64, text: &'a str },
    /// Nothing is due, or acks are outstanding.
    Wait,
    /// The run is over and the report is written.
    Ended,
}

#[derive(Clone, Copy)]
enum Phase {
    Unstarted,
    FlatOut,
    Paced,
    Draining,
    Ended,
}

pub struct Source {
    job: Job,
    index: usize,
    records: Records,
    phase: Phase,
    origin_us: u64,
    /// The id of the first record after the warm-up of a paced run.
    first_paced: Option<u64>,
    emitted: u64,
    acked: u64,
    failed: u64,
    latencies: Histogram<u64>,
}

impl Source {
    pub fn open(job: &Job, index: usize) -> Result<Self> {
        report::announce(&job.source_path(index))?;
        Ok(Self {
            job: job.clone(),
            index,
            records: Records::open(&job.inputs[index])?,
            phase: Phase::Unstarted,
            origin_us: 0,
            first_paced: None,
            emitted: 0,
            acked: 0,
            failed: 0,
            latencies: Histogram::new(LATENCY_DIGITS)?,
        })
    }

    #[inline]
    pub fn poll(&mut self) -> Result<Poll<'_>> {
        let unchecked = matches!(self.phase, Phase::FlatOut) && !self.emitted.is_multiple_of(CLOCK_STRIDE);
        if unchecked || self.advance()? {
            let id = self.emitted;
            self.emitted += 1;
            let text = self.records.read()?;
            return Ok(Poll::Record { id, text });
        }
        Ok(match self.phase {
            Phase::Ended => Poll::Ended,
            _ => Poll::Wait,
        })
    }

    #[inline]
    pub fn ack(&mut self, id: u64) {
        self.acked += 1;
        // Timing from when a record was due, not from its emit, charges the engine for stalls.
        if let Some(due_us) = self.due_us(id)
            && due_us >= self.job.schedule.measure_from_us
        {
            let latency_us = self.elapsed_us().saturating_sub(due_us);
            let recorded = self.latencies.record(latency_us);
            recorded.expect("the histogram resizes itself");
        }
    }

    /// Counts a failure. Nothing is replayed: one failure voids the run.
    pub fn fail(&mut self) {
        self.failed += 1;
    }

    /// Moves through the phases as the clock requires, and says whether a record is due.
    fn advance(&mut self) -> Result<bool> {
        let schedule = self.job.schedule;
        loop {
            let elapsed_us = self.elapsed_us();
            self.phase = match self.phase {
                Phase::Unstarted => {
                    self.origin_us = self.job.start(self.index)?;
                    Phase::FlatOut
                }
                Phase::FlatOut if schedule.rate.is_some() && elapsed_us >= schedule.warm_until_us => {
                    self.first_paced = Some(self.emitted);
                    Phase::Paced
                }
                Phase::FlatOut if elapsed_us < schedule.end_us => return Ok(true),
                Phase::FlatOut => Phase::Draining,
                Phase::Paced => match self.due_us(self.emitted) {
                    Some(due_us) if due_us < schedule.end_us => return Ok(due_us <= elapsed_us),
                    _ if elapsed_us < schedule.end_us => return Ok(false),
                    _ => Phase::Draining,
                },
                Phase::Draining if !self.job.acking || self.acked + self.failed == self.emitted => {
                    self.write_report()?;
                    Phase::Ended
                }
                Phase::Draining | Phase::Ended => return Ok(false),
            }
        }
    }

    /// When a paced record is due. Sources take turns, so together they emit evenly.
    #[inline]
    fn due_us(&self, id: u64) -> Option<u64> {
        let own_turn = id.checked_sub(self.first_paced?)?;
        let turn = own_turn * self.job.inputs.len() as u64 + self.index as u64 + 1;
        let delay_us = turn as f64 * 1e6 / self.job.schedule.rate?;
        Some((self.job.schedule.warm_until_us as f64 + delay_us) as u64)
    }

    fn elapsed_us(&self) -> u64 {
        now_us().saturating_sub(self.origin_us)
    }

    fn write_report(&self) -> Result<()> {
        let buckets = self.latencies.iter_recorded();
        let report = SourceReport {
            emitted: self.emitted,
            failed: self.failed,
            latencies: buckets.map(|bucket| (bucket.value_iterated_to(), bucket.count_at_value())).collect(),
        };
        report::write(&self.job.source_path(self.index), &report)
    }
}
