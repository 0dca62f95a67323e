//! What every handler shares.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use gale_cluster::client::{self, Nimbus, request};
use gale_cluster::records::topology_name;
use gale_cluster::settings::nimbus_seeds;
use gale_model::config::Config;
use gale_proto::v1::{
    ClusterInfo, GetClusterInfoRequest, GetLeaderRequest, GetTimelineRequest, ListSupervisorsRequest,
    ListSupervisorsResponse, Timeline, TopologyInfo, TopologyName, TopologySummary,
};
use parking_lot::Mutex;
use tonic::{Code, Response, Status};

use crate::WebError;
use crate::entry::WebSettings;
use crate::lag::{LagReader, Lags, SpoutLag};
use crate::logs::Connections;
use crate::prometheus::Counts;

const LEADER_PATIENCE: Duration = Duration::from_secs(2);

/// The way to the cluster. A handler learns who is asking from [`crate::Caller`].
#[derive(Clone)]
pub struct App(Arc<Shared>);

struct Shared {
    seeds: Vec<String>,
    credentials: Option<PathBuf>,
    logviewer_port: u16,
    leader: Mutex<Option<Nimbus>>,
    lags: Lags,
    log_connections: Connections,
    scraped_counts: Mutex<Counts>,
}

/// A reply about a topology, or `None` if there is no such topology.
pub fn unless_ended<T>(reply: Result<Response<T>, Status>) -> Result<Option<T>, Status> {
    match reply {
        Err(status) if status.code() == Code::NotFound => Ok(None),
        reply => Ok(Some(reply?.into_inner())),
    }
}

impl App {
    pub(crate) fn new(config: &Config, lag: LagReader) -> anyhow::Result<Self> {
        let logviewer = WebSettings::of_logviewer(config)?;
        Ok(Self(Arc::new(Shared {
            seeds: nimbus_seeds(config)?,
            lags: Lags::new(config, lag)?,
            credentials: logviewer.credentials,
            logviewer_port: logviewer.address.port(),
            leader: Mutex::default(),
            log_connections: Connections::default(),
            scraped_counts: Mutex::default(),
        })))
    }

    /// A connection to a nimbus that has just said that it leads. It waits out an election.
    pub async fn nimbus(&self) -> Result<Nimbus, WebError> {
        let known = self.0.leader.lock().clone();
        if let Some(mut nimbus) = known {
            let reply = tokio::time::timeout(LEADER_PATIENCE, nimbus.get_leader(GetLeaderRequest {})).await;
            if matches!(reply, Ok(Ok(reply)) if reply.get_ref().leading) {
                return Ok(nimbus);
            }
        }
        let found = client::find_leader(self.seeds(), self.credentials()).await;
        *self.0.leader.lock() = found.as_ref().ok().cloned();
        Ok(found?)
    }

    /// The topology with this id, or else with this name.
    pub async fn topology(&self, id: &str) -> Result<TopologyInfo, WebError> {
        let mut nimbus = self.nimbus().await?;
        for name in topology_name(id).into_iter().chain([id]) {
            let reply = nimbus.get_topology_info(request(TopologyName::any(name))).await;
            if let Some(info) = unless_ended(reply)?
                && (name == id || info.summary.as_ref().is_some_and(|own| own.id == id))
            {
                return Ok(info);
            }
        }
        Err(WebError::not_found(format!("no topology `{id}` is running")))
    }

    /// Every topology, in order of name.
    pub async fn topologies(&self) -> Result<Vec<TopologySummary>, WebError> {
        Ok(client::list_topologies(&mut self.nimbus().await?).await?.topologies)
    }

    /// The supervisors that hold a lease, and those that are down.
    pub async fn supervisors(&self) -> Result<ListSupervisorsResponse, WebError> {
        Ok(self.nimbus().await?.list_supervisors(request(ListSupervisorsRequest {})).await?.into_inner())
    }

    /// The latest events and endings of the topologies with this id or name, or of all if that is empty.
    pub async fn timeline(&self, topology: &str, limit: u32) -> Result<Timeline, WebError> {
        let wanted = GetTimelineRequest { topology: topology.to_owned(), limit };
        Ok(self.nimbus().await?.get_timeline(request(wanted)).await?.into_inner())
    }

    /// The nimbuses, and the leader's settings.
    pub async fn cluster(&self) -> Result<ClusterInfo, WebError> {
        Ok(self.nimbus().await?.get_cluster_info(request(GetClusterInfoRequest {})).await?.into_inner())
    }

    /// One entry for each Kafka spout, a few seconds old at most. It comes from the brokers, so it needs no worker.
    pub async fn lag(&self, topology: &TopologyInfo) -> Vec<SpoutLag> {
        self.0.lags.of(topology).await
    }

    pub(crate) fn seeds(&self) -> &[String] {
        &self.0.seeds
    }

    pub(crate) fn credentials(&self) -> Option<&Path> {
        self.0.credentials.as_deref()
    }

    pub(crate) fn logviewer_port(&self) -> u16 {
        self.0.logviewer_port
    }

    pub(crate) fn log_connections(&self) -> &Connections {
        &self.0.log_connections
    }

    pub(crate) fn scraped_counts(&self) -> &Mutex<Counts> {
        &self.0.scraped_counts
    }
}
