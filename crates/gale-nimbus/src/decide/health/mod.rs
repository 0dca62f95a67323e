//! All that is wrong with a topology or the cluster. The commands, the UI, the REST API and Prometheus only show it.

mod flow;
mod placement;
mod remedies;
#[cfg(test)]
mod tests;
pub mod tracking;

use gale_cluster::records::{ClusterState, TopologyRecord};
use gale_cluster::server::host_and_port;
use gale_proto::v1::{History, Problem, ProblemKind};

pub use self::placement::cannot_leave;
use super::observed::Observed;
use super::supervisors;

/// A topology's problems as they are shown: dated, with remedies, and errors first.
pub fn of(record: &TopologyRecord, state: &ClusterState, observed: &Observed, unix_ms: u64) -> Vec<Problem> {
    let tracked = observed.histories.get(&record.id).map_or(&[][..], |history| &history.problems);
    let found = find(record, state, observed, unix_ms).into_iter();
    let dated = found.map(|problem| tracking::dated(problem, tracked, unix_ms));
    let mut problems = Vec::from_iter(dated.filter(|problem| tracking::is_shown(problem, unix_ms)));
    problems.iter_mut().for_each(|problem| remedies::add(problem, record.name()));
    problems.sort_by_key(|problem| !problem.is_error());
    problems
}

/// The problems of this moment. Only some can tell since when they have lasted.
fn find(record: &TopologyRecord, state: &ClusterState, observed: &Observed, unix_ms: u64) -> Vec<Problem> {
    let empty = History::default();
    let history = observed.histories.get(&record.id).unwrap_or(&empty);
    let mut problems = placement::find(record, state, observed);
    problems.extend(flow::find(record, observed, history, &problems, unix_ms));
    let undone = record.undone.iter().map(|cause| format!("the last change was undone: {cause}"));
    problems.extend(undone.map(|cause| Problem::new(ProblemKind::Undone, cause)));
    problems.extend(history.losses.iter().filter(|loss| !loss.is_cleared).map(|loss| {
        Problem::new(ProblemKind::Loss, format!("results may be incomplete: {}", loss.reason))
            .since(loss.unix_ms)
    }));
    problems
}

/// The problems that are no single topology's.
pub fn of_cluster(state: &ClusterState, observed: &Observed, unix_ms: u64) -> Vec<Problem> {
    let unreadable =
        find_unreadable(state).map(|it| tracking::dated(it, &observed.cluster_problems, unix_ms));
    // A supervisor that was drained first was stopped on purpose.
    let down = supervisors::down(state, observed, unix_ms).into_iter().filter(|it| !it.drained).map(|it| {
        let address = host_and_port(&it.host, it.port as u16);
        let problem = Problem::new(ProblemKind::SupervisorDown, format!("supervisor {address} is down"));
        problem.at(&address).since(it.down_since_unix_ms)
    });
    let mut problems = Vec::from_iter(unreadable.chain(down));
    problems.iter_mut().for_each(|problem| remedies::add(problem, ""));
    problems
}

fn find_unreadable(state: &ClusterState) -> impl Iterator<Item = Problem> {
    let causes =
        state.unreadable.iter().map(|(key, cause)| format!("the record `{key}` cannot be read: {cause}"));
    causes.map(|cause| Problem::new(ProblemKind::RecordUnreadable, cause))
}

/// The errors' causes alone.
pub fn errors_in_words(problems: &[Problem]) -> Vec<String> {
    problems.iter().filter(|problem| problem.is_error()).map(|problem| problem.cause.clone()).collect()
}
