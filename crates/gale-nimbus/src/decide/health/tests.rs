use gale_proto::v1::{
    EventKind, ExecutorMetrics, ExecutorState, Figures, OutputFigures, WorkerPhase, WorkerReport,
};

use super::*;
use crate::decide::samples::{report, running};

struct Sample {
    state: ClusterState,
    observed: Observed,
    secs: u64,
}

impl Sample {
    fn new(workers: u32) -> Self {
        Self { state: running(&[2], workers), observed: Observed::default(), secs: 0 }
    }

    fn hear(&mut self, worker: usize, change: impl FnOnce(&mut WorkerReport)) {
        let mut report = report(&self.state.topologies["t"], worker, WorkerPhase::Running);
        report.started_unix_us = 1000;
        change(&mut report);
        self.observed.attach(report);
    }

    /// Lets so many seconds pass, and gives each problem's kind and the second in which it began.
    fn after(&mut self, secs: u64) -> Vec<(ProblemKind, u64)> {
        for _ in 0..secs {
            self.secs += 1;
            tracking::advance(&mut self.observed, &self.state, self.secs * 1000);
        }
        let problems = of(&self.state.topologies["t"], &self.state, &self.observed, self.secs * 1000);
        assert!(problems.iter().all(|problem| !problem.remedy.is_empty()));
        problems.iter().map(|problem| (problem.kind(), problem.since_unix_ms / 1000)).collect()
    }

    fn events(&self) -> Vec<(EventKind, u64)> {
        self.observed.timeline.all().events.iter().map(|event| (event.kind(), event.unix_ms / 1000)).collect()
    }
}

#[test]
fn an_outage_is_one_problem_from_its_earliest_start_and_leaves_two_events() {
    let mut sample = Sample::new(2);
    let outage = |since| vec![Problem::new(ProblemKind::Outage, "down").of_component("c0").since(since)];
    sample.hear(0, |report| report.health = outage(2000));
    sample.hear(1, |report| report.health = outage(1000));
    assert_eq!(sample.after(3), []);
    assert_eq!(sample.after(2), [(ProblemKind::Outage, 1)]);
    sample.hear(1, |_| {});
    assert_eq!(sample.after(40), [(ProblemKind::Outage, 1)]);
    sample.hear(0, |_| {});
    assert_eq!(sample.after(5), []);
    assert_eq!(sample.events(), [(EventKind::Problem, 1), (EventKind::Resolved, 45)]);
}

#[test]
fn a_worker_that_is_silent_for_long_is_a_problem() {
    let mut sample = Sample::new(1);
    assert_eq!((sample.after(9), sample.events()), (vec![], vec![]));
    assert_eq!(sample.after(5), [(ProblemKind::WorkerSilent, 1)]);
}

#[test]
fn a_cleared_loss_stays_cleared_until_it_arises_again() {
    let mut sample = Sample::new(1);
    let lose = |sample: &mut Sample, unix_ms| {
        sample.hear(0, |report| (report.losses, report.loss_unix_ms) = (vec!["gone".into()], vec![unix_ms]));
        sample.after(2)
    };
    assert_eq!(lose(&mut sample, 1000), [(ProblemKind::Loss, 1)]);
    sample.observed.clear_losses("t-1-0");
    assert_eq!(lose(&mut sample, 1000), []);
    assert_eq!(lose(&mut sample, 5000), [(ProblemKind::Loss, 5)]);
}

#[test]
fn input_stalls_from_its_last_tuple_unless_it_has_ended() {
    let mut sample = Sample::new(1);
    let emit = |sample: &mut Sample, emitted, has_finished| {
        let outputs = vec![OutputFigures { emitted, ..Default::default() }];
        let (figures, state) = (Some(Figures { outputs, ..Default::default() }), ExecutorState::Idle.into());
        let executor = ExecutorMetrics {
            component: "c0".into(),
            first_task: 1,
            figures,
            state,
            has_finished,
            ..Default::default()
        };
        sample.hear(0, |report| report.executors = vec![executor]);
    };
    emit(&mut sample, 1, false);
    assert_eq!(sample.after(100), []);
    emit(&mut sample, 2, false);
    assert_eq!(sample.after(100), []);
    assert_eq!(sample.after(30), [(ProblemKind::InputStalled, 101)]);
    emit(&mut sample, 2, true);
    assert_eq!(sample.after(1), []);
}
