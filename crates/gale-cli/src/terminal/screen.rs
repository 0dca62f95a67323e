//! One topology as `gale top` shows it.

use std::cmp::Reverse;

use gale_cluster::server::host_and_port;
use gale_cluster::state_figures::StateFigures;
use gale_proto::figures::duration_text;
use gale_proto::v1::{
    ComponentMetrics, ExecutorMetrics, ExecutorState, Figures, TopologyMetrics, TopologySummary,
};
use serde_json::{Value, json};

use super::{printable, state};
use crate::show::{self, table_lines};

const LISTED_EXECUTORS: usize = 20;

pub struct Screen {
    pub summary: TopologySummary,
    pub metrics: TopologyMetrics,
    pub state: StateFigures,
}

impl Screen {
    pub fn text(&self, lists_all: bool) -> String {
        let Self { summary, metrics, state: kept } = self;
        let mut lines = vec![format!("{}, over the last {} s", summary.name, metrics.span_ms.div_ceil(1000))];
        let problems = Vec::from_iter(summary.health.iter().map(|it| show::problem(&summary.name, it)));
        lines.extend(problems.iter().flat_map(|text| text.lines()).map(str::to_owned));
        lines.extend(metrics.bottleneck.iter().map(|bottleneck| bottleneck.text.clone()));
        lines.extend(state::checkpoint_lines(kept));
        for (is_bad_record, what) in [(false, "error"), (true, "bad record")] {
            let latest = summary.errors.iter().rfind(|error| error.is_bad_record == is_bad_record);
            lines.extend(latest.map(|it| {
                format!("Latest {what}, in `{}` at {}: {}", it.component, show::time(it.unix_ms), it.message)
            }));
        }
        lines.push(String::new());
        let heading =
            ["Component", "In/s", "Out/s", "Acked/s", "Failed/s", "p50", "p99", "Busy", "Blocked", "Skew"];
        let rows = metrics.components.iter().map(|component| self.component_row(component));
        lines.extend(table_lines(heading, 1.., rows));
        lines.push(String::new());
        if !kept.components.is_empty() {
            lines.extend(table_lines(state::HEADING, 2.., kept.components.iter().map(state::row)));
            lines.push(String::new());
        }
        let mut executors = Vec::from_iter(&metrics.executors);
        let left_out = if lists_all { 0 } else { executors.len().saturating_sub(LISTED_EXECUTORS) };
        executors
            .sort_by_key(|executor| Reverse((executor.state() == ExecutorState::Busy, executor.state_ms)));
        executors.truncate(executors.len() - left_out);
        executors.sort_by_key(|executor| executor.first_task);
        let heading = ["Executor", "Worker", "Now", "For", "Tuples/s", "Busy", "Blocked"];
        let rows = executors.into_iter().map(|executor| self.executor_row(executor));
        lines.extend(table_lines(heading, 3.., rows));
        lines.extend((left_out > 0).then(|| format!("and {left_out} more; see --all")));
        Vec::from_iter(lines.iter().map(|line| printable(line))).join("\n")
    }

    fn component_row(&self, component: &ComponentMetrics) -> [String; 10] {
        let figures = component.figures.clone().unwrap_or_default();
        let lacks_trees = self.state.checkpointed && figures.inputs.is_empty();
        let shown = |cell: Option<String>| cell.filter(|_| !lacks_trees).unwrap_or("-".to_owned());
        let latency = |share| shown(figures.latency_quantile(share).map(duration_text));
        [
            component.component.clone(),
            self.rate(figures.input().executed),
            self.rate(figures.output().emitted),
            shown(Some(self.rate(figures.acked()))),
            self.rate(figures.failed()),
            latency(0.5),
            latency(0.99),
            percent(figures.busy()),
            percent(figures.blocked()),
            format!("{:.1}", component.skew),
        ]
    }

    fn executor_row(&self, executor: &ExecutorMetrics) -> [String; 7] {
        let figures = executor.figures.clone().unwrap_or_default();
        let now = match (state(executor), &*executor.call) {
            (state, "") => state.to_owned(),
            ("busy", call) => format!("in {call}"),
            (state, call) => format!("{state} in {call}"),
        };
        [
            format!("{} [{}-{}]", executor.component, executor.first_task, executor.last_task),
            self.worker(executor),
            now,
            format!("{:.1} s", executor.state_ms as f64 / 1000.0),
            self.rate(figures.handled()),
            percent(figures.busy()),
            percent(figures.blocked()),
        ]
    }

    fn worker(&self, executor: &ExecutorMetrics) -> String {
        let worker = self.summary.workers.get(executor.worker as usize);
        worker.map(|worker| host_and_port(&worker.host, worker.port as u16)).unwrap_or_default()
    }

    fn rate(&self, count: u64) -> String {
        let rate = count as f64 * 1000.0 / self.metrics.span_ms.max(1) as f64;
        format!("{rate:.*}", usize::from(count > 0 && rate < 10.0))
    }

    pub fn json(&self) -> Value {
        let components = self.metrics.components.iter().map(|component| {
            let mut figures = figures_json(&component.figures);
            (figures["capacity"], figures["skew"]) = (component.capacity.into(), component.skew.into());
            figures["state"] = self.state.components.get(&component.component).map(state::state_json).into();
            (&component.component, figures)
        });
        let executors = self.metrics.executors.iter().map(|executor| {
            json!({
                "component": executor.component,
                "tasks": [executor.first_task, executor.last_task],
                "worker": self.worker(executor),
                "state": state(executor),
                "call": Some(&executor.call).filter(|call| !call.is_empty()),
                "state_ms": executor.state_ms,
                "figures": figures_json(&executor.figures),
            })
        });
        let bottleneck = self.metrics.bottleneck.clone().unwrap_or_default();
        json!({
            "name": self.summary.name,
            "span_ms": self.metrics.span_ms,
            "bottleneck": Some(bottleneck.component).filter(|component| !component.is_empty()),
            "verdict": bottleneck.text,
            "health": show::problems_json(&self.summary.health),
            "checkpointed": self.state.checkpointed,
            "checkpoints": self.state.checkpoints.as_ref().map(state::checkpoints_json),
            "components": Value::from_iter(components),
            "executors": Value::from_iter(executors),
        })
    }
}

fn figures_json(figures: &Option<Figures>) -> Value {
    let figures = figures.clone().unwrap_or_default();
    let (input, output) = (figures.input(), figures.output());
    let histograms = figures.histograms.iter().map(|(name, values)| {
        (name, json!({"count": values.count, "sum": values.sum, "p50": values.quantile(0.5), "p99": values.quantile(0.99)}))
    });
    json!({
        "executed": input.executed,
        "emitted": output.emitted,
        "transferred": output.transferred,
        "acked": figures.acked(),
        "failed": figures.failed(),
        "timed_out": figures.timed_out,
        "lost": figures.lost,
        "busy": figures.busy(),
        "blocked": figures.blocked(),
        "complete_secs": output.complete.and_then(|mean| mean.get()),
        "execute_secs": input.execute.and_then(|mean| mean.get()),
        "process_secs": input.process.and_then(|mean| mean.get()),
        "p50_secs": figures.latency_quantile(0.5),
        "p99_secs": figures.latency_quantile(0.99),
        "counters": figures.counters,
        "gauges": figures.gauges,
        "histograms": Value::from_iter(histograms),
    })
}

fn state(executor: &ExecutorMetrics) -> &'static str {
    match executor.state() {
        ExecutorState::Unspecified => "not reporting",
        ExecutorState::Idle => "idle",
        ExecutorState::Busy => "busy",
        ExecutorState::Blocked => "blocked",
    }
}

fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}
