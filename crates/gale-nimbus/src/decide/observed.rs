//! What workers and supervisors have told this nimbus. They tell a new leader again, so only the
//! history of their figures and errors is stored.

use std::collections::{BTreeMap, HashMap, VecDeque};

use gale_cluster::package::Digest;
use gale_cluster::records::{ClusterState, TopologyRecord};
use gale_model::checkpoints::CHECKPOINT;
use gale_proto::v1::{
    ComponentCounts, History, SlotState, SupervisorSlots, TopologySummary, WorkerPhase, WorkerReport,
};

use super::directive::is_assigned;
use super::metrics::history;

const REMEMBERED_ENDINGS: usize = 256;
const MAX_LOSSES: usize = 32;

#[derive(Default)]
pub struct Observed {
    /// By topology id.
    topologies: HashMap<String, TopologyReports>,
    /// By topology id.
    pub histories: HashMap<String, History>,
    /// By supervisor id.
    slots: HashMap<String, Vec<SlotState>>,
    endings: VecDeque<TopologySummary>,
    streams_opened: u64,
    /// Packages that this nimbus lacks and could not fetch, with the cause.
    pub missing_packages: HashMap<Digest, String>,
}

#[derive(Default)]
struct TopologyReports {
    /// The latest process at each worker index.
    processes: BTreeMap<u32, Process>,
    /// What the processes before those had reported.
    replaced: Totals,
}

struct Process {
    report: WorkerReport,
    stream: Option<u64>,
}

/// One stream from one worker.
pub struct StreamId {
    topology_id: String,
    worker: u32,
    number: u64,
}

/// Several reports added up.
#[derive(Clone, Default)]
pub struct Totals {
    pub components: BTreeMap<String, ComponentCounts>,
    pub losses: Vec<String>,
    pub running_ms: u64,
}

impl Totals {
    fn add(&mut self, report: &WorkerReport) {
        for counts in &report.components {
            let total = self.components.entry(counts.component.clone()).or_default();
            *total = ComponentCounts {
                component: counts.component.clone(),
                emitted: total.emitted.saturating_add(counts.emitted),
                transferred: total.transferred.saturating_add(counts.transferred),
                executed: total.executed.saturating_add(counts.executed),
                acked: total.acked.saturating_add(counts.acked),
                failed: total.failed.saturating_add(counts.failed),
            };
        }
        for loss in &report.losses {
            if self.losses.len() < MAX_LOSSES && !self.losses.contains(loss) {
                self.losses.push(loss.clone());
            }
        }
        self.running_ms = self.running_ms.max(report.running_ms);
    }
}

impl Observed {
    /// Takes in the first report of a stream, which supersedes any other stream of that worker.
    pub fn attach(&mut self, mut report: WorkerReport) -> StreamId {
        self.take_figures(&report.topology_id.clone(), &mut report);
        self.streams_opened += 1;
        let (topology_id, worker, number) = (report.topology_id.clone(), report.worker, self.streams_opened);
        let reports = self.topologies.entry(topology_id.clone()).or_default();
        let process = |report: &WorkerReport| (report.generation, report.epoch, report.pid);
        if let Some(earlier) = reports.processes.remove(&worker)
            && process(&earlier.report) != process(&report)
        {
            reports.replaced.add(&earlier.report);
        }
        reports.processes.insert(worker, Process { report, stream: Some(number) });
        StreamId { topology_id, worker, number }
    }

    /// Takes in a later report, and says whether the worker has moved on in a way that a plan may wait for.
    pub fn hear(&mut self, stream: &StreamId, mut report: WorkerReport) -> bool {
        if self.process_on(stream).is_some() {
            self.take_figures(&stream.topology_id, &mut report);
        }
        let Some(process) = self.process_on(stream) else { return false };
        let stage = |report: &WorkerReport| {
            let opening = (report.unopened_tasks == 0, report.open_failure.is_empty());
            (report.phase, opening, report.unreachable_peers.clone(), report.known_keys.len())
        };
        stage(&std::mem::replace(&mut process.report, report)) != stage(&process.report)
    }

    fn take_figures(&mut self, topology_id: &str, report: &mut WorkerReport) {
        let mut checkpoints = report.executors.iter().flat_map(|executor| &executor.checkpoints);
        if checkpoints.any(|figures| figures.latest > 0) {
            report.known_keys.push(CHECKPOINT.to_owned());
        }
        let new = || History { topology_id: topology_id.to_owned(), ..Default::default() };
        history::hear(self.histories.entry(topology_id.to_owned()).or_insert_with(new), report);
    }

    pub fn detach(&mut self, stream: &StreamId) {
        if let Some(process) = self.process_on(stream) {
            process.stream = None;
        }
    }

