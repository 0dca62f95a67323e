//! Finds the spouts whose offsets are meant: in a topology, or on the command line.

use std::fmt;

use anyhow::{Context as _, Result, ensure};
use clap::Args;
use gale_cluster::client::{answer, request};
use gale_kafka::Subscription;
use gale_model::graph::{Graph, Kind};
use gale_model::manifest::Description;
use gale_model::validate::listed;
use gale_proto::v1::TopologyName;

use crate::settings::Settings;

#[derive(Args)]
pub struct Choice {
    /// The topology's name
    #[arg(required_unless_present = "group", conflicts_with = "group")]
    pub topology: Option<String>,
    /// Only this spout
    #[arg(long, value_name = "ID", conflicts_with = "group")]
    spout: Option<String>,
    /// Only this topic
    #[arg(long = "topic", value_name = "NAME")]
    topics: Vec<String>,
    /// A group, instead of a topology
    #[arg(long, value_name = "NAME", requires = "brokers", requires = "topics", help_heading = "Kafka")]
    group: Option<String>,
    /// The brokers, over the spout's own
    #[arg(long, value_name = "HOST:PORT,...", help_heading = "Kafka")]
    brokers: Option<String>,
    /// A client property, over the spout's own
    #[arg(long = "property", value_name = "NAME=VALUE", help_heading = "Kafka")]
    properties: Vec<String>,
    /// A client property whose value is in a file, as a secret should be
    #[arg(long = "property-file", value_name = "NAME=FILE", help_heading = "Kafka")]
    property_files: Vec<String>,
}

pub struct Spout {
    pub id: Option<String>,
    pub source: Subscription,
    /// A bolt of its topology that goes by event time, and so cannot take old records again.
    pub event_time_bolt: Option<String>,
}

impl fmt::Display for Spout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.id {
            Some(id) => write!(f, "Spout `{id}` (group `{}`)", self.source.group),
            None => write!(f, "Group `{}`", self.source.group),
        }
    }
}

impl Choice {
    pub fn includes(&self, topic: &str) -> bool {
        self.topics.is_empty() || self.topics.iter().any(|chosen| chosen == topic)
    }

    /// There is at least one.
    pub async fn spouts(&self, settings: &Settings) -> Result<Vec<Spout>> {
        let mut spouts = match &self.topology {
            Some(name) => self.in_topology(name, settings).await?,
            None => {
                let (group, topics) = (self.group.clone().unwrap_or_default(), self.topics.clone());
                let source = Subscription { group, topics, ..Subscription::default() };
                vec![Spout { id: None, source, event_time_bolt: None }]
            }
        };
        for Spout { source, .. } in &mut spouts {
            if let Some(brokers) = &self.brokers {
                source.brokers.clone_from(brokers);
            }
            // Clap's own error would repeat the argument, which may be a password.
            for property in &self.properties {
                let (name, value) = property.split_once('=').context("--property takes NAME=VALUE")?;
                source.properties.set(name.trim(), value);
            }
            for property in &self.property_files {
                let (name, path) = property.split_once('=').context("--property-file takes NAME=FILE")?;
                source.properties.set_from_file(name.trim(), path);
            }
        }
        Ok(spouts)
    }

    async fn in_topology(&self, name: &str, settings: &Settings) -> Result<Vec<Spout>> {
        let topology = request(TopologyName::any(name));
        let info = answer(settings.leader().await?.get_topology_info(topology).await)?;
        let Description { graph, config, .. } = serde_json::from_str(&info.description_json)?;
        let mut spouts = Vec::new();
        for component in graph.components.iter().filter(|component| component.kind == Kind::Spout) {
            let (id, event_time_bolt) = (Some(component.id.clone()), event_time_bolt(&graph, &component.id));
            let source = Subscription::of_component(&config.merged(&component.config))?;
            spouts.extend(source.map(|source| Spout { id, source, event_time_bolt }));
        }
        ensure!(!spouts.is_empty(), "{name} has no Kafka spout");
        if let Some(id) = &self.spout {
            let ids = Vec::from_iter(spouts.iter().filter_map(|spout| spout.id.clone()));
            ensure!(ids.contains(id), "{name} has no Kafka spout `{id}` (it has: {})", listed(&ids));
            spouts.retain(|spout| spout.id == self.spout);
        }
        let access = super::access(&settings.all)?;
        let given = self.properties.iter().chain(&self.property_files);
        let replaced = Vec::from_iter(given.filter_map(|property| Some(property.split_once('=')?.0.trim())));
        let vet = |spout: Spout| Ok(Spout { source: access.vet(spout.source, &replaced)?, ..spout });
        spouts
            .into_iter()
            .map(vet)
            .collect::<Result<_>>()
            .context("cannot reach the brokers without --property or --property-file")
    }
}

/// The first bolt that goes by event time and that this spout's tuples reach.
fn event_time_bolt(graph: &Graph, spout: &str) -> Option<String> {
    let mut reached = vec![spout];
    for bolt in graph.in_flow_order() {
        if bolt.inputs.iter().any(|input| reached.contains(&&*input.component)) {
            if bolt.capabilities.event_time.is_some() {
                return Some(bolt.id.clone());
            }
            reached.push(&bolt.id);
        }
    }
    None
}
