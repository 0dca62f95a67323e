//! The verbs that give a running topology other workers or other code.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use clap::Args;
use gale_cluster::client::{answer, request};
use gale_model::config::Config;
use gale_model::{keys, lenient_json};
use gale_proto::v1::{RebalanceTopologyRequest, RollbackTopologyRequest};
use serde::de::DeserializeOwned;

use crate::follow::Follower;
use crate::manage::DrainLimit;
use crate::settings::Settings;
use crate::show;

#[derive(Args)]
pub struct Rebalance {
    /// The topology's name
    name: String,
    #[command(flatten)]
    limit: DrainLimit,
    /// How many workers it is to have
    #[arg(short, long, value_name = "N")]
    num_workers: Option<u32>,
    /// How many executors a component is to have. May be repeated
    #[arg(short, long, alias = "executors", value_name = "COMPONENT=N", value_parser = executors)]
    executor: Vec<(String, u32)>,
    /// Resource requests, as {"component": {"key": amount}}
    #[arg(short, long, value_name = "JSON")]
    resources: Option<String>,
    /// Settings to change, as a JSON object. -c beats it
    #[arg(short, long, value_name = "JSON")]
    topology_conf: Option<String>,
    /// Return at once, and not when the new workers run
    #[arg(long)]
    detach: bool,
}

fn executors(argument: &str) -> Result<(String, u32)> {
    match argument.rsplit_once('=').map(|(component, count)| (component, count.parse())) {
        Some((component, Ok(count @ 1..))) => Ok((component.to_owned(), count)),
        _ => bail!("expected a component, `=`, and a number from 1"),
    }
}

fn object<T: DeserializeOwned>(argument: Option<&str>) -> Option<T> {
    serde_json::from_value(lenient_json::parse(argument.unwrap_or("{}"))).ok()
}

/// Storm's scripts may also size its own components, such as `__acker`.
fn is_users(component: &str) -> bool {
    let is_storms = component.starts_with("__");
    if is_storms {
        show::warn(format!("`{component}` is left out, since Gale needs no such component"));
    }
    !is_storms
}

/// Storm also takes a resource under the end of its key, such as `onheap.memory.mb`.
fn under_full_keys(requests: &Config) -> Config {
    let full = |name: &str| {
        let mut used = keys::USED.iter().filter(|key| key.starts_with("topology.component."));
        used.find(|key| name.matches('.').count() == 2 && key.ends_with(name))
            .map_or(name, |key| key)
            .to_owned()
    };
    requests.iter().map(|(name, amount)| (full(name), amount.clone())).collect()
}

impl Rebalance {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let given: Config =
            object(self.topology_conf.as_deref()).context("--topology-conf is not a JSON object")?;
        let mut config = given.merged(&settings.overrides);
        if let Some(workers) = self.num_workers {
            config.set("topology.workers", workers);
        }
        keys::misspelt(&given).iter().for_each(show::warn);
        let resources: HashMap<String, Config> =
            object(self.resources.as_deref()).context("--resources is not a JSON object of objects")?;
        let resources = resources.into_iter().filter(|(id, _)| is_users(id)).map(|(id, requests)| {
            let requests = under_full_keys(&requests);
            keys::misspelt(&requests).iter().for_each(show::warn);
            Ok((id, serde_json::to_string(&requests)?))
        });
        let rebalance = RebalanceTopologyRequest {
            name: self.name,
            wait_ms: self.limit.wait_ms,
            config_json: serde_json::to_string(&config)?,
            executors: self.executor.into_iter().filter(|(id, _)| is_users(id)).collect(),
            component_config_json: resources.collect::<Result<_>>()?,
            id: String::new(),
        };
        let mut nimbus = settings.leader().await?;
        let begun = answer(nimbus.rebalance_topology(request(rebalance)).await)?;
        if self.detach {
            show::say(format!("Rebalancing {}.", begun.name));
            return Ok(());
        }
        let done = Follower::new(settings, nimbus, &begun.id).until_changed().await?;
        let (executors, workers) = (done.executors, done.workers.len());
        show::say(format!("Rebalanced {} (workers: {workers}, executors: {executors}).", done.name));
        Ok(())
    }
}

#[derive(Args)]
pub struct Rollback {
    /// The topology's name
    name: String,
    #[command(flatten)]
    limit: DrainLimit,
}

impl Rollback {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let mut nimbus = settings.leader().await?;
        let config_json = serde_json::to_string(&settings.overrides)?;
        let rollback = RollbackTopologyRequest { name: self.name, wait_ms: self.limit.wait_ms, config_json };
        let begun = answer(nimbus.rollback_topology(request(rollback)).await)?;
        Follower::new(settings, nimbus, &begun.id).until_changed().await?;
        show::say(format!("Rolled {} back.", begun.name));
        Ok(())
    }
}
