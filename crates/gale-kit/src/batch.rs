//! The records of one request, and what has become of each.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use anyhow::{Error, Result, ensure};
use gale_engine::{Collector, Receipt, Shape};
use gale_model::value::{Row, Rows, Values};
use serde::Deserialize;

use super::Metrics;

/// When a batch leaves, and how long the service may take for it.
///
/// One batch is under way at a time, which keeps the order. The next grows meanwhile, so batches are small
/// when there is little to do and large under load.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BatchOptions {
    /// Most records in a batch.
    pub max_records: usize,
    /// A batch is full once its values take this many bytes.
    pub max_bytes: usize,
    /// How long a record waits for others while the service is idle.
    pub max_wait_ms: u64,
    /// A batch that takes longer counts as an outage.
    pub timeout_secs: f64,
}

impl Default for BatchOptions {
    fn default() -> Self {
        Self { max_records: 5000, max_bytes: 4 << 20, max_wait_ms: 2, timeout_secs: 30.0 }
    }
}

impl BatchOptions {
    /// Refuses values out of range.
    pub fn check(&self) -> Result<()> {
        ensure!((1..=1_000_000).contains(&self.max_records), "`batch.max_records` must be 1 to 1,000,000");
        ensure!((1..=256 << 20).contains(&self.max_bytes), "`batch.max_bytes` must be 1 to 268,435,456");
        ensure!(self.max_wait_ms <= 3_600_000, "`batch.max_wait_ms` must be at most 3,600,000");
        ensure!((0.001..=3600.0).contains(&self.timeout_secs), "`batch.timeout_secs` must be 0.001 to 3,600");
        Ok(())
    }

    /// The timeout, which must have been checked.
    pub fn timeout(&self) -> Duration {
        Duration::from_secs_f64(self.timeout_secs)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Pending,
    Done,
    Rejected,
}

/// Records for a [`Connector`](super::Connector), each a row of the fields that it asked for.
#[derive(Default)]
pub struct Batch {
    records: Rows,
    states: Vec<State>,
    /// The part being tried. It narrows in the search for a bad record.
    pub(super) window: Range<usize>,
    emitted: Rows,
    /// Indexes of a record and of a row in `emitted`.
    emits: Vec<(usize, usize)>,
    /// Each rejected record's index, and why.
    errors: BTreeMap<usize, Error>,
    scratch: Vec<u8>,
}

impl Batch {
    /// The indexes of the records to deal with now, in order of arrival.
    pub fn pending(&self) -> impl Iterator<Item = usize> {
        self.window.clone().filter(|&index| self.states[index] == State::Pending)
    }

    /// A record's values.
    #[inline]
    pub fn record(&self, index: usize) -> Row<'_> {
        self.records.at(index)
    }

    /// Marks a record as dealt with, so that it is not sent again if the rest meet a fault.
    pub fn done(&mut self, index: usize) {
        if self.states[index] == State::Pending {
            self.states[index] = State::Done;
        }
    }

    /// Sets one record aside as a dead letter, with the cause.
    pub fn reject(&mut self, index: usize, error: Error) {
        self.states[index] = State::Rejected;
        self.errors.insert(index, error);
    }

    /// Emits a tuple once the record is done, anchored to it: the record's values from the position
    /// `first_kept` on, and then `found`.
    pub fn emit(&mut self, index: usize, first_kept: usize, found: impl Values) {
        let Self { records, emitted, scratch, .. } = self;
        let kept = records.at(index).after(first_kept);
        match found.to_row(scratch).and_then(|found| emitted.push_joined(kept, found)) {
            Ok(()) => self.emits.push((index, self.emitted.len() - 1)),
            Err(error) => self.reject(index, error.into()),
        }
    }

    pub(super) fn push(&mut self, record: Row) {
        self.records.push(record);
        self.states.push(State::Pending);
    }

    pub(super) fn len(&self) -> usize {
        self.states.len()
    }

    pub(super) fn is_full(&self, options: &BatchOptions) -> bool {
        self.len() >= options.max_records || self.records.bytes() >= options.max_bytes
    }

    pub(super) fn attempt_succeeded(&mut self) {
        self.window.clone().for_each(|index| self.done(index));
    }

    pub(super) fn attempt_failed(&mut self) {
        self.emits.retain(|&(index, _)| self.states[index] == State::Done);
    }

    /// Emits, acks and sets aside, and leaves the batch empty for reuse.
    pub(super) fn settle(
        &mut self,
        receipts: &mut Vec<Receipt>,
        shape: &Shape,
        out: &mut Collector,
        metrics: &Metrics,
    ) {
        self.emits.sort_unstable();
        for (index, row) in self.emits.drain(..).filter(|&(index, _)| self.states[index] == State::Done) {
            out.unanchored().anchored([&receipts[index]]).emit(self.emitted.at(row));
        }
        let done = self.states.iter().filter(|&&state| state == State::Done).count();
        metrics.records.add(done as u64);
        metrics.bad_records.add((self.len() - done) as u64);
        metrics.bytes.add(self.records.bytes() as u64);
        metrics.batch_records.record(self.len() as f64);
        for (index, (receipt, state)) in receipts.drain(..).zip(self.states.drain(..)).enumerate() {
            match state {
                State::Done => out.ack(receipt),
                _ if let Some(error) = self.errors.remove(&index) => {
                    out.refuse_as(receipt, &shape.tuple(self.records.at(index), 1), error)
                }
                _ => out.fail(receipt),
            }
        }
        self.records.clear();
        self.emitted.clear();
    }
}
