//! What workers and supervisors have told this nimbus. They tell a new leader again, so only the
//! history of their figures and problems is stored, and the timeline.

use std::collections::{BTreeMap, HashMap};

use gale_cluster::package::Digest;
use gale_cluster::records::{ClusterState, TopologyRecord};
use gale_model::checkpoints::CHECKPOINT;
use gale_proto::v1::{History, SlotState, SupervisorSlots, TrackedProblem, WorkerPhase, WorkerReport};

use super::directive::is_assigned;
use super::metrics::history;
use super::timeline::Timeline;

#[derive(Default)]
pub struct Observed {
    /// By topology id, the latest process at each worker index.
    processes: HashMap<String, BTreeMap<u32, Process>>,
    /// By topology id.
    pub histories: HashMap<String, History>,
    pub timeline: Timeline,
    pub cluster_problems: Vec<TrackedProblem>,
    /// By supervisor id.
    slots: HashMap<String, Vec<SlotState>>,
    streams_opened: u64,
    /// Packages that this nimbus lacks and could not fetch, with the cause.
    pub missing_packages: HashMap<Digest, String>,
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

impl Observed {
    /// Takes in the first report of a stream, which supersedes any other stream of that worker.
    pub fn attach(&mut self, mut report: WorkerReport) -> StreamId {
        self.take_figures(&report.topology_id.clone(), &mut report);
        self.streams_opened += 1;
        let (topology_id, worker, number) = (report.topology_id.clone(), report.worker, self.streams_opened);
        let process = Process { report, stream: Some(number) };
        self.processes.entry(topology_id.clone()).or_default().insert(worker, process);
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
        history::hear(self.history_of(topology_id), report);
    }

    pub fn history_of(&mut self, topology_id: &str) -> &mut History {
        let new = || History { topology_id: topology_id.to_owned(), ..Default::default() };
        self.histories.entry(topology_id.to_owned()).or_insert_with(new)
    }

    /// Whether a report is the first of a process that has taken the place of another.
    pub fn is_restart(&self, report: &WorkerReport) -> bool {
        let earlier = self.histories.get(&report.topology_id).and_then(|it| history::process(it, report));
        earlier.is_some_and(|it| {
            it.generation == report.generation && it.started_unix_us != report.started_unix_us
        })
    }

    /// Workers go on reporting losses, so they are marked and not removed. It says whether there were any.
    pub fn clear_losses(&mut self, topology_id: &str) -> bool {
        let shown = self.history_of(topology_id).losses.iter_mut().filter(|loss| !loss.is_cleared);
        shown.map(|loss| loss.is_cleared = true).count() > 0
    }

    pub fn detach(&mut self, stream: &StreamId) {
        if let Some(process) = self.process_on(stream) {
            process.stream = None;
        }
    }

    fn process_on(&mut self, stream: &StreamId) -> Option<&mut Process> {
        let process = self.processes.get_mut(&stream.topology_id)?.get_mut(&stream.worker)?;
        (process.stream == Some(stream.number)).then_some(process)
    }

    pub fn hear_slots(&mut self, report: SupervisorSlots) {
        self.slots.insert(report.supervisor_id, report.slots);
    }

    /// Forgets the topologies that are gone, and the supervisors that are gone and had nothing to do.
    pub fn prune(&mut self, state: &ClusterState) {
        self.processes.retain(|id, _| state.topology_by_id(id).is_some());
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
        let process = self.processes.get(&record.id)?.get(&(worker as u32))?;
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
}

#[cfg(test)]
mod tests {
    use gale_proto::v1::{ExecutorMetrics, Figures, OutputFigures};

    use super::*;
    use crate::decide::samples::{report, running};
    use crate::decide::{Now, summary};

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
        let state = running(&[1], 1);
        let record = state.topologies["t"].clone();
        let having_acked = |pid: u32, acked| {
            let figures = Some(Figures {
                outputs: vec![OutputFigures { acked, ..Default::default() }],
                ..Default::default()
            });
            let executors = vec![ExecutorMetrics { component: "c0".into(), figures, ..Default::default() }];
            WorkerReport {
                pid,
                started_unix_us: pid.into(),
                executors,
                ..report(&record, 0, WorkerPhase::Running)
            }
        };
        let mut observed = Observed::default();
        observed.attach(having_acked(1, 10));
        let superseded = observed.attach(having_acked(1, 20));
        observed.attach(having_acked(2, 5));
        observed.hear(&superseded, having_acked(1, 999));
        observed.detach(&superseded);
        let summary = summary::of(&record, &state, &observed, Now::read());
        assert_eq!((summary.components[0].acked, summary.workers[0].restarts), (25, 1));
        assert_eq!(observed.attached(&record, 0).unwrap().pid, 2);
    }
}