    fn process_on(&mut self, stream: &StreamId) -> Option<&mut Process> {
        let process = self.topologies.get_mut(&stream.topology_id)?.processes.get_mut(&stream.worker)?;
        (process.stream == Some(stream.number)).then_some(process)
    }

    pub fn hear_slots(&mut self, report: SupervisorSlots) {
        self.slots.insert(report.supervisor_id, report.slots);
    }

    /// Forgets the topologies that are gone, and the supervisors that are gone and had nothing to do.
    pub fn prune(&mut self, state: &ClusterState) {
        self.topologies.retain(|id, _| state.topology_by_id(id).is_some());
        // A history that has got further than its record is from before etcd was restored, and would take no report.
        self.histories.retain(|id, history| {
            let both = history.retired.as_ref().zip(state.topology_by_id(id));
            both.is_none_or(|(retired, record)| retired.generation <= record.generation())
        });
        self.slots.retain(|id, slots| {
            state.supervisors.contains_key(id)
                || slots.iter().any(|slot| state.topology_by_id(&slot.topology_id).is_some())
        });
    }

    fn process(&self, record: &TopologyRecord, worker: usize) -> Option<&Process> {
        let process = self.topologies.get(&record.id)?.processes.get(&(worker as u32))?;
        is_assigned(record, &process.report).then_some(process)
    }

    /// A worker's latest report, if its stream is open.
    pub fn attached(&self, record: &TopologyRecord, worker: usize) -> Option<&WorkerReport> {
        self.process(record, worker).filter(|process| process.stream.is_some()).map(|process| &process.report)
    }

    /// Whether a worker's last word was that its tasks have ended, whatever became of it afterwards.
    pub fn is_done(&self, record: &TopologyRecord, worker: usize) -> bool {
        self.process(record, worker).is_some_and(|process| process.report.phase() == WorkerPhase::Done)
    }

    /// What a worker has said is in the state store.
    pub fn known_keys(&self, record: &TopologyRecord, worker: usize) -> &[String] {
        self.process(record, worker).map_or(&[], |process| &process.report.known_keys)
    }

    /// What a worker's supervisor last said about it.
    pub fn slot(&self, record: &TopologyRecord, worker: usize) -> Option<&SlotState> {
        let spec = record.workers().get(worker)?;
        let slot = self.slots.get(&spec.supervisor)?.iter().find(|slot| slot.port == u32::from(spec.port))?;
        let about = (&slot.topology_id, slot.generation, slot.epoch);
        (about == (&record.id, record.generation(), spec.epoch)).then_some(slot)
    }

    /// Every report about a topology, added up.
    pub fn totals(&self, record: &TopologyRecord) -> Totals {
        let Some(reports) = self.topologies.get(&record.id) else { return Totals::default() };
        let mut totals = reports.replaced.clone();
        reports.processes.values().for_each(|process| totals.add(&process.report));
        totals
    }

    pub fn remember_ending(&mut self, last: TopologySummary) {
        self.endings.push_front(last);
        self.endings.truncate(REMEMBERED_ENDINGS);
    }

    /// The last summary of a topology that has ended lately.
    pub fn ending(&self, topology_id: &str) -> Option<&TopologySummary> {
        self.endings.iter().find(|last| last.id == topology_id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::samples::{report, running};

    #[test]
    fn figures_go_on_after_etcd_has_gone_back_to_an_earlier_assignment() {
        let state = running(&[1], 1);
        let record = state.topologies["t"].clone();
        let (mut observed, restored) = (Observed::default(), report(&record, 0, WorkerPhase::Running));
        observed.attach(WorkerReport { generation: restored.generation + 1, ..restored.clone() });
        observed.prune(&state);
        observed.attach(restored.clone());
        assert_eq!(observed.histories[&record.id].processes[0].generation, restored.generation);
    }

    #[test]
    fn a_restart_adds_to_the_totals_and_a_reconnection_does_not() {
        let record = running(&[1], 1).topologies["t"].clone();
        let having_acked = |pid, acked| WorkerReport {
            pid,
            components: vec![ComponentCounts { component: "c0".into(), acked, ..Default::default() }],
            ..report(&record, 0, WorkerPhase::Running)
        };
        let mut observed = Observed::default();
        observed.attach(having_acked(1, 10));
        let superseded = observed.attach(having_acked(1, 20));
        observed.attach(having_acked(2, 5));
        observed.hear(&superseded, having_acked(1, 999));
        observed.detach(&superseded);
        assert_eq!(observed.totals(&record).components["c0"].acked, 25);
        assert_eq!(observed.attached(&record, 0).unwrap().pid, 2);
    }
}
