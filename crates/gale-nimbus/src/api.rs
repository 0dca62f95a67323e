//! The public gRPC service. Each call gathers facts, leaves the decision to `decide`, and commits it.

use std::ops::Bound;
use std::sync::Arc;
use std::time::Duration;

use gale_cluster::package::Digest;
use gale_cluster::records::{ClusterState, TopologyState};
use gale_proto::v1::*;
use gale_rpc::v1::nimbus_service_server::NimbusService;
use serde_json::json;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::codegen::BoxStream;
use tonic::{Request, Response, Status, Streaming};

use crate::decide::{Edit, Now, admission, changes, commands, inspection, metrics, summary};
use crate::{Shared, archive, copies, taps, upload};

const PAGE_TOPOLOGIES: usize = 100;
const WATCH_PERIOD: Duration = Duration::from_secs(1);

type Reply<T> = Result<Response<T>, Status>;

pub struct Api(pub Arc<Shared>);

impl Api {
    async fn command(
        &self,
        done: &str,
        decide: impl Fn(&ClusterState) -> Result<Option<Edit>, Status>,
    ) -> Reply<Accepted> {
        self.0.term()?.edit(decide).await?;
        tracing::info!("{done}");
        Ok(Response::new(Accepted {}))
    }

    /// Commits an edit that leaves the topology of this name in place, and sums the result up.
    async fn change(
        &self,
        name: &str,
        done: &str,
        decide: impl Fn(&ClusterState) -> Result<Edit, Status>,
    ) -> Reply<TopologySummary> {
        let state = self.0.term()?.edit(|state| decide(state).map(Some)).await?;
        let record =
            state.topologies.get(name).ok_or_else(|| Status::aborted(format!("`{name}` has just ended")))?;
        tracing::info!(topology = name, id = record.id, "{done}");
        Ok(Response::new(summary::of(record, &state, &self.0.observed.lock(), Now::read())))
    }
}

#[tonic::async_trait]
impl NimbusService for Api {
    async fn get_leader(&self, _: Request<GetLeaderRequest>) -> Reply<GetLeaderResponse> {
        let Shared { me, mirror, .. } = &*self.0;
        let (address, leading) = match (self.0.term(), &mirror.state().leader) {
            (Ok(_), _) => (me.address.clone(), true),
            (Err(_), Some(leader)) if leader.id != me.id => (leader.address.clone(), false),
            (Err(reason), _) => return Err(reason),
        };
        Ok(Response::new(GetLeaderResponse { address, leading }))
    }

    async fn submit_topology(
        &self,
        request: Request<Streaming<SubmitTopologyRequest>>,
    ) -> Reply<TopologySummary> {
        let shared = &self.0;
        shared.term()?;
        let upload::Upload { header, manifest, package, file } =
            upload::receive(&shared.library, request.into_inner()).await?;
        let release = admission::release(&shared.defaults, manifest, &header, package.clone())?;
        let admit = |state: &ClusterState| admission::admit(state, &release, &header, Now::read());
        // Once before the package is filed, so that a refusal leaves nothing behind.
        admit(&shared.mirror.state())?;
        shared.library.reserve(&package);
        shared.library.add(file, &package).await.map_err(upload::refusal)?;
        copies::share(shared, &package).await;
        self.change(&release.topology.name, "submitted", admit).await
    }

    async fn copy_package(&self, request: Request<PackageName>) -> Reply<Accepted> {
        let Shared { library, mirror, me, .. } = &*self.0;
        let package = Digest::try_from(request.into_inner().sha256).map_err(Status::invalid_argument)?;
        library.reserve(&package);
        let fetched = library.fetch(&package, &mirror.state().package_sources(&package, &me.id)).await;
        fetched.map_err(|error| Status::unavailable(error.to_string()))?;
        Ok(Response::new(Accepted {}))
    }

    async fn list_topologies(
        &self,
        request: Request<ListTopologiesRequest>,
    ) -> Reply<ListTopologiesResponse> {
        self.0.term()?;
        let (after, state) = (request.into_inner().page_token, self.0.mirror.state());
        let (observed, now) = (self.0.observed.lock(), Now::read());
        let mut rest = state.topologies.range::<str, _>((Bound::Excluded(&*after), Bound::Unbounded));
        let page = rest.by_ref().take(PAGE_TOPOLOGIES);
        let topologies: Vec<_> =
            page.map(|(_, record)| summary::of(record, &state, &observed, now)).collect();
        let last = rest.next().and(topologies.last());
        Ok(Response::new(ListTopologiesResponse {
            next_page_token: last.map(|last| last.name.clone()).unwrap_or_default(),
            problems: if after.is_empty() { summary::cluster_problems(&state) } else { Vec::new() },
            topologies,
        }))
    }

    type WatchTopologyStream = ReceiverStream<Result<TopologySummary, Status>>;

    async fn watch_topology(
        &self,
        request: Request<WatchTopologyRequest>,
    ) -> Reply<Self::WatchTopologyStream> {
        let (shared, term) = (self.0.clone(), self.0.term()?);
        let (summaries, stream) = mpsc::channel(1);
        tokio::spawn(async move {
            let id = request.into_inner().topology_id;
            tokio::select! {
                () = send_summaries(&shared, &id, &summaries) => {}
                deposed = term.ended() => drop(summaries.send(Err(deposed)).await),
            }
        });
        Ok(Response::new(stream.into()))
    }

    async fn activate_topology(&self, request: Request<TopologyName>) -> Reply<Accepted> {
        let name = request.into_inner().name;
        let activate = |state: &ClusterState| commands::switch(state, &name, TopologyState::Active);
        self.command(&format!("activated {name}"), activate).await
    }

