use gale_model::graph::Kind;
use gale_proto::v1::{
    ComponentError, ExecutorState, InputFigures, Mean, OutputFigures, WorkerPhase, WorkerReport,
};
use prost::Message;

use super::*;
use crate::decide::samples::{report, running, topology};

/// A worker whose one executor has emitted this many tuples.
fn having_emitted(
    record: &TopologyRecord,
    worker: usize,
    started_unix_us: u64,
    emitted: u64,
) -> WorkerReport {
    let outputs = vec![OutputFigures { stream: "default".into(), emitted, ..Default::default() }];
    let executor = ExecutorMetrics {
        component: "c0".into(),
        first_task: record.workers()[worker].executors[0].first_task,
        figures: Some(Figures { outputs, gauges: [("depth".into(), 1.0)].into(), ..Default::default() }),
        ..Default::default()
    };
    let executors = vec![executor];
    WorkerReport { started_unix_us, executors, ..report(record, worker, WorkerPhase::Running) }
}

fn read(record: &TopologyRecord, observed: &Observed, window_secs: u64, secs: u64) -> TopologyMetrics {
    let request = GetMetricsRequest { window_secs, with_points: true, ..Default::default() };
    of(record, observed, &request, secs * 1000)
}

fn emitted(figures: &Option<Figures>) -> u64 {
    figures.as_ref().unwrap().output().emitted
}

#[test]
fn totals_outlive_restarts_and_rebalances_and_ignore_repeats() {
    let mut record = (*running(&[2], 2).topologies["t"]).clone();
    let mut observed = Observed::default();
    for (worker, started, count) in [(0, 1, 10), (1, 1, 100), (0, 1, 20), (0, 1, 20), (0, 2, 3)] {
        observed.attach(having_emitted(&record, worker, started, count));
    }
    let metrics = read(&record, &observed, 0, 1);
    let by_executor = Vec::from_iter(metrics.executors.iter().map(|executor| emitted(&executor.figures)));
    assert_eq!(by_executor, [23, 100]);
    assert_eq!(metrics.components[0].figures.as_ref().unwrap().gauges["depth"], 2.0);

    let late = having_emitted(&record, 1, 1, 999);
    record.assignment.generation += 1;
    observed.attach(having_emitted(&record, 0, 3, 1000));
    observed.attach(late);
    let metrics = read(&record, &observed, 0, 1);
    assert_eq!(emitted(&metrics.components[0].figures), 1123);
    assert_eq!(emitted(&metrics.executors[0].figures), 1000);
}

#[test]
fn each_window_is_exact_for_its_span_and_the_history_stops_growing() {
    let record = running(&[1], 1).topologies["t"].clone();
    let (mut observed, mut sizes) = (Observed::default(), Vec::new());
    let stream = observed.attach(having_emitted(&record, 0, 1, 0));
    // Every second at first, and then in larger strides, to cover three days quickly.
    for secs in (1..2000).chain((2000..3 * 86_400).step_by(30)) {
        observed.hear(&stream, having_emitted(&record, 0, 1, 7 * secs));
        let history = observed.histories.get_mut(&record.id).unwrap();
        history::advance(history, &record.release.topology.graph, 0, secs * 1000);
        sizes.push(history.encoded_len());
        let windows: &[u64] = if secs < 2000 { &[10, 600] } else { &[10_800, 86_400] };
        for &window in windows.iter().filter(|_| secs % 97 == 0) {
            let metrics = read(&record, &observed, window, secs);
            let (span, component) = (metrics.span_ms / 1000, &metrics.components[0]);
            assert!(span.abs_diff(window.min(secs)) <= window / 10, "{span} s for {window} s at {secs} s");
            assert_eq!(emitted(&component.figures), 7 * span);
            assert_eq!(emitted(&metrics.executors[0].figures), 7 * span);
            assert!((1..=120).contains(&component.points.len()));
            assert!(component.points.iter().all(|point| point.emitted * 1000 == 7 * point.span_ms));
        }
    }
    assert!(sizes[sizes.len() - 1] < sizes[sizes.len() / 2] * 21 / 20 && sizes[sizes.len() - 1] < 20_000);
}

