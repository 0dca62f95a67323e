//! Where workers go: executors are dealt evenly to workers, and workers are spread over the supervisors that
//! have a free slot and the CPU and memory that they ask for.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use gale_cluster::records::{ClusterState, FIRST, Release, SupervisorRecord, TopologyRecord};
use gale_cluster::resources::Resources;
use gale_model::assignment::{ExecutorSpec, WorkerSpec, deal, plan_executors};
use gale_model::settings::{MAX_WORKERS, TopologySettings};
use gale_model::validate::Invalid;

/// What a topology asks of the cluster.
pub struct Demand {
    pub executors: Vec<ExecutorSpec>,
    /// No more than there are executors.
    pub workers: usize,
    pub resources: Resources,
}

impl Demand {
    pub fn of(release: &Release) -> Result<Self, Invalid> {
        let topology = &release.topology;
        let executors = plan_executors(&topology.graph, &topology.config)?;
        let workers = executors.len().min(TopologySettings::read(&topology.config)?.workers as usize);
        Ok(Self { resources: Resources::requested(topology, &executors)?, executors, workers })
    }

    /// The most workers that it may get. It is split further than it asked only to fit its requests in.
    pub fn most_workers(&self) -> usize {
        let asks = self.resources != Resources::default();
        if asks { self.executors.len().min(MAX_WORKERS as usize) } else { self.workers }
    }
}

/// What some of a release's executors ask for. Admission has checked the settings.
pub fn request(release: &Release, executors: &[ExecutorSpec]) -> Resources {
    Resources::requested(&release.topology, executors).unwrap_or_default()
}

/// The room that the cluster has for workers of one release.
#[derive(Clone)]
pub struct FreeSlots<'a> {
    release: &'a Release,
    hosts: Vec<Host<'a>>,
}

#[derive(Clone)]
struct Host<'a> {
    supervisor: &'a SupervisorRecord,
    /// Lowest first.
    free_ports: Vec<u16>,
    free: Resources,
    /// Workers of this topology.
    siblings: usize,
}

impl<'a> FreeSlots<'a> {
    /// The room for `record`, once its workers at the indices that `leaves` picks have left.
    pub fn new(state: &'a ClusterState, record: &'a TopologyRecord, leaves: impl Fn(usize) -> bool) -> Self {
        let release = &record.release;
        let suits = |supervisor: &SupervisorRecord| {
            release.program.as_ref().is_none_or(|program| program.platform == supervisor.platform)
                && !state.drained.covers(supervisor)
        };
        let empty =
            |supervisor| Host { supervisor, free_ports: Vec::new(), free: supervisor.capacity, siblings: 0 };
        let suited = state.supervisors.values().filter(|supervisor| suits(supervisor));
        let mut by_id: HashMap<_, _> = suited.map(|it| (&it.id, empty(&**it))).collect();
        // By host name, since two supervisors on one host may have been given the same port.
        let mut taken = HashSet::new();
        let others = state.topologies.values().map(|other| &**other).filter(|other| other.id != record.id);
        for holder in others.chain([record]) {
            let own = holder.id == record.id;
            for (_, worker) in
                holder.workers().iter().enumerate().filter(|&(index, _)| !(own && leaves(index)))
            {
                taken.insert((&worker.host, worker.port));
                if let Some(host) = by_id.get_mut(&worker.supervisor) {
                    host.free = host.free.less(request(&holder.release, &worker.executors));
                    host.siblings += usize::from(own);
                }
            }
        }
        let mut hosts: Vec<_> = state.supervisors.keys().filter_map(|id| by_id.remove(id)).collect();
        for Host { supervisor, free_ports, .. } in &mut hosts {
            let untaken = supervisor.slots.iter().filter(|&&port| taken.insert((&supervisor.host, port)));
            free_ports
                .extend(untaken.filter(|&&port| !record.shunned.contains(&(supervisor.id.clone(), port))));
        }
        Self { release, hosts }
    }

    pub fn without_supervisor(mut self, id: &str) -> Self {
        self.hosts.retain(|host| host.supervisor.id != id);
        self
    }

    pub fn free_slots(&self) -> usize {
        self.hosts.iter().map(|host| host.free_ports.len()).sum()
    }

    /// Workers for all of the executors, or for none: as many as are wanted, or else the nearest number that fits.
    pub fn place(&self, demand: &Demand) -> Option<Vec<WorkerSpec>> {
        let open = self.hosts.iter().filter(|host| !host.free_ports.is_empty());
        if !open.map(|host| host.free).sum::<Resources>().covers(demand.resources) {
            return None;
        }
        let slots = self.free_slots();
        let (wanted, most) = (demand.workers.min(slots), demand.most_workers().min(slots));
        let mut counts = (wanted..=most).chain((0..wanted).rev()).filter(|&count| count > 0);
        counts.find_map(|count| self.clone().place_on(demand, count))
    }

    fn place_on(mut self, demand: &Demand, count: usize) -> Option<Vec<WorkerSpec>> {
        let mut hands = deal(&demand.executors, count);
        // The largest first, while there is most room.
        hands.sort_by_cached_key(|executors| Reverse(request(self.release, executors)));
        hands.into_iter().map(|executors| self.take(executors)).collect()
    }

    /// The best slot for one more worker: on the supervisor with the fewest of its siblings, then the most room.
    pub fn take(&mut self, executors: Vec<ExecutorSpec>) -> Option<WorkerSpec> {
        let request = request(self.release, &executors);
        let open =
            self.hosts.iter_mut().filter(|host| !host.free_ports.is_empty() && host.free.covers(request));
        let host =
            open.min_by_key(|host| (host.siblings, Reverse(host.free_ports.len()), Reverse(host.free)))?;
        host.free = host.free.less(request);
        host.siblings += 1;
        Some(WorkerSpec {
            supervisor: host.supervisor.id.clone(),
            host: host.supervisor.host.clone(),
            port: host.free_ports.remove(0),
            epoch: FIRST,
            executors,
        })
    }
}

/// The workers that a topology would get if it gave up those that it has.
pub fn place_anew(state: &ClusterState, record: &TopologyRecord) -> Option<Vec<WorkerSpec>> {
    FreeSlots::new(state, record, |_| true).place(&Demand::of(&record.release).ok()?)
}

/// Whether a worker is in a slot that its live supervisor no longer offers, or on a drained host.
pub fn must_leave(state: &ClusterState, worker: &WorkerSpec) -> bool {
    state.supervisors.get(&worker.supervisor).is_some_and(|supervisor| {
        state.drained.covers(supervisor)
            || supervisor.host != worker.host
            || !supervisor.slots.contains(&worker.port)
    })
}
