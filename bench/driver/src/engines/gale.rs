//! A Gale cluster on its default settings, driven through the `gale` command.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use bench_common::Job;

use super::{Runner, sibling};
use crate::bench_path;
use crate::process::{Process, free_ports};

pub struct Cluster {
    home: PathBuf,
    topology: PathBuf,
    daemons: Process,
}

impl Cluster {
    pub fn start(home: &Path) -> Result<Self> {
        let [nimbus, supervisor, slots @ ..] = free_ports::<4>()?;
        let settings = format!(
            "storm.local.dir: {:?}\nstorm.log.dir: {:?}\nnimbus.thrift.port: {nimbus}\n\
             supervisor.thrift.port: {supervisor}\nsupervisor.slots.ports: {slots:?}\n",
            home.join("data"),
            home.join("logs"),
        );
        fs::write(home.join("storm.yaml"), settings)?;
        let mut daemons = Process::spawn(&mut gale(home, "dev"), &home.join("dev.log"))?;
        daemons.wait_for_port(nimbus)?;
        Ok(Self { home: home.to_owned(), topology: sibling("bench-gale")?, daemons })
    }
}

impl Runner for Cluster {
    fn submit(&self, job: &Job, job_path: &Path) -> Command {
        let mut command = gale(&self.home, "submit");
        command.arg("--wait").arg(&self.topology).args(["-c", &format!("topology.workers={}", job.workers)]);
        if !job.acking {
            command.args(["-c", "topology.acker.executors=0"]);
        }
        command.arg("--").arg(job_path);
        command
    }

    fn daemon_bytes(&self) -> Result<Option<u64>> {
        self.daemons.resident_bytes().map(Some)
    }
}

fn gale(home: &Path, verb: &str) -> Command {
    let mut command = Command::new(bench_path("../target/release/gale"));
    command.current_dir(home).args([verb, "--config", "storm.yaml"]);
    command
}