#[test]
fn restarts_with_new_metric_names_and_errors_do_not_make_the_history_grow() {
    let (record, mut history) = (running(&[1], 1).topologies["t"].clone(), History::default());
    for started in 1..=200 {
        let mut report = having_emitted(&record, 0, started, 1);
        let figures = report.executors[0].figures.as_mut().unwrap();
        figures.counters.extend((0..49).map(|index| (format!("{started}.{index}"), 1)));
        figures.histograms.extend((0..50).map(|index| (format!("{started}.{index}"), Default::default())));
        figures.counters.insert("steady".into(), 1);
        report.errors.push(ComponentError { unix_ms: started, ..Default::default() });
        history::hear(&mut history, &mut report.clone());
        history::hear(&mut history, &mut report);
        assert!(history.encoded_len() < 40_000, "{} bytes after {started} restarts", history.encoded_len());
    }
    assert_eq!(history::window(&history, 0, 0, 0).0.components["c0"].counters["steady"], 200);
    assert!(history::errors(&history).iter().map(|error| error.unix_ms).eq(191..=200));
}

/// The verdict on spout `c0` and bolts `c1` and `c2`, given the busy and blocked percentage of each.
fn verdict(shares: [(u64, u64); 3], change: impl FnOnce(&mut TopologyMetrics)) -> (String, String) {
    let mut graph = topology("t", &[1, 1, 1], 1).release.topology.graph;
    graph.components[1..].iter_mut().for_each(|component| component.kind = Kind::Bolt);
    let components = (0..).zip(shares).map(|(index, (busy_ns, blocked_ns))| {
        let time = (index > 0).then(|| Mean::of(0.002 * f64::from(index), 1));
        let inputs = vec![InputFigures { execute: time, process: time, ..Default::default() }];
        let figures = Some(Figures { elapsed_ns: 100, busy_ns, blocked_ns, inputs, ..Default::default() });
        let capacity = busy_ns as f64 / 100.0;
        ComponentMetrics { component: format!("c{index}"), figures, capacity, skew: 1.0, points: vec![] }
    });
    let mut present = TopologyMetrics { components: components.collect(), ..Default::default() };
    change(&mut present);
    let found = bottleneck::find(&graph, &present, &[]);
    (found.component, found.text)
}

#[test]
fn the_bottleneck_is_the_busy_bolt_and_not_those_that_it_blocks() {
    let slow_end = [(5, 95), (10, 90), (99, 0)];
    let stuck = ExecutorMetrics {
        component: "c1".into(),
        state: ExecutorState::Busy.into(),
        call: "execute".into(),
        state_ms: 12_000,
        ..Default::default()
    };
    let cases = [
        (
            verdict(slow_end, |_| ()),
            "c2",
            "busy 99% of the time, at 4.0 ms a tuple, and holds back `c1` and `c0`",
        ),
        (verdict(slow_end, |present| present.components[2].skew = 3.0), "c2", "3.0 times the mean load"),
        (
            verdict([(5, 95), (10, 90), (50, 0)], |present| present.components[2].capacity = 1.0),
            "c2",
            "average only 50%, so look for a costly key",
        ),
        (verdict(slow_end, |present| present.executors.push(stuck)), "c1", "one call of `execute` for 12 s"),
        (verdict([(1, 99), (2, 0), (1, 0)], |_| ()), "c2", "topology.max.spout.pending"),
        (verdict([(1, 99), (2, 98), (0, 0)], |_| ()), "", "a worker that is down"),
        (verdict([(100, 0), (60, 0), (1, 0)], |_| ()), "", "`c0` sets the pace"),
        (verdict([(1, 0), (60, 0), (1, 0)], |_| ()), "", "`c1`, is busy 60%"),
        (verdict(slow_end, |present| present.components.clear()), "", "No worker"),
    ];
    for ((component, text), expected, words) in cases {
        assert!(component == expected && text.contains(words), "{component}: {text}");
    }
}
