//! Skips the records that a topology's errors name as failing, and no others.

use anyhow::{Context as _, Result};
use gale_cluster::client::{answer, request};
use gale_kafka::{PartitionLag, origin_name};
use gale_model::checkpoints::is_checkpointed;
use gale_model::manifest::Description;
use gale_model::settings::{ComponentSettings, SKIPPED_RECORDS};
use gale_proto::v1::{RebalanceTopologyRequest, TopologyName};
use serde_json::json;

use crate::follow::Follower;
use crate::settings::Settings;

/// A topology that keeps rolling back cannot drain, so the restart does not wait long for that.
const DRAIN_MS: u64 = 1000;

/// What nimbus knows of a topology's failures.
pub struct Failures {
    name: String,
    pub is_checkpointed: bool,
    skipped: Vec<String>,
    /// What is said of the records that hold the topology up.
    reports: Vec<String>,
}

impl Failures {
    pub async fn of(name: &str, settings: &Settings) -> Result<Self> {
        let topology = request(TopologyName::any(name));
        let info = answer(settings.leader().await?.get_topology_info(topology).await)?;
        let Description { graph, config, .. } = serde_json::from_str(&info.description_json)?;
        let (summary, is_checkpointed) = (info.summary.unwrap_or_default(), is_checkpointed(&graph, &config));
        let mut reports = summary.problems;
        reports.extend(summary.errors.into_iter().map(|error| error.message));
        reports.retain(|report| {
            report.contains(if is_checkpointed { "keeps rolling back" } else { "holds back the position" })
        });
        let skipped = ComponentSettings::read(&config)?.skipped_records;
        Ok(Self { name: name.to_owned(), is_checkpointed, skipped, reports })
    }

    /// The failing offsets of a partition from its committed one on, in order.
    pub fn offsets(&self, partition: &PartitionLag) -> Vec<i64> {
        let place = format!(" in {}", origin_name(&partition.topic, partition.partition));
        let named = self
            .reports
            .iter()
            .filter_map(|report| report.split_once(&place)?.0.rsplit_once("offset ")?.1.parse().ok());
        let mut offsets = Vec::from_iter(named.filter(|&offset| Some(offset) >= partition.committed));
        offsets.sort_unstable();
        offsets.dedup();
        offsets
    }

    /// Restarts the topology with these origins among those that its spouts set aside.
    pub async fn set_aside(self, origins: &[String], settings: &Settings) -> Result<()> {
        let rebalance = RebalanceTopologyRequest {
            name: self.name,
            wait_ms: Some(DRAIN_MS),
            config_json: json!({SKIPPED_RECORDS: ([&self.skipped, origins].concat())}).to_string(),
            ..RebalanceTopologyRequest::default()
        };
        let mut nimbus = settings.leader().await?;
        let begun = answer(nimbus.rebalance_topology(request(rebalance)).await)?;
        let restarted = Follower::new(settings, nimbus, &begun.id).until_changed().await;
        restarted.map(drop).context("cannot restart the topology")
    }
}

pub const NONE_FAILING: &str = "no record is known to keep failing there, so a skip could drop a good one; `gale list` \
                                and `gale get-errors` name those that do, and --to moves an offset whatever it passes";
