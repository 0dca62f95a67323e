//! From one generation of workers to the next: drain, deal anew, and keep the change only if every task opens.

use gale_cluster::records::{FIRST, Purpose, Release, TopologyRecord, Transition};
use gale_cluster::server::host_and_port;
use gale_model::assignment::{Assignment, WorkerSpec};
use gale_model::launch::CLEANUP_TIME;
use gale_proto::v1::{Ending, WorkerPhase};

use super::{Planner, Step};
use crate::decide::commands::opening_deadline;
use crate::decide::scheduler::place_anew;

/// How long after a drain's deadline workers get to fail their open trees, clean up and say so.
const CLEANUP_MS: u64 = CLEANUP_TIME.as_millis() as u64 + 1000;
/// So many failures in a row make a crash loop, which no drain waits for.
pub const CRASH_LOOP: u32 = 3;

/// The record with the next generation of workers, which may be none for now.
pub fn with_workers(record: &TopologyRecord, workers: Vec<WorkerSpec>) -> TopologyRecord {
    let has_run = record.generation() >= FIRST;
    // The first generation is kept for the first workers, which have no predecessors.
    let generation = record.generation() + u64::from(has_run || !workers.is_empty());
    TopologyRecord {
        successors: (0..workers.len()).filter(|_| has_run).collect(),
        assignment: Assignment { generation, workers },
        follows_drain: false,
        cut_off_unix_ms: Default::default(),
        ..record.clone()
    }
}

/// Such as "2 workers: a:6700, b:6700".
pub fn in_words(workers: &[WorkerSpec]) -> String {
    let places = Vec::from_iter(workers.iter().map(|worker| host_and_port(&worker.host, worker.port)));
    match &places[..] {
        [] => "no workers".to_owned(),
        [only] => format!("1 worker: {only}"),
        _ => format!("{} workers: {}", places.len(), places.join(", ")),
    }
}

impl Planner<'_> {
    /// Gives a topology that has no workers its first.
    pub(super) fn assign(&mut self) -> Option<Step> {
        let waits = self.record.workers().is_empty();
        let workers = waits.then(|| place_anew(self.state, self.record))??;
        let reason = format!("assigned to {}", in_words(&workers));
        Some(Step::update(with_workers(self.record, workers), reason))
    }

    /// Whether the workers have drained, have run out of time, or never will since one of them is missing.
    pub(super) fn drain_is_over(&mut self, deadline_unix_ms: u64) -> bool {
        let (record, observed) = (self.record, self.observed);
        self.all_done()
            || self.has_passed(deadline_unix_ms.saturating_add(CLEANUP_MS))
            || self.workers().filter(|&worker| !observed.is_done(record, worker)).any(|worker| {
                let down = observed.attached(record, worker).is_none();
                (down && self.failures_in_a_row(worker) >= CRASH_LOOP) || self.is_lost(worker)
            })
    }

    pub(super) fn has_passed(&mut self, unix_ms: u64) -> bool {
        self.timers.has_come(self.now.instant + self.now.until(unix_ms))
    }

    /// Ends a drain with new workers, which are on trial if an operator gave them another release.
    pub(super) fn start_next_generation(&self, next: Option<(Release, Purpose)>) -> Step {
        let mut record = TopologyRecord { transition: None, ..self.record.clone() };
        if let Some((release, purpose)) = next {
            let deadline_unix_ms = opening_deadline(&release, self.now);
            let fallback = Some((std::mem::replace(&mut record.release, release), purpose));
            record.transition = Some(Transition::Proving { deadline_unix_ms, fallback });
        }
        let record = TopologyRecord { follows_drain: self.all_done(), ..self.dealt_anew(&record) };
        let outcome = if record.follows_drain { "drained" } else { "did not drain" };
        let reason = format!("{outcome}, and was dealt anew to {}", in_words(record.workers()));
        Step::update(record, reason)
    }

    fn dealt_anew(&self, record: &TopologyRecord) -> TopologyRecord {
        with_workers(record, place_anew(self.state, record).unwrap_or_default())
    }

    /// Ends a trial once it is decided.
    pub(super) fn judge(
        &mut self,
        deadline_unix_ms: u64,
        fallback: &Option<(Release, Purpose)>,
    ) -> Option<Step> {
        if self.all_opened() {
            let mut record = TopologyRecord { transition: None, ..self.record.clone() };
            if let Some((replaced, Purpose::Replace)) = fallback {
                record.previous = Some(replaced.clone());
            }
            return Some(Step::update(record, "every task has opened"));
        }
        let cause = self.failure_to_open(deadline_unix_ms)?;
        let record = TopologyRecord { transition: None, undone: Some(cause.clone()), ..self.record.clone() };
        Some(match fallback {
            Some((release, _)) => {
                let restored = self.dealt_anew(&TopologyRecord { release: release.clone(), ..record });
                Step::update(restored, format!("the change is undone: {cause}"))
            }
            None => Step::end(record, Ending::Abandoned),
        })
    }

    fn all_opened(&self) -> bool {
        let opened = |worker| {
            let report = self.observed.attached(self.record, worker);
            report.is_some_and(|report| {
                report.unopened_tasks == 0
                    && matches!(report.phase(), WorkerPhase::Running | WorkerPhase::Done)
            })
        };
        !self.workers().is_empty() && self.workers().all(opened)
    }

    fn failure_to_open(&mut self, deadline_unix_ms: u64) -> Option<String> {
        let (record, observed) = (self.record, self.observed);
        let mut reports = self.workers().filter_map(|worker| observed.attached(record, worker));
        if let Some(report) = reports.find(|report| !report.open_failure.is_empty()) {
            return Some(format!("a task failed to open: {}", report.open_failure));
        }
        let mut slots = self.workers().filter_map(|worker| observed.slot(record, worker));
        // One exit can be chance, and what is the host's fault is cured by a move.
        if let Some(slot) = slots.find(|slot| slot.failures_in_a_row >= CRASH_LOOP && !slot.host_at_fault) {
            return Some(format!("a worker {}", slot.failure));
        }
        // A new leader cannot judge before the workers have had time to report to it.
        (self.has_passed(deadline_unix_ms) && self.streams_have_had_time()).then(|| {
            let waits = record.workers().is_empty();
            let cause = if waits { "there was no room for it" } else { "not every task opened" };
            format!("{cause} within supervisor.worker.start.timeout.secs")
        })
    }
}
