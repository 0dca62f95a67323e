//! What every handler shares.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use gale_cluster::client::{self, Nimbus, request};
use gale_cluster::settings::nimbus_seeds;
use gale_model::config::Config;
use gale_proto::v1::{GetLeaderRequest, TopologyInfo, TopologyName};
use parking_lot::Mutex;
use tonic::Code;

use crate::WebError;
use crate::entry::WebSettings;

const LEADER_PATIENCE: Duration = Duration::from_secs(2);

/// The way to the cluster. A handler learns who is asking from [`crate::Caller`].
#[derive(Clone)]
pub struct App(Arc<Shared>);

struct Shared {
    seeds: Vec<String>,
    credentials: Option<PathBuf>,
    leader: Mutex<Option<Nimbus>>,
}

impl App {
    pub(crate) fn new(config: &Config, settings: &WebSettings) -> anyhow::Result<Self> {
        Ok(Self(Arc::new(Shared {
            seeds: nimbus_seeds(config)?,
            credentials: settings.credentials.clone(),
            leader: Mutex::default(),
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
        let found = client::find_leader(&self.0.seeds, self.0.credentials.as_deref()).await;
        *self.0.leader.lock() = found.as_ref().ok().cloned();
        Ok(found?)
    }

    /// The topology with this id, or else with this name.
    pub async fn topology(&self, id: &str) -> Result<TopologyInfo, WebError> {
        let mut nimbus = self.nimbus().await?;
        for name in id.rsplitn(3, '-').nth(2).into_iter().chain([id]) {
            match nimbus.get_topology_info(request(TopologyName { name: name.to_owned() })).await {
                Ok(info) if name == id || info.get_ref().summary.as_ref().is_some_and(|own| own.id == id) => {
                    return Ok(info.into_inner());
                }
                Err(status) if status.code() != Code::NotFound => return Err(status.into()),
                _ => {}
            }
        }
        Err(WebError::not_found(format!("no topology `{id}` is running")))
    }
}
