//! The supervisors that are up, and those that were.

use std::collections::HashMap;

use gale_cluster::records::{ClusterState, TopologyRecord};
use gale_cluster::resources::Resources;
use gale_cluster::server::host_and_port;
use gale_model::assignment::WorkerSpec;
use gale_proto::v1::{EventKind, FormerWorker, SupervisorSummary};

use super::observed::Observed;
use super::scheduler::request;

/// For how long one that is down and has no workers is still shown.
const REMEMBERED_MS: u64 = 86_400_000;

/// Every assigned worker with its topology and index, by supervisor id.
struct Assigned<'a>(HashMap<&'a str, Vec<(&'a TopologyRecord, usize, &'a WorkerSpec)>>);

impl<'a> Assigned<'a> {
    fn of(state: &'a ClusterState) -> Self {
        let mut all = HashMap::<_, Vec<_>>::new();
        for record in state.topologies.values() {
            for (index, worker) in record.workers().iter().enumerate() {
                all.entry(&*worker.supervisor).or_default().push((&**record, index, worker));
            }
        }
        Self(all)
    }

    fn on(&self, id: &str) -> impl ExactSizeIterator<Item = (&'a TopologyRecord, usize, &'a WorkerSpec)> {
        self.0.get(id).map_or(&[][..], Vec::as_slice).iter().copied()
    }

    fn add_load(&self, supervisor: SupervisorSummary) -> SupervisorSummary {
        let requests =
            self.on(&supervisor.id).map(|(record, _, worker)| request(&record.release, &worker.executors));
        let (workers, requested) = (requests.len() as u32, requests.sum::<Resources>());
        let takes_workers = !supervisor.drained && supervisor.down_since_unix_ms == 0;
        SupervisorSummary {
            workers,
            free_slots: if takes_workers {
                (supervisor.slots.len() as u32).saturating_sub(workers)
            } else {
                0
            },
            cpu_percent_requested: requested.cpu_percent,
            memory_mb_requested: requested.memory_mb,
            ..supervisor
        }
    }
}

fn registered(state: &ClusterState, unix_ms: u64) -> impl Iterator<Item = SupervisorSummary> {
    state.supervisors.values().map(move |supervisor| SupervisorSummary {
        id: supervisor.id.clone(),
        host: supervisor.host.clone(),
        port: supervisor.port.into(),
        platform: supervisor.platform.clone(),
        slots: supervisor.slots.iter().map(|&port| port.into()).collect(),
        drained: state.drained.covers(supervisor),
        cpu_percent: supervisor.capacity.cpu_percent,
        memory_mb: supervisor.capacity.memory_mb,
        version: supervisor.about.version.clone(),
        uptime_secs: supervisor.about.uptime_secs(unix_ms),
        ..Default::default()
    })
}

pub fn up(state: &ClusterState, unix_ms: u64) -> Vec<SupervisorSummary> {
    let assigned = Assigned::of(state);
    registered(state, unix_ms).map(|summary| assigned.add_load(summary)).collect()
}

/// Those that were seen before and have gone, unless another has taken their address.
fn gone(
    state: &ClusterState,
    assigned: &Assigned,
    observed: &Observed,
    unix_ms: u64,
) -> Vec<SupervisorSummary> {
    let known =
        observed.timeline.all().supervisors.iter().filter(|it| !state.supervisors.contains_key(&it.id));
    let gone = known.filter_map(|known| {
        let since = Some(known.down_since_unix_ms).filter(|&since| since > 0).unwrap_or(unix_ms);
        let is_replaced = state.supervisors.values().any(|other| other.address() == address(known));
        let is_shown = !is_replaced && since + REMEMBERED_MS > unix_ms || assigned.on(&known.id).len() > 0;
        is_shown.then(|| SupervisorSummary { down_since_unix_ms: since, ..known.clone() })
    });
    gone.collect()
}

pub fn down(state: &ClusterState, observed: &Observed, unix_ms: u64) -> Vec<SupervisorSummary> {
    let assigned = Assigned::of(state);
    let with_fates = |mut supervisor: SupervisorSummary| {
        for former in &mut supervisor.former_workers {
            former.fate = fate(former, &supervisor.id, state, observed);
        }
        assigned.add_load(supervisor)
    };
    gone(state, &assigned, observed, unix_ms).into_iter().map(with_fates).collect()
}

fn fate(former: &FormerWorker, supervisor_id: &str, state: &ClusterState, observed: &Observed) -> String {
    let Some(record) = state.topology_by_id(&former.topology_id) else { return "has ended".to_owned() };
    let (index, place) = (former.worker as usize, |it: &WorkerSpec| host_and_port(&it.host, it.port));
    match record.workers().get(index).filter(|_| record.generation() == former.generation) {
        Some(worker) if worker.supervisor != supervisor_id => format!("has moved to {}", place(worker)),
        Some(_) if observed.attached(record, index).is_some() => "still runs there, unsupervised".to_owned(),
        Some(_) => "is lost, and waits for a slot".to_owned(),
        None if record.workers().is_empty() => "is gone, and its topology waits for slots".to_owned(),
        None => format!("was replaced by {}", Vec::from_iter(record.workers().iter().map(place)).join(", ")),
    }
}

fn address(supervisor: &SupervisorSummary) -> String {
    host_and_port(&supervisor.host, supervisor.port as u16)
}

/// Remembers who is up with which workers, and records who has come or gone. Call it each second.
pub fn advance(observed: &mut Observed, state: &ClusterState, unix_ms: u64) {
    let (assigned, mut all) = (Assigned::of(state), Vec::from_iter(registered(state, unix_ms)));
    for supervisor in &mut all {
        let workers = assigned.on(&supervisor.id).map(|(record, index, worker)| FormerWorker {
            topology_id: record.id.clone(),
            generation: record.generation(),
            worker: index as u32,
            port: worker.port.into(),
            fate: String::new(),
        });
        (supervisor.former_workers, supervisor.uptime_secs) = (workers.collect(), 0);
    }
    all.extend(gone(state, &assigned, observed, unix_ms));
    for supervisor in &all {
        let is_down = |it: &SupervisorSummary| it.down_since_unix_ms > 0;
        let was_down =
            observed.timeline.all().supervisors.iter().find(|it| it.id == supervisor.id).map(is_down);
        let change = match (was_down, is_down(supervisor)) {
            (None, _) => "has joined",
            (Some(false), true) => "is down: it was stopped, or its lease on etcd ran out",
            (Some(true), false) => "is back",
            _ => continue,
        };
        let text = format!("supervisor {} {change}", address(supervisor));
        observed.timeline.record(unix_ms, EventKind::Daemon, "", &text);
    }
    observed.timeline.set_supervisors(all);
}
