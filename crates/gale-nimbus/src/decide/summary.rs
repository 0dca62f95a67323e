//! What the API shows of a topology.

use gale_cluster::records::{ClusterState, FIRST, TopologyRecord, TopologyState};
use gale_cluster::resources::Resources;
use gale_proto::figures::Additive;
use gale_proto::v1::{
    ComponentCounts, History, ProcessFigures, TopologyStatus, TopologySummary, WorkerReport, WorkerSummary,
};

use super::metrics::history;
use super::observed::Observed;
use super::scheduler::{Demand, request};
use super::{Now, health};

pub fn of(record: &TopologyRecord, state: &ClusterState, observed: &Observed, now: Now) -> TopologySummary {
    let status = match record.state {
        _ if record.transition.is_some() => TopologyStatus::Rebalancing,
        TopologyState::Active => TopologyStatus::Active,
        TopologyState::Inactive => TopologyStatus::Inactive,
        TopologyState::Killed { .. } => TopologyStatus::Killed,
    };
    let demand = Demand::of(&record.release);
    let executors = demand.as_ref().map_or(&[][..], |demand| &demand.executors);
    let (empty, health) = (History::default(), health::of(record, state, observed, now.unix_ms));
    let history = observed.histories.get(&record.id).unwrap_or(&empty);
    TopologySummary {
        id: record.id.clone(),
        name: record.name().to_owned(),
        status: status.into(),
        owner: record.owner.clone(),
        uptime_secs: now.unix_ms.saturating_sub(record.submitted_unix_ms) / 1000,
        tasks: executors.last().map_or(0, |executor| executor.last_task),
        executors: executors.len() as u32,
        workers: workers(record, observed, history, now),
        problems: health::errors_in_words(&health),
        health,
        components: counts(record, history),
        errors: history::errors(history),
        losses: history.losses.iter().filter(|it| !it.is_cleared).map(|it| it.reason.clone()).collect(),
        running_ms: history.running_ms,
        stuck: health::cannot_leave(record, state),
        undone: record.undone.clone().unwrap_or_default(),
        ..Default::default()
    }
}

/// Those of the components that have reported, in order of id.
fn counts(record: &TopologyRecord, history: &History) -> Vec<ComponentCounts> {
    let mut all = Vec::from_iter(record.release.topology.graph.components.iter().filter_map(|component| {
        let mut total = None;
        for figures in history::figures_of(history, &component.id) {
            let new = || ComponentCounts { component: component.id.clone(), ..Default::default() };
            let (total, output) = (total.get_or_insert_with(new), figures.output());
            total.emitted.add(&output.emitted);
            total.transferred.add(&output.transferred);
            total.executed.add(&figures.input().executed);
            total.acked.add(&figures.acked());
            total.failed.add(&figures.failed());
        }
        total
    }));
    all.sort_by(|a, b| a.component.cmp(&b.component));
    all
}

fn workers(record: &TopologyRecord, observed: &Observed, history: &History, now: Now) -> Vec<WorkerSummary> {
    let summaries = record.workers().iter().enumerate().map(|(index, worker)| {
        let report = observed.attached(record, index);
        let Resources { cpu_percent, memory_mb } = request(&record.release, &worker.executors);
        // Nimbus hears only of processes that get far enough to report, and a supervisor only of the present epoch.
        let is_own =
            |it: &&ProcessFigures| (it.generation, it.worker as usize) == (record.generation(), index);
        let heard = history.processes.iter().find(is_own).map_or(0, |process| process.predecessors);
        let started = observed.slot(record, index).map_or(0, |slot| slot.restarts);
        WorkerSummary {
            supervisor_id: worker.supervisor.clone(),
            host: worker.host.clone(),
            port: worker.port.into(),
            executors: worker.executors.len() as u32,
            pid: report.map_or(0, |report| report.pid),
            phase: report.map_or(0, |report| report.phase),
            restarts: heard.max(started + (worker.epoch - FIRST) as u32),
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
