//! Runs a job that keeps state, for its speed or through a killed worker.

mod flink;
mod model;

use std::path::Path;
use std::time::Duration;
use std::{fmt, fs, thread};

use anyhow::{Context, Result, ensure};
use bench_common::Job;
use bench_common::job::now_us;
use bench_common::report::{self, SinkReport, Start};
use bench_common::state::{Stateful, Trace, Workload};
use rustix::process::Signal;

use crate::engines::{Engines, Runner};
use crate::measure::{Metric, Outcome, secs, tuples_by};
use crate::process::{self, PATIENCE, Process, wait_for};
use crate::trial::Engine;
use crate::{recovery, watch};

const DISK_SAMPLE_GAP: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Case {
    pub workload: Workload,
    pub keys: u64,
    pub checkpoint_ms: u64,
    pub crash: Option<Crash>,
}

/// What takes the place of a killed worker.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Crash {
    /// A process that starts at that moment.
    Restarted,
    /// A TaskManager that was waiting.
    Spared,
}

impl Case {
    pub fn stateful(self) -> Stateful {
        let Self { workload, keys, checkpoint_ms, crash } = self;
        Stateful { workload, keys, checkpoint_ms, crashes: crash.is_some() }
    }

    /// How many times `MEASURE` it is measured for, so that a run spans several checkpoints.
    pub fn stretch(self) -> u64 {
        if self.keys > 1_000_000 { 5 } else { 2 }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}", self.workload)?;
        if self.keys > 0 {
            write!(f, " of {} keys", self.keys)?;
        }
        write!(f, ", a checkpoint every {} s", self.checkpoint_ms / 1000)?;
        self.crash.map_or(Ok(()), |crash| write!(f, ", killed and {crash:?}"))
    }
}

pub fn run(engine: Engine, case: Case, job: &Job, engines: &mut Engines) -> Result<Outcome> {
    fs::create_dir_all(&job.reports)?;
    let outcome = match (engine, case.crash) {
        (Engine::Flink, None) => speed(&flink::MiniCluster, case, job),
        (Engine::Flink, Some(crash)) => {
            let mut cluster = flink::Cluster::start(job, crash)?;
            recover(start(&cluster, job)?, job, || cluster.replace_worker())
        }
        (_, None) => speed(engines.get(engine)?, case, job),
        (_, Some(_)) => recover(start(engines.get(engine)?, job)?, job, || Ok(())),
    }?;
    fs::remove_dir_all(job.store_path()).context("the engine stored no checkpoint")?;
    Ok(outcome)
}

fn speed(runner: &dyn Runner, case: Case, job: &Job) -> Result<Outcome> {
    let (observed, disk) = thread::scope(|scope| {
        let (running, stopped) = std::sync::mpsc::channel::<()>();
        let sampler = scope.spawn(move || {
            let mut samples = Vec::new();
            while stopped.recv_timeout(DISK_SAMPLE_GAP) == Err(std::sync::mpsc::RecvTimeoutError::Timeout) {
                samples.push((now_us(), bytes_under(&job.store_path())));
            }
            samples
        });
        let observed = watch::run(runner, job);
        drop(running);
        (observed, sampler.join().expect("the sampler does not panic"))
    });
    let observed = observed?;
    model::check(job, &observed.sources, &observed.sinks)?;

    let window = observed.origin_us + job.schedule.measure_from_us..observed.origin_us + job.schedule.end_us;
    let traces: Vec<Trace> = read_all(job.inputs.len(), |index| job.trace_path(index))?;
    let emitted_by = |at_us| traces.iter().map(|trace| tuples_by(&trace.progress, at_us)).sum::<f64>();
    let rate = (emitted_by(window.end) - emitted_by(window.start)) / secs(window.end - window.start);
    let checkpoints = traces.iter().flat_map(|trace| &trace.checkpoints);
    let overlapping = checkpoints.filter(|&&(saved, complete)| saved < window.end && complete > window.start);
    let times = Vec::from_iter(overlapping.map(|(saved, complete)| secs(complete - saved)));
    let are_due = case.checkpoint_ms * 1000 < job.schedule.end_us;
    ensure!(are_due != times.is_empty(), "sources saw {} checkpoints while they were measured", times.len());

    let on_disk = disk.iter().filter(|sample| window.contains(&sample.0)).map(|sample| sample.1 as f64);
    let own = [
        (Metric::Throughput, Some(rate)),
        (Metric::CheckpointTime, are_due.then(|| times.iter().sum::<f64>() / times.len() as f64)),
        (Metric::CheckpointBytes, on_disk.reduce(f64::max)),
    ];
    let usage = Outcome::of(job, &observed);
    let usage =
        [Metric::WorkerMemory, Metric::Cpu, Metric::OtherCpu].map(|metric| (metric, usage.get(metric)));
    Ok(own.into_iter().chain(usage).filter_map(|(metric, value)| Some((metric, value?))).collect())
}

fn start(runner: &dyn Runner, job: &Job) -> Result<Process> {
    let job_path = job.reports.join("job.json");
    report::write(&job_path, job)?;
    Process::spawn(&mut runner.submit(job, &job_path), &job.reports.join("client.log"))
}

/// Kills the worker of the first counting task, and times how long it takes until every one counts again.
fn recover(mut client: Process, job: &Job, replace: impl FnOnce() -> Result<()>) -> Result<Outcome> {
    wait_for("a checkpoint of every key after the warm-up", 2 * PATIENCE, || {
        client.exited()?;
        Ok(is_warm_and_saved(job).unwrap_or(false))
    })?;
    let workers = || read_all::<u32>(job.width, |index| report::pid_path(&job.sink_path(index)));
    let before = workers()?;
    ensure!(before[0] != before[1], "one worker has all the state");

    let killed_us = now_us();
    recovery::signal(before[0], Signal::KILL)?;
    replace()?;
    wait_for("the job to recover and end", 2 * PATIENCE, || client.exited())?;

    let sinks: Vec<SinkReport> = read_all(job.width, |index| job.sink_path(index))?;
    model::check(job, &read_all(job.inputs.len(), |index| job.source_path(index))?, &sinks)?;
    ensure!(process::stat(before[0]).is_none() && !workers()?.contains(&before[0]), "the worker survived");
    // Each task was made anew, so its first tuple is the first since then.
    let resumed = sinks.iter().map(|sink| sink.progress.first()?.0.checked_sub(killed_us));
    let resumed = resumed.collect::<Option<Vec<_>>>().context("a task did not start again")?;
    Ok(resumed.into_iter().max().map(|wait_us| (Metric::Response, secs(wait_us))).into_iter().collect())
}

fn is_warm_and_saved(job: &Job) -> Result<bool> {
    let warm_us = report::read::<Start>(&job.start_path())?.at_us + job.schedule.warm_until_us;
    let traces: Vec<Trace> = read_all(job.inputs.len(), |index| job.trace_path(index))?;
    Ok(traces.iter().all(|trace| trace.checkpoints.last().is_some_and(|last| last.1 >= warm_us)))
}

fn read_all<T: serde::de::DeserializeOwned>(
    tasks: usize,
    path: impl Fn(usize) -> std::path::PathBuf,
) -> Result<Vec<T>> {
    (0..tasks).map(|index| report::read(&path(index))).collect()
}

/// Files come and go meanwhile, so what cannot be read counts as gone.
fn bytes_under(folder: &Path) -> u64 {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let sizes = entries.filter_map(|entry| {
        let metadata = entry.metadata().ok()?;
        Some(if metadata.is_dir() { bytes_under(&entry.path()) } else { metadata.len() })
    });
    sizes.sum()
}
