//! A Gale cluster with a spare of everything, on default settings.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::engines::gale::{etcd, gale, supervisor_count};
use crate::process::{PATIENCE, Process, free_ports, wait_for};

/// A process that can be killed and started again.
pub struct Daemon {
    pub process: Process,
    command: Command,
    log: PathBuf,
}

impl Daemon {
    fn start(mut command: Command, log: PathBuf) -> Result<Self> {
        Ok(Self { process: Process::spawn(&mut command, &log)?, command, log })
    }

    pub fn restart(&mut self) -> Result<()> {
        self.process = Process::spawn(&mut self.command, &self.log)?;
        Ok(())
    }
}

/// In the order in which they are stopped.
pub struct Cluster {
    /// Each has one slot.
    pub supervisors: Vec<Daemon>,
    pub leader: Daemon,
    _standby: Daemon,
    pub etcd: Vec<Daemon>,
    home: PathBuf,
}

impl Cluster {
    pub fn start(home: &Path) -> Result<Self> {
        let ports = free_ports::<14>()?;
        let (nimbuses, pairs) = (&ports[..2], ports[2..].as_chunks::<2>().0);
        let (members, hosts) = pairs.split_at(3);
        let local = |port: &u16| format!("127.0.0.1:{port}");
        let endpoints = Vec::from_iter(members.iter().map(|[client, _]| local(client)));
        let seeds = Vec::from_iter(nimbuses.iter().map(local));
        fs::write(
            home.join("storm.yaml"),
            format!("gale.etcd.endpoints: {endpoints:?}\nnimbus.seeds: {seeds:?}\n"),
        )?;

        let peers = Vec::from_iter(members.iter().map(|[_, peer]| format!("{peer}=http://{}", local(peer))));
        let member = |&[client, peer]: &[u16; 2]| {
            let mut command = etcd(home, client, peer);
            command.args(["--name", &peer.to_string(), "--initial-cluster", &peers.join(",")]);
            command.arg(format!("--initial-advertise-peer-urls=http://{}", local(&peer)));
            Daemon::start(command, home.join(format!("etcd-{client}.log")))
        };
        let daemon = |verb: &str, port: u16, slots: &[u16]| {
            let mut command = gale(home, verb);
            command.args(["-c", &format!("{verb}.thrift.port={port}")]);
            command.args(
                slots.iter().flat_map(|slot| ["-c".to_owned(), format!("supervisor.slots.ports=[{slot}]")]),
            );
            Daemon::start(command, home.join(format!("{verb}-{port}.log")))
        };
        let etcd = members.iter().map(member).collect::<Result<_>>()?;
        let leader = daemon("nimbus", nimbuses[0], &[])?;
        let supervisors = hosts.iter().map(|&[port, slot]| daemon("supervisor", port, &[slot]));
        let supervisors = supervisors.collect::<Result<_>>()?;
        wait_for("the supervisors to register", PATIENCE, || Ok(supervisor_count(home)? == hosts.len()))?;
        let _standby = daemon("nimbus", nimbuses[1], &[])?;
        Ok(Self { supervisors, leader, _standby, etcd, home: home.to_owned() })
    }

    /// Runs a `gale` command, which must succeed.
    pub fn run(&self, verb: &str, arguments: &[&str]) -> Result<()> {
        Process::spawn(gale(&self.home, verb).args(arguments), &self.home.join("client.log"))?.finish()
    }

    /// Waits until `gale list --json` works, and prints something that meets the condition.
    pub fn wait_for_listing(&self, what: &str, condition: impl Fn(&str) -> bool) -> Result<()> {
        wait_for(what, PATIENCE, || {
            let list = gale(&self.home, "list").arg("--json").output()?;
            Ok(list.status.success() && condition(&String::from_utf8_lossy(&list.stdout)))
        })
    }
}