    async fn deactivate_topology(&self, request: Request<TopologyName>) -> Reply<Accepted> {
        let name = request.into_inner().name;
        let deactivate = |state: &ClusterState| commands::switch(state, &name, TopologyState::Inactive);
        self.command(&format!("deactivated {name}"), deactivate).await
    }

    async fn kill_topology(&self, request: Request<KillTopologyRequest>) -> Reply<KillTopologyResponse> {
        let KillTopologyRequest { name, wait_ms } = request.into_inner();
        let mut topology_id = String::new();
        let kill = |state: &ClusterState| {
            topology_id = state.topologies.get(&name).map(|record| record.id.clone()).unwrap_or_default();
            commands::kill(state, &name, wait_ms, Now::read())
        };
        self.0.term()?.edit(kill).await?;
        tracing::info!("killed {name}");
        Ok(Response::new(KillTopologyResponse { topology_id }))
    }

    async fn rebalance_topology(&self, request: Request<RebalanceTopologyRequest>) -> Reply<TopologySummary> {
        let request = request.into_inner();
        self.change(&request.name, "rebalancing", |state| changes::rebalance(state, &request, Now::read()))
            .await
    }

    async fn rollback_topology(&self, request: Request<RollbackTopologyRequest>) -> Reply<TopologySummary> {
        let request = request.into_inner();
        self.change(&request.name, "rolling back", |state| changes::rollback(state, &request, Now::read()))
            .await
    }

    async fn drain_host(&self, request: Request<DrainHostRequest>) -> Reply<Accepted> {
        let DrainHostRequest { host, undo } = request.into_inner();
        let done = if undo { format!("{host} takes workers again") } else { format!("draining {host}") };
        self.command(&done, |state| commands::drain(state, &host, undo)).await
    }

    async fn list_supervisors(&self, _: Request<ListSupervisorsRequest>) -> Reply<ListSupervisorsResponse> {
        self.0.term()?;
        Ok(Response::new(ListSupervisorsResponse {
            supervisors: summary::supervisors(&self.0.mirror.state(), Now::read()),
        }))
    }

    async fn get_cluster_info(&self, _: Request<GetClusterInfoRequest>) -> Reply<ClusterInfo> {
        self.0.term()?;
        Ok(Response::new(ClusterInfo {
            nimbuses: inspection::nimbuses(&self.0.mirror.state(), Now::read()),
            config_json: json!(self.0.masked_config).to_string(),
        }))
    }

    async fn get_topology_info(&self, request: Request<TopologyName>) -> Reply<TopologyInfo> {
        self.0.term()?;
        let (state, now) = (self.0.mirror.state(), Now::read());
        let record = commands::find(&state, &request.get_ref().name)?;
        Ok(Response::new(TopologyInfo {
            summary: Some(summary::of(record, &state, &self.0.observed.lock(), now)),
            description_json: json!(inspection::description(record)).to_string(),
            log_levels: inspection::log_levels(&record.log_levels, now),
        }))
    }

    async fn get_metrics(&self, request: Request<GetMetricsRequest>) -> Reply<TopologyMetrics> {
        self.0.term()?;
        let (state, request) = (self.0.mirror.state(), request.get_ref());
        let record = commands::find(&state, &request.name)?;
        Ok(Response::new(metrics::of(record, &self.0.observed.lock(), request, Now::read().unix_ms)))
    }

    type TapStream = ReceiverStream<Result<TappedTuples, Status>>;

    async fn tap(&self, request: Request<TapRequest>) -> Reply<Self::TapStream> {
        Ok(Response::new(taps::open(self.0.clone(), request.get_ref())?.into()))
    }

    async fn set_log_levels(&self, request: Request<SetLogLevelsRequest>) -> Reply<Accepted> {
        let request = request.get_ref();
        let done = format!("changed the log levels of {}", request.name);
        self.command(&done, |state| inspection::set_log_levels(state, request, Now::read())).await
    }

    async fn restart_worker(&self, request: Request<RestartWorkerRequest>) -> Reply<Accepted> {
        let request = request.get_ref();
        let done = format!("restarting worker {}:{} of {}", request.host, request.port, request.name);
        self.command(&done, |state| inspection::restart_worker(state, request)).await
    }

    type CopyHistoryStream = BoxStream<History>;

    async fn copy_history(&self, _: Request<CopyHistoryRequest>) -> Reply<Self::CopyHistoryStream> {
        self.0.term()?;
        Ok(Response::new(Box::pin(tokio_stream::iter(archive::each(self.0.clone()).map(Ok)))))
    }

    async fn report_slots(&self, request: Request<SupervisorSlots>) -> Reply<Accepted> {
        self.0.term()?;
        self.0.observed.lock().hear_slots(request.into_inner());
        self.0.observed_changed.notify_one();
        Ok(Response::new(Accepted {}))
    }
}

async fn send_summaries(
    shared: &Shared,
    id: &str,
    summaries: &mpsc::Sender<Result<TopologySummary, Status>>,
) {
    let mut mirror = shared.mirror.clone();
    loop {
        let state = mirror.state();
        let record = state.topology_by_id(id);
        let summary = match record {
            Some(record) => Ok(summary::of(record, &state, &shared.observed.lock(), Now::read())),
            None => shared.observed.lock().ending(id).cloned().ok_or_else(|| {
                Status::not_found(format!("topology {id} is gone, and this nimbus did not see how it ended"))
            }),
        };
        if summaries.send(summary).await.is_err() || record.is_none() {
            return;
        }
        let changed = async {
            while mirror.state().topology_by_id(id).map(Arc::as_ptr) == record.map(Arc::as_ptr) {
                mirror.changed().await;
            }
        };
        let _ = tokio::time::timeout(WATCH_PERIOD, changed).await;
    }
}
