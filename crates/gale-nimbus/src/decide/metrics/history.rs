//! A topology's totals now and at earlier moments. The figures of a window are the difference of two totals.
//!
//! Workers report totals, never increments. So a report may be lost or repeated, and a leader that takes over an
//! old copy of the history is exact again at the next report.

use std::collections::HashSet;

use gale_model::graph::Graph;
use gale_proto::figures::Additive;
use gale_proto::v1::{
    ComponentError, Figures, History, Loss, Mark, Point, ProcessFigures, Totals, WorkerReport,
};
use prost::Message;

const MINUTE: u64 = 60_000;
/// The spacing of each tier in milliseconds, and how many it keeps. They serve 10 s, 10 minutes, 3 hours and a day.
const MARK_TIERS: [(u64, usize); 4] = [(2000, 7), (MINUTE, 11), (20 * MINUTE, 10), (120 * MINUTE, 13)];
const STEP_TIERS_MS: [u64; 3] = [5000, 90_000, 12 * MINUTE];
const STEPS_KEPT: usize = 120;
/// Ticks are a second apart, and one that comes a little early must not be passed over.
const SLACK_MS: u64 = 500;
/// For bad records, and again for other errors.
const ERRORS_PER_COMPONENT: usize = 10;
const KEPT_LOSSES: usize = 32;
/// Each new process may give its own metrics new names. Past this many, only the names that are in use are kept.
const RETIRED_NAMES: usize = 1000;

/// Takes the figures, errors and losses out of a worker's report.
pub fn hear(history: &mut History, report: &mut WorkerReport) {
    report.errors.drain(..).for_each(|error| keep_error(history, error));
    let WorkerReport { generation, worker, started_unix_us, .. } = *report;
    let times = report.loss_unix_ms.drain(..).chain(std::iter::repeat(started_unix_us / 1000));
    report.losses.drain(..).zip(times).for_each(|(reason, unix_ms)| keep_loss(history, reason, unix_ms));
    history.running_ms = history.running_ms.max(report.running_ms);
    let executors = std::mem::take(&mut report.executors);
    let earlier = process(history, report).filter(|earlier| earlier.generation == generation);
    let predecessors =
        earlier.map_or(0, |it| it.predecessors + u32::from(it.started_unix_us != started_unix_us));
    let retired = history.retired.get_or_insert_default();
    if generation < retired.generation {
        return;
    }
    let has_ended = |process: &ProcessFigures| {
        process.generation != generation
            || (process.worker == worker && process.started_unix_us != started_unix_us)
    };
    if history.processes.iter().any(has_ended) {
        history.processes.iter().filter(|process| has_ended(process)).for_each(|ended| add(retired, ended));
        trim_own_metrics(retired, &history.processes);
        history.processes.retain(|process| !has_ended(process));
    }
    if std::mem::replace(&mut retired.generation, generation) != generation {
        retired.executors.clear();
    }
    history.processes.retain(|process| process.worker != worker);
    history.processes.push(ProcessFigures { generation, worker, started_unix_us, executors, predecessors });
}

fn trim_own_metrics(retired: &mut Totals, latest: &[ProcessFigures]) {
    let reported =
        latest.iter().flat_map(|process| &process.executors).flat_map(|executor| &executor.figures);
    let in_use: HashSet<_> =
        reported.flat_map(|figures| figures.counters.keys().chain(figures.histograms.keys())).collect();
    for figures in retired.components.values_mut().chain(retired.executors.values_mut()) {
        figures.gauges.clear();
        if figures.counters.len() + figures.histograms.len() > RETIRED_NAMES {
            figures.counters.retain(|name, _| in_use.contains(name));
            figures.histograms.retain(|name, _| in_use.contains(name));
        }
    }
}

/// Every report repeats its worker's latest errors.
fn keep_error(history: &mut History, error: ComponentError) {
    let kept = &mut history.errors.entry(error.component.clone()).or_default().errors;
    if !kept.contains(&error) {
        let is_bad_record = error.is_bad_record;
        kept.insert(kept.partition_point(|earlier| earlier.unix_ms <= error.unix_ms), error);
        if kept.iter().filter(|it| it.is_bad_record == is_bad_record).count() > ERRORS_PER_COMPONENT {
            kept.extract_if(.., |it| it.is_bad_record == is_bad_record).next();
        }
    }
}

/// Every report repeats its worker's losses too. The latest are kept.
fn keep_loss(History { losses, .. }: &mut History, reason: String, unix_ms: u64) {
    if losses.iter().all(|known| known.reason != reason || known.unix_ms < unix_ms) {
        losses.retain(|known| known.reason != reason);
        let position = losses.partition_point(|earlier| earlier.unix_ms <= unix_ms);
        losses.insert(position, Loss { reason, unix_ms, is_cleared: false });
        losses.drain(..losses.len().saturating_sub(KEPT_LOSSES));
    }
}

/// The parts whose sum is a component's total.
pub fn figures_of<'a>(history: &'a History, component: &'a str) -> impl Iterator<Item = &'a Figures> {
    let executors = history.processes.iter().flat_map(|process| &process.executors);
    let present =
        executors.filter(move |executor| executor.component == component).flat_map(|it| &it.figures);
    present.chain(history.retired.iter().filter_map(move |retired| retired.components.get(component)))
}

/// The latest errors of each component, oldest first.
pub fn errors(history: &History) -> Vec<ComponentError> {
    let mut all = Vec::from_iter(history.errors.values().flat_map(|latest| &latest.errors).cloned());
    all.sort_by_key(|error| error.unix_ms);
    all
}

pub fn process<'a>(history: &'a History, report: &WorkerReport) -> Option<&'a ProcessFigures> {
    history.processes.iter().find(|process| process.worker == report.worker)
}

