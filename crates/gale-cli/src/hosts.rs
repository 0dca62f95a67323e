//! The verbs about supervisors.

use std::fmt::Display;

use anyhow::Result;
use clap::Args;
use gale_cluster::client::{Nimbus, answer, request};
use gale_cluster::server::host_and_port;
use gale_proto::v1::{ListSupervisorsRequest, SupervisorSummary};
use serde_json::{Value, json};

use crate::settings::Settings;
use crate::show;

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
    let row = |[address, slots, platform]: [&dyn Display; 3]| format!("{address:<30} {slots:<10} {platform}");
    let rows = supervisors.iter().map(|supervisor| {
        let slots = format!("{}/{}", supervisor.workers, supervisor.slots.len());
        row([&address(supervisor), &slots, &supervisor.platform])
    });
    Vec::from_iter([row([&"Supervisor", &"Slots", &"Platform"])].into_iter().chain(rows)).join("\n")
}

fn json(supervisor: &SupervisorSummary) -> Value {
    json!({
        "id": supervisor.id,
        "host": supervisor.host,
        "port": supervisor.port,
        "platform": supervisor.platform,
        "slots": supervisor.slots,
        "workers": supervisor.workers,
    })
}
