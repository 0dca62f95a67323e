//! A Gale cluster on its default settings: etcd, nimbus and a supervisor, which starts the workers.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use bench_common::{Job, Style};

use super::daemons::{Daemons, Ports};
use super::{Runner, sibling};
use crate::bench_path;
use crate::process::{PATIENCE, free_ports, wait_for};

pub struct Cluster {
    home: PathBuf,
    topology: PathBuf,
    daemons: Daemons,
}

impl Cluster {
    pub fn start(home: &Path) -> Result<Self> {
        let [etcd_peer_port, others @ ..] = free_ports::<6>()?;
        let ports = Ports::from(others);
        let endpoints = format!("gale.etcd.endpoints: [\"127.0.0.1:{}\"]\n", ports.store);
        let store = format!("gale.state.store: {:?}\n", home.join("state"));
        fs::write(home.join("storm.yaml"), endpoints + &store + &ports.settings())?;
        let store = etcd(home, ports.store, etcd_peer_port);
        let daemons = Daemons::start(home, &ports, store, gale(home, "nimbus"), gale(home, "supervisor"))?;
        wait_for("the supervisor to offer its slots", PATIENCE, || Ok(supervisor_count(home)? > 0))?;
        Ok(Self { home: home.to_owned(), topology: sibling("bench-gale")?, daemons })
    }
}

impl Runner for Cluster {
    fn submit(&self, job: &Job, job_path: &Path) -> Command {
        let mut command = gale(&self.home, "submit");
        command
            .args((job.style != Style::Drpc).then_some("--wait"))
            .arg(&self.topology)
            .args(["-c", &format!("topology.workers={}", job.workers)]);
        if !job.acking {
            command.args(["-c", "topology.acker.executors=0"]);
        }
        command.arg("--").arg(job_path);
        command
    }

    fn kill(&self, job: &Job) -> Option<Command> {
        let mut command = gale(&self.home, "kill");
        command.arg(job.name());
        (job.style == Style::Drpc).then_some(command)
    }

    fn drpc(&self) -> Option<Command> {
        Some(gale(&self.home, "drpc"))
    }

    fn daemons(&self) -> Option<&Daemons> {
        Some(&self.daemons)
    }
}

/// The same cluster, given the jar that Storm runs.
pub struct JavaCluster(pub Cluster);

impl Runner for JavaCluster {
    fn submit(&self, job: &Job, job_path: &Path) -> Command {
        let mut command = main_of(&self.0.home, "gale.bench.storm.Main");
        command.args(["submit", &job.name()]).arg(job_path);
        command
    }

    fn kill(&self, job: &Job) -> Option<Command> {
        let mut command = gale(&self.0.home, "kill");
        command.args(["-w", "0", &job.name()]);
        Some(command)
    }

    fn daemons(&self) -> Option<&Daemons> {
        self.0.daemons()
    }
}

/// `gale jar` with Storm's jar, and with the libraries that Storm's workers have beside their own.
pub fn main_of(home: &Path, class: &str) -> Command {
    let libraries = fs::read_dir(bench_path("java/storm/target/lib")).into_iter().flatten().flatten();
    let others = libraries.filter(|jar| !bench_path("../target/java").join(jar.file_name()).exists());
    let jars = Vec::from_iter(others.map(|jar| jar.path().display().to_string())).join(",");
    let mut command = gale(home, "jar");
    command.args(["--jars", &jars]).arg(bench_path("java/storm/target/storm.jar")).arg(class);
    command
}

pub fn gale(home: &Path, verb: &str) -> Command {
    let mut command = Command::new(bench_path("../target/release/gale"));
    command.current_dir(home).args([verb, "--config", "storm.yaml"]);
    command
}

pub fn etcd(home: &Path, client_port: u16, peer_port: u16) -> Command {
    let [client, peer] = [client_port, peer_port].map(|port| format!("http://127.0.0.1:{port}"));
    let mut command = Command::new("etcd");
    command.current_dir(home).args(["--listen-client-urls", &client, "--advertise-client-urls", &client]);
    command.args(["--listen-peer-urls", &peer]);
    command
}

pub fn supervisor_count(home: &Path) -> Result<usize> {
    let hosts = gale(home, "hosts").arg("--json").output()?;
    let hosts = serde_json::from_slice::<Vec<serde_json::Value>>(&hosts.stdout);
    Ok(hosts.map_or(0, |hosts| hosts.len()))
}
