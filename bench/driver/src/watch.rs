//! Runs one job on one engine and watches its processes from outside.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use bench_common::Job;
use bench_common::job::now_us;
use bench_common::report::{self, SinkReport, SourceReport, Start};
use procfs::{CurrentSI, KernelStats};

use crate::engines::{Daemons, Runner};
use crate::process::{self, PATIENCE, Process, wait_for};

/// A worker that grows past this is stopped before it harms the machine.
const MEMORY_CAP_BYTES: u64 = 6 << 30;
/// Looking for multilang children takes CPU, so only this many samples at the start of the warm-up do.
const CHILD_SEARCHES: usize = 10;

/// What the workers had used at one moment.
pub struct Usage {
    pub at_us: u64,
    /// Of the largest worker.
    pub resident_bytes: u64,
    /// Of all workers, since they started.
    pub cpu_secs: f64,
    /// Of the whole machine but for multilang children, since it booted.
    pub machine_cpu_secs: f64,
}

/// Everything known about a finished run. Times are on the wall clock.
pub struct Observed {
    pub submitted_us: u64,
    pub origin_us: u64,
    pub daemon_bytes: Option<u64>,
    pub usage: Vec<Usage>,
    pub sources: Vec<SourceReport>,
    pub sinks: Vec<SinkReport>,
}

pub fn run(runner: &dyn Runner, job: &Job) -> Result<Observed> {
    fs::create_dir_all(&job.reports)?;
    let job_path = job.reports.join("job.json");
    report::write(&job_path, job)?;
    let log = job.reports.join("client.log");
    let sources: Vec<_> = (0..job.inputs.len()).map(|index| job.source_path(index)).collect();
    let sinks: Vec<_> = (0..job.width).map(|index| job.sink_path(index)).collect();
    let tasks = [sources.as_slice(), &sinks].concat();

    let daemon_bytes = runner.daemons().map(Daemons::resident_bytes).transpose()?;
    let submitted_us = now_us();
    let mut client = Process::spawn(&mut runner.submit(job, &job_path), &log)?;
    let workers = find_workers(&mut client, &tasks)?;
    ensure!(workers.len() == job.workers, "tasks ran in {} processes, not {}", workers.len(), job.workers);

    let (mut usage, mut children) = (Vec::new(), Vec::new());
    wait_for("the tasks to report", Duration::from_micros(job.schedule.end_us) + PATIENCE, || {
        client.exited()?;
        if job.split_command.is_some() && usage.len() < CHILD_SEARCHES {
            children = workers.iter().flat_map(|&pid| process::family(pid as i32).split_off(1)).collect();
        }
        let sample = sample(&workers, &children)?;
        let reported = tasks.iter().all(|path| path.exists());
        ensure!(sample.is_some() || reported || sinks.iter().any(|path| path.exists()), "a worker died");
        usage.extend(sample);
        Ok(reported)
    })?;

    client.finish()?;
    if let Some(mut kill) = runner.kill(job) {
        Process::spawn(&mut kill, &log)?.finish()?;
    }
    wait_for("the workers to exit", PATIENCE, || {
        Ok(workers.iter().all(|&pid| process::stat(pid).is_none()))
    })?;

    Ok(Observed {
        submitted_us,
        origin_us: report::read::<Start>(&job.start_path())?.at_us,
        daemon_bytes,
        usage,
        sources: sources.iter().map(|path| report::read(path)).collect::<Result<_>>()?,
        sinks: sinks.iter().map(|path| report::read(path)).collect::<Result<_>>()?,
    })
}

/// Waits until every task has started, and returns the processes that they are in.
fn find_workers(client: &mut Process, tasks: &[PathBuf]) -> Result<BTreeSet<u32>> {
    let pid_paths: Vec<_> = tasks.iter().map(|path| report::pid_path(path)).collect();
    wait_for("the tasks to start", PATIENCE, || {
        client.exited()?;
        Ok(pid_paths.iter().all(|path| path.exists()))
    })?;
    pid_paths.iter().map(|path| report::read(path)).collect()
}

/// Nothing if a worker has exited.
fn sample(workers: &BTreeSet<u32>, children: &[i32]) -> Result<Option<Usage>> {
    let tick_secs = 1.0 / procfs::ticks_per_second() as f64;
    let machine = KernelStats::current()?.total;
    let children = children.iter().filter_map(|&pid| process::stat(pid as u32));
    let children_ticks: u64 = children.map(|stat| stat.utime + stat.stime).sum();
    let machine_ticks = (machine.user + machine.nice + machine.system).saturating_sub(children_ticks);
    let machine_cpu_secs = machine_ticks as f64 * tick_secs;
    let mut usage = Usage { at_us: now_us(), resident_bytes: 0, cpu_secs: 0.0, machine_cpu_secs };
    for &pid in workers {
        let Some(stat) = process::stat(pid) else { return Ok(None) };
        usage.resident_bytes = usage.resident_bytes.max(process::resident_bytes(&stat));
        usage.cpu_secs += (stat.utime + stat.stime) as f64 * tick_secs;
    }
    ensure!(usage.resident_bytes < MEMORY_CAP_BYTES, "a worker grew past {} GiB", MEMORY_CAP_BYTES >> 30);
    Ok(Some(usage))
}
