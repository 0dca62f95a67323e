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

use crate::decide::{
    Edit, Now, admission, changes, commands, health, inspection, metrics, summary, supervisors,
};
use crate::{Shared, archive, copies, taps, timeline, upload};

const PAGE_TOPOLOGIES: usize = 100;
const WATCH_PERIOD: Duration = Duration::from_secs(1);

type Reply<T> = Result<Response<T>, Status>;

pub struct Api(pub Arc<Shared>);

/// A topology's name and, unless it is empty, the id that it must have.
type Target<'a> = (&'a str, &'a str);

impl Api {
    /// Commits an operator's command and records it. It returns the new state and the topology's id.
    async fn command(
        &self,
        (name, id): Target<'_>,
        done: &str,
        decide: impl Fn(&ClusterState) -> Result<Option<Edit>, Status>,
    ) -> Result<(Arc<ClusterState>, String), Status> {
        let (mut topology_id, mut has_effect, unix_ms) = (String::new(), false, Now::read().unix_ms);
        let checked = |state: &ClusterState| {
            commands::check_id(state, name, id)?;
            let edit = decide(state)?;
            topology_id = match &edit {
                Some(Edit::Submit(record, _)) => record.id.clone(),
                _ => state.topologies.get(name).map(|record| record.id.clone()).unwrap_or_default(),
            };
            has_effect = edit.is_some();
            Ok(edit)
        };
        let state = self.0.term()?.edit(checked).await?;
        if has_effect {
            tracing::info!(topology = name, id = topology_id, "{done}");
            self.0.observed.lock().timeline.record(unix_ms, EventKind::Command, &topology_id, done);
        }
        Ok((state, topology_id))
    }

    async fn accept(
        &self,
        target: Target<'_>,
        done: &str,
        decide: impl Fn(&ClusterState) -> Result<Option<Edit>, Status>,
    ) -> Reply<Accepted> {
        self.command(target, done, decide).await.map(|_| Response::new(Accepted {}))
    }

    /// Commits an edit that leaves the topology in place, and sums the result up.
    async fn change(
        &self,
        target: Target<'_>,
        done: &str,
        decide: impl Fn(&ClusterState) -> Result<Edit, Status>,
    ) -> Reply<TopologySummary> {
        let ((state, _), name) =
            (self.command(target, done, |state| decide(state).map(Some)).await?, target.0);
        let record =
            state.topologies.get(name).ok_or_else(|| Status::aborted(format!("`{name}` has just ended")))?;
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
        let is_new = matches!(admit(&shared.mirror.state())?, Edit::Submit(..));
        shared.library.reserve(&package);
        shared.library.add(file, &package).await.map_err(upload::refusal)?;
        copies::share(shared, &package).await;
        let what = if is_new { "submitted" } else { "new code was submitted" };
        let owner = admission::owner(&header);
        let done = if owner.is_empty() { what.to_owned() } else { format!("{what} by {owner}") };
        self.change((&release.topology.name, ""), &done, admit).await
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
        let health =
            if after.is_empty() { health::of_cluster(&state, &observed, now.unix_ms) } else { Vec::new() };
        Ok(Response::new(ListTopologiesResponse {
            next_page_token: last.map(|last| last.name.clone()).unwrap_or_default(),
            problems: health::errors_in_words(&health),
            health,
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
        let TopologyName { name, id } = request.get_ref();
        self.accept((name, id), "activated", |state| commands::switch(state, name, TopologyState::Active))
            .await
    }

    async fn deactivate_topology(&self, request: Request<TopologyName>) -> Reply<Accepted> {
        let TopologyName { name, id } = request.get_ref();
        self.accept((name, id), "deactivated", |state| commands::switch(state, name, TopologyState::Inactive))
            .await
    }

    async fn kill_topology(&self, request: Request<KillTopologyRequest>) -> Reply<KillTopologyResponse> {
        let KillTopologyRequest { name, id, wait_ms } = request.get_ref();
        let kill = |state: &ClusterState| commands::kill(state, name, *wait_ms, Now::read());
        let (_, topology_id) = self.command((name, id), "killed", kill).await?;
        Ok(Response::new(KillTopologyResponse { topology_id }))
    }

    async fn rebalance_topology(&self, request: Request<RebalanceTopologyRequest>) -> Reply<TopologySummary> {
        let request = request.get_ref();
        let rebalance = |state: &ClusterState| changes::rebalance(state, request, Now::read());
        self.change((&request.name, &request.id), &changes::in_words(request), rebalance).await
    }

    async fn rollback_topology(&self, request: Request<RollbackTopologyRequest>) -> Reply<TopologySummary> {
        let request = request.get_ref();
        let rollback = |state: &ClusterState| changes::rollback(state, request, Now::read());
        self.change((&request.name, ""), "going back to its earlier code", rollback).await
    }

    async fn clear_losses(&self, request: Request<TopologyName>) -> Reply<Accepted> {
        let TopologyName { name, id } = request.get_ref();
        let dismiss = |state: &ClusterState| commands::dismiss_undone(state, name);
        let (_, id) = self.command((name, id), "the undone change was dismissed", dismiss).await?;
        if self.0.observed.lock().clear_losses(&id) {
            self.0.record(EventKind::Command, &id, "its losses were cleared");
        }
        Ok(Response::new(Accepted {}))
    }

    async fn drain_host(&self, request: Request<DrainHostRequest>) -> Reply<Accepted> {
        let DrainHostRequest { host, undo } = request.into_inner();
        let done = if undo { format!("{host} takes workers again") } else { format!("draining {host}") };
        self.accept(("", ""), &done, |state| commands::drain(state, &host, undo)).await
    }

    async fn list_supervisors(&self, _: Request<ListSupervisorsRequest>) -> Reply<ListSupervisorsResponse> {
        self.0.term()?;
        let (state, unix_ms) = (self.0.mirror.state(), Now::read().unix_ms);
        let down = supervisors::down(&state, &self.0.observed.lock(), unix_ms);
        Ok(Response::new(ListSupervisorsResponse { supervisors: supervisors::up(&state, unix_ms), down }))
    }

    async fn get_timeline(&self, request: Request<GetTimelineRequest>) -> Reply<Timeline> {
        self.0.term()?;
        let (state, mut timeline) =
            (self.0.mirror.state(), self.0.observed.lock().timeline.select(request.get_ref()));
        // An ending is noted before the record is removed.
        timeline.endings.retain(|last| state.topology_by_id(&last.id).is_none());
        Ok(Response::new(timeline))
    }

    type CopyTimelineStream = ReceiverStream<Result<Timeline, Status>>;

    async fn copy_timeline(&self, _: Request<CopyHistoryRequest>) -> Reply<Self::CopyTimelineStream> {
        Ok(Response::new(timeline::send(self.0.clone())?.into()))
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
        let change = |state: &ClusterState| inspection::set_log_levels(state, request, Now::read());
        self.accept((&request.name, &request.id), "its log levels were changed", change).await
    }

    async fn restart_worker(&self, request: Request<RestartWorkerRequest>) -> Reply<Accepted> {
        let request = request.get_ref();
        let done = format!("restarting worker {}:{}", request.host, request.port);
        self.accept((&request.name, &request.id), &done, |state| inspection::restart_worker(state, request))
            .await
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
            None => shared.observed.lock().timeline.ending(id).cloned().ok_or_else(|| {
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
