//! Figures as the pages show them.

use std::collections::BTreeMap;

use gale_cluster::state_figures::ComponentState;
use gale_proto::figures::sum;
use gale_proto::v1::{
    ComponentMetrics, ExecutorMetrics, ExecutorState, Figures, Histogram, Mean, OutputFigures, Point,
    TopologyMetrics,
};
use serde_json::{Value, json};

use crate::StateFigures;
use crate::rest::shapes::{self, merged};

fn mean(of: Option<Mean>) -> Option<f64> {
    of?.get()
}

fn spread(histogram: &Histogram) -> Value {
    let [p50, p90, p99] = [0.5, 0.9, 0.99].map(|share| histogram.quantile(share));
    let mean = (histogram.count > 0).then(|| histogram.sum / histogram.count as f64);
    json!({"mean": mean, "p50": p50, "p90": p90, "p99": p99})
}

pub fn stats(figures: &Figures) -> Value {
    let (input, output) = (figures.input(), figures.output());
    json!({
        "emitted": output.emitted,
        "transferred": output.transferred,
        "executed": input.executed,
        "acked": figures.acked(),
        "failed": figures.failed(),
        "timedOut": figures.timed_out,
        "lost": figures.lost,
        "complete": mean(output.complete),
        "execute": mean(input.execute),
        "process": mean(input.process),
        "busy": figures.busy(),
        "blocked": figures.blocked(),
        "isMeasured": figures.elapsed_ns > 0,
        "latency": spread(figures.latency.as_ref().unwrap_or(&Histogram::default())),
    })
}

/// [`stats`], with each stream and the component's own metrics.
pub fn detail(figures: &Figures) -> Value {
    let inputs = Value::from_iter(figures.inputs.iter().map(|input| {
        json!({
            "component": input.component,
            "stream": input.stream,
            "executed": input.executed,
            "acked": input.acked,
            "failed": input.failed,
            "execute": mean(input.execute),
            "process": mean(input.process),
        })
    }));
    let outputs = Value::from_iter(figures.outputs.iter().map(|output| {
        json!({
            "stream": output.stream,
            "emitted": output.emitted,
            "transferred": output.transferred,
            "acked": output.acked,
            "failed": output.failed,
            "complete": mean(output.complete),
        })
    }));
    let metric = |name: &str, kind: &str, value: Value| json!({"name": name, "kind": kind, "value": value});
    let counters = figures.counters.iter().map(|(name, count)| metric(name, "counter", json!(count)));
    let gauges = figures.gauges.iter().map(|(name, value)| metric(name, "gauge", json!(value)));
    let histograms = (figures.histograms.iter())
        .map(|(name, values)| merged([metric(name, "histogram", json!(values.count)), spread(values)]));
    let own = Value::from_iter(counters.chain(gauges).chain(histograms));
    merged([stats(figures), json!({"inputs": inputs, "outputs": outputs, "own": own})])
}

pub fn executor(executor: &ExecutorMetrics) -> Value {
    let state = match executor.state() {
        ExecutorState::Unspecified => "DOWN",
        ExecutorState::Idle => "IDLE",
        ExecutorState::Busy => "BUSY",
        ExecutorState::Blocked => "BLOCKED",
    };
    let own = json!({
        "component": executor.component,
        "firstTask": executor.first_task,
        "lastTask": executor.last_task,
        "state": state,
        "call": executor.call,
        "stateMs": executor.state_ms,
        "worker": executor.worker,
        "uptimeSecs": executor.uptime_secs,
    });
    let figures = stats(executor.figures.as_ref().unwrap_or(&Figures::default()));
    merged([figures, json!(ComponentState::of(executor)), own])
}

/// Never zero, since counts are divided by it.
pub fn span_secs(metrics: &TopologyMetrics) -> f64 {
    metrics.span_ms.max(1) as f64 / 1000.0
}

