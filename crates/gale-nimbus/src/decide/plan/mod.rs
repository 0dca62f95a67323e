//! The next thing for the leader to do. Every change to a topology that no operator commands starts here.

mod reach;
mod repairs;
#[cfg(test)]
mod tests;
mod timers;
mod transitions;

use std::time::Instant;

use gale_cluster::records::{ClusterState, TopologyRecord, TopologyState, Transition};
use gale_proto::v1::{Ending, EventKind};
pub use repairs::RECONNECT_GRACE;
pub use timers::Timers;

use super::observed::Observed;
use super::{Edit, Now};

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "there is one at a time")]
pub enum Plan {
    Take(Step),
    /// Nothing is due before this time, unless the facts change.
    Wait(Option<Instant>),
}

#[derive(Debug)]
pub struct Step {
    /// The record that the step leaves, or the last one if it ends the topology.
    pub record: TopologyRecord,
    pub ending: Option<Ending>,
    /// For the log and the timeline.
    pub reason: String,
    /// `None` for bookkeeping, which the timeline leaves out.
    pub event: Option<EventKind>,
}

impl Step {
    fn update(record: TopologyRecord, reason: impl Into<String>) -> Self {
        Self { record, ending: None, reason: reason.into(), event: Some(EventKind::Placement) }
    }

    fn end(record: TopologyRecord, ending: Ending) -> Self {
        let reason = match ending {
            Ending::Finished => "removed, having finished",
            Ending::Killed => "removed, having drained",
            _ => "removed, without having drained",
        };
        Self { record, ending: Some(ending), reason: reason.to_owned(), event: Some(EventKind::Ended) }
    }

    pub fn into_edit(self) -> Edit {
        match self.ending {
            Some(_) => Edit::Remove(self.record.name().to_owned()),
            None => Edit::Update(self.record),
        }
    }
}

/// Plans the next step of one topology.
struct Planner<'a> {
    record: &'a TopologyRecord,
    state: &'a ClusterState,
    observed: &'a Observed,
    timers: &'a mut Timers,
    now: Now,
}

/// The first step that any topology needs. Repairs come before new workers, and older topologies before newer,
/// in their claim on free slots.
pub fn next(state: &ClusterState, observed: &Observed, timers: &mut Timers, now: Now) -> Plan {
    let mut records: Vec<_> = state.topologies.values().collect();
    records.sort_by_key(|record| record.submitted_unix_ms);
    timers.start_pass(now.instant);
    let rounds: [fn(&mut Planner) -> Option<Step>; 3] = [
        |planner| planner.advance(),
        |planner| planner.assign(),
        |planner| planner.note_known_keys().or_else(|| planner.improve()),
    ];
    for round in rounds {
        for record in &records {
            if let Some(step) = round(&mut Planner { record, state, observed, timers, now }) {
                return Plan::Take(step);
            }
        }
    }
    Plan::Wait(timers.end_pass())
}

impl Planner<'_> {
    fn advance(&mut self) -> Option<Step> {
        let record = self.record;
        match (record.state, &record.transition) {
            (TopologyState::Killed { deadline_unix_ms }, _) => {
                let ending = if self.all_done() { Ending::Killed } else { Ending::Abandoned };
                self.drain_is_over(deadline_unix_ms).then(|| Step::end(record.clone(), ending))
            }
            (_, Some(Transition::Draining { deadline_unix_ms, next })) => {
                self.drain_is_over(*deadline_unix_ms).then(|| self.start_next_generation(next.clone()))
            }
            (_, Some(Transition::Proving { deadline_unix_ms, fallback })) => {
                self.judge(*deadline_unix_ms, fallback).or_else(|| self.repair())
            }
            _ if self.all_done() && !record.workers().is_empty() => {
                Some(Step::end(record.clone(), Ending::Finished))
            }
            _ => self.restart_outdated_worker().or_else(|| self.repair()),
        }
    }

    /// A host whose share is not mounted shows an empty store, from which a restarted worker must not begin again.
    fn note_known_keys(&self) -> Option<Step> {
        let mut keys = self.record.known_keys();
        let known = keys.len();
        keys.extend(self.workers().flat_map(|worker| self.observed.known_keys(self.record, worker)).cloned());
        (keys.len() > known).then(|| {
            let mut record = self.record.clone();
            record.stored_keys.insert(record.state_store(), keys);
            Step { event: None, ..Step::update(record, "has stored its progress") }
        })
    }

    fn workers(&self) -> std::ops::Range<usize> {
        0..self.record.workers().len()
    }

    fn all_done(&self) -> bool {
        self.workers().all(|worker| self.observed.is_done(self.record, worker))
    }

    fn failures_in_a_row(&self, worker: usize) -> u32 {
        self.observed.slot(self.record, worker).map_or(0, |slot| slot.failures_in_a_row)
    }
}
