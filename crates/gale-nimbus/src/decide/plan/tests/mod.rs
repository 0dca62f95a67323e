mod properties;

use std::sync::Arc;
use std::time::Duration;

use gale_cluster::records::Purpose;
use gale_model::settings::STATE_STORE;
use gale_proto::v1::{SlotState, SupervisorSlots, WorkerPhase, WorkerReport};

use super::reach::{CUT_OFF_AFTER, CUT_OFF_REST};
use super::repairs::{GROW_AFTER, LOST_AFTER, RECONNECT_GRACE, SHRINK_AFTER};
use super::*;
use crate::decide::samples::{apply, cluster, report, running, topology};
use crate::decide::{changes, commands};

const INSTANT: Duration = Duration::from_millis(1);

/// A leader on a clock of its own, which moves only when it is told to.
struct Leader {
    state: ClusterState,
    observed: Observed,
    timers: Timers,
    now: Now,
    ending: Option<Ending>,
}

impl Leader {
    fn of(state: ClusterState) -> Self {
        let now = Now::read();
        Self { state, observed: Observed::default(), timers: Timers::new(now.instant), now, ending: None }
    }

    /// Lets time pass, waking only when the plan asks to be woken.
    fn pass(&mut self, duration: Duration) {
        let end = self.now.instant + duration;
        for _ in 0..1000 {
            match next(&self.state, &self.observed, &mut self.timers, self.now) {
                Plan::Take(step) => {
                    self.ending = step.ending;
                    apply(&mut self.state, step.into_edit());
                }
                Plan::Wait(wake_at) => {
                    let instant = wake_at.map_or(end, |wake_at| wake_at.min(end));
                    let unix_ms = self.now.unix_ms + (instant - self.now.instant).as_millis() as u64;
                    self.now = Now { instant, unix_ms };
                    if wake_at != Some(instant) {
                        return;
                    }
                }
            }
        }
        panic!("the plan does not settle");
    }

    fn record(&self) -> Arc<TopologyRecord> {
        self.state.topologies["t"].clone()
    }

    /// Each worker's supervisor, port and epoch.
    fn places(&self) -> Vec<(&str, u16, u64)> {
        let workers = self.state.topologies["t"].workers().iter();
        workers.map(|worker| (&*worker.supervisor, worker.port, worker.epoch)).collect()
    }

    fn all_report(&mut self, phase: WorkerPhase) {
        let record = self.record();
        (0..record.workers().len())
            .for_each(|worker| drop(self.observed.attach(report(&record, worker, phase))));
        self.pass(INSTANT);
    }

    fn keeps_failing(&mut self, worker: usize, host_at_fault: bool) {
        let record = self.record();
        let spec = &record.workers()[worker];
        let slot = SlotState {
            port: spec.port.into(),
            topology_id: record.id.clone(),
            generation: record.generation(),
            epoch: spec.epoch,
            failure: "exited".into(),
            failures_in_a_row: 9,
            host_at_fault,
            started: !host_at_fault,
            ..Default::default()
        };
        self.observed
            .hear_slots(SupervisorSlots { supervisor_id: spec.supervisor.clone(), slots: vec![slot] });
        self.pass(INSTANT);
    }

    /// Every worker reports, and those on this supervisor and those elsewhere cannot reach each other.
    fn cut_off(&mut self, supervisor: &str) {
        let record = self.record();
        let is_behind = Vec::from_iter(record.workers().iter().map(|worker| worker.supervisor == supervisor));
        for (worker, side) in is_behind.iter().enumerate() {
            let across = (0..).zip(&is_behind).filter(|&(_, other)| other != side);
            self.observed.attach(WorkerReport {
                unreachable_peers: across.map(|(peer, _)| peer).collect(),
                ..report(&record, worker, WorkerPhase::Running)
            });
        }
    }

    fn epochs(&self) -> Vec<u64> {
        self.places().iter().map(|&(_, _, epoch)| epoch).collect()
    }

    fn replace(&mut self, digit: &str) {
        let mut next = self.record().release.clone();
        next.package = digit.repeat(64).try_into().unwrap();
        let edit = changes::begin(&self.state, &self.record(), (next, Purpose::Replace), None, self.now);
        apply(&mut self.state, edit.unwrap());
        self.all_report(WorkerPhase::Done);
    }

    /// The first digit of each package that the topology keeps, the running one first.
    fn packages(&self) -> String {
        self.record().packages().map(|package| &package.as_str()[..1]).collect()
    }
}

#[test]
fn a_port_that_two_supervisors_of_one_host_offer_is_used_once() {
    let mut leader = Leader::of(cluster(&[1, 1]));
    Arc::make_mut(leader.state.supervisors.get_mut("s1").unwrap()).host = "h0".into();
    apply(&mut leader.state, Edit::Update(topology("t", &[2], 2)));
    leader.pass(SHRINK_AFTER);
    assert_eq!(leader.places(), [("s0", 6700, 1)]);
}

