//! A topology's figures over a window, as the API gives them.

pub mod bottleneck;
pub mod history;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use gale_cluster::records::TopologyRecord;
use gale_model::checkpoints::is_checkpointed;
use gale_proto::v1::{
    ComponentMetrics, ExecutorMetrics, Figures, GetMetricsRequest, History, TopologyMetrics,
};

use super::health::tracking;
use super::observed::Observed;

/// The window that stands for "now".
const PRESENT_SECS: u64 = 10;

pub fn of(
    record: &TopologyRecord,
    observed: &Observed,
    request: &GetMetricsRequest,
    unix_ms: u64,
) -> TopologyMetrics {
    let empty = History::default();
    let history = observed.histories.get(&record.id).unwrap_or(&empty);
    let present = present(record, observed, unix_ms);
    let problems = Vec::from_iter(tracking::shown(history));
    let bottleneck = Some(bottleneck::find(&record.release.topology.graph, &present, &problems));
    let mut metrics = match request.window_secs {
        PRESENT_SECS => present,
        window_secs => over(record, observed, history, window_secs, unix_ms),
    };
    for component in metrics.components.iter_mut().filter(|_| request.with_points) {
        component.points = history::points(history, &component.component, unix_ms, metrics.span_ms);
    }
    if request.components_only {
        metrics.executors.clear();
    }
    TopologyMetrics { bottleneck, ..metrics }
}

/// The last ten seconds.
pub fn present(record: &TopologyRecord, observed: &Observed, unix_ms: u64) -> TopologyMetrics {
    let empty = History::default();
    over(record, observed, observed.histories.get(&record.id).unwrap_or(&empty), PRESENT_SECS, unix_ms)
}

fn over(
    record: &TopologyRecord,
    observed: &Observed,
    history: &History,
    window_secs: u64,
    unix_ms: u64,
) -> TopologyMetrics {
    let (mut totals, from) = history::window(history, record.submitted_unix_ms, unix_ms, window_secs);
    if totals.generation != record.generation() {
        totals.executors.clear();
    }
    let (topology, mut executors) = (&record.release.topology, Vec::new());
    let wants_time = topology.graph.components.iter().filter(|it| it.capabilities.event_time.is_some());
    let wants_time: HashSet<_> = wants_time.map(|component| &component.id).collect();
    let is_checkpointed = is_checkpointed(&topology.graph, &topology.config);
    for (index, worker) in record.workers().iter().enumerate() {
        let report = observed.attached(record, index);
        let process = report.and_then(|report| history::process(history, report));
        executors.extend(worker.executors.iter().map(|spec| {
            let live = process
                .and_then(|process| process.executors.iter().find(|live| live.first_task == spec.first_task));
            ExecutorMetrics {
                component: spec.component.clone(),
                first_task: spec.first_task,
                last_task: spec.last_task,
                figures: Some(totals.executors.remove(&spec.first_task).unwrap_or_default()),
                state: live.map_or(0, |live| live.state),
                call: live.map(|live| live.call.clone()).unwrap_or_default(),
                state_ms: live.map_or(0, |live| live.state_ms),
                worker: index as u32,
                uptime_secs: report.map_or(0, |report| super::summary::uptime_secs(report, unix_ms)),
                // A bolt that is still waiting for its first watermark must be seen to.
                watermark_ms: (live.and_then(|live| live.watermark_ms))
                    .or(wants_time.contains(&spec.component).then_some(i64::MIN)),
                state_keys: live.map_or(0, |live| live.state_keys),
                state_bytes: live.map_or(0, |live| live.state_bytes),
                overdue_tuples: live.map_or(0, |live| live.overdue_tuples),
                has_finished: live.is_some_and(|live| live.has_finished),
                // Also while that worker is away, so that readers can tell what kind of topology this is.
                checkpoints: (is_checkpointed && spec.first_task == 1)
                    .then(|| live.and_then(|live| live.checkpoints.clone()).unwrap_or_default()),
            }
        }));
    }
    executors.sort_by_key(|executor| executor.first_task);
    let mut components = Vec::from_iter(topology.graph.components.iter().map(|component| {
        let own = executors.iter().filter(|executor| executor.component == component.id);
        let own = Vec::from_iter(own.filter_map(|executor| executor.figures.as_ref()));
        ComponentMetrics {
            component: component.id.clone(),
            figures: Some(totals.components.remove(&component.id).unwrap_or_default()),
            capacity: own.iter().map(|figures| figures.busy()).fold(0.0, f64::max),
            skew: skew(&own),
            points: Vec::new(),
        }
    }));
    components.sort_by(|a, b| a.component.cmp(&b.component));
    let span_ms = unix_ms.saturating_sub(from);
    TopologyMetrics { topology_id: record.id.clone(), span_ms, components, executors, bottleneck: None }
}

fn skew(executors: &[&Figures]) -> f64 {
    let loads = executors.iter().map(|figures| figures.handled() as f64);
    loads.clone().fold(0.0, f64::max) * executors.len() as f64 / loads.sum::<f64>().max(1.0)
}
