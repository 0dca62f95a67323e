//! Where workers go: executors are dealt evenly to workers, and workers are spread over supervisors.

use std::cmp::Reverse;
use std::collections::HashSet;

use gale_cluster::records::{ClusterState, FIRST, Release, SupervisorRecord};
use gale_model::assignment::{ExecutorSpec, WorkerSpec, deal, plan_executors};
use gale_model::settings::TopologySettings;

/// What a topology asks of the cluster.
pub struct Demand<'a> {
    pub executors: Vec<ExecutorSpec>,
    /// No more than there are executors.
    pub workers: usize,
    platform: Option<&'a str>,
}

impl<'a> Demand<'a> {
    /// Fails only for a record that a release with other rules admitted.
    pub fn of(release: &'a Release) -> Result<Self, gale_model::validate::Invalid> {
        let config = &release.topology.config;
        let executors = plan_executors(&release.topology.graph, config)?;
        let workers = executors.len().min(TopologySettings::read(config)?.workers as usize);
        Ok(Self { executors, workers, platform: release.program.as_ref().map(|program| &*program.platform) })
    }
}

/// The slots that no topology has.
#[derive(Clone)]
pub struct Vacancies<'a> {
    hosts: Vec<Host<'a>>,
}

#[derive(Clone)]
struct Host<'a> {
    supervisor: &'a SupervisorRecord,
    /// Lowest first.
    free_ports: Vec<u16>,
}

impl<'a> Vacancies<'a> {
    pub fn new(state: &'a ClusterState) -> Self {
        // By host name, since two supervisors on one host may have been given the same port.
        let workers = state.topologies.values().flat_map(|record| record.workers());
        let mut taken: HashSet<_> = workers.map(|worker| (&worker.host, worker.port)).collect();
        let hosts = state.supervisors.values().map(|supervisor| {
            let ports = supervisor.slots.iter().copied();
            Host {
                supervisor,
                free_ports: ports.filter(|&port| taken.insert((&supervisor.host, port))).collect(),
            }
        });
        Self { hosts: hosts.collect() }
    }

    /// How many slots could run this topology.
    pub fn count(&self, demand: &Demand) -> usize {
        self.hosts.iter().filter(|host| host.suits(demand)).map(|host| host.free_ports.len()).sum()
    }

    /// Workers for all of a topology's executors: as many as it wants, or else as many as there is room for.
    pub fn place(mut self, demand: &Demand) -> Option<Vec<WorkerSpec>> {
        let mut workers = Vec::new();
        for executors in deal(&demand.executors, demand.workers.min(self.count(demand))) {
            let worker = self.take(demand, executors, &workers)?;
            workers.push(worker);
        }
        (!workers.is_empty()).then_some(workers)
    }

    /// The best slot for one more worker: on the supervisor with the fewest of its siblings, then the most room.
    fn take(
        &mut self,
        demand: &Demand,
        executors: Vec<ExecutorSpec>,
        siblings: &[WorkerSpec],
    ) -> Option<WorkerSpec> {
        let open = self.hosts.iter_mut().filter(|host| host.suits(demand) && !host.free_ports.is_empty());
        let host = open.min_by_key(|host| {
            let siblings = siblings.iter().filter(|sibling| sibling.supervisor == host.supervisor.id);
            (siblings.count(), Reverse(host.free_ports.len()))
        })?;
        Some(WorkerSpec {
            supervisor: host.supervisor.id.clone(),
            host: host.supervisor.host.clone(),
            port: host.free_ports.remove(0),
            epoch: FIRST,
            executors,
        })
    }
}

impl Host<'_> {
    fn suits(&self, demand: &Demand) -> bool {
        demand.platform.is_none_or(|platform| platform == self.supervisor.platform)
    }
}