#[test]
fn a_topology_finishes_only_when_every_worker_is_done() {
    let mut leader = Leader::of(running(&[2], 2));
    leader.observed.attach(report(&leader.record(), 0, WorkerPhase::Done));
    leader.observed.attach(WorkerReport { epoch: 0, ..report(&leader.record(), 1, WorkerPhase::Done) });
    leader.pass(INSTANT);
    assert_eq!(leader.ending, None);
    leader.all_report(WorkerPhase::Done);
    assert_eq!(leader.ending, Some(Ending::Finished));
}

#[test]
fn a_kill_ends_when_drained_or_else_after_its_deadline() {
    let killed = || {
        let mut leader = Leader::of(running(&[1], 1));
        let kill = commands::kill(&leader.state, "t", Some(60_000), leader.now).unwrap().unwrap();
        apply(&mut leader.state, kill);
        leader.pass(Duration::from_secs(60));
        assert_eq!(leader.ending, None);
        leader
    };
    let (mut prompt, mut stuck) = (killed(), killed());
    prompt.all_report(WorkerPhase::Done);
    stuck.pass(Duration::from_secs(10));
    assert_eq!((prompt.ending, stuck.ending), (Some(Ending::Killed), Some(Ending::Abandoned)));
}

#[test]
fn a_worker_moves_only_once_its_supervisor_and_its_stream_are_both_gone() {
    let mut leader = Leader::of(running(&[2, 2], 2));
    let stream = leader.observed.attach(report(&leader.record(), 1, WorkerPhase::Running));
    leader.state.supervisors.remove("s1");
    leader.pass(SHRINK_AFTER);
    leader.observed.detach(&stream);
    leader.pass(LOST_AFTER - INSTANT);
    assert_eq!(leader.places(), [("s0", 6700, 1), ("s1", 6700, 1)]);
    leader.pass(INSTANT);
    assert_eq!(leader.places(), [("s0", 6700, 1), ("s0", 6701, 2)]);
    assert_eq!((leader.record().generation(), &leader.record().successors), (1, &[1].into()));
}

#[test]
fn a_new_leader_gives_streams_time_and_shrinks_last_of_all() {
    let mut leader = Leader::of(running(&[1, 1], 2));
    let absent = leader.state.supervisors.remove("s1").unwrap();
    leader.pass(RECONNECT_GRACE + SHRINK_AFTER - INSTANT);
    assert_eq!(leader.record().generation(), 1);
    leader.pass(INSTANT);
    assert_eq!(leader.places(), [("s0", 6700, 1)]);

    leader.state.supervisors.insert("s1".into(), absent);
    leader.pass(GROW_AFTER);
    assert!(leader.record().drain_deadline().is_some() && leader.places().len() == 1);
    leader.all_report(WorkerPhase::Done);
    assert_eq!((leader.places().len(), &leader.record().transition), (2, &None));
}

#[test]
fn a_worker_that_cannot_start_tries_each_other_slot_once_and_has_lost_nothing() {
    let mut leader = Leader::of(running(&[2, 1], 1));
    for expected in [("s1", 6700, 2), ("s0", 6701, 3), ("s0", 6701, 3)] {
        leader.keeps_failing(0, true);
        assert_eq!(leader.places(), [expected]);
    }
    assert!(leader.record().successors.is_empty());
}

#[test]
fn a_worker_that_crashes_alone_gets_one_move() {
    let mut leader = Leader::of(running(&[2, 2, 1], 2));
    for _ in 0..2 {
        leader.keeps_failing(0, false);
        assert_eq!(leader.places()[0], ("s2", 6700, 2));
    }
}

#[test]
fn only_the_worker_that_its_peers_cannot_reach_moves_and_only_if_that_lasts() {
    let mut leader = Leader::of(running(&[2, 2, 2], 3));
    leader.cut_off("s0");
    leader.pass(CUT_OFF_AFTER - INSTANT);
    leader.all_report(WorkerPhase::Running);
    leader.cut_off("s0");
    leader.pass(CUT_OFF_AFTER - INSTANT);
    assert_eq!(leader.epochs(), [1, 1, 1]);
    leader.pass(CUT_OFF_REST);
    assert!(leader.epochs() == [2, 1, 1] && leader.places()[0].0 != "s0");
}

#[test]
fn nobody_moves_for_a_peer_that_is_down_or_has_nowhere_to_go() {
    let mut leader = Leader::of(running(&[2, 2], 2));
    let alone =
        WorkerReport { unreachable_peers: vec![1, 7], ..report(&leader.record(), 0, WorkerPhase::Running) };
    leader.observed.attach(alone);
    leader.pass(CUT_OFF_REST);
    assert_eq!(leader.epochs(), [1, 1]);

    let mut leader = Leader::of(running(&[2, 1, 1], 3));
    leader.cut_off("s0");
    leader.pass(CUT_OFF_REST);
    assert_eq!((leader.epochs(), leader.record().generation()), (vec![1, 1, 1], 1));
}

