//! A real Storm cluster: ZooKeeper, nimbus and a supervisor, which starts the workers.
//!
//! Storm's distribution is not a Maven artifact, so its folder is put together from the jars.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use bench_common::Job;

use super::{Runner, class_path, topology_name};
use crate::bench_path;
use crate::process::{Process, free_ports};

const ZOOKEEPER: &str = "org.apache.storm.shade.org.apache.zookeeper.server.ZooKeeperServerMain";
const NIMBUS: &str = "org.apache.storm.daemon.nimbus.Nimbus";
const SUPERVISOR: &str = "org.apache.storm.daemon.supervisor.Supervisor";

pub struct Cluster {
    home: PathBuf,
    supervisor: Process,
    nimbus: Process,
    _zookeeper: Process,
}

impl Cluster {
    pub fn start(home: &Path) -> Result<Self> {
        let ports @ [zookeeper_port, nimbus_port, supervisor_port, _, _] = free_ports()?;
        lay_out(home, ports)?;
        let daemon = |name: &str, heap: &str, main: &[&str], port| -> Result<Process> {
            let mut command = java(home, &class_path("storm-daemons"));
            let mut daemon = Process::spawn(command.arg(heap).args(main), &home.join(format!("{name}.log")))?;
            daemon.wait_for_port(port)?;
            Ok(daemon)
        };
        // The heaps are those of Storm's defaults.yaml.
        let _zookeeper = daemon("zookeeper", "-Xmx256m", &[ZOOKEEPER, "zoo.cfg"], zookeeper_port)?;
        let nimbus = daemon("nimbus", "-Xmx1024m", &[NIMBUS], nimbus_port)?;
        let supervisor = daemon("supervisor", "-Xmx256m", &[SUPERVISOR], supervisor_port)?;
        Ok(Self { home: home.to_owned(), supervisor, nimbus, _zookeeper })
    }

    fn client(&self, verb: &str, job: &Job) -> Command {
        let mut command = java(&self.home, &class_path("storm"));
        command.arg(format!("-Dstorm.jar={}", bench_path("java/storm/target/storm.jar").display()));
        // A short-lived JVM starts sooner without the optimizing compiler.
        command.args(["-XX:TieredStopAtLevel=1", "gale.bench.storm.Main", verb]).arg(topology_name(job));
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

    fn daemon_bytes(&self) -> Result<Option<u64>> {
        Ok(Some(self.nimbus.resident_bytes()? + self.supervisor.resident_bytes()?))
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

fn lay_out(home: &Path, [zookeeper, nimbus, supervisor, slots @ ..]: [u16; 5]) -> Result<()> {
    symlink(bench_path("java/storm/target/lib"), home.join("lib-worker"))?;
    symlink(bench_path("java/storm-daemons/log4j2"), home.join("log4j2"))?;
    let zoo = format!("dataDir=zookeeper\nclientPort={zookeeper}\nclientPortAddress=127.0.0.1\n");
    fs::write(home.join("zoo.cfg"), zoo + "admin.enableServer=false\nforceSync=no\n")?;

    let settings = fs::read_to_string(bench_path("java/storm-daemons/storm.yaml"))?;
    let ports = format!(
        "storm.zookeeper.port: {zookeeper}\nnimbus.thrift.port: {nimbus}\n\
         supervisor.thrift.port: {supervisor}\nsupervisor.slots.ports: {slots:?}\n"
    );
    fs::create_dir(home.join("conf"))?;
    Ok(fs::write(home.join("conf/storm.yaml"), settings + &ports)?)
}
