//! A real Storm cluster: ZooKeeper, nimbus and a supervisor, which starts the workers.
//!
//! Storm's distribution is not a Maven artifact, so its folder is put together from the jars.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use bench_common::Job;

use super::daemons::{Daemons, Ports};
use super::{Runner, class_path};
use crate::bench_path;
use crate::process::free_ports;

const ZOOKEEPER: &str = "org.apache.storm.shade.org.apache.zookeeper.server.ZooKeeperServerMain";
const NIMBUS: &str = "org.apache.storm.daemon.nimbus.Nimbus";
const DRPC: &str = "gale.bench.storm.DrpcDaemon";
const SUPERVISOR: &str = "org.apache.storm.daemon.supervisor.Supervisor";

pub struct Cluster {
    home: PathBuf,
    daemons: Daemons,
}

impl Cluster {
    pub fn start(home: &Path) -> Result<Self> {
        let ports = Ports::from(free_ports()?);
        lay_out(home, &ports)?;
        let daemon = |arguments: &[&str]| {
            let mut command = java(home, &class_path("storm-daemons"));
            command.args(arguments);
            command
        };
        // The heaps are those of Storm's defaults.yaml.
        let zookeeper = daemon(&["-Xmx256m", ZOOKEEPER, "zoo.cfg"]);
        let (nimbus, supervisor) = (daemon(&["-Xmx1024m", NIMBUS]), daemon(&["-Xmx256m", SUPERVISOR]));
        Ok(Self {
            home: home.to_owned(),
            daemons: Daemons::start(home, &ports, zookeeper, nimbus, supervisor)?,
        })
    }

    /// The command that submits the stream on which faults are measured.
    pub fn submit_probe(&self, folder: &Path) -> Command {
        let mut command = self.main_of("gale.bench.storm.Probe");
        command.arg(folder);
        command
    }

    fn client(&self, verb: &str, job: &Job) -> Command {
        let mut command = self.main_of("gale.bench.storm.Main");
        command.arg(verb).arg(job.name());
        command
    }

    pub fn main_of(&self, class: &str) -> Command {
        let mut command = java(&self.home, &class_path("storm"));
        command.arg(format!("-Dstorm.jar={}", bench_path("java/storm/target/storm.jar").display()));
        // A short-lived JVM starts sooner without the optimizing compiler.
        command.args(["-XX:TieredStopAtLevel=1", class]);
        command
    }
}

impl Runner for Cluster {
    fn submit(&self, job: &Job, job_path: &Path) -> Command {
        let mut command = self.client("submit", job);
        command.arg(job_path);
        command
    }

    fn kill(&self, job: &Job) -> Option<Command> {
        Some(self.client("kill", job))
    }

    fn drpc(&self) -> Option<Command> {
        let own = bench_path("java/storm/target/storm.jar");
        let mut command = java(&self.home, &format!("{}:{}", class_path("storm-daemons"), own.display()));
        command.args(["-Xmx768m", "-XX:+UseParallelGC", DRPC]);
        Some(command)
    }

    fn daemons(&self) -> Option<&Daemons> {
        Some(&self.daemons)
    }
}

fn java(home: &Path, jars: &str) -> Command {
    let mut command = Command::new("java");
    let home_text = home.display();
    command.current_dir(home).args(["-cp", &format!("{jars}:{home_text}/conf")]);
    command.args([
        format!("-Dstorm.home={home_text}"),
        format!("-Djava.io.tmpdir={home_text}"),
        format!("-Dlog4j.configurationFile={home_text}/log4j2/worker.xml"),
    ]);
    command
}

fn lay_out(home: &Path, ports: &Ports) -> Result<()> {
    let zookeeper = ports.store;
    symlink(bench_path("java/storm/target/lib"), home.join("lib-worker"))?;
    symlink(bench_path("java/storm-daemons/log4j2"), home.join("log4j2"))?;
    let zoo = format!("dataDir=zookeeper\nclientPort={zookeeper}\nclientPortAddress=127.0.0.1\n");
    fs::write(home.join("zoo.cfg"), zoo + "admin.enableServer=false\nforceSync=no\n")?;

    let settings = fs::read_to_string(bench_path("java/storm-daemons/storm.yaml"))?;
    let ports = format!("storm.zookeeper.port: {zookeeper}\n{}", ports.settings());
    fs::create_dir(home.join("conf"))?;
    Ok(fs::write(home.join("conf/storm.yaml"), settings + &ports)?)
}