#[test]
fn a_worker_that_cannot_talk_to_a_later_release_is_restarted() {
    let mut leader = Leader::of(running(&[2, 2], 2));
    let mut epochs_after = |unreachable: bool| {
        for (worker, wire_version) in [(0, 3), (1, 0)] {
            let unreachable_peers = Vec::from_iter(unreachable.then_some(1 - worker as u32));
            let running = report(&leader.record(), worker, WorkerPhase::Running);
            leader.observed.attach(WorkerReport { unreachable_peers, wire_version, ..running });
        }
        leader.pass(INSTANT);
        leader.epochs()
    };
    assert_eq!([false, true].map(&mut epochs_after), [[1, 1], [1, 2]]);
}

#[test]
fn moves_that_do_not_help_are_tried_once_an_hour_even_under_a_new_leader() {
    let mut leader = Leader::of(running(&[3, 3, 3], 2));
    let stay_apart = |leader: &mut Leader, duration| {
        let record = leader.record();
        for worker in 0..2 {
            let unreachable_peers = vec![1 - worker as u32];
            leader
                .observed
                .attach(WorkerReport { unreachable_peers, ..report(&record, worker, WorkerPhase::Running) });
        }
        leader.pass(duration);
        leader.epochs()
    };
    assert_eq!(stay_apart(&mut leader, CUT_OFF_AFTER), [1, 2]);
    assert_eq!(stay_apart(&mut leader, CUT_OFF_AFTER), [2, 2]);
    leader.timers = Timers::new(leader.now.instant);
    assert_eq!(stay_apart(&mut leader, CUT_OFF_REST - CUT_OFF_AFTER - INSTANT), [2, 2]);
    assert_eq!(stay_apart(&mut leader, INSTANT), [2, 3]);
}

#[test]
fn new_code_stays_only_if_every_task_opens() {
    let mut leader = Leader::of(running(&[2], 2));
    leader.replace("1");
    leader.all_report(WorkerPhase::Running);
    assert_eq!((&*leader.packages(), &leader.record().undone), ("10", &None));

    leader.replace("2");
    leader.keeps_failing(1, false);
    assert_eq!((&*leader.packages(), leader.record().undone.as_deref()), ("10", Some("a worker exited")));

    leader.replace("3");
    let opening = |leader: &Leader| WorkerReport {
        unopened_tasks: 1,
        ..report(&leader.record(), 0, WorkerPhase::Running)
    };
    leader.observed.attach(WorkerReport { open_failure: "no such file".into(), ..opening(&leader) });
    leader.pass(INSTANT);
    assert_eq!(leader.packages(), "10");
    assert_eq!(leader.record().undone.as_deref(), Some("a task failed to open: no such file"));

    leader.replace("3");
    leader.observed.attach(opening(&leader));
    leader.observed.attach(report(&leader.record(), 1, WorkerPhase::Running));
    leader.pass(INSTANT);
    assert_eq!(leader.packages(), "310");
    leader.pass(Duration::from_secs(120));
    assert_eq!(leader.packages(), "10");
    assert!(leader.record().undone.as_ref().unwrap().contains("not every task opened"));
}

#[test]
fn what_is_in_a_store_is_remembered_while_another_is_used() {
    let mut leader = Leader::of(running(&[1], 1));
    let mut store_in = |store: &str, key: &str| {
        let mut next = leader.record().release.clone();
        next.topology.config.set(STATE_STORE, store);
        let edit =
            changes::begin(&leader.state, &leader.record(), (next, Purpose::Replace), None, leader.now);
        apply(&mut leader.state, edit.unwrap());
        leader.all_report(WorkerPhase::Done);
        let expected = Vec::from_iter(leader.record().known_keys());
        let running = report(&leader.record(), 0, WorkerPhase::Running);
        leader.observed.attach(WorkerReport { known_keys: vec![key.into()], ..running });
        leader.pass(INSTANT);
        expected
    };
    assert!(store_in("/a", "first").is_empty() && store_in("/b", "second").is_empty());
    assert_eq!(store_in("/a", "third"), ["first"]);
    assert_eq!(store_in("/b", "second"), ["second"]);
}

#[test]
fn code_that_is_replaced_before_it_ever_ran_has_lost_nothing() {
    let mut leader = Leader::of(running(&[], 1));
    leader.replace("1");
    leader.state.supervisors = cluster(&[1]).supervisors;
    leader.pass(INSTANT);
    assert_eq!((leader.places().len(), leader.record().successors.len()), (1, 0));
}

#[test]
fn requests_split_a_topology_further_or_keep_it_waiting() {
    for (cpu, workers) in [(100, 1), (200, 2), (300, 0)] {
        let (mut leader, mut record) = (Leader::of(cluster(&[4, 4])), topology("t", &[4], 1));
        record.release.topology.graph.components[0].config.set("topology.component.cpu.pcore.percent", cpu);
        apply(&mut leader.state, Edit::Update(record));
        leader.pass(INSTANT);
        assert_eq!(leader.places().len(), workers);
    }
}
