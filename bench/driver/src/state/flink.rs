//! Flink for jobs with state: in one JVM, or as a JobManager and TaskManagers that can be killed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use bench_common::Job;

use super::Crash;
use crate::engines::{Runner, class_path};
use crate::process::{Process, free_ports};

const MAIN: &str = "gale.bench.flink.Main";
/// Room for ten million keys, shared among the workers. With half as much, collecting garbage slows it down.
const HEAP_MIB: usize = 5120;
const SMALL_HEAP_MIB: usize = 512;

fn java(home: &Path, heap_mib: usize) -> Command {
    let mut command = Command::new("java");
    command
        .args([format!("-Xms{heap_mib}m"), format!("-Xmx{heap_mib}m")])
        .args(["-XX:+UseParallelGC", "-XX:+UseTransparentHugePages"]);
    command.arg(format!("-Djava.io.tmpdir={}", home.display())).args(["-cp", &class_path("flink")]);
    command
}

pub struct MiniCluster;

impl Runner for MiniCluster {
    fn submit(&self, job: &Job, job_path: &Path) -> Command {
        let mut command = java(&job.reports, HEAP_MIB);
        command.arg(MAIN).arg(job_path);
        command
    }
}

pub struct Cluster {
    task_managers: Vec<Process>,
    _job_manager: Process,
    home: PathBuf,
    rest_port: u16,
    heap_mib: usize,
    crash: Crash,
}

impl Cluster {
    pub fn start(job: &Job, crash: Crash) -> Result<Self> {
        let ([rest_port, rpc_port], home) = (free_ports()?, job.reports.clone());
        let ports = format!("rest.port: {rest_port}\njobmanager.rpc.port: {rpc_port}\n");
        fs::write(home.join("config.yaml"), ports + include_str!("flink.yaml"))?;
        let main = "org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint";
        let mut job_manager = daemon(&home, SMALL_HEAP_MIB, main)?;
        job_manager.wait_for_port(rest_port)?;

        let (task_managers, heap_mib) = (Vec::new(), HEAP_MIB / job.workers);
        let mut cluster = Self { task_managers, _job_manager: job_manager, home, rest_port, heap_mib, crash };
        for _ in 0..job.workers + usize::from(crash == Crash::Spared) {
            cluster.add_task_manager()?;
        }
        Ok(cluster)
    }

    /// Does at once what systemd or Kubernetes would, unless a spare is waiting.
    pub fn replace_worker(&mut self) -> Result<()> {
        if self.crash == Crash::Restarted { self.add_task_manager() } else { Ok(()) }
    }

    fn add_task_manager(&mut self) -> Result<()> {
        let main = "org.apache.flink.runtime.taskexecutor.TaskManagerRunner";
        self.task_managers.push(daemon(&self.home, self.heap_mib, main)?);
        Ok(())
    }
}

fn daemon(home: &Path, heap_mib: usize, main: &str) -> Result<Process> {
    Process::spawn(java(home, heap_mib).args([main, "--configDir"]).arg(home), &home.join("flink.log"))
}

impl Runner for Cluster {
    fn submit(&self, _: &Job, job_path: &Path) -> Command {
        let mut command = java(&self.home, SMALL_HEAP_MIB);
        command.arg(format!("-Drest.port={}", self.rest_port)).arg(MAIN).arg(job_path);
        command
    }
}
