//! Finding logs across the cluster. Only daemons that nimbus lists are ever called.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use gale_proto::v1::{GetClusterInfoRequest, ListLogsRequest, ListSupervisorsRequest, LogFile};
use gale_rpc::v1::log_service_client::LogServiceClient;
use tokio::task::JoinSet;
use tonic::transport::Channel;
use tonic::{Code, Request, Status};

use super::LogName;
use crate::client::{MAX_MESSAGE_BYTES, Nimbus, request};
use crate::records::topology_name;
use crate::server::host_and_port;
use crate::settings::host_of;
use crate::{root_cause, status_cause};

/// One slow host does not hold up the list of the others' logs for long.
const LISTING_TIMEOUT: Duration = Duration::from_secs(5);

/// A connection to one daemon's logs.
pub type LogClient = LogServiceClient<Channel>;

/// A daemon that serves its host's logs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LogSource {
    /// A supervisor's id, or a nimbus's address.
    pub id: String,
    /// As `host:port`.
    pub address: String,
    /// For a supervisor that is down, the ids of the topologies that had workers there.
    pub down_with: Option<Vec<String>>,
}

/// The logs that some daemons have.
#[derive(Default)]
pub struct LogListing {
    /// A file is here once, even if several daemons share its folder.
    pub files: Vec<(LogSource, LogFile)>,
    /// Which daemons did not answer, and why.
    pub problems: Vec<String>,
}

impl LogSource {
    /// The supervisors, those that are down too, and then the nimbuses.
    pub async fn all(nimbus: &mut Nimbus) -> Result<Vec<Self>, Status> {
        let listed = nimbus.list_supervisors(request(ListSupervisorsRequest {})).await?.into_inner();
        let nimbuses =
            nimbus.get_cluster_info(request(GetClusterInfoRequest {})).await?.into_inner().nimbuses;
        let supervisors = listed.supervisors.into_iter().chain(listed.down).map(|it| {
            let topologies = it.former_workers.into_iter().map(|worker| worker.topology_id);
            let down_with = (it.down_since_unix_ms > 0).then(|| topologies.collect());
            Self { address: host_and_port(&it.host, it.port as u16), id: it.id, down_with }
        });
        let nimbuses = nimbuses.into_iter().map(|it| Self {
            id: it.address.clone(),
            address: it.address,
            down_with: None,
        });
        Ok(supervisors.chain(nimbuses).collect())
    }

    /// Whether it may have logs of the topology with this id or name, or any logs if that is empty.
    fn may_have(&self, topology: &str) -> bool {
        let is_meant = |id: &String| id == topology || topology_name(id) == Some(topology);
        topology.is_empty() || self.down_with.as_ref().is_none_or(|ids| ids.iter().any(is_meant))
    }

    /// The name of its host.
    pub fn host(&self) -> &str {
        host_of(&self.address)
    }

    /// Opens a connection.
    pub async fn connect(&self, credentials: Option<&Path>) -> Result<LogClient, Status> {
        if self.down_with.is_some() {
            return Err(Status::unavailable(format!("the supervisor at {} is down", self.address)));
        }
        let channel = gale_rpc::connect(&self.address, credentials).await.map_err(|error| {
            let cause = root_cause(&error);
            Status::unavailable(format!("cannot reach the daemon at {}: {cause}", self.address))
        })?;
        Ok(LogClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES))
    }
}

impl LogListing {
    /// Asks all at once for the logs of the topology with this id or name, or for every log if that is empty.
    pub async fn take(
        sources: &[LogSource],
        credentials: Option<&Path>,
        topology: &str,
    ) -> Result<Self, Status> {
        let sources = Vec::from_iter(sources.iter().filter(|source| source.may_have(topology)).cloned());
        let listings = sources.iter().cloned().enumerate().map(|(index, source)| {
            let (credentials, topology) = (credentials.map(Path::to_owned), topology.to_owned());
            let mut request = Request::new(ListLogsRequest { topology });
            request.set_timeout(LISTING_TIMEOUT);
            let listing =
                async move { source.connect(credentials.as_deref()).await?.list_logs(request).await };
            async move { (index, listing.await) }
        });
        let mut listings = JoinSet::from_iter(listings).join_all().await;
        listings.sort_by_key(|&(index, _)| index);
        let (mut survey, mut seen) = (Self::default(), HashSet::new());
        for (source, (_, listing)) in sources.iter().zip(listings) {
            match listing {
                Ok(listing) => {
                    let is_new = |file: &LogFile| {
                        LogName::parse(&file.name).is_some_and(|name| {
                            // Daemons of one host may each have a folder, with a log of the same name.
                            let inode = name.worker.is_none().then_some(file.inode);
                            inode == Some(0) || seen.insert((source.host(), file.name.clone(), inode))
                        })
                    };
                    let files = listing.into_inner().files.into_iter().filter(is_new);
                    survey.files.extend(files.map(|file| (source.clone(), file)));
                }
                Err(status) if status.code() == Code::PermissionDenied => return Err(status),
                Err(status) => {
                    let cause = status_cause(&status);
                    survey.problems.push(format!("the logs at {} are left out: {cause}", source.address));
                }
            }
        }
        Ok(survey)
    }
}