fn add(totals: &mut Totals, process: &ProcessFigures) {
    for executor in &process.executors {
        let Some(figures) = &executor.figures else { continue };
        totals.components.entry(executor.component.clone()).or_default().add(figures);
        totals.executors.entry(executor.first_task).or_default().add(figures);
    }
}

fn totals(history: &History) -> Totals {
    let mut totals = history.retired.clone().unwrap_or_default();
    history.processes.iter().for_each(|process| add(&mut totals, process));
    totals
}

/// Leaves out what would make a mark large.
fn lighten(totals: &mut Totals) {
    for figures in totals.executors.values_mut() {
        figures.latency = None;
        figures.counters.clear();
        figures.gauges.clear();
        figures.histograms.clear();
    }
}

fn subtract(totals: &mut Totals, mark: &Mark) {
    let earlier = Totals::decode(&*mark.totals).unwrap_or_default();
    totals.components.subtract(&earlier.components);
    if earlier.generation == totals.generation {
        totals.executors.subtract(&earlier.executors);
    }
}

/// Makes the marks and chart steps that are due, and forgets the oldest. Call it each second.
pub fn advance(history: &mut History, graph: &Graph, submitted_unix_ms: u64, unix_ms: u64) {
    history.marks.resize_with(MARK_TIERS.len(), Default::default);
    history.steps.resize_with(STEP_TIERS_MS.len(), Default::default);
    let time_of = |mark: Option<&Mark>| mark.map_or(submitted_unix_ms, |mark| mark.unix_ms);
    // By distance, so that a leader whose clock is behind the last one's carries on too.
    let is_due = |last, spacing_ms| unix_ms.abs_diff(time_of(last)) + SLACK_MS >= spacing_ms;
    let marks_due = Vec::from_iter(
        history.marks.iter().zip(MARK_TIERS).map(|(tier, (ms, _))| is_due(tier.marks.last(), ms)),
    );
    let steps_due = Vec::from_iter(
        history.steps.iter().zip(STEP_TIERS_MS).map(|(tier, ms)| is_due(tier.last.as_ref(), ms)),
    );
    if !marks_due.contains(&true) && !steps_due.contains(&true) {
        return;
    }
    let is_current = |component: &String| graph.component(component).is_some();
    history.retired.get_or_insert_default().components.retain(|component, _| is_current(component));
    let mut now = totals(history);
    lighten(&mut now);
    let mark_of = |totals: &Totals| Mark { unix_ms, totals: totals.encode_to_vec().into() };
    let mark = mark_of(&now);
    for ((tier, (_, kept)), _) in
        history.marks.iter_mut().zip(MARK_TIERS).zip(marks_due).filter(|(_, due)| *due)
    {
        push_bounded(&mut tier.marks, mark.clone(), kept);
    }
    now.executors.clear();
    for (tier, _) in history.steps.iter_mut().zip(steps_due).filter(|(_, due)| *due) {
        let (mut step, span_ms) = (now.clone(), unix_ms.saturating_sub(time_of(tier.last.as_ref())));
        tier.last.replace(mark_of(&now)).inspect(|last| subtract(&mut step, last));
        for (component, figures) in step.components.into_iter().filter(|_| span_ms > 0) {
            let points = &mut tier.components.entry(component).or_default().points;
            push_bounded(points, point(&figures, unix_ms, span_ms), STEPS_KEPT);
        }
        tier.components.retain(|component, _| is_current(component));
    }
}

fn push_bounded<T>(items: &mut Vec<T>, item: T, kept: usize) {
    items.drain(..items.len().saturating_sub(kept - 1));
    items.push(item);
}

fn point(figures: &Figures, unix_ms: u64, span_ms: u64) -> Point {
    let [p50, p99] = [0.5, 0.99].map(|share| figures.latency_quantile(share).unwrap_or(0.0) as f32);
    Point {
        unix_ms,
        span_ms,
        emitted: figures.output().emitted,
        executed: figures.input().executed,
        acked: figures.acked(),
        failed: figures.failed(),
        busy: figures.busy() as f32,
        blocked: figures.blocked() as f32,
        p50,
        p99,
    }
}

/// What has happened since the kept moment that is nearest to the window's start, and that moment.
pub fn window(history: &History, submitted_unix_ms: u64, unix_ms: u64, window_secs: u64) -> (Totals, u64) {
    let mut totals = totals(history);
    if window_secs == 0 {
        return (totals, submitted_unix_ms);
    }
    lighten(&mut totals);
    let distance = |time: u64| time.abs_diff(unix_ms.saturating_sub(window_secs.saturating_mul(1000)));
    let marks =
        history.marks.iter().flat_map(|tier| &tier.marks).filter(|mark| mark.unix_ms + 1000 <= unix_ms);
    match marks.min_by_key(|mark| distance(mark.unix_ms)) {
        Some(mark) if distance(mark.unix_ms) < distance(submitted_unix_ms) => {
            subtract(&mut totals, mark);
            (totals, mark.unix_ms)
        }
        _ => (totals, submitted_unix_ms),
    }
}

/// A component's steps over a span, from the finest tier that about covers it.
pub fn points(history: &History, component: &str, unix_ms: u64, span_ms: u64) -> Vec<Point> {
    let covers = |step_ms: u64| step_ms * STEPS_KEPT as u64 * 5 / 4 >= span_ms;
    let tier = STEP_TIERS_MS.into_iter().position(covers).unwrap_or(STEP_TIERS_MS.len() - 1);
    let kept = history.steps.get(tier).and_then(|tier| tier.components.get(component));
    let points = kept.iter().flat_map(|kept| &kept.points);
    points.filter(|point| point.unix_ms + span_ms > unix_ms).copied().collect()
}
