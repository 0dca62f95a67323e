//! The verbs about supervisors.

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;
use gale_cluster::client::{self, Nimbus, answer, request};
use gale_cluster::records::topology_name;
use gale_cluster::server::host_and_port;
use gale_model::validate::listed;
use gale_proto::v1::{
    DrainHostRequest, FormerWorker, ListSupervisorsRequest, SupervisorSummary, TopologyStatus,
    TopologySummary,
};
use serde_json::{Value, json};

use crate::settings::Settings;
use crate::show;

const DRAIN_POLL: Duration = Duration::from_millis(200);

#[derive(Args)]
pub struct Hosts {
    /// Print a JSON array of those that are up
    #[arg(long)]
    json: bool,
    /// With --json, list those that are down too
    #[arg(long, requires = "json")]
    all: bool,
}

impl Hosts {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let mut supervisors = list(&mut settings.leader().await?).await?;
        if self.json {
            supervisors.retain(|supervisor| self.all || !is_down(supervisor));
            show::say(serde_json::to_string_pretty(&Vec::from_iter(supervisors.iter().map(json)))?);
        } else {
            show::say(table(&supervisors));
            supervisors.iter().filter(|it| is_down(it)).map(whereabouts).for_each(show::remark);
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
    let listed = answer(nimbus.list_supervisors(request(ListSupervisorsRequest {})).await)?;
    let mut supervisors = [listed.supervisors, listed.down].concat();
    supervisors.sort_by(|a, b| (&a.host, a.port).cmp(&(&b.host, b.port)));
    Ok(supervisors)
}

fn address(supervisor: &SupervisorSummary) -> String {
    host_and_port(&supervisor.host, supervisor.port as u16)
}

fn is_down(supervisor: &SupervisorSummary) -> bool {
    supervisor.down_since_unix_ms > 0
}

/// Since when one is down, and what has become of its workers.
fn whereabouts(supervisor: &SupervisorSummary) -> String {
    let workers = supervisor.former_workers.iter().map(|FormerWorker { topology_id, port, fate, .. }| {
        format!("\nThe worker of {} at port {port} {fate}.", topology_name(topology_id).unwrap_or_default())
    });
    let since = show::time(supervisor.down_since_unix_ms);
    show::about(&address(supervisor), &format!("down since {since}{}", String::from_iter(workers)))
}

fn table(supervisors: &[SupervisorSummary]) -> String {
    if supervisors.is_empty() {
        return "No supervisors running.".to_owned();
    }
    let rows = supervisors.iter().map(|supervisor| {
        show::cells([
            &address(supervisor),
            &match supervisor.drained {
                _ if is_down(supervisor) => "DOWN",
                true => "DRAINED",
                false => "ACTIVE",
            },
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
    let former = supervisor.former_workers.iter();
    let former = former.map(|it| json!({"topology_id": it.topology_id, "port": it.port, "fate": it.fate}));
    json!({
        "id": supervisor.id,
        "host": supervisor.host,
        "port": supervisor.port,
        "platform": supervisor.platform,
        "version": supervisor.version,
        "slots": supervisor.slots,
        "workers": supervisor.workers,
        "free_slots": supervisor.free_slots,
        "drained": supervisor.drained,
        "down_since_unix_ms": is_down(supervisor).then_some(supervisor.down_since_unix_ms),
        "former_workers": Value::from_iter(former),
        "cpu_percent": supervisor.cpu_percent,
        "cpu_percent_requested": supervisor.cpu_percent_requested,
        "memory_mb": supervisor.memory_mb,
        "memory_mb_requested": supervisor.memory_mb_requested,
    })
}
