//! What the API shows of the cluster, and what is wrong with it in words.

use std::collections::HashMap;

use gale_cluster::records::{ClusterState, TopologyRecord, TopologyState};
use gale_cluster::resources::Resources;
use gale_cluster::server::host_and_port;
use gale_model::settings::TopologySettings;
use gale_proto::v1::{SupervisorSummary, TopologyStatus, TopologySummary, WorkerReport, WorkerSummary};

use super::Now;
use super::metrics::history;
use super::observed::Observed;
use super::scheduler::{Demand, FreeSlots, must_leave, place_anew, request};

pub fn of(record: &TopologyRecord, state: &ClusterState, observed: &Observed, now: Now) -> TopologySummary {
    let status = match record.state {
        _ if record.transition.is_some() => TopologyStatus::Rebalancing,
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
        (0..record.workers().len()).flat_map(|worker| worker_problems(record, worker, state, observed)),
    );
    problems.extend(stuck_checkpoint(record, observed, now));
    if let Some(cause) = observed.missing_packages.get(&record.release.package) {
        problems.push(format!("nimbus has lost its code: {cause}; submit it again"));
    }
    let stuck = record.workers().iter().any(|worker| must_leave(state, worker))
        && place_anew(state, record).is_none();
    if stuck {
        problems.push(
            "it cannot leave a drained host or a withdrawn slot, since there is no room elsewhere".to_owned(),
        );
    }
    let totals = observed.totals(record);
    TopologySummary {
        id: record.id.clone(),
        name: record.name().to_owned(),
        status: status.into(),
        owner: record.owner.clone(),
        uptime_secs: now.unix_ms.saturating_sub(record.submitted_unix_ms) / 1000,
        tasks: executors.last().map_or(0, |executor| executor.last_task),
        executors: executors.len() as u32,
        workers: workers(record, observed, now),
        problems,
        components: totals.components.into_values().collect(),
        errors: observed.histories.get(&record.id).map(history::errors).unwrap_or_default(),
        losses: totals.losses,
        running_ms: totals.running_ms,
        stuck,
        undone: record.undone.clone().unwrap_or_default(),
        ..Default::default()
    }
}

fn workers(record: &TopologyRecord, observed: &Observed, now: Now) -> Vec<WorkerSummary> {
    let summaries = record.workers().iter().enumerate().map(|(index, worker)| {
        let report = observed.attached(record, index);
        let Resources { cpu_percent, memory_mb } = request(&record.release, &worker.executors);
        WorkerSummary {
            supervisor_id: worker.supervisor.clone(),
            host: worker.host.clone(),
            port: worker.port.into(),
            executors: worker.executors.len() as u32,
            pid: report.map_or(0, |report| report.pid),
            phase: report.map_or(0, |report| report.phase),
            restarts: observed.slot(record, index).map_or(0, |slot| slot.restarts),
            uptime_secs: report.map_or(0, |report| uptime_secs(report, now.unix_ms)),
            cpu_percent,
            memory_mb,
        }
    });
    summaries.collect()
}

/// A worker that is too old to say when it started has none.
pub fn uptime_secs(report: &WorkerReport, unix_ms: u64) -> u64 {
    let started = Some(report.started_unix_us / 1000).filter(|&started| started > 0);
    started.map_or(0, |started| unix_ms.saturating_sub(started) / 1000)
}

/// The message timeout is how long the user expects any tuple to take, and so a barrier.
fn stuck_checkpoint(record: &TopologyRecord, observed: &Observed, now: Now) -> Option<String> {
    let history = observed.histories.get(&record.id)?;
    let reports = (0..record.workers().len()).filter_map(|worker| observed.attached(record, worker));
    let mut executors =
        reports.filter_map(|report| history::process(history, report)).flat_map(|it| &it.executors);
    let since = executors.find_map(|executor| executor.checkpoints.as_ref())?.pending_since_unix_ms;
    let limit = TopologySettings::read(&record.release.topology.config).ok()?.message_timeout;
    (since > 0 && u128::from(now.unix_ms.saturating_sub(since)) > limit.as_millis()).then(|| {
        format!("a checkpoint has been under way for over {limit:?}: a bolt is stuck or holds tuples, or the state store is slow")
    })
}

fn shortage(record: &TopologyRecord, demand: &Demand, state: &ClusterState) -> Option<String> {
    let (held, wanted) = (record.workers().len(), demand.workers);
    // With room for more, it is about to get it.
    if held >= wanted || place_anew(state, record).is_some_and(|possible| possible.len() >= wanted) {
        return None;
    }
    let cause = if state.supervisors.is_empty() {
        "no supervisor is running; start `gale supervisor`".to_owned()
    } else if FreeSlots::new(state, record, |_| true).free_slots() >= wanted {
        let asked = demand.resources;
        format!("the supervisors have no room for the {asked} that it asks for; see `gale hosts`")
    } else if !record.shunned.is_empty() {
        "it avoids the slots in which it could not start, until `gale rebalance`".to_owned()
    } else {
        "too few slots are free; start another supervisor, or add to supervisor.slots.ports".to_owned()
    };
    Some(format!("waiting for slots, with {held} of {wanted} workers: {cause}"))
}

fn worker_problems(
    record: &TopologyRecord,
    index: usize,
    state: &ClusterState,
    observed: &Observed,
) -> Vec<String> {
    let (worker, report) = (&record.workers()[index], observed.attached(record, index));
    let from_outside = match (state.supervisors.contains_key(&worker.supervisor), report) {
        (true, _) => observed.slot(record, index).map_or("", |slot| &slot.failure),
        (false, Some(_)) => "runs on, but its supervisor is down",
        (false, None) => "is lost, and its supervisor too",
    };
    let own = report.into_iter().flat_map(|report| &report.problems).map(String::as_str);
    let problems = own.chain([from_outside]).filter(|problem| !problem.is_empty());
    problems.map(|problem| format!("worker {} {problem}", host_and_port(&worker.host, worker.port))).collect()
}

pub fn cluster_problems(state: &ClusterState) -> Vec<String> {
    let unreadable = state.unreadable.iter();
    unreadable.map(|(key, cause)| format!("the record `{key}` cannot be read: {cause}")).collect()
}

pub fn supervisors(state: &ClusterState, now: Now) -> Vec<SupervisorSummary> {
    let mut requests: HashMap<&str, Vec<Resources>> = HashMap::new();
    for record in state.topologies.values() {
        for worker in record.workers() {
            requests.entry(&worker.supervisor).or_default().push(request(&record.release, &worker.executors));
        }
    }
    let summaries = state.supervisors.values().map(|supervisor| {
        let of_workers = requests.remove(&*supervisor.id).unwrap_or_default();
        let requested: Resources = of_workers.iter().copied().sum();
        SupervisorSummary {
            id: supervisor.id.clone(),
            host: supervisor.host.clone(),
            port: supervisor.port.into(),
            platform: supervisor.platform.clone(),
            slots: supervisor.slots.iter().map(|&port| port.into()).collect(),
            workers: of_workers.len() as u32,
            drained: state.drained.covers(supervisor),
            cpu_percent: supervisor.capacity.cpu_percent,
            cpu_percent_requested: requested.cpu_percent,
            memory_mb: supervisor.capacity.memory_mb,
            memory_mb_requested: requested.memory_mb,
            version: supervisor.about.version.clone(),
            uptime_secs: supervisor.about.uptime_secs(now.unix_ms),
        }
    });
    summaries.collect()
}
