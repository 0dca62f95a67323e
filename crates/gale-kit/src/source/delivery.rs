//! Sees each record through to its ack, or to a checkpoint.
//!
//! With acks, a record that fails is emitted again from memory, and the safe position waits for it. With checkpoints,
//! a rollback reads everything again, so a record is settled as soon as it is emitted.

use std::time::{Duration, Instant};

use anyhow::{Error, Result, anyhow};
use gale_engine::{Failure, Restart};

use super::retry::{Decision, History, Policy};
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
    /// A checkpoint has one position for each partition, so it cannot pass a bad record that is kept.
    Blocked,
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
        let has_emitted = match emit(batch, index, id, out) {
            Ok(has_emitted) => has_emitted,
            Err(error) => return self.after_bad_record(id, &error, out),
        };
        entry.unemitted.start += 1;
        if self.is_checkpointed || !has_emitted {
            self.partitions.settle(id);
        }
        if has_emitted { Outcome::Emitted } else { Outcome::NoTuple }
    }

    #[cold]
    fn after_bad_record(&mut self, id: RecordId, error: &Error, out: &mut Out) -> Outcome {
        let (entry, cause) = (&mut self.partitions.entries[id.slot], format!("{error:#}"));
        let decision = self.policy.after_bad_record(&mut History::default());
        if self.is_checkpointed && matches!(decision, Decision::Retry(_)) {
            let (batch, index) = entry.unacked.newest(id.number);
            let record = batch.describe(index, &entry.name);
            out.report_error(anyhow!(
                "{record} holds up its partition, as nothing takes dead letters: {cause}"
            ));
            return Outcome::Blocked;
        }
        entry.unemitted.start += 1;
        self.decide(id, &cause, Policy::after_bad_record, out);
        // The dead letter leaves at once, since a checkpoint may come next.
        if decision == Decision::DeadLetter { Outcome::Emitted } else { Outcome::NoTuple }
    }

    #[inline]
    pub fn ack(&mut self, id: RecordId) {
        if !self.is_checkpointed {
            self.acks += 1;
            self.partitions.settle(id);
        }
    }

    pub fn fail(&mut self, id: RecordId, out: &mut Out) -> Result<()> {
        if self.is_checkpointed {
            return Err(Restart::because(anyhow!("a record's tuple was refused")));
        }
        let (failure, acks) = (out.failure(), self.acks);
        let cause = match failure {
            Failure::Failed => "a bolt failed it",
            Failure::TimedOut => "it timed out",
            Failure::Lost => "it was lost with a worker",
        };
        self.decide(id, cause, |policy, history| policy.after_failure(history, failure, acks), out);
        Ok(())
    }

    /// Notes a record's failure, and retries it, makes a dead letter of it or drops it.
    #[cold]
    fn decide(
        &mut self,
        id: RecordId,
        cause: &str,
        note: impl FnOnce(&Policy, &mut History) -> Decision,
        out: &mut Out,
    ) {
        let entry = &mut self.partitions.entries[id.slot];
        let Some(Single { record, history }) = entry.unacked.single(id.number, &mut self.partitions.totals)
        else {
            return;
        };
        let (earlier, decision) = (history.failures, note(&self.policy, history));
        let (failures, name) = (history.failures, || record.describe(0, &entry.name));
        match decision {
            Decision::Retry(delay) => {
                if failures > earlier && (failures >= FAILURES_TO_REPORT || history.is_unreadable) {
                    let name = name();
                    out.report_error(anyhow!(
                        "{name} is kept, and holds back the position, after try {failures}: {cause}"
                    ));
                }
                if self.has_read_all && history.is_unreadable {
                    return out.report_loss("no tuple could be made of some records; they are not committed");
                }
                let time = Instant::now() + if self.has_read_all { delay.min(LAST_DELAY) } else { delay };
                self.retries.add(id, time);
                out.wake_at(time);
            }
            Decision::DeadLetter => {
                out.report_error(anyhow!("{} is a dead letter after try {failures}: {cause}", name()));
                self.metrics.bad_records.add(1);
                let cause = history.dead_letter_cause.insert(match failures {
                    2.. if !history.is_unreadable => format!("{cause}; it has failed {failures} times"),
                    _ => cause.to_owned(),
                });
                record.emit_dead_letter(0, &entry.name, cause, Emitter::of_spout(out, id, true, &mut false));
                if self.is_checkpointed {
                    self.partitions.settle(id);
                }
            }
            Decision::Drop => {
                let why = if history.is_unreadable { "" } else { ", as `max_retries` allows" };
                let loss = format!("{} was dropped after try {failures}{why}: {cause}", name());
                out.report_loss(&loss);
                out.report_error(anyhow!(loss));
                self.metrics.bad_records.add(1);
                self.partitions.settle(id);
            }
        }
    }

    /// Emits a record whose retry is due.
    #[cold]
    pub fn replay(&mut self, id: RecordId, out: &mut Out) -> Outcome {
        let entry = &mut self.partitions.entries[id.slot];
        let Some(Single { record, history }) = entry.unacked.single(id.number, &mut self.partitions.totals)
        else {
            return Outcome::NoTuple;
        };
        history.acks_at_replay = Some(self.acks);
        if let Some(cause) = &history.dead_letter_cause {
            record.emit_dead_letter(0, &entry.name, cause, Emitter::of_spout(out, id, true, &mut false));
            return Outcome::Emitted;
        }
        match emit(record, 0, id, out) {
            Ok(true) => return Outcome::Emitted,
            Ok(false) => self.partitions.settle(id),
            Err(error) => self.decide(id, &format!("{error:#}"), Policy::after_bad_record, out),
        }
        Outcome::NoTuple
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