/// Every component. `metrics` must have its executors.
pub fn components(metrics: &TopologyMetrics) -> Value {
    let mut sizes = BTreeMap::<&str, (u32, u32)>::new();
    for executor in &metrics.executors {
        let (executors, tasks) = sizes.entry(&executor.component).or_default();
        *executors += 1;
        *tasks += shapes::tasks(executor);
    }
    let all = metrics.components.iter().map(|ComponentMetrics { component, figures, capacity, skew, .. }| {
        let (executors, tasks) = sizes.get(component.as_str()).copied().unwrap_or_default();
        let own =
            json!({"id": component, "capacity": capacity, "skew": skew, "executors": executors, "tasks": tasks});
        merged([detail(figures.as_ref().unwrap_or(&Figures::default())), own])
    });
    let state = StateFigures::of(&metrics.executors);
    json!({"spanSecs": span_secs(metrics), "components": Value::from_iter(all), "state": state})
}

pub fn bottleneck(metrics: &TopologyMetrics) -> Value {
    let found = metrics.bottleneck.clone().unwrap_or_default();
    json!({"component": found.component, "text": found.text})
}

/// Those without inputs.
pub fn spouts(metrics: &TopologyMetrics) -> impl Iterator<Item = &ComponentMetrics> {
    metrics.components.iter().filter(|one| one.figures.as_ref().is_some_and(|own| own.inputs.is_empty()))
}

/// As in Storm, a topology's emits are those of all components, and the rest is its spouts'.
pub fn whole(metrics: &TopologyMetrics) -> Figures {
    let spouts: Figures = sum(spouts(metrics).filter_map(|spout| spout.figures.as_ref()));
    let all = metrics.components.iter().flat_map(|one| &one.figures).flat_map(|figures| &figures.outputs);
    Figures { outputs: vec![sum::<OutputFigures>(all)], ..spouts }
}

/// One series for several components, with counts per second. Percentiles do not add, so the highest is shown.
pub fn points<'a>(components: impl Iterator<Item = &'a ComponentMetrics>) -> Value {
    let mut steps = BTreeMap::<u64, Vec<&Point>>::new();
    for point in components.flat_map(|component| &component.points) {
        steps.entry(point.unix_ms).or_default().push(point);
    }
    Value::from_iter(steps.into_iter().map(|(unix_ms, points)| {
        let rate = |count: fn(&Point) -> u64| -> f64 {
            points.iter().map(|point| count(point) as f64 * 1000.0 / point.span_ms.max(1) as f64).sum()
        };
        let highest = |value: fn(&Point) -> f32| points.iter().map(|point| value(point)).fold(0.0, f32::max);
        let timed = |value| Some(highest(value)).filter(|&seconds| seconds > 0.0);
        json!({
            "unixMs": unix_ms,
            "emitted": rate(|point| point.emitted),
            "executed": rate(|point| point.executed),
            "acked": rate(|point| point.acked),
            "failed": rate(|point| point.failed),
            "busy": highest(|point| point.busy),
            "blocked": highest(|point| point.blocked),
            "p50": timed(|point| point.p50),
            "p99": timed(|point| point.p99),
        })
    }))
}

#[cfg(test)]
mod tests {
    use gale_proto::v1::InputFigures;

    use super::*;

    #[test]
    fn a_topology_has_the_emits_of_all_and_the_acks_and_rates_of_its_spouts() {
        let component = |inputs, emitted, acked, p99| ComponentMetrics {
            figures: Some(Figures {
                inputs,
                outputs: vec![OutputFigures { emitted, acked, ..Default::default() }],
                ..Default::default()
            }),
            points: vec![Point { unix_ms: 9000, span_ms: 5000, emitted, p99, ..Default::default() }],
            ..Default::default()
        };
        let bolt = component(vec![InputFigures { acked: 70, ..Default::default() }], 500, 0, 9.0);
        let components = vec![component(vec![], 10, 8, 0.5), component(vec![], 30, 20, 0.25), bolt];
        let metrics = TopologyMetrics { components, ..Default::default() };
        let (total, series) = (stats(&whole(&metrics)), points(spouts(&metrics)));
        assert_eq!([&total["emitted"], &total["acked"]], [540, 28]);
        assert_eq!([&series[0]["emitted"], &series[0]["p99"]], [8.0, 0.5]);
        assert!(series[0]["p50"].is_null() && series[1].is_null());
    }
}
