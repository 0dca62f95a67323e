//! The entry point of a topology's program, which has three roles.

use std::path::{Path, PathBuf};
use std::{env, fs, process, thread};

use anyhow::Context;
use gale_model::format::Versioned;
use gale_model::launch::{LAUNCH_VARIABLE, Launch};
use gale_model::manifest::DESCRIBE_VARIABLE;
use rustix::process::{Signal, set_parent_process_death_signal};

use crate::local::{LOCAL_VARIABLE, LocalRun};
use crate::{Result, TopologyBuilder};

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
    gale_worker::start_logging();
    if let Some(path) = env::var_os(DESCRIBE_VARIABLE) {
        exit_with(fs::write(path, topology.description().encode()).context("cannot describe the topology"));
    }
    if let Some(launch) = read_named_by::<Launch>(LAUNCH_VARIABLE).transpose() {
        // On a thread of its own, in case the caller's is inside an async runtime.
        let worker = thread::spawn(move || gale_worker::run_worker(&topology, &launch?));
        exit_with(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
    }
    let local: Option<LocalRun> = read_named_by(LOCAL_VARIABLE)?;
    if local.is_some() {
        // `gale local` passes signals on, which it cannot do once it has been killed.
        set_parent_process_death_signal(Some(Signal::TERM))?;
    }
    local.unwrap_or_default().run(topology)
}

/// The directory in which the topology was submitted or started.
///
/// A worker runs in its unpacked package, where `resources/` is. Join a relative path from the command line
/// to this directory, and it names the same file everywhere, as long as that host has it.
pub fn submit_dir() -> Result<PathBuf> {
    let launched = read_named_by(LAUNCH_VARIABLE)?.map(|launch: Launch| launch.submit_dir);
    let local = read_named_by(LOCAL_VARIABLE)?.map(|local: LocalRun| local.submit_dir);
    Ok(launched.or(local).map_or_else(env::current_dir, Ok)?)
}

fn read_named_by<T: Versioned>(variable: &str) -> Result<Option<T>> {
    let Some(path) = env::var_os(variable) else { return Ok(None) };
    let read = || anyhow::Ok(T::decode(&fs::read(&path)?)?);
    read().map(Some).with_context(|| format!("cannot read {variable} file {}", Path::new(&path).display()))
}

fn exit_with(result: Result<()>) -> ! {
    if let Err(error) = &result {
        eprintln!("error: {error:#}");
    }
    process::exit(result.is_err().into())
}
