//! Watching one topology, across changes of leader, and telling the user what goes wrong with it.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use gale_cluster::client::{CALL_TIMEOUT, Nimbus};
use gale_cluster::outage::Outage;
use gale_cluster::status_cause;
use gale_proto::v1::{Ending, Problem, ProblemKind, TopologyStatus, TopologySummary, WatchTopologyRequest};
use tonic::{Code, Status};

use crate::settings::Settings;
use crate::show;

/// How long a cluster may be without a leader before waiting for it is given up.
const LEADER_PATIENCE: Duration = Duration::from_secs(60);

/// The topology has ended, but under another leader, so nobody can say how.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Gone(String);

pub struct Follower<'a> {
    settings: &'a Settings,
    nimbus: Nimbus,
    topology_id: String,
    /// The problems and errors of the last summary.
    told: HashSet<String>,
    /// The time of the latest error in the first summary. Errors up to then are not this command's news.
    old_errors_until: Option<u64>,
}

impl<'a> Follower<'a> {
    pub fn new(settings: &'a Settings, nimbus: Nimbus, topology_id: &str) -> Self {
        let topology_id = topology_id.to_owned();
        Self { settings, nimbus, topology_id, told: HashSet::new(), old_errors_until: None }
    }

    /// Prints the problems, errors and losses that the last summary did not have.
    pub fn tell_news(&mut self, summary: &TopologySummary) {
        let old =
            *self.old_errors_until.get_or_insert(summary.errors.last().map_or(0, |error| error.unix_ms));
        let recent = summary.errors.iter().filter(|error| error.unix_ms > old);
        let errors = recent.map(|error| format!("error in `{}`: {}", error.component, error.message));
        let errors = errors.map(|text| (text.clone(), show::about(&summary.name, &text)));
        // The other warnings repeat the errors, or are about the input and not about the command.
        let is_news = |it: &&Problem| {
            it.is_error() || matches!(it.kind(), ProblemKind::Loss | ProblemKind::FewerWorkers)
        };
        let problems = summary.health.iter().filter(is_news);
        let problems = problems.map(|it| (it.cause.clone(), show::problem(&summary.name, it)));
        let mut current = HashSet::new();
        for (key, news) in problems.chain(errors) {
            if current.insert(key.clone()) && !self.told.contains(&key) {
                show::remark(news);
            }
        }
        self.told = current;
    }

    pub async fn until_ended(&mut self) -> Result<TopologySummary> {
        self.until(|_| false).await
    }

    /// Waits for the end of a rebalance, replacement or rollback, and fails unless it took effect.
    pub async fn until_changed(&mut self) -> Result<TopologySummary> {
        let last = self.until(|summary| summary.status() != TopologyStatus::Rebalancing).await?;
        let (name, cause) = (&last.name, &last.undone);
        match (cause.is_empty(), last.ending()) {
            (false, Ending::Unspecified) => bail!("{name} was put back as it was, since {cause}"),
            (false, _) => bail!("{name} was removed, since {cause}"),
            _ if last.status() == TopologyStatus::Killed => bail!("{name} was killed meanwhile"),
            _ => Ok(last),
        }
    }

    /// Returns the first summary that meets the condition, or else the topology's last.
    async fn until(&mut self, condition: impl Fn(&TopologySummary) -> bool) -> Result<TopologySummary> {
        let mut outage = Outage::default();
        loop {
            match self.watch(&condition).await {
                Ok(summary) => return Ok(summary),
                Err(status) if status.code() == Code::NotFound => bail!(Gone(status.message().to_owned())),
                Err(status) => {
                    show::remark(format!("Lost nimbus ({}); looking for the leader.", status_cause(&status)))
                }
            }
            let lost = Instant::now();
            self.nimbus = loop {
                outage.pause().await;
                match self.settings.leader().await {
                    Ok(nimbus) => break nimbus,
                    Err(error) if lost.elapsed() > LEADER_PATIENCE => {
                        return Err(
                            error.context("gave up waiting, though the topology may still be running")
                        );
                    }
                    Err(_) => {}
                }
            };
        }
    }

    async fn watch(
        &mut self,
        condition: impl Fn(&TopologySummary) -> bool,
    ) -> Result<TopologySummary, Status> {
        let request = WatchTopologyRequest { topology_id: self.topology_id.clone() };
        let mut summaries = self.nimbus.watch_topology(request).await?.into_inner();
        loop {
            let next = tokio::time::timeout(CALL_TIMEOUT, summaries.message()).await.unwrap_or(Ok(None))?;
            let summary = next.ok_or_else(|| Status::unavailable("it has fallen silent"))?;
            self.tell_news(&summary);
            if summary.ending() != Ending::Unspecified || condition(&summary) {
                return Ok(summary);
            }
        }
    }
}
