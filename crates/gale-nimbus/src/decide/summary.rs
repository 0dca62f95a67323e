//! What the API shows of the cluster, and what is wrong with it in words.

use gale_cluster::records::{ClusterState, TopologyRecord, TopologyState};
use gale_cluster::server::host_and_port;
use gale_proto::v1::{SupervisorSummary, TopologyStatus, TopologySummary, WorkerSummary};

use super::Now;
use super::observed::Observed;
use super::scheduler::{Demand, Vacancies};

pub fn of(record: &TopologyRecord, state: &ClusterState, observed: &Observed, now: Now) -> TopologySummary {
    let status = match record.state {
        TopologyState::Active => TopologyStatus::Active,
        TopologyState::Inactive => TopologyStatus::Inactive,
        TopologyState::Killed { .. } => TopologyStatus::Killed,
    };
    let demand = Demand::of(&record.release);
    let executors = demand.as_ref().map_or(&[][..], |demand| &demand.executors);
    let mut problems = Vec::from_iter(match &demand {
        Ok(demand) => shortage(record, demand, state),
        Err(error) => Some(format!("it cannot be scheduled: {error}")),
    });
    problems.extend(
        (0..record.workers().len()).filter_map(|worker| worker_problem(record, worker, state, observed)),
    );
    if let Some(cause) = observed.missing_packages.get(&record.release.package) {
        problems.push(format!("nimbus has lost its code: {cause}; submit it again"));
    }
    let totals = observed.totals(record);
    let mut errors: Vec<_> = totals.errors.into_values().flatten().collect();
    errors.sort_by_key(|error| error.unix_ms);
    TopologySummary {
        id: record.id.clone(),
        name: record.name().to_owned(),
        status: status.into(),
        owner: record.owner.clone(),
        uptime_secs: now.unix_ms.saturating_sub(record.submitted_unix_ms) / 1000,
        tasks: executors.last().map_or(0, |executor| executor.last_task),
        executors: executors.len() as u32,
        workers: workers(record, observed),
        problems,
        components: totals.components.into_values().collect(),
        errors,
        losses: totals.losses,
        running_ms: totals.running_ms,
        ..Default::default()
    }
}

fn workers(record: &TopologyRecord, observed: &Observed) -> Vec<WorkerSummary> {
    let summaries = record.workers().iter().enumerate().map(|(index, worker)| {
        let report = observed.attached(record, index);
        WorkerSummary {
            supervisor_id: worker.supervisor.clone(),
            host: worker.host.clone(),
            port: worker.port.into(),
            executors: worker.executors.len() as u32,
            pid: report.map_or(0, |report| report.pid),
            phase: report.map_or(0, |report| report.phase),
            restarts: observed.slot(record, index).map_or(0, |slot| slot.restarts),
        }
    });
    summaries.collect()
}

fn shortage(record: &TopologyRecord, demand: &Demand, state: &ClusterState) -> Option<String> {
    let (held, wanted) = (record.workers().len(), demand.workers);
    // With room for all, it is about to get it.
    if held >= wanted || held + Vacancies::new(state).count(demand) >= wanted {
        return None;
    }
    let cause = if state.supervisors.is_empty() {
        "no supervisor is running; start `gale supervisor`"
    } else {
        "too few slots are free; start another supervisor, or add to supervisor.slots.ports"
    };
    Some(format!("waiting for slots, with {held} of {wanted} workers: {cause}"))
}

fn worker_problem(
    record: &TopologyRecord,
    index: usize,
    state: &ClusterState,
    observed: &Observed,
) -> Option<String> {
    let worker = &record.workers()[index];
    let problem = if state.supervisors.contains_key(&worker.supervisor) {
        observed.slot(record, index).map(|slot| &*slot.failure).filter(|failure| !failure.is_empty())?
    } else if observed.attached(record, index).is_some() {
        "runs on, but its supervisor is down"
    } else {
        "is lost, and its supervisor too"
    };
    Some(format!("worker {} {problem}", host_and_port(&worker.host, worker.port)))
}

pub fn cluster_problems(state: &ClusterState) -> Vec<String> {
    let unreadable = state.unreadable.iter();
    unreadable.map(|(key, cause)| format!("the record `{key}` cannot be read: {cause}")).collect()
}

pub fn supervisors(state: &ClusterState) -> Vec<SupervisorSummary> {
    let assigned = || state.topologies.values().flat_map(|record| record.workers());
    let summaries = state.supervisors.values().map(|supervisor| SupervisorSummary {
        id: supervisor.id.clone(),
        host: supervisor.host.clone(),
        port: supervisor.port.into(),
        platform: supervisor.platform.clone(),
        slots: supervisor.slots.iter().map(|&port| port.into()).collect(),
        workers: assigned().filter(|worker| worker.supervisor == supervisor.id).count() as u32,
    });
    summaries.collect()
}
