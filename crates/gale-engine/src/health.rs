//! What is wrong in a worker right now.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use gale_model::assignment::TaskId;
use parking_lot::Mutex;

use crate::plan::Plan;
use crate::shared::Shared;

/// A worker's present troubles. Past ones are in its [`Report`](crate::Report).
#[derive(Clone, Debug, Default)]
pub struct Health {
    /// Tasks that have never opened.
    pub unopened_tasks: usize,
    /// Why one of the unopened tasks failed to open, with its component.
    pub open_failure: Option<String>,
    /// Why a task cannot start, whether or not it has run before.
    pub start_failure: Option<String>,
    /// Why the topology keeps rolling back, if its coordinator is in this worker, and the component at fault.
    pub recurring_failure: Option<(String, Option<String>)>,
    /// Since when the state store fails, and how.
    pub store_failure: Option<(SystemTime, String)>,
    /// What is to be said of dead letters. It completes "the topology ...".
    pub dead_letters: Option<String>,
    /// The components whose service is down, each with since when and the cause.
    pub outages: BTreeMap<String, (SystemTime, String)>,
    /// Executors that have been inside one call for long, not counting waits for credit.
    pub long_calls: Vec<LongCall>,
}

/// A call of a spout or bolt that has not returned.
#[derive(Clone, Debug)]
pub struct LongCall {
    /// The component.
    pub component: String,
    /// The executor's first task.
    pub task: TaskId,
    /// For how long.
    pub duration: Duration,
}

impl Health {
    pub(crate) fn of(shared: &Shared, long: Duration) -> Self {
        let long_calls = shared.router.senders().filter(|sender| !sender.id.is_handle).filter_map(|sender| {
            let duration = sender.activity.busy_for().filter(|&busy| busy >= long)?;
            let (plan, executor) = (&shared.plan, sender.id.executor);
            let (component, task) =
                (plan.component_of(executor).id.clone(), plan.executors[executor].tasks.start);
            Some(LongCall { component, task, duration })
        });
        let outages = shared.plan.components.iter().filter_map(|component| {
            let meters = shared.meters[component.executors.clone()].iter();
            Some((component.id.clone(), meters.filter_map(|meter| meter.outages.longest()).min()?))
        });
        let recurring_failure = shared.recovery.recurring_failure.lock().clone();
        let Starts { unopened, failures } = &*shared.task_starts.0.lock();
        Self {
            unopened_tasks: unopened.len(),
            open_failure: unopened.iter().find_map(|task| failures.get(task)).cloned(),
            start_failure: failures.values().next().cloned(),
            recurring_failure: recurring_failure.map(|cause| (cause.text, cause.component)),
            store_failure: shared.recovery.store_failure.lock().clone(),
            dead_letters: shared.dead_letters.problem(shared),
            outages: outages.collect(),
            long_calls: long_calls.collect(),
        }
    }
}

/// Which tasks have yet to open, and why their attempts failed.
pub struct TaskStarts(Mutex<Starts>);

struct Starts {
    /// The tasks that have never opened.
    unopened: BTreeSet<TaskId>,
    /// Those whose latest attempt failed, and why.
    failures: BTreeMap<TaskId, String>,
}

impl TaskStarts {
    pub fn new(plan: &Plan) -> Self {
        let tasks = plan.local_executors().flat_map(|executor| plan.executors[executor].tasks.clone());
        Self(Mutex::new(Starts { unopened: tasks.collect(), failures: BTreeMap::new() }))
    }

    pub fn succeeded(&self, task: TaskId) {
        let mut starts = self.0.lock();
        starts.unopened.remove(&task);
        starts.failures.remove(&task);
    }

    /// Returns whether the task has never opened.
    pub fn failed(&self, task: TaskId, reason: &str) -> bool {
        let mut starts = self.0.lock();
        starts.failures.insert(task, reason.to_owned());
        starts.unopened.contains(&task)
    }
}
