//! Engines that are one process for one job.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use bench_common::Job;

use super::{Runner, class_path, sibling};

pub struct Program {
    executable: PathBuf,
    /// The job's path follows these.
    arguments: Vec<String>,
}

impl Program {
    pub fn native(name: &str, arguments: &[&str]) -> Result<Self> {
        Ok(Self {
            executable: sibling(name)?,
            arguments: arguments.iter().map(ToString::to_string).collect(),
        })
    }

    pub fn flink(home: &Path) -> Self {
        let temporary = format!("-Djava.io.tmpdir={}", home.display());
        let heap = ["-Xms2g", "-Xmx2g", "-XX:+UseParallelGC"];
        let main = [&temporary, "-cp", &class_path("flink"), "gale.bench.flink.Main"];
        Self {
            executable: "java".into(),
            arguments: heap.into_iter().chain(main).map(String::from).collect(),
        }
    }
}

impl Runner for Program {
    fn submit(&self, _job: &Job, job_path: &Path) -> Command {
        let mut command = Command::new(&self.executable);
        command.args(&self.arguments).arg(job_path);
        command
    }
}
