//! What happened in a worker: counts, errors, and reasons to doubt the results.

use std::collections::VecDeque;
use std::fmt;
use std::ops::AddAssign;
use std::time::{Duration, Instant, SystemTime};

use gale_model::assignment::TaskId;
use gale_model::checkpoints::{STATELESS_ADVICE, at_least_once_spouts};
use parking_lot::Mutex;

use crate::BadRecord;
use crate::emit::dead_letters::InputError;
use crate::metrics::Meter;
use crate::plan::Plan;

const KEPT_ERRORS: usize = 10;
const KEPT_LOSSES: usize = 20;
const MAX_MESSAGE_BYTES: usize = 4096;
/// A bolt that fails every tuple must not fill the log, so each component gets this many errors a window.
const ERRORS_PER_WINDOW: u32 = 5;
const ERROR_WINDOW: Duration = Duration::from_secs(10);

/// Exact totals of a component.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Tuples emitted.
    pub emitted: u64,
    /// Copies of those sent to tasks.
    pub transferred: u64,
    /// Inputs of a bolt, without ticks.
    pub executed: u64,
    /// Trees of a spout, or inputs of a bolt, that were acked.
    pub acked: u64,
    /// Those that failed.
    pub failed: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, more: Self) {
        self.emitted += more.emitted;
        self.transferred += more.transferred;
        self.executed += more.executed;
        self.acked += more.acked;
        self.failed += more.failed;
    }
}

/// An error or panic of a task.
#[derive(Clone, Debug)]
pub struct RecordedError {
    /// The task.
    pub task: TaskId,
    /// When it happened.
    pub time: SystemTime,
    /// The error and its causes.
    pub message: String,
    /// Whether it is about a bad or late record that was set aside.
    pub is_bad_record: bool,
    /// If it arose from an input: the component that emitted that, and the start of its values.
    pub input: Option<(String, String)>,
}

/// One component's part of a [`Report`].
#[derive(Clone, Debug, Default)]
pub struct ComponentReport {
    /// The component's id.
    pub id: String,
    /// Its totals.
    pub counts: Counts,
    /// Its latest errors, oldest first.
    pub errors: Vec<RecordedError>,
}

/// What a run has done so far.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The components, in order of task id.
    pub components: Vec<ComponentReport>,
    /// Why results may be incomplete. Empty if nothing was lost.
    pub losses: Vec<String>,
    /// When each of those last arose.
    pub loss_times: Vec<SystemTime>,
    /// The time from activation until now, or until the end.
    pub running: Duration,
}

impl Report {
    /// The component with this id.
    pub fn component(&self, id: &str) -> Option<&ComponentReport> {
        self.components.iter().find(|component| component.id == id)
    }

    /// In words, a component that has failed tuples, or that has had errors and done nothing else.
    pub fn failure_summary(&self) -> Option<String> {
        // A bolt's error says more than the failed trees of its spout.
        let troubled = self.components.iter().filter(|ComponentReport { counts, errors, .. }| {
            counts.failed > 0 || !errors.is_empty() && counts.emitted + counts.acked == 0
        });
        let ComponentReport { id, counts, errors } =
            troubled.max_by_key(|it| it.errors.last().map(|it| it.time))?;
        let what =
            if counts.failed > 0 { format!("{} failed tuples", counts.failed) } else { "only errors".into() };
        let cause = errors.last().map(|error| format!(": {}", error.message)).unwrap_or_default();
        Some(format!("`{id}` has had {what}{cause}"))
    }

    /// Adds another worker's report.
    pub fn merge(&mut self, other: Report) {
        for theirs in other.components {
            match self.components.iter_mut().find(|ours| ours.id == theirs.id) {
                Some(ours) => {
                    ours.counts += theirs.counts;
                    ours.errors.extend(theirs.errors);
                    ours.errors.sort_by_key(|error| error.time);
                }
                None => self.components.push(theirs),
            }
        }
        self.losses.extend(other.losses);
        self.loss_times.extend(other.loss_times);
        self.running = self.running.max(other.running);
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ran {:.3} s", self.running.as_secs_f64())?;
        for ComponentReport { id, counts, .. } in &self.components {
            let Counts { executed, emitted, acked, failed, .. } = *counts;
            write!(f, "; {id}:")?;
            let named = [("executed", executed), ("emitted", emitted), ("acked", acked), ("failed", failed)];
            for (name, count) in named.into_iter().filter(|&(name, count)| count > 0 || name == "emitted") {
                write!(f, " {name} {count}")?;
            }
        }
        Ok(())
    }
}

