//! Which series there are.

use std::collections::{BTreeMap, HashMap};

use gale_cluster::server::host_and_port;
use gale_proto::v1::{
    ExecutorState, Figures, NimbusSummary, Problem, SupervisorSummary, TopologyStatus, WorkerPhase,
};

use super::TopologyScrape;
use super::exposition::{Exposition, Labels};
use crate::{SpoutLag, StateFigures};

/// Each of Prometheus's buckets is four times as wide as the last.
const BUCKET_STEP: i32 = 16;

/// From about a microsecond to 64 seconds.
fn latency_buckets() -> impl Iterator<Item = i32> {
    (-10..=3).map(|power| power * BUCKET_STEP - 1)
}

/// Each ends a little above a power of four, since users record round numbers and a bound is inclusive.
fn user_buckets() -> impl Iterator<Item = i32> {
    (-7..=12).map(|power| power * BUCKET_STEP)
}

pub fn cluster(out: &mut Exposition, nimbuses: &[NimbusSummary], supervisors: &[SupervisorSummary]) {
    let none = Labels::default();
    out.gauge(("gale_nimbuses", "Nimbuses that are up, the leader included."), &none, nimbuses.len() as f64);
    out.gauge(("gale_supervisors", "Supervisors that are up."), &none, supervisors.len() as f64);
    for nimbus in nimbuses {
        let labels = none.with("nimbus", &nimbus.address);
        out.gauge(("gale_nimbus_leading", "Whether this nimbus leads."), &labels, nimbus.leading.into());
    }
    for it in supervisors {
        let labels = none.with("supervisor", &host_and_port(&it.host, it.port as u16));
        let cores = |percent: u64| percent as f64 / 100.0;
        let bytes = |megabytes: u64| megabytes as f64 * 1_048_576.0;
        let (cpu, memory) = (cores(it.cpu_percent_requested), bytes(it.memory_mb_requested));
        let mut gauge = out.gauges(&labels);
        gauge("gale_supervisor_slots", "Slots that it offers.", it.slots.len() as f64);
        gauge("gale_supervisor_free_slots", "Slots that can take a worker now.", it.free_slots.into());
        gauge("gale_supervisor_workers", "Workers that are assigned to it.", it.workers.into());
        gauge("gale_supervisor_drained", "Whether it is to have no workers.", it.drained.into());
        gauge("gale_supervisor_cpu_cores", "CPU that it offers.", cores(it.cpu_percent));
        gauge("gale_supervisor_requested_cpu_cores", "CPU that its workers ask for.", cpu);
        gauge("gale_supervisor_memory_bytes", "Memory that it offers.", bytes(it.memory_mb));
        gauge("gale_supervisor_requested_memory_bytes", "Memory that its workers ask for.", memory);
    }
}

/// Causes are users' text without bounds, so they are no label. Problems that differ only there share a series.
pub fn problems(out: &mut Exposition, labels: &Labels, problems: &[Problem]) {
    let by_labels: BTreeMap<_, _> =
        problems.iter().map(|it| ((it.kind, &it.component, &it.address), it)).collect();
    for it in by_labels.into_values() {
        let labels = labels.with("kind", &it.kind_name()).with("severity", it.severity());
        let labels = labels.with("component", &it.component).with("address", &it.address);
        let start = ("gale_problem_start_timestamp_seconds", "Since when a problem has lasted.");
        out.gauge(start, &labels, it.since_unix_ms as f64 / 1000.0);
    }
}

pub fn topology(out: &mut Exposition, reading: &TopologyScrape) {
    let TopologyScrape { summary, totals, recent, lag } = reading;
    let state = StateFigures::of(&recent.executors);
    out.scope.clone_from(&summary.id);
    let labels = Labels::default().with("topology", &summary.name);
    let about = labels.with("id", &summary.id).with("owner", &summary.owner);
    out.gauge(("gale_topology_info", "Always 1."), &about, 1.0);
    problems(out, &labels, &summary.health);
    let errors = summary.problems.len();
    let is_active = summary.status() == TopologyStatus::Active;
    for (name, help, value) in [
        ("gale_topology_active", "Whether its spouts are meant to run.", is_active.into()),
        ("gale_topology_uptime_seconds", "Time since it was submitted.", summary.uptime_secs as f64),
        ("gale_topology_problems", "Things that keep it from running as asked.", errors as f64),
        ("gale_topology_losses", "Reasons why its results may be incomplete.", summary.losses.len() as f64),
        ("gale_topology_workers", "Workers that are assigned to it.", summary.workers.len() as f64),
        ("gale_topology_executors", "Its executors.", summary.executors.into()),
    ] {
        out.gauge((name, help), &labels, value);
    }
    for worker in &summary.workers {
        let labels = labels.with("worker", &host_and_port(&worker.host, worker.port as u16));
        let runs = worker.phase() == WorkerPhase::Running;
        let restarts = worker.restarts.into();
        let mut gauge = out.gauges(&labels);
        gauge("gale_worker_running", "Whether it has opened its tasks, and reports.", runs.into());
        gauge("gale_worker_restarts", "Restarts since the executors were last dealt.", restarts);
    }
    for component in &totals.components {
        let labels = labels.with("component", &component.component);
        // Until it has reported, a bolt would look like a spout.
        let reported = component.figures.iter().filter(|figures| figures.elapsed_ns > 0);
        reported.for_each(|figures| counts(out, &labels, figures, !state.checkpointed));
    }
    super::state::series(out, &labels, &state);
    present_state(out, &labels, reading);
    lag.iter().for_each(|spout| kafka(out, &labels.with("component", &spout.component), spout));
}

