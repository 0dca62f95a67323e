//! The entry point of a topology's program, which has three roles.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::{env, fs, process, thread};

use anyhow::Context;
use gale_model::format::Versioned;
use gale_model::launch::{self, LAUNCH_VARIABLE, Launch};
use gale_model::manifest::DESCRIBE_VARIABLE;
use rustix::process::{Signal, set_parent_process_death_signal};

use crate::local::{LOCAL_VARIABLE, LocalRun};
use crate::{Result, TopologyBuilder};

/// The process that has already started again with its `topology.environment`.
const RESTARTED_VARIABLE: &str = "GALE_RESTARTED";

/// Runs a topology.
///
/// Started by hand, the program runs it in one worker until its spouts finish, or until Ctrl-C drains it;
/// a second Ctrl-C ends the process at once. It is an error if the topology is wrong, if a task cannot
/// start, or if results may be incomplete.
///
/// Under `gale submit` this call describes the topology, and on a cluster it becomes a worker. In both it
/// never returns, and the code before it runs again in each worker, so that code must be repeatable. It also
/// runs again by hand if `topology.environment` changes a variable.
///
/// Logs go to standard error, unless the program has set a `tracing` subscriber of its own.
pub fn run(topology: TopologyBuilder) -> Result<()> {
    gale_worker::start_logging();
    crate::local::raise_open_file_limit();
    if let Some(path) = env::var_os(DESCRIBE_VARIABLE) {
        let describe =
            || fs::write(path, topology.description().encode()).context("cannot describe the topology");
        exit_with(topology.check_new().and_then(|()| describe()));
    }
    if let Some(launch) = read_named_by::<Launch>(LAUNCH_VARIABLE).transpose() {
        // On a thread of its own, in case the caller's is inside an async runtime.
        let worker = thread::spawn(move || gale_worker::run_worker(&topology, &launch?, gale_stores::open));
        exit_with(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
    }
    let local: Option<LocalRun> = read_named_by(LOCAL_VARIABLE)?;
    if local.is_some() {
        // `gale local` passes signals on, which it cannot do once it has been killed.
        set_parent_process_death_signal(Some(Signal::TERM))?;
    } else {
        adopt_environment(&topology)?;
    }
    local.unwrap_or_default().run(topology)
}

/// Starts the program again in this process, since a program that may have threads cannot safely set variables.
fn adopt_environment(topology: &TopologyBuilder) -> Result<()> {
    let (variables, pid) = (launch::environment(&topology.description().config)?, process::id().to_string());
    let has = |name: &str, value: &str| env::var(name).is_ok_and(|own| own == value);
    // A value that the program derives from the old one would differ every time.
    if has(RESTARTED_VARIABLE, &pid) || variables.iter().all(|(name, value)| has(name, value)) {
        return Ok(());
    }
    let (mut command, mut arguments) = (process::Command::new(env::current_exe()?), env::args_os());
    command.arg0(arguments.next().unwrap_or_default()).args(arguments);
    let error = command.envs(variables).env(RESTARTED_VARIABLE, pid).exec();
    Err(error).context("cannot start again with topology.environment")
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
