//! Sees each record through to its ack, or to a checkpoint.
//!
//! With acks, a record that fails is emitted again from memory, and the safe position waits for it. With checkpoints,
//! a rollback reads everything again, so a record is settled as soon as it is emitted.

use std::fmt::Display;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use gale_engine::dead_letters::DeadLetter;
use gale_engine::{BadRecord, Clock, Failure, Origin, OriginRange, Restart, brief};
use gale_model::value::{OwnedRow, Row};

use super::retry::Decision;
use super::spout::{Out, Task};
use super::unacked::Single;
use super::{Batch, Emitter, RecordId, Source};

/// A task reads nothing new while so many records wait for a retry, or its unacked records take so many bytes.
const MAX_WAITING: usize = 10_000;
const MAX_UNACKED_BYTES: usize = 256 << 20;
/// A record is reported from this many failures on.
const FAILURES_TO_REPORT: u32 = 5;
/// The longest pause before a retry once the input has ended, when a job has nothing else to wait for.
const LAST_DELAY: Duration = Duration::from_secs(1);

/// What came of a record's turn.
#[derive(PartialEq)]
pub enum Outcome {
    Emitted,
    NoTuple,
}

impl<S: Source> Task<S> {
    pub fn has_room(&self) -> bool {
        self.retries.waiting() < MAX_WAITING && self.partitions.totals.bytes < MAX_UNACKED_BYTES
    }

    /// Emits a partition's next record, of which it must have one.
    #[inline]
    pub fn emit_next(&mut self, slot: usize, out: &mut Out) -> Outcome {
        let entry = &mut self.partitions.entries[slot];
        let id = RecordId { number: entry.unemitted.start, slot };
        let (batch, index) = entry.unacked.newest(id.number);
        entry.unemitted.start += 1;
        if S::Batch::HAS_OFFSETS {
            out.set_origin(self.origins.as_ref().map(|it| it.at(batch.offset(index))).unwrap_or_default());
            if !self.skipped.is_empty() && is_skipped(&self.skipped, batch, index, &entry.name) {
                return self.set_aside(id, "it is in gale.skipped.records".to_owned(), out);
            }
        }
        let has_emitted = match emit(batch, index, id, out) {
            Ok(has_emitted) => has_emitted,
            Err(error) => return self.set_aside(id, format!("{error:#}"), out),
        };
        if self.is_checkpointed || !has_emitted {
            self.partitions.settle(id);
        }
        if has_emitted { Outcome::Emitted } else { Outcome::NoTuple }
    }

    #[inline]
    pub fn ack(&mut self, id: RecordId) {
        if !self.is_checkpointed {
            self.acks += 1;
            self.partitions.settle(id);
            if !self.timed_out.is_empty() {
                self.timed_out.remove(&id);
            }
        }
    }

    pub fn fail(&mut self, id: RecordId, out: &mut Out) -> Result<()> {
        if self.is_checkpointed {
            return Err(Restart::because(anyhow!("a record's tuple was refused")));
        }
        let (failure, was_suspect) = (out.failure(), self.timed_out.remove(&id));
        if let Some(cause) = out.take_refusal() {
            self.set_aside(id, cause, out);
            return Ok(());
        }
        let entry = &mut self.partitions.entries[id.slot];
        let Some(Single { record, history }) = entry.unacked.single(id.number, &mut self.partitions.totals)
        else {
            return Ok(());
        };
        let cause = match failure {
            Failure::Failed => "a bolt failed it",
            Failure::TimedOut => "it timed out",
            Failure::Lost => "it was lost with a worker",
        };
        if failure == Failure::TimedOut {
            // Of records that time out together, the later ones may only have waited behind the first.
            history.acks_at_replay.take_if(|_| self.timed_out.first().is_some_and(|first| *first < id));
        }
        if failure == Failure::TimedOut || was_suspect && failure == Failure::Lost {
            self.timed_out.insert(id);
        }
        let (earlier, decision) = (history.failures, self.policy.after_failure(history, failure, self.acks));
        let failures = history.failures;
        let Decision::Retry(delay) = decision else {
            let count =
                if failures > 1 { format!("; it has failed {failures} times") } else { String::new() };
            self.set_aside(id, format!("{cause}{count}"), out);
            return Ok(());
        };
        if failures > earlier && failures >= FAILURES_TO_REPORT {
            let (name, values) =
                (record.describe(0, &entry.name), brief(row_of(|it| _ = record.emit(0, it)).as_row()));
            out.report_error(anyhow!(
                "{name} is kept, and holds back the position, after try {failures}: {cause} (input {values})"
            ));
        }
        if failure == Failure::Lost {
            // A worker that was restarted has not heard of them.
            entry.origins = None;
        }
        let time = Instant::now() + if self.has_read_all { delay.min(LAST_DELAY) } else { delay };
        self.retries.add(id, time);
        out.wake_at(time);
        Ok(())
    }

