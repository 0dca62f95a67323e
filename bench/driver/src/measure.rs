//! The figures of one run, taken from the part of it that follows the warm-up.

use std::fmt;
use std::ops::Range;

use bench_common::Job;
use hdrhistogram::Histogram;

use crate::watch::{Observed, Usage};

const MIB: f64 = (1 << 20) as f64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Metric {
    /// Source records a second, counted as their tuples reach the sinks.
    Throughput,
    /// From a record's due time to its ack.
    P99,
    /// The peak of the largest worker.
    WorkerMemory,
    DaemonMemory,
    /// Peak memory in the last quarter of the run over that in the second.
    MemoryGrowth,
    /// From starting the submit command to the first tuple at a sink.
    StartUp,
    /// Of one core.
    Cpu,
    /// In seconds, without the server's.
    CpuPerRecord,
    /// What everything but the workers used, of one core.
    OtherCpu,
    /// The longest from a tuple's due time to its ack, around a fault.
    Delay,
    /// From a fault until a command shows it, or works again.
    Response,
    /// The mean, from a source saving its position until it hears that the checkpoint is complete.
    CheckpointTime,
    /// The most that the store held at once.
    CheckpointBytes,
}

impl Metric {
    pub fn higher_is_better(self) -> bool {
        self == Self::Throughput
    }

    pub fn format(self, value: f64) -> String {
        let (value, unit) = match self {
            Self::Throughput if value >= 1e6 => (value / 1e6, " M/s"),
            Self::Throughput => (value / 1e3, " k/s"),
            Self::P99 => (value * 1e3, " ms"),
            Self::CpuPerRecord => (value * 1e6, " µs"),
            Self::WorkerMemory | Self::DaemonMemory | Self::CheckpointBytes => (value / MIB, " MiB"),
            Self::MemoryGrowth => (value, "x"),
            Self::StartUp | Self::Delay | Self::Response | Self::CheckpointTime => (value, " s"),
            Self::Cpu | Self::OtherCpu => (value * 100.0, "%"),
        };
        format!("{}{unit}", three_digits(value))
    }
}

pub fn three_digits(value: f64) -> String {
    let decimals = [100.0, 10.0, 1.0].into_iter().filter(|&bound| value < bound).count();
    format!("{value:.decimals$}")
}

pub struct Outcome {
    values: Vec<(Metric, f64)>,
    sink_tuples_per_sec: Option<f64>,
}

impl Outcome {
    pub fn of(job: &Job, run: &Observed) -> Self {
        let window = run.origin_us + job.schedule.measure_from_us..run.origin_us + job.schedule.end_us;
        let arrivals = run.sinks.iter().map(|sink| &sink.progress);
        let arrived: f64 =
            arrivals.clone().map(|at| tuples_by(at, window.end) - tuples_by(at, window.start)).sum();
        let sink_tuples_per_sec = arrived / secs(window.end - window.start);
        let records: u64 = run.sources.iter().map(|source| source.emitted).sum();
        let tuples: u64 = run.sinks.iter().map(|sink| sink.totals.tuples).sum();
        let first_tuple_us = arrivals.filter_map(|at| Some(at.first()?.0)).min();

        let usage: Vec<_> = run.usage.iter().filter(|usage| window.contains(&usage.at_us)).collect();
        let peak = |quarters: Range<usize>| {
            let part = &usage[usage.len() * quarters.start / 4..usage.len() * quarters.end / 4];
            part.iter().map(|usage| usage.resident_bytes as f64).reduce(f64::max)
        };
        let values = [
            (Metric::Throughput, Some(sink_tuples_per_sec * records as f64 / tuples as f64)),
            (Metric::P99, p99_secs(run)),
            (Metric::WorkerMemory, peak(0..4)),
            (Metric::DaemonMemory, run.daemon_bytes.map(|bytes| bytes as f64)),
            (Metric::MemoryGrowth, peak(3..4).zip(peak(1..2)).map(|(late, early)| late / early)),
            (Metric::StartUp, first_tuple_us.map(|at_us| secs(at_us.saturating_sub(run.submitted_us)))),
            (Metric::Cpu, cores_used(&usage, |usage| usage.cpu_secs)),
            (Metric::OtherCpu, cores_used(&usage, |usage| usage.machine_cpu_secs - usage.cpu_secs)),
        ];
        let known = values.into_iter().filter_map(|(metric, value)| Some((metric, value?)));
        Self {
            values: known.filter(|(_, value)| value.is_finite()).collect(),
            sink_tuples_per_sec: Some(sink_tuples_per_sec),
        }
    }

    pub fn get(&self, wanted: Metric) -> Option<f64> {
        self.values.iter().find(|(metric, _)| *metric == wanted).map(|(_, value)| *value)
    }
}

impl FromIterator<(Metric, f64)> for Outcome {
    fn from_iter<I: IntoIterator<Item = (Metric, f64)>>(values: I) -> Self {
        Self { values: values.into_iter().collect(), sink_tuples_per_sec: None }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let at_sinks = self.sink_tuples_per_sec.map(|rate| Metric::Throughput.format(rate) + " at the sinks");
        let shown = [
            (Metric::Throughput, "records"),
            (Metric::P99, "p99"),
            (Metric::WorkerMemory, "memory"),
            (Metric::Cpu, "CPU"),
            (Metric::CpuPerRecord, "CPU a record"),
            (Metric::OtherCpu, "others' CPU"),
            (Metric::StartUp, "start"),
            (Metric::Delay, "longest delay"),
            (Metric::Response, "response"),
            (Metric::CheckpointTime, "checkpoint"),
            (Metric::CheckpointBytes, "on disk"),
        ];
        let figures = shown
            .into_iter()
            .filter_map(|(metric, label)| Some(format!("{label} {}", metric.format(self.get(metric)?))));
        f.write_str(&Vec::from_iter(at_sinks.into_iter().chain(figures)).join(", "))
    }
}

pub fn secs(micros: u64) -> f64 {
    micros as f64 / 1e6
}

/// Interpolates between a sink's samples of (time, tuples so far).
pub fn tuples_by(progress: &[(u64, u64)], at_us: u64) -> f64 {
    let (earlier, later) = progress.split_at(progress.partition_point(|sample| sample.0 <= at_us));
    match (earlier.last(), later.first()) {
        (None, _) => 0.0,
        (Some(&(_, tuples)), None) => tuples as f64,
        (Some(&(from_us, from)), Some(&(to_us, to))) => {
            from as f64 + (to - from) as f64 * secs(at_us - from_us) / secs(to_us - from_us)
        }
    }
}

fn p99_secs(run: &Observed) -> Option<f64> {
    let mut histogram = Histogram::<u64>::new(3).ok()?;
    for &(latency_us, tuples) in run.sources.iter().flat_map(|source| &source.latencies) {
        histogram.record_n(latency_us, tuples).ok()?;
    }
    (!histogram.is_empty()).then(|| secs(histogram.value_at_quantile(0.99)))
}

fn cores_used(usage: &[&Usage], cpu_secs: impl Fn(&Usage) -> f64) -> Option<f64> {
    let (first, last) = (usage.first()?, usage.last()?);
    Some((cpu_secs(last) - cpu_secs(first)).max(0.0) / secs(last.at_us - first.at_us))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn progress_is_interpolated_and_flat_outside_its_samples() {
        let progress = [(100, 1), (200, 101), (400, 201)];
        let found = [50, 100, 150, 300, 900].map(|at_us| tuples_by(&progress, at_us).round());
        assert_eq!(found, [0.0, 1.0, 51.0, 151.0, 201.0]);
    }
}
