//! Moving a worker that cannot run where it is, and dealing a topology anew when other slots would be better.

use std::time::Duration;

use gale_cluster::records::{FIRST, TopologyRecord, Transition};
use gale_cluster::server::host_and_port;
use gale_model::assignment::WorkerSpec;

use super::timers::Condition;
use super::transitions::{CRASH_LOOP, in_words, with_workers};
use super::{Planner, Step};
use crate::decide::commands::drain_deadline;
use crate::decide::scheduler::{Demand, FreeSlots, must_leave, place_anew};

/// How long workers get to find a new leader, and supervisors to register again after etcd was down.
pub const RECONNECT_GRACE: Duration = Duration::from_secs(5);
/// Covers a worker that is just starting while its supervisor restarts.
pub const LOST_AFTER: Duration = Duration::from_secs(1);
/// Going on with fewer workers costs the others their memory, so a missing host first gets time to return.
pub const SHRINK_AFTER: Duration = Duration::from_secs(30);
/// Supervisors tend to start together, and each growth restarts the workers.
pub const GROW_AFTER: Duration = Duration::from_secs(2);

/// Why a worker should be in another slot.
#[derive(Clone, Copy, PartialEq)]
enum MoveReason {
    Lost,
    CannotStart,
    CrashesAlone,
    CutOff,
}

impl Planner<'_> {
    pub(super) fn has_lasted(&mut self, condition: Condition, duration: Duration) -> bool {
        self.timers.has_lasted(&self.record.id, self.record.generation(), condition, duration)
    }

    pub(super) fn streams_have_had_time(&mut self) -> bool {
        self.timers.has_led_for(RECONNECT_GRACE)
    }

    /// Either sign of life is enough to stay: the supervisor's lease, or the worker's own stream.
    pub(super) fn is_lost(&mut self, worker: usize) -> bool {
        let spec = &self.record.workers()[worker];
        !self.state.supervisors.contains_key(&spec.supervisor)
            && self.observed.attached(self.record, worker).is_none()
            && self.has_lasted(Condition::Lost(worker, spec.epoch), LOST_AFTER)
            && self.streams_have_had_time()
    }

    fn move_reason(&mut self, worker: usize) -> Option<MoveReason> {
        if self.is_lost(worker) {
            return Some(MoveReason::Lost);
        }
        let (workers, slot) = (self.record.workers(), self.observed.slot(self.record, worker)?);
        if slot.host_at_fault && slot.pid == 0 && slot.failures_in_a_row >= CRASH_LOOP {
            return Some(MoveReason::CannotStart);
        }
        let elsewhere =
            || self.workers().filter(|&other| workers[other].supervisor != workers[worker].supervisor);
        // The worker's own tasks may be the cause rather than its host, so it is moved for this only once.
        let alone = slot.failures_in_a_row >= 2 * CRASH_LOOP
            && workers[worker].epoch == FIRST
            && elsewhere().count() > 0
            && elsewhere().all(|other| self.failures_in_a_row(other) == 0);
        alone.then_some(MoveReason::CrashesAlone)
    }

    /// Moves one worker, leaving the others as they are; or at last does without its slot.
    pub(super) fn repair(&mut self) -> Option<Step> {
        let failing =
            Vec::from_iter(self.workers().filter_map(|worker| Some((worker, self.move_reason(worker)?))));
        let cut_off = self.cut_off_workers().into_iter().map(|worker| (worker, MoveReason::CutOff));
        failing.into_iter().chain(cut_off).find_map(|(worker, cause)| {
            let (mut record, old) = (self.record.clone(), &self.record.workers()[worker]);
            if cause == MoveReason::CannotStart {
                record.shunned.insert((old.supervisor.clone(), old.port));
            }
            match self.other_slot(&record, worker, cause) {
                Some(new) => Some(self.moved(record, worker, new, cause)),
                None if matches!(cause, MoveReason::CrashesAlone | MoveReason::CutOff) => None,
                None => {
                    let given_up = self.has_lasted(Condition::Stranded(worker, old.epoch), SHRINK_AFTER);
                    let workers = given_up.then(|| place_anew(self.state, &record))??;
                    let reason =
                        format!("had no slot to move to, and was dealt anew to {}", in_words(&workers));
                    Some(Step::update(with_workers(&record, workers), reason))
                }
            }
        })
    }

    fn other_slot(&self, record: &TopologyRecord, worker: usize, cause: MoveReason) -> Option<WorkerSpec> {
        let old = &record.workers()[worker];
        let mut free_slots = FreeSlots::new(self.state, record, |index| index == worker);
        let elsewhere = free_slots.clone().without_supervisor(&old.supervisor).take(old.executors.clone());
        elsewhere
            .or_else(|| (cause == MoveReason::CannotStart).then(|| free_slots.take(old.executors.clone()))?)
    }

    fn moved(&self, mut record: TopologyRecord, worker: usize, new: WorkerSpec, cause: MoveReason) -> Step {
        let never_ran = cause == MoveReason::CannotStart
            && self.observed.slot(self.record, worker).is_some_and(|slot| !slot.started);
        if !never_ran {
            record.successors.insert(worker);
        }
        if cause == MoveReason::CutOff {
            record.cut_off_unix_ms.insert(worker, self.now.unix_ms);
        }
        let spec = &mut record.assignment.workers[worker];
        let why = match cause {
            MoveReason::Lost => "its host is lost",
            MoveReason::CannotStart => "it cannot start there",
            MoveReason::CrashesAlone => "it keeps failing there",
            MoveReason::CutOff => "its peers cannot reach it there",
        };
        let (from, to) = (host_and_port(&spec.host, spec.port), host_and_port(&new.host, new.port));
        *spec = WorkerSpec { epoch: spec.epoch + 1, ..new };
        Step::update(record, format!("moved worker {from} to {to}, since {why}"))
    }

    /// Starts a drain if the topology must leave a slot, or could have more of the workers that it wants.
    pub(super) fn improve(&mut self) -> Option<Step> {
        let (record, held) = (self.record, self.record.workers().len());
        if record.transition.is_some() || held == 0 || record.drain_deadline().is_some() {
            return None;
        }
        let reason = if record.workers().iter().any(|worker| must_leave(self.state, worker)) {
            place_anew(self.state, record).map(|_| "draining, to leave a slot that is no longer offered")?
        } else {
            let short = held < Demand::of(&record.release).ok()?.workers;
            let possible = short.then(|| place_anew(self.state, record))??.len();
            let grows = possible > held && self.has_lasted(Condition::CouldGrow(possible), GROW_AFTER);
            grows.then_some("draining, to take up slots that have become free")?
        };
        let deadline_unix_ms = drain_deadline(record, None, self.now);
        let transition = Some(Transition::Draining { deadline_unix_ms, next: None });
        Some(Step::update(TopologyRecord { transition, ..record.clone() }, reason))
    }
}