    /// Makes a dead letter of a record.
    #[cold]
    fn set_aside(&mut self, id: RecordId, cause: String, out: &mut Out) -> Outcome {
        let entry = &mut self.partitions.entries[id.slot];
        let Some(Single { record, history }) = entry.unacked.single(id.number, &mut self.partitions.totals)
        else {
            return Outcome::NoTuple;
        };
        let name = record.describe(0, &entry.name);
        out.report_error(BadRecord::because(anyhow!("{name} is a dead letter: {cause}")));
        // A bolt has refused the dead letter itself, so only the store is left.
        history.is_for_store |= !self.policy.has_dead_letters || history.dead_letter_cause.is_some();
        if history.dead_letter_cause.is_none() {
            self.metrics.bad_records.add(1);
            history.dead_letter_cause = Some(cause);
        }
        let outcome = self.replay(id, out);
        if self.is_checkpointed {
            self.partitions.settle(id);
        }
        outcome
    }

    /// Emits a record again, or its dead letter.
    #[cold]
    pub fn replay(&mut self, id: RecordId, out: &mut Out) -> Outcome {
        let entry = &mut self.partitions.entries[id.slot];
        let Some(Single { record, history }) = entry.unacked.single(id.number, &mut self.partitions.totals)
        else {
            return Outcome::NoTuple;
        };
        history.acks_at_replay = Some(self.acks);
        let origins = origins_of(record, &entry.name, &mut entry.origins, out);
        out.set_origin(origins.map(|it| it.at(record.offset(0))).unwrap_or_default());
        match &history.dead_letter_cause {
            Some(cause) if history.is_for_store => {
                out.keep_dead_letter(&dead_letter(record, &entry.name, &self.component, cause), id);
            }
            Some(cause) => {
                record.emit_dead_letter(0, &entry.name, cause, Emitter::of_spout(out, id, true, &mut false));
            }
            None => match emit(record, 0, id, out) {
                Ok(true) => {}
                Ok(false) => {
                    self.partitions.settle(id);
                    return Outcome::NoTuple;
                }
                Err(error) => return self.set_aside(id, format!("{error:#}"), out),
            },
        }
        Outcome::Emitted
    }

    /// Everything has been emitted once. Bolts may hold tuples until the flush that follows from this.
    pub fn finish(&mut self, out: &mut Out) {
        self.has_read_all = true;
        if self.retries.waiting() == 0 { out.finish() } else { out.finish_after_retries() }
    }
}

/// Says whether the record gave a tuple. After an error it has given none.
#[inline]
fn emit(batch: &impl Batch, index: usize, id: RecordId, out: &mut Out) -> Result<bool> {
    let mut has_emitted = false;
    match batch.emit(index, Emitter::of_spout(out, id, false, &mut has_emitted)) {
        Err(error) if has_emitted => out.report_error(error),
        result => result?,
    }
    Ok(has_emitted)
}

/// The range that has a batch's offsets. `announced` is the partition's last one, which is renewed if it will not do.
pub fn origins_of<B: Batch>(
    batch: &B,
    partition: &dyn Display,
    announced: &mut Option<OriginRange>,
    out: &mut Out,
) -> Option<OriginRange> {
    let last = batch.len().checked_sub(1).filter(|_| B::HAS_OFFSETS)?;
    let (source, offsets) = (batch.origin(partition), [batch.offset(0), batch.offset(last)]);
    announced.take_if(|range| !range.covers(&source, offsets));
    let announce = || out.announce_origins(Origin { source: source.into(), offset: offsets[0] });
    Some(announced.get_or_insert_with(announce).clone())
}

fn origin<B: Batch>(batch: &B, index: usize, partition: &dyn Display) -> Option<Origin> {
    B::HAS_OFFSETS.then(|| Origin { source: batch.origin(partition).into(), offset: batch.offset(index) })
}

#[cold]
fn is_skipped(skipped: &[String], batch: &impl Batch, index: usize, partition: &dyn Display) -> bool {
    let has_offset =
        |name: &&String| name.split(' ').nth(1).is_some_and(|it| it.parse() == Ok(batch.offset(index)));
    let mut candidates = skipped.iter().filter(has_offset);
    candidates.any(|name| origin(batch, index, partition).is_some_and(|origin| origin.to_string() == *name))
}

fn dead_letter<B: Batch>(record: &B, partition: &dyn Display, component: &str, cause: &str) -> DeadLetter {
    DeadLetter {
        unix_ms: Clock::now(),
        component: component.to_owned(),
        error: cause.to_owned(),
        origin: origin(record, 0, partition),
        is_raw: true,
        fields: B::DEAD_LETTER_FIELDS.iter().map(|&field| field.to_owned()).collect(),
        values: row_of(|emitter| record.emit_dead_letter(0, partition, cause, emitter)),
    }
}

/// The tuple that `emit` gives, which has no values if there is none.
fn row_of(emit: impl FnOnce(Emitter)) -> OwnedRow {
    let mut row = OwnedRow::from(Row::default());
    emit(Emitter::of_rows(&mut Vec::new(), &mut |values| row = values.unwrap_or_default().into()));
    row
}
