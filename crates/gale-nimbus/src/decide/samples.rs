//! Small clusters for tests.

use gale_cluster::package::this_platform;
use gale_cluster::records::{ClusterState, Release, SupervisorRecord, TopologyRecord};
use gale_cluster::resources::Resources;
use gale_model::config::Config;
use gale_model::graph::{Component, Graph, Kind};
use gale_model::manifest::Description;
use gale_proto::v1::{WorkerPhase, WorkerReport};

use super::observed::Observed;
use super::plan::{self, Plan, Timers};
use super::{Edit, Now};

pub const CAPACITY: Resources = Resources { cpu_percent: 400, memory_mb: 4096 };

/// Supervisors `s0`, `s1`, … on hosts `h0`, `h1`, …, with this many slots each.
pub fn cluster(slots: &[u16]) -> ClusterState {
    let mut state = ClusterState::default();
    for (index, &count) in slots.iter().enumerate() {
        let supervisor = SupervisorRecord {
            id: format!("s{index}"),
            host: format!("h{index}"),
            port: 6628,
            platform: this_platform(),
            slots: (6700..6700 + count).collect(),
            capacity: CAPACITY,
            about: Default::default(),
        };
        state.supervisors.insert(supervisor.id.clone(), supervisor.into());
    }
    state
}

/// An unassigned topology of spouts `c0`, `c1`, …, with this many executors each.
pub fn topology(name: &str, parallelism: &[u32], workers: u32) -> TopologyRecord {
    let components = parallelism.iter().enumerate().map(|(index, &parallelism)| Component {
        id: format!("c{index}"),
        kind: Kind::Spout,
        parallelism,
        config: Config::new(),
        capabilities: Default::default(),
        streams: Vec::new(),
        inputs: Vec::new(),
    });
    let topology = Description {
        name: name.to_owned(),
        graph: Graph { components: components.collect() },
        config: Config::from_iter([("topology.workers", workers)]),
    };
    let package = "0".repeat(64).try_into().unwrap();
    let release = Release { topology, package, program: None, submit_dir: "/".into() };
    TopologyRecord::new(format!("{name}-1-0"), release, String::new(), 0)
}

/// A cluster in which topology `t` has been assigned, with one executor for each worker that it wants.
pub fn running(slots: &[u16], workers: u32) -> ClusterState {
    let mut state = cluster(slots);
    apply(&mut state, Edit::Update(topology("t", &[workers], workers)));
    settle(&mut state, &Observed::default(), Now::read());
    state
}

pub fn report(record: &TopologyRecord, worker: usize, phase: WorkerPhase) -> WorkerReport {
    WorkerReport {
        topology_id: record.id.clone(),
        generation: record.generation(),
        worker: worker as u32,
        epoch: record.workers()[worker].epoch,
        phase: phase.into(),
        ..Default::default()
    }
}

pub fn apply(state: &mut ClusterState, edit: Edit) {
    match edit {
        Edit::Submit(record, _) | Edit::Update(record) => {
            state.topologies.insert(record.name().to_owned(), record.into());
        }
        Edit::Remove(name) => drop(state.topologies.remove(&name)),
        Edit::Drain(hosts) => state.drained = hosts,
    }
}

/// Takes steps until there is none left to take, which must be soon.
pub fn settle(state: &mut ClusterState, observed: &Observed, now: Now) {
    for _ in 0..100 {
        match plan::next(state, observed, &mut Timers::new(now.instant), now) {
            Plan::Take(step) => apply(state, step.into_edit()),
            Plan::Wait(_) => return,
        }
    }
    panic!("the plan does not settle");
}