fn counts(out: &mut Exposition, labels: &Labels, figures: &Figures, tracks_trees: bool) {
    let is_spout = figures.inputs.is_empty();
    for output in &figures.outputs {
        let labels = labels.with("stream", &output.stream);
        out.counter(("gale_emitted_total", "Calls to emit."), &labels, output.emitted as f64);
        out.counter(("gale_transferred_total", "Copies sent to tasks."), &labels, output.transferred as f64);
        if is_spout && tracks_trees {
            let acked = ("gale_spout_acked_total", "Trees that were completed.");
            out.counter(acked, &labels, output.acked as f64);
        }
    }
    for input in &figures.inputs {
        let labels = labels.with("source", &input.component).with("stream", &input.stream);
        out.counter(("gale_bolt_executed_total", "Calls of execute."), &labels, input.executed as f64);
        out.counter(("gale_bolt_acked_total", "Inputs that it acked."), &labels, input.acked as f64);
        out.counter(("gale_bolt_failed_total", "Inputs that it failed."), &labels, input.failed as f64);
    }
    if is_spout {
        let by_bolt = figures.failed().saturating_sub(figures.timed_out).saturating_sub(figures.lost);
        for (cause, count) in [("bolt", by_bolt), ("timeout", figures.timed_out), ("lost", figures.lost)] {
            let failed = ("gale_spout_failed_total", "Trees that failed.");
            out.counter(failed, &labels.with("cause", cause), count as f64);
        }
    }
    let Figures { elapsed_ns, busy_ns, blocked_ns, .. } = *figures;
    for (name, help, nanoseconds) in [
        ("gale_elapsed_seconds_total", "Time for which its executors have run, summed.", elapsed_ns),
        ("gale_busy_seconds_total", "Time inside the component's calls.", busy_ns),
        ("gale_blocked_seconds_total", "Time spent waiting for subscribers or open trees.", blocked_ns),
    ] {
        out.counter((name, help), labels, nanoseconds as f64 / 1e9);
    }
    let latency = match is_spout {
        true => ("gale_spout_complete_latency_seconds", "From emit to ack."),
        false => ("gale_bolt_execute_latency_seconds", "Time inside execute."),
    };
    if !is_spout || tracks_trees {
        out.histogram(latency, labels, &figures.latency.clone().unwrap_or_default(), latency_buckets());
    }
    for (name, &count) in &figures.counters {
        let metric = ("gale_user_total", "A component's own counter.");
        out.counter(metric, &labels.with("name", name), count as f64);
    }
    for (name, &value) in &figures.gauges {
        let metric = ("gale_user_value", "A component's own gauge, summed over its tasks.");
        out.gauge(metric, &labels.with("name", name), value);
    }
    for (name, values) in &figures.histograms {
        let metric = ("gale_user_observations", "A component's own histogram.");
        out.histogram(metric, &labels.with("name", name), values, user_buckets());
    }
}

fn present_state(out: &mut Exposition, labels: &Labels, reading: &TopologyScrape) {
    let TopologyScrape { summary, recent, .. } = reading;
    let mut longest_call_ms = HashMap::new();
    for executor in recent.executors.iter().filter(|executor| executor.state() == ExecutorState::Busy) {
        let longest = longest_call_ms.entry(&executor.component).or_default();
        *longest = executor.state_ms.max(*longest);
    }
    let last_error_ms: HashMap<_, _> =
        summary.errors.iter().map(|error| (&error.component, error.unix_ms)).collect();
    for it in &recent.components {
        let seconds =
            |times: &HashMap<&String, u64>| times.get(&it.component).map_or(0.0, |&ms| ms as f64 / 1000.0);
        let limits =
            recent.bottleneck.as_ref().is_some_and(|bottleneck| bottleneck.component == it.component);
        let labels = labels.with("component", &it.component);
        let (longest_call, last_error) = (seconds(&longest_call_ms), seconds(&last_error_ms));
        let mut gauge = out.gauges(&labels);
        gauge("gale_capacity_ratio", "The busy share of its busiest executor, over 10 s.", it.capacity);
        gauge("gale_skew_ratio", "Its most loaded executor's tuples over the mean, over 10 s.", it.skew);
        gauge("gale_bottleneck", "Whether it limits its topology.", limits.into());
        gauge("gale_longest_call_seconds", "The age of its oldest call that has not returned.", longest_call);
        gauge("gale_last_error_timestamp_seconds", "When it last had an error, or 0.", last_error);
    }
}

fn kafka(out: &mut Exposition, labels: &Labels, spout: &SpoutLag) {
    let known = ("gale_kafka_lag_known", "Whether the brokers gave the spout's lag.");
    out.gauge(known, labels, spout.error.is_none().into());
    for it in &spout.partitions {
        let labels = labels.with("topic", &it.topic).with("partition", &it.partition.to_string());
        out.gauge(("gale_kafka_lag_records", "Records after the committed offset."), &labels, it.lag as f64);
    }
}
