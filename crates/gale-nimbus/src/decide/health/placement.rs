//! Problems with a topology's slots and workers, and those that its workers report.

use gale_cluster::records::{ClusterState, TopologyRecord};
use gale_cluster::server::host_and_port;
use gale_model::settings::TopologySettings;
use gale_proto::v1::{Problem, ProblemKind};

use crate::decide::observed::Observed;
use crate::decide::scheduler::{Demand, FreeSlots, must_leave, place_anew};

pub fn find(record: &TopologyRecord, state: &ClusterState, observed: &Observed) -> Vec<Problem> {
    let mut problems = match Demand::of(&record.release) {
        Ok(demand) => {
            Vec::from_iter(shortage(record, &demand, state).into_iter().chain(surplus(record, &demand)))
        }
        Err(error) => vec![no_room(format!("it cannot be scheduled: {error}"), "Submit it again.")],
    };
    if problems.iter().all(|problem| !problem.is_error()) && cannot_leave(record, state) {
        let cause = "it cannot leave a drained host or a withdrawn slot, since there is no room elsewhere";
        problems.push(no_room(cause.to_owned(), "Start another supervisor, or run `gale drain --undo`."));
    }
    for problem in (0..record.workers().len()).flat_map(|worker| of_worker(record, worker, state, observed)) {
        // Each worker reports an outage of the same service.
        match problems.iter_mut().find(|known| known.is_same_as(&problem)) {
            Some(known) => known.since_unix_ms = known.since_unix_ms.min(problem.since_unix_ms),
            None => problems.push(problem),
        }
    }
    if let Some(cause) = observed.missing_packages.get(&record.release.package) {
        problems.push(Problem::new(ProblemKind::PackageLost, format!("nimbus has lost its code: {cause}")));
    }
    problems
}

/// Whether it should leave a slot, and has no room elsewhere.
pub fn cannot_leave(record: &TopologyRecord, state: &ClusterState) -> bool {
    record.workers().iter().any(|worker| must_leave(state, worker)) && place_anew(state, record).is_none()
}

fn no_room(cause: String, remedy: &str) -> Problem {
    Problem { remedy: remedy.to_owned(), ..Problem::new(ProblemKind::NoRoom, cause) }
}

fn shortage(record: &TopologyRecord, demand: &Demand, state: &ClusterState) -> Option<Problem> {
    let (held, wanted) = (record.workers().len(), demand.workers);
    // With room for more, it is about to get it.
    if held >= wanted || place_anew(state, record).is_some_and(|possible| possible.len() >= wanted) {
        return None;
    }
    let (cause, remedy) = if state.supervisors.is_empty() {
        ("no supervisor is running".to_owned(), "Start `gale supervisor`.")
    } else if FreeSlots::new(state, record, |_| true).free_slots() >= wanted {
        let cause = format!("the supervisors have no room for the {} that it asks for", demand.resources);
        (cause, "Ask for less, or start another supervisor; see `gale hosts`.")
    } else if !record.shunned.is_empty() {
        let cause = "it avoids the slots in which it could not start";
        (cause.to_owned(), "Mend those hosts, and run `gale rebalance`.")
    } else {
        ("too few slots are free".to_owned(), "Start another supervisor, or add to supervisor.slots.ports.")
    };
    Some(no_room(format!("waiting for slots, with {held} of {wanted} workers: {cause}"), remedy))
}

fn surplus(record: &TopologyRecord, demand: &Demand) -> Option<Problem> {
    let (asked, most) =
        (TopologySettings::read(&record.release.topology.config).ok()?.workers, demand.workers);
    let cause = || format!("it asks for {asked} workers, but has executors for only {most}");
    (asked as usize > most).then(|| Problem::new(ProblemKind::FewerWorkers, cause()))
}

fn of_worker(
    record: &TopologyRecord,
    index: usize,
    state: &ClusterState,
    observed: &Observed,
) -> Vec<Problem> {
    let (worker, report) = (&record.workers()[index], observed.attached(record, index));
    let address = host_and_port(&worker.host, worker.port);
    let problem = |kind, what: &str| Problem::new(kind, format!("worker {address} {what}")).at(&address);
    let failure = observed.slot(record, index).map(|slot| &slot.failure).filter(|it| !it.is_empty());
    let from_outside = match (state.supervisors.contains_key(&worker.supervisor), report, failure) {
        (false, Some(_), _) => {
            Some(problem(ProblemKind::WorkerUnsupervised, "runs on, but its supervisor is down"))
        }
        (false, None, _) => Some(problem(ProblemKind::WorkerFailed, "is lost, and its supervisor too")),
        (true, _, Some(failure)) => Some(problem(ProblemKind::WorkerFailed, failure)),
        (true, None, None) => Some(problem(ProblemKind::WorkerSilent, "does not report to nimbus")),
        (true, Some(_), None) => None,
    };
    let typed = report.into_iter().flat_map(|report| report.health.iter().cloned());
    let untyped = report.into_iter().flat_map(|report| &report.problems);
    typed.chain(untyped.map(|what| problem(ProblemKind::Unspecified, what))).chain(from_outside).collect()
}