pub(crate) struct Journal {
    /// By component. Bad records have the second log, so that they push no other error out.
    error_logs: Vec<Mutex<[ErrorLog; 2]>>,
    losses: Mutex<Vec<(String, SystemTime)>>,
    recovers_alone: bool,
    /// The loss that any rollback is, if a bolt may count in memory.
    lost_memory: Option<String>,
}

#[derive(Default)]
struct ErrorLog {
    errors: VecDeque<RecordedError>,
    window_start: Option<Instant>,
    errors_in_window: u32,
}

impl Journal {
    pub fn new(plan: &Plan) -> Self {
        Self {
            error_logs: plan.components.iter().map(|_| Mutex::default()).collect(),
            losses: Mutex::default(),
            lost_memory: (plan.undeclared_memory.first().filter(|_| plan.is_checkpointed))
                .map(|id| format!("a rollback has reset the memory of `{id}`; {STATELESS_ADVICE}")),
            recovers_alone: plan.graph.components.iter().all(|it| it.capabilities.recovers_alone)
                || plan.is_checkpointed && at_least_once_spouts(&plan.graph).is_empty(),
        }
    }

    pub fn record_error(&self, plan: &Plan, component: usize, task: TaskId, error: &anyhow::Error) {
        let about = error.downcast_ref::<InputError>();
        let is_bad_record = error.is::<BadRecord>() || about.is_some_and(|it| it.is_set_aside);
        let log = &mut self.error_logs[component].lock()[usize::from(is_bad_record)];
        if log.window_start.is_none_or(|start| start.elapsed() >= ERROR_WINDOW) {
            (log.window_start, log.errors_in_window) = (Some(Instant::now()), 0);
        }
        if log.errors_in_window == ERRORS_PER_WINDOW {
            return;
        }
        log.errors_in_window += 1;
        // The time is read first, so that the log's line is found by looking forward from it.
        let (time, message) = (SystemTime::now(), shortened(format!("{error:#}"), MAX_MESSAGE_BYTES));
        tracing::error!(component = plan.components[component].id, task, "{message}");
        if log.errors.len() == KEPT_ERRORS {
            log.errors.pop_front();
        }
        let input = about.map(|it| (it.source.clone(), it.values.clone()));
        log.errors.push_back(RecordedError { task, time, message, is_bad_record, input });
    }

    /// Records a loss, unless the topology recovers from such faults by itself.
    pub fn record_possible_loss(&self, reason: String) {
        if !self.recovers_alone {
            self.record_certain_loss(reason);
        }
        self.record_rollback();
    }

    pub fn record_rollback(&self) {
        self.lost_memory.iter().for_each(|loss| self.record_certain_loss(loss.clone()));
    }

    pub fn record_certain_loss(&self, reason: String) {
        let reason = shortened(first_and_last_line(&reason), MAX_MESSAGE_BYTES);
        let mut losses = self.losses.lock();
        if let Some((_, time)) = losses.iter_mut().find(|(known, _)| *known == reason) {
            *time = SystemTime::now();
            return;
        }
        // A flood of different losses keeps its first ones and its latest, and does not fill the log.
        if losses.len() < KEPT_LOSSES {
            tracing::warn!("{reason}");
        }
        losses.truncate(KEPT_LOSSES - 1);
        losses.push((reason, SystemTime::now()));
    }

    /// The components that have executors in this worker.
    pub fn report(&self, plan: &Plan, meters: &[Meter], running: Duration) -> Report {
        let components = (plan.components.iter().zip(&self.error_logs))
            .filter(|(component, _)| component.executors.clone().any(|executor| plan.is_local(executor)))
            .map(|(component, log)| {
                let mut counts = Counts::default();
                meters[component.executors.clone()].iter().for_each(|meter| counts += meter.counts());
                let mut errors = Vec::from_iter(log.lock().iter().flat_map(|log| &log.errors).cloned());
                errors.sort_by_key(|error| error.time);
                ComponentReport { id: component.id.clone(), counts, errors }
            });
        let (losses, loss_times) = self.losses.lock().iter().cloned().unzip();
        Report { components: components.collect(), losses, loss_times, running }
    }
}

/// Cuts the middle out of a long message, since its end has the cause of a traceback, and the record's origin.
pub fn shortened(mut message: String, max_bytes: usize) -> String {
    const GAP: &str = " ... ";
    if message.len() > max_bytes {
        let half = (max_bytes - GAP.len()) / 2;
        message.replace_range(
            message.floor_char_boundary(half)..message.ceil_char_boundary(message.len() - half),
            GAP,
        );
    }
    message
}

/// A message for quoting in another. A child's traceback is in the log already.
pub fn first_and_last_line(message: &str) -> String {
    let mut lines = message.lines();
    let first = lines.next().unwrap_or_default();
    lines.next_back().map_or_else(|| first.to_owned(), |last| format!("{first} ... {last}"))
}
