//! Sees each record through to its ack, or to a checkpoint.
//!
//! With acks, a record that fails is emitted again from memory, and the safe position waits for it. With checkpoints,
//! a rollback reads everything again, so a record is settled as soon as it is emitted.

use std::time::{Duration, Instant};

use anyhow::{Error, Result, anyhow};
use gale_engine::{Context, Counter, Failure, Restart, SpoutCollector};

use super::retry::{Decision, History, Policy, Schedule};
use super::unacked::Single;
use super::{Batch, DEAD_LETTER_STREAM, Emitter, Partitions, RecordId, Source, SourceOptions};

/// A task reads nothing new while so many records wait for a retry, or its unacked records take so many bytes.
const MAX_WAITING: usize = 10_000;
const MAX_UNACKED_BYTES: usize = 256 << 20;
/// A record is reported from this many failures on.
const FAILURES_TO_REPORT: u32 = 5;
/// The longest pause before a retry once the input has ended, when a job has nothing else to wait for.
const LAST_DELAY: Duration = Duration::from_secs(1);

type Out = SpoutCollector<RecordId>;

pub struct Delivery {
    is_checkpointed: bool,
    policy: Policy,
    retries: Schedule<RecordId>,
    acks: u64,
    has_read_all: bool,
    bad_records: Counter,
}

/// What came of a record's turn.
#[derive(PartialEq)]
pub enum Outcome {
    Emitted,
    NoTuple,
    /// A checkpoint has one position for each partition, so it cannot pass a bad record that is kept.
    Blocked,
}

impl Delivery {
    pub fn new(options: SourceOptions, context: &Context, bad_records: Counter) -> Self {
        let has_dead_letters = context.graph().has_reader(context.component_id(), DEAD_LETTER_STREAM);
        Self {
            is_checkpointed: context.is_checkpointed(),
            policy: Policy { options, has_dead_letters },
            retries: Schedule::default(),
            acks: 0,
            has_read_all: false,
            bad_records,
        }
    }

    pub fn has_room(&self, unacked_bytes: usize) -> bool {
        self.retries.waiting() < MAX_WAITING && unacked_bytes < MAX_UNACKED_BYTES
    }

    /// Emits a partition's next record, of which it must have one.
    #[inline]
    pub fn emit_next<S: Source>(
        &mut self,
        partitions: &mut Partitions<S>,
        slot: usize,
        out: &mut Out,
    ) -> Outcome {
        let entry = &mut partitions.entries[slot];
        let id = RecordId { number: entry.unemitted.start, slot };
        let (batch, index) = entry.unacked.newest(id.number);
        let has_emitted = match emit(batch, index, id, out) {
            Ok(has_emitted) => has_emitted,
            Err(error) => return self.after_bad_record(partitions, id, &error, out),
        };
        entry.unemitted.start += 1;
        if self.is_checkpointed || !has_emitted {
            partitions.settle(id);
        }
        if has_emitted { Outcome::Emitted } else { Outcome::NoTuple }
    }

    #[cold]
    fn after_bad_record<S: Source>(
        &mut self,
        partitions: &mut Partitions<S>,
        id: RecordId,
        error: &Error,
        out: &mut Out,
    ) -> Outcome {
        let (entry, cause) = (&mut partitions.entries[id.slot], format!("{error:#}"));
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
        self.decide(partitions, id, &cause, Policy::after_bad_record, out);
        // The dead letter leaves at once, since a checkpoint may come next.
        if decision == Decision::DeadLetter { Outcome::Emitted } else { Outcome::NoTuple }
    }

    #[inline]
    pub fn ack<S: Source>(&mut self, partitions: &mut Partitions<S>, id: RecordId) {
        if !self.is_checkpointed {
            self.acks += 1;
            partitions.settle(id);
        }
    }

    pub fn fail<S: Source>(
        &mut self,
        partitions: &mut Partitions<S>,
        id: RecordId,
        out: &mut Out,
    ) -> Result<()> {
        if self.is_checkpointed {
            return Err(Restart::because(anyhow!("a record's tuple was refused")));
        }
        let (failure, acks) = (out.failure(), self.acks);
        let cause = match failure {
            Failure::Failed => "a bolt failed it",
            Failure::TimedOut => "it timed out",
            Failure::Lost => "it was lost with a worker",
        };
        self.decide(
            partitions,
            id,
            cause,
            |policy, history| policy.after_failure(history, failure, acks),
            out,
        );
        Ok(())
    }

    /// Notes a record's failure, and retries it, makes a dead letter of it or drops it.
    #[cold]
    fn decide<S: Source>(
        &mut self,
        partitions: &mut Partitions<S>,
        id: RecordId,
        cause: &str,
        note: impl FnOnce(&Policy, &mut History) -> Decision,
        out: &mut Out,
    ) {
        let entry = &mut partitions.entries[id.slot];
        let Some(Single { record, history }) = entry.unacked.single(id.number, &mut partitions.totals) else {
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
                self.bad_records.add(1);
                let cause = history.dead_letter_cause.insert(match failures {
                    2.. if !history.is_unreadable => format!("{cause}; it has failed {failures} times"),
                    _ => cause.to_owned(),
                });
                record.emit_dead_letter(0, &entry.name, cause, Emitter::of_spout(out, id, true, &mut false));
                if self.is_checkpointed {
                    partitions.settle(id);
                }
            }
            Decision::Drop => {
                let why = if history.is_unreadable { "" } else { ", as `max_retries` allows" };
                let loss = format!("{} was dropped after try {failures}{why}: {cause}", name());
                out.report_loss(&loss);
                out.report_error(anyhow!(loss));
                self.bad_records.add(1);
                partitions.settle(id);
            }
        }
    }

    /// Emits a record whose retry is due, and says whether there was one.
    #[inline]
    pub fn replay_next<S: Source>(
        &mut self,
        partitions: &mut Partitions<S>,
        out: &mut Out,
    ) -> Option<Outcome> {
        self.retries.pop_due().map(|id| self.replay(partitions, id, out))
    }

    #[cold]
    fn replay<S: Source>(&mut self, partitions: &mut Partitions<S>, id: RecordId, out: &mut Out) -> Outcome {
        let entry = &mut partitions.entries[id.slot];
        let Some(Single { record, history }) = entry.unacked.single(id.number, &mut partitions.totals) else {
            return Outcome::NoTuple;
        };
        history.note_replay(self.acks);
        if let Some(cause) = &history.dead_letter_cause {
            record.emit_dead_letter(0, &entry.name, cause, Emitter::of_spout(out, id, true, &mut false));
            return Outcome::Emitted;
        }
        match emit(record, 0, id, out) {
            Ok(true) => return Outcome::Emitted,
            Ok(false) => partitions.settle(id),
            Err(error) => self.decide(partitions, id, &format!("{error:#}"), Policy::after_bad_record, out),
        }
        Outcome::NoTuple
    }

    /// Makes retries due, and returns when the next will be.
    pub fn advance(&mut self, now: Instant) -> Option<Instant> {
        self.retries.advance(now);
        self.retries.next_time()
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
