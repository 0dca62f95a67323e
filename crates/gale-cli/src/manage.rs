//! The verbs that look at running topologies, pause them and end them.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use clap::Args;
use gale_cluster::client::{self, Nimbus, answer, request};
use gale_proto::v1::{KillTopologyRequest, TopologyName};
use serde_json::{Value, json};

use crate::follow::{Follower, Gone};
use crate::settings::Settings;
use crate::show;

#[derive(Args)]
pub struct List {
    /// Print a JSON array, with each topology's workers, counts, errors and problems
    #[arg(long)]
    json: bool,
}

impl List {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let list = client::list_topologies(&mut settings.leader().await?).await?;
        if self.json {
            show::say(serde_json::to_string_pretty(&Vec::from_iter(list.topologies.iter().map(show::json)))?);
        } else {
            show::say(show::topologies(&list.topologies));
            // Not among the rows, which scripts take apart.
            for topology in &list.topologies {
                for problem in &topology.health {
                    show::remark(show::problem(&topology.name, problem));
                }
            }
        }
        list.health.iter().for_each(|problem| show::remark(show::problem("cluster", problem)));
        Ok(())
    }
}

#[derive(Args)]
pub struct Named {
    /// The topology's name
    name: String,
}

impl Named {
    pub async fn activate(self, settings: &Settings) -> Result<()> {
        answer(settings.leader().await?.activate_topology(self.request()).await)?;
        show::say(format!("Activated {}.", self.name));
        Ok(())
    }

    pub async fn deactivate(self, settings: &Settings) -> Result<()> {
        answer(settings.leader().await?.deactivate_topology(self.request()).await)?;
        show::say(format!("Deactivated {}.", self.name));
        Ok(())
    }

    pub async fn clear_losses(self, settings: &Settings) -> Result<()> {
        answer(settings.leader().await?.clear_losses(self.request()).await)?;
        show::say(format!("Cleared the losses of {}.", self.name));
        Ok(())
    }

    /// Prints what Storm does, which is no failure even for an unknown name, and adds the problems.
    pub async fn errors(self, settings: &Settings) -> Result<()> {
        let list = client::list_topologies(&mut settings.leader().await?).await?;
        show::say(match list.topologies.iter().find(|topology| topology.name == self.name) {
            Some(topology) => {
                let latest =
                    topology.errors.iter().filter_map(|error| topology.latest_error(&error.component));
                let latest = Value::from_iter(latest.map(|error| (&*error.component, &*error.message)));
                json!({"Topology Name": self.name, "Comp-Errors": latest, "Problems": topology.problems})
            }
            None => json!({"Failure": format!("No topologies running with name {}", self.name)}),
        });
        Ok(())
    }

    fn request(&self) -> tonic::Request<TopologyName> {
        request(TopologyName::any(&self.name))
    }
}

// Storm's `-w`, under both of its long names.
#[derive(Args)]
pub struct DrainLimit {
    /// The longest time to drain, after which open tuple trees fail [default: the message timeout]
    #[arg(short, long = "wait-time-secs", alias = "wait", value_name = "SECS", value_parser = milliseconds)]
    pub wait_ms: Option<u64>,
}

pub fn milliseconds(seconds: &str) -> Result<u64> {
    let duration = seconds.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let duration = duration.ok_or_else(|| anyhow!("expected a number of seconds, 0 or more"))?;
    Ok(duration.as_millis().try_into().unwrap_or(u64::MAX))
}

#[derive(Args)]
pub struct Kill {
    /// The topologies' names
    #[arg(required = true)]
    names: Vec<String>,
    #[command(flatten)]
    limit: DrainLimit,
    /// Go on to the other names after one that fails
    #[arg(short, long)]
    ignore_errors: bool,
    /// Return at once, and not when the topologies are gone
    #[arg(long)]
    detach: bool,
}

impl Kill {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let mut nimbus = settings.leader().await?;
        let (mut draining, mut failures) = (Vec::new(), 0);
        for name in &self.names {
            match self.kill(&mut nimbus, name).await {
                Ok(id) if self.detach || id.is_empty() => show::say(format!("Killed {name}.")),
                Ok(id) => draining.push(id),
                Err(error) if self.ignore_errors => {
                    show::remark(format!("error: {error}"));
                    failures += 1;
                }
                Err(error) => return Err(error),
            }
        }
        for id in draining {
            match Follower::new(settings, nimbus.clone(), &id).until_ended().await {
                Ok(last) => show::say(show::ending(&last)),
                Err(error) => show::say(error.downcast::<Gone>()?),
            }
        }
        ensure!(failures == 0, "{failures} of {} topologies could not be killed", self.names.len());
        Ok(())
    }

    async fn kill(&self, nimbus: &mut Nimbus, name: &str) -> Result<String> {
        let kill =
            KillTopologyRequest { name: name.to_owned(), wait_ms: self.limit.wait_ms, id: String::new() };
        Ok(answer(nimbus.kill_topology(request(kill)).await)?.topology_id)
    }
}
