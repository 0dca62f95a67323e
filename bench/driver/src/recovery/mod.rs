//! Causes one fault under a steady stream, on a cluster of its own, and times what follows.

mod cluster;
mod stream;

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use bench_common::probe::HANG;
use rustix::process::{Pid, Signal, kill_process};

use self::cluster::{Cluster, Daemon};
use self::stream::Stream;
use crate::engines::{gale, sibling, storm};
use crate::measure::{Metric, Outcome};
use crate::process::{self, Process};
use crate::trial::Engine;

const TOPOLOGY: &str = "probe";
/// How long a daemon stays away: past its lease, and past the time in which a lost host's workers move.
const OUTAGE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    WorkerKilled,
    WorkerFrozen,
    CallStuck,
    HostLost,
    LeaderKilled,
    SupervisorKilled,
    EtcdMemberLost,
    EtcdDown,
    Rebalance,
}

pub fn run(engine: Engine, fault: Fault, folder: &Path) -> Result<Outcome> {
    fs::create_dir_all(folder)?;
    match engine {
        Engine::Gale => on_gale(fault, folder),
        Engine::GaleJava => on_gale_with_jar(fault, folder),
        Engine::Storm => on_storm(fault, folder),
        _ => bail!("{engine} has no cluster"),
    }
}

fn on_storm(fault: Fault, folder: &Path) -> Result<Outcome> {
    let cluster = storm::Cluster::start(folder)?;
    strike_jar(cluster.submit_probe(folder), fault, folder)
}

fn on_gale_with_jar(fault: Fault, folder: &Path) -> Result<Outcome> {
    let cluster = Cluster::start(folder)?;
    let mut submit = gale::main_of(folder, "gale.bench.storm.Probe");
    submit.arg(folder);
    let outcome = strike_jar(submit, fault, folder)?;
    cluster.run("kill", &[TOPOLOGY]).map(|()| outcome)
}

fn strike_jar(mut submit: Command, fault: Fault, folder: &Path) -> Result<Outcome> {
    Process::spawn(&mut submit, &folder.join("client.log"))?.finish()?;
    let stream = Stream::steady(folder)?;
    let delay = stream.delay_through(|| strike_worker(fault, stream.victim))?;
    Ok(Outcome::from_iter([(Metric::Delay, delay)]))
}

fn on_gale(fault: Fault, folder: &Path) -> Result<Outcome> {
    let mut cluster = Cluster::start(folder)?;
    cluster.run("submit", &[&sibling("bench-probe")?.to_string_lossy(), "--", &folder.to_string_lossy()])?;
    let (stream, mut response) = (Stream::steady(folder)?, None);
    let delay = stream.delay_through(|| {
        let began = Instant::now();
        strike(fault, &mut cluster, stream.victim, folder)?;
        let is_answered = matches!(fault, Fault::CallStuck | Fault::LeaderKilled);
        response = is_answered.then(|| (Metric::Response, began.elapsed().as_secs_f64()));
        Ok(())
    })?;
    // It also shows that the cluster takes commands again.
    cluster.run("kill", &[TOPOLOGY])?;
    Ok([(Metric::Delay, delay)].into_iter().chain(response).collect())
}

/// Returns at once from a fault that holds tuples up, and from any other when it is over.
fn strike(fault: Fault, cluster: &mut Cluster, worker: u32, folder: &Path) -> Result<()> {
    let is_well = |list: &str| list.matches("RUNNING").count() == 2 && !list.contains("is down");
    match fault {
        Fault::WorkerKilled | Fault::WorkerFrozen => strike_worker(fault, worker),
        Fault::CallStuck => {
            fs::write(folder.join(HANG), "")?;
            cluster.wait_for_listing("the call to be named", |list| {
                list.contains("stuck in a call of `sink`")
            })?;
            Ok(fs::remove_file(folder.join(HANG))?)
        }
        // Frozen, since a host that loses power closes no connection either.
        Fault::HostLost => {
            signal(supervisor_of(cluster, worker)?.process.id(), Signal::STOP)?;
            signal(worker, Signal::STOP)
        }
        Fault::LeaderKilled => {
            cluster.leader.process.crash()?;
            cluster.wait_for_listing("the standby to lead", |list| list.contains(TOPOLOGY))
        }
        Fault::SupervisorKilled => {
            take_away(std::slice::from_mut(supervisor_of(cluster, worker)?))?;
            cluster.wait_for_listing("the supervisor to return", is_well)
        }
        Fault::EtcdMemberLost | Fault::EtcdDown => {
            let members = if fault == Fault::EtcdDown { cluster.etcd.len() } else { 1 };
            take_away(&mut cluster.etcd[..members])?;
            cluster.wait_for_listing("etcd to return", is_well)
        }
        Fault::Rebalance => cluster.run("rebalance", &[TOPOLOGY, "-n", "3"]),
    }
}

fn strike_worker(fault: Fault, worker: u32) -> Result<()> {
    match fault {
        Fault::WorkerKilled => signal(worker, Signal::KILL),
        Fault::WorkerFrozen => signal(worker, Signal::STOP),
        _ => bail!("{fault:?} is measured on Gale only"),
    }
}

fn take_away(daemons: &mut [Daemon]) -> Result<()> {
    daemons.iter_mut().try_for_each(|daemon| daemon.process.crash())?;
    std::thread::sleep(OUTAGE);
    daemons.iter_mut().try_for_each(Daemon::restart)
}

fn supervisor_of(cluster: &mut Cluster, worker: u32) -> Result<&mut Daemon> {
    let parent = process::stat(worker).context("the worker has exited")?.ppid as u32;
    let supervisor = cluster.supervisors.iter_mut().find(|supervisor| supervisor.process.id() == parent);
    supervisor.context("the worker is no supervisor's child")
}

pub fn signal(pid: u32, signal: Signal) -> Result<()> {
    Ok(kill_process(Pid::from_raw(pid as i32).context("a task gave no process id")?, signal)?)
}
