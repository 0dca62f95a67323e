//! The verbs about supervisors.

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;
use gale_cluster::client::{self, Nimbus, answer, request};
use gale_cluster::server::host_and_port;
use gale_model::validate::listed;
use gale_proto::v1::{
    DrainHostRequest, ListSupervisorsRequest, SupervisorSummary, TopologyStatus, TopologySummary,
};
use serde_json::{Value, json};

use crate::settings::Settings;
use crate::show;

const DRAIN_POLL: Duration = Duration::from_millis(200);

#[derive(Args)]
pub struct Hosts {
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

impl Hosts {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let supervisors = list(&mut settings.leader().await?).await?;
        if self.json {
            show::say(serde_json::to_string_pretty(&Vec::from_iter(supervisors.iter().map(json)))?);
        } else {
            show::say(table(&supervisors));
        }
        Ok(())
    }
}

#[derive(Args)]
pub struct Drain {
    /// A host's name, or one supervisor's host:port, as `gale hosts` shows it
    host: String,
    /// Let workers back onto it
    #[arg(long)]
    undo: bool,
    /// Return at once, and not when it is empty
    #[arg(long)]
    detach: bool,
}

impl Drain {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let (host, mut nimbus) = (&self.host, settings.leader().await?);
        answer(nimbus.drain_host(request(DrainHostRequest { host: host.clone(), undo: self.undo })).await)?;
        show::say(match (self.undo, self.detach) {
            (true, _) => format!("{host} takes workers again."),
            (_, true) => format!("Draining {host}."),
            _ => self.until_empty(&mut nimbus).await.map(|()| format!("{host} is drained."))?,
        });
        Ok(())
    }

    async fn until_empty(&self, nimbus: &mut Nimbus) -> Result<()> {
        loop {
            let mut supervisors = list(nimbus).await?;
            supervisors.retain(|s| s.drained && (s.host == self.host || address(s) == self.host));
            let is_there = |topology: &TopologySummary| {
                topology.workers.iter().any(|worker| supervisors.iter().any(|s| s.id == worker.supervisor_id))
            };
            let mut left = client::list_topologies(nimbus).await?.topologies;
            left.retain(is_there);
            if left.is_empty() {
                return Ok(());
            }
            let is_stuck =
                |topology: &TopologySummary| topology.stuck && topology.status() != TopologyStatus::Killed;
            ensure!(
                !left.iter().all(is_stuck),
                "there is no room elsewhere for {}; {} stays drained, and empties once there is",
                listed(left.iter().map(|topology| &topology.name)),
                self.host
            );
            tokio::time::sleep(DRAIN_POLL).await;
        }
    }
}

async fn list(nimbus: &mut Nimbus) -> Result<Vec<SupervisorSummary>> {
    let mut supervisors =
        answer(nimbus.list_supervisors(request(ListSupervisorsRequest {})).await)?.supervisors;
    supervisors.sort_by(|a, b| (&a.host, a.port).cmp(&(&b.host, b.port)));
    Ok(supervisors)
}

fn address(supervisor: &SupervisorSummary) -> String {
    host_and_port(&supervisor.host, supervisor.port as u16)
}

fn table(supervisors: &[SupervisorSummary]) -> String {
    if supervisors.is_empty() {
        return "No supervisors running.".to_owned();
    }
    let rows = supervisors.iter().map(|supervisor| {
        show::cells([
            &address(supervisor),
            &if supervisor.drained { "DRAINED" } else { "ACTIVE" },
            &format!("{}/{}", supervisor.workers, supervisor.slots.len()),
            &format!("{}/{}", supervisor.cpu_percent_requested, supervisor.cpu_percent),
            &format!("{}/{}", supervisor.memory_mb_requested, supervisor.memory_mb),
            &supervisor.platform,
            &supervisor.version,
        ])
    });
    let heading = ["Supervisor", "Status", "Slots", "CPU_percent", "Memory_MB", "Platform", "Version"];
    show::table(heading, 2..5, rows)
}

fn json(supervisor: &SupervisorSummary) -> Value {
    json!({
        "id": supervisor.id,
        "host": supervisor.host,
        "port": supervisor.port,
        "platform": supervisor.platform,
        "version": supervisor.version,
        "slots": supervisor.slots,
        "workers": supervisor.workers,
        "drained": supervisor.drained,
        "cpu_percent": supervisor.cpu_percent,
        "cpu_percent_requested": supervisor.cpu_percent_requested,
        "memory_mb": supervisor.memory_mb,
        "memory_mb_requested": supervisor.memory_mb_requested,
    })
}
