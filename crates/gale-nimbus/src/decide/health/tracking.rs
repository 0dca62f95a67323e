//! Since when each problem has lasted, and the events that its start and end make.

use gale_cluster::records::{ClusterState, TopologyRecord};
use gale_model::graph::Kind;
use gale_model::launch::Status;
use gale_proto::health::LATE_TUPLES;
use gale_proto::v1::{DatedCount, EventKind, History, Problem, ProblemKind, TrackedProblem};

use super::{find, find_unreadable};
use crate::decide::metrics::history;
use crate::decide::observed::Observed;
use crate::decide::timeline::Timeline;

/// Gives a problem the earliest date that is known for it.
pub fn dated(problem: Problem, tracked: &[TrackedProblem], unix_ms: u64) -> Problem {
    let own = Some(problem.since_unix_ms).filter(|&since| since > 0).unwrap_or(unix_ms);
    // A loss is dated by the last time that it arose.
    let mut earlier =
        tracked.iter().flat_map(|it| &it.problem).filter(|_| problem.kind() != ProblemKind::Loss);
    let since = earlier.find(|it| it.is_same_as(&problem)).map_or(own, |it| it.since_unix_ms.min(own));
    problem.since(since)
}

/// A retry or a start takes a moment even when all is well.
pub fn is_shown(problem: &Problem, unix_ms: u64) -> bool {
    let patience_ms = match problem.kind() {
        ProblemKind::WorkerSilent => 10_000,
        ProblemKind::Outage | ProblemKind::StateStore => 3000,
        _ => return true,
    };
    unix_ms.saturating_sub(problem.since_unix_ms) >= patience_ms
}

/// For how long a problem must be gone before it counts as over.
fn gap_ms(kind: ProblemKind) -> u64 {
    use ProblemKind::*;
    if matches!(kind, Failing | Unacked | TimingOut | TuplesLost | Errors) { 60_000 } else { 1500 }
}

/// The problems that were shown at the last look.
pub fn shown(history: &History) -> impl Iterator<Item = &Problem> {
    let last_look = history.problems.iter().map(|it| it.seen_unix_ms).max().unwrap_or(0);
    let present = history.problems.iter().filter(move |it| it.seen_unix_ms == last_look);
    present.flat_map(|it| &it.problem).filter(move |problem| is_shown(problem, last_look))
}

/// Looks at every topology. Call it each second.
pub fn advance(observed: &mut Observed, state: &ClusterState, unix_ms: u64) {
    for record in state.topologies.values() {
        date_counts(observed.history_of(&record.id), record, unix_ms);
        let found = find(record, state, observed, unix_ms);
        let Observed { histories, timeline, .. } = observed;
        let Some(history) = histories.get_mut(&record.id) else { continue };
        note_rollback(history, timeline);
        track(&mut history.problems, found, (timeline, &record.id), unix_ms);
    }
    track(
        &mut observed.cluster_problems,
        find_unreadable(state).collect(),
        (&mut observed.timeline, ""),
        unix_ms,
    );
}

fn date_counts(history: &mut History, record: &TopologyRecord, unix_ms: u64) {
    for component in &record.release.topology.graph.components {
        let (id, is_spout) = (&component.id, component.kind == Kind::Spout);
        let counts = history::figures_of(history, id).map(|figures| match is_spout {
            true => figures.output().emitted,
            false => figures.counters.get(LATE_TUPLES).copied().unwrap_or(0),
        });
        let (count, is_paused) = (counts.sum(), is_spout && record.status() != Status::Active);
        let dated = if is_spout { &mut history.emitted } else { &mut history.late };
        if is_paused || dated.get(id).map_or(is_spout || count > 0, |known| known.count != count) {
            dated.insert(id.clone(), DatedCount { count, unix_ms });
        }
    }
}

fn note_rollback(history: &mut History, timeline: &mut Timeline) {
    let mut executors = history.processes.iter().flat_map(|process| &process.executors);
    if let Some(figures) = executors.find_map(|executor| executor.checkpoints.as_ref())
        && figures.last_rollback_unix_ms > history.rollback_unix_ms
    {
        let text = format!("rolled back to its checkpoint, because {}", figures.last_rollback_cause);
        timeline.record(figures.last_rollback_unix_ms, EventKind::Rollback, &history.topology_id, &text);
        history.rollback_unix_ms = figures.last_rollback_unix_ms;
    }
}

fn track(
    tracked: &mut Vec<TrackedProblem>,
    found: Vec<Problem>,
    (timeline, topology_id): (&mut Timeline, &str),
    unix_ms: u64,
) {
    // Rollbacks and undone changes have events of their own.
    let has_events =
        |problem: &Problem| !matches!(problem.kind(), ProblemKind::RolledBack | ProblemKind::Undone);
    for problem in found {
        let problem = dated(problem, tracked, unix_ms);
        let earlier =
            tracked.extract_if(.., |it| it.problem.as_ref().is_some_and(|it| it.is_same_as(&problem))).next();
        let was_recorded = earlier.as_ref().is_some_and(|it| it.is_recorded);
        // One that is seen only once, such as a wait for a slot that is being freed, is not worth an event.
        let is_recorded =
            was_recorded || earlier.is_some() && has_events(&problem) && is_shown(&problem, unix_ms);
        if is_recorded && !was_recorded {
            timeline.record(problem.since_unix_ms, EventKind::Problem, topology_id, &problem.cause);
        }
        tracked.push(TrackedProblem { problem: Some(problem), seen_unix_ms: unix_ms, is_recorded });
    }
    tracked.retain(|TrackedProblem { problem, seen_unix_ms, is_recorded }| {
        let Some(problem) = problem else { return false };
        let is_over = unix_ms.abs_diff(*seen_unix_ms) >= gap_ms(problem.kind());
        if is_over && *is_recorded && problem.kind() != ProblemKind::Loss {
            let secs = seen_unix_ms.saturating_sub(problem.since_unix_ms) / 1000;
            let text = format!("over after {secs} s: {}", problem.cause.lines().next().unwrap_or_default());
            timeline.record(*seen_unix_ms, EventKind::Resolved, topology_id, &text);
        }
        !is_over
    });
}
