//! How each engine is started, given a job, and stopped.

mod daemons;
pub mod gale;
mod program;
pub mod storm;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use bench_common::Job;

pub use self::daemons::Daemons;
use self::program::Program;
use crate::trial::Engine;

/// An engine that is ready for jobs. Dropping it stops its daemons.
pub trait Runner {
    /// The command that runs the job, or hands it to the cluster.
    fn submit(&self, job: &Job, job_path: &Path) -> Command;

    /// The command that ends a job whose workers would otherwise stay.
    fn kill(&self, _job: &Job) -> Option<Command> {
        None
    }

    /// The command that runs a DRPC server on Storm's default ports, which are free in the run's own network.
    fn drpc(&self) -> Option<Command> {
        None
    }

    fn daemons(&self) -> Option<&Daemons> {
        None
    }
}

/// Starts each engine when it is first needed, and keeps its cluster for later runs.
pub struct Engines {
    scratch: PathBuf,
    started: HashMap<Engine, Box<dyn Runner>>,
}

impl Engines {
    pub fn new(scratch: &Path) -> Self {
        Self { scratch: scratch.to_owned(), started: HashMap::new() }
    }

    pub fn get(&mut self, engine: Engine) -> Result<&dyn Runner> {
        let runner = match self.started.entry(engine) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let home =
                    tempfile::Builder::new().prefix(&format!("{engine:?}-")).tempdir_in(&self.scratch)?;
                entry.insert(start(engine, &home.keep())?)
            }
        };
        Ok(&**runner)
    }

    /// Stops an engine with its workers, so that a failed run cannot disturb the next.
    pub fn stop(&mut self, engine: Engine) {
        self.started.remove(&engine);
    }
}

fn start(engine: Engine, home: &Path) -> Result<Box<dyn Runner>> {
    Ok(match engine {
        Engine::Gale => Box::new(gale::Cluster::start(home)?),
        Engine::GaleJava => Box::new(gale::JavaCluster(gale::Cluster::start(home)?)),
        Engine::Storm => Box::new(storm::Cluster::start(home)?),
        Engine::Flink => Box::new(Program::flink(home)),
        Engine::Timely => Box::new(Program::native("bench-timely", &["string"])?),
        Engine::TimelyInline => Box::new(Program::native("bench-timely", &["inline"])?),
        Engine::File => Box::new(Program::native("bench-file", &[])?),
        Engine::Loop => Box::new(Program::native("bench-loop", &[])?),
    })
}

/// A program that was built along with the driver.
pub fn sibling(name: &str) -> Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name(name))
}

/// A module of `java/` and its dependencies.
pub fn class_path(module: &str) -> String {
    let target = crate::bench_path("java").join(module).join("target");
    format!("{0}/{module}.jar:{0}/lib/*", target.display())
}
