//! The entry point of a topology's program, which has three roles.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, process, thread};

use anyhow::Context;
use gale_model::format::Versioned;
use gale_model::launch::{LAUNCH_VARIABLE, Launch};
use gale_model::manifest::DESCRIBE_VARIABLE;
use gale_model::settings::TopologySettings;

use crate::{LocalCluster, Result, TopologyBuilder, interrupt};

const INTERRUPT_POLL: Duration = Duration::from_millis(50);

/// Runs a topology.
///
/// Started by hand, the program runs it in one worker until its spouts finish, or until Ctrl-C drains it;
/// a second Ctrl-C ends the process at once. It is an error if the topology is wrong, if a task cannot
/// start, or if results may be incomplete.
///
/// Under `gale submit` this call describes the topology, and on a cluster it becomes a worker. In both it
/// never returns, and the code before it runs again in each worker, so that code must be repeatable.
///
/// Logs go to standard error, unless the program has set a `tracing` subscriber of its own.
pub fn run(topology: TopologyBuilder) -> Result<()> {
    _ = tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).try_init();
    if let Some(path) = env::var_os(DESCRIBE_VARIABLE) {
        exit_with(fs::write(path, topology.description().encode()).context("cannot describe the topology"));
    }
    if let Some(launch) = read_launch().transpose() {
        // On a thread of its own, in case the caller's is inside an async runtime.
        let worker = thread::spawn(move || gale_worker::run_worker(&topology, &launch?));
        exit_with(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
    }
    let drain_time = TopologySettings::read(&topology.description().config)?.message_timeout;
    let interrupts = interrupt::Watch::new()?;
    let cluster = LocalCluster::start_on(&topology, 1)?;
    while !cluster.ends_within(INTERRUPT_POLL) {
        if interrupts.has_come() {
            tracing::info!("draining; interrupt again to stop at once");
            let report = cluster.kill(drain_time)?;
            tracing::info!("interrupted and drained: {report}");
            return Ok(());
        }
    }
    let report = cluster.wait(Duration::ZERO)?;
    tracing::info!("done: {report}");
    Ok(())
}

/// The directory in which the topology was submitted or started.
///
/// A worker runs in its unpacked package, where `resources/` is. Join a relative path from the command line
/// to this directory, and it names the same file everywhere, as long as that host has it.
pub fn submit_dir() -> Result<PathBuf> {
    Ok(match read_launch()? {
        Some(launch) => launch.submit_dir,
        None => env::current_dir()?,
    })
}

fn read_launch() -> Result<Option<Launch>> {
    let Some(path) = env::var_os(LAUNCH_VARIABLE) else { return Ok(None) };
    let read = || anyhow::Ok(Launch::decode(&fs::read(&path)?)?);
    read().map(Some).with_context(|| format!("cannot read launch file {}", Path::new(&path).display()))
}

fn exit_with(result: Result<()>) -> ! {
    if let Err(error) = &result {
        eprintln!("error: {error:#}");
    }
    process::exit(result.is_err().into())
}
