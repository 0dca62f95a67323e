//! The next thing for the leader to do. Every transition of a topology that no operator commands is here.

#[cfg(test)]
mod tests;

use std::cell::LazyCell;
use std::time::Instant;

use gale_cluster::records::{ClusterState, TopologyRecord, TopologyState};
use gale_model::assignment::Assignment;
use gale_proto::v1::Ending;

use super::observed::Observed;
use super::scheduler::{Demand, Vacancies};
use super::{Edit, Now};

/// How long after a drain's deadline workers get to fail their open trees, clean up and say so.
const CLEANUP_MS: u64 = 3000;

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "there is one at a time")]
pub enum Plan {
    Take(Step),
    /// Nothing is due before this time, unless the facts change.
    Wait(Option<Instant>),
}

#[derive(Debug)]
pub struct Step {
    pub edit: Edit,
    /// For the log.
    pub reason: String,
    /// How the topology ended, if the edit removes it.
    pub ending: Option<Ending>,
}

/// The first step that any topology needs. Older topologies come first, and so get free slots first.
pub fn next(state: &ClusterState, observed: &Observed, now: Now) -> Plan {
    let mut records: Vec<_> = state.topologies.values().collect();
    records.sort_by_key(|record| record.submitted_unix_ms);
    let vacancies = LazyCell::new(|| Vacancies::new(state));
    let mut wake_at = None;
    for record in records {
        let all_done = (0..record.workers().len()).all(|worker| observed.is_done(record, worker));
        let step = match record.state {
            TopologyState::Killed { .. } if all_done => Some(end(record, Ending::Killed)),
            TopologyState::Killed { deadline_unix_ms } => {
                let left = now.until(deadline_unix_ms.saturating_add(CLEANUP_MS));
                wake_at = wake_at.into_iter().chain([now.instant + left]).min();
                (left.is_zero() || nothing_runs(record, observed)).then(|| end(record, Ending::Abandoned))
            }
            _ if record.assignment.is_none() => assign(record, &vacancies),
            _ => all_done.then(|| end(record, Ending::Finished)),
        };
        if let Some(step) = step {
            return Plan::Take(step);
        }
    }
    Plan::Wait(wake_at)
}

/// Whether every worker is known to be down, so that there is nothing to drain.
fn nothing_runs(record: &TopologyRecord, observed: &Observed) -> bool {
    (0..record.workers().len()).all(|worker| {
        observed.slot(record, worker).is_some_and(|slot| slot.pid == 0 && slot.failures_in_a_row > 1)
    })
}

fn end(record: &TopologyRecord, ending: Ending) -> Step {
    let reason = match ending {
        Ending::Finished => "removed, having finished",
        Ending::Killed => "removed, having drained",
        _ => "removed, without having drained",
    };
    Step { edit: Edit::Remove(record.name().to_owned()), reason: reason.to_owned(), ending: Some(ending) }
}

fn assign(record: &TopologyRecord, vacancies: &Vacancies) -> Option<Step> {
    let workers = vacancies.clone().place(&Demand::of(&record.release).ok()?)?;
    let reason = format!("assigned to {} workers", workers.len());
    let assignment = Some(Assignment { generation: record.generation() + 1, workers });
    Some(Step { edit: Edit::Update(TopologyRecord { assignment, ..record.clone() }), reason, ending: None })
}
