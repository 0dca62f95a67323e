//! What is wrong in a worker right now.

use std::collections::BTreeMap;
use std::time::Duration;

use gale_model::assignment::TaskId;
use parking_lot::Mutex;

use crate::plan::Plan;
use crate::shared::Shared;

/// A worker's present troubles. Past ones are in its [`Report`](crate::Report).
#[derive(Clone, Debug, Default)]
pub struct Health {
    /// Tasks that have never opened.
    pub unopened_tasks: usize,
    /// Why one of those failed to, with its component.
    pub open_failure: Option<String>,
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
        let long_calls = shared.post.senders().filter(|sender| !sender.id.is_handle).filter_map(|sender| {
            let duration = sender.activity.busy_for().filter(|&busy| busy >= long)?;
            let (plan, executor) = (&shared.plan, sender.id.executor);
            let (component, task) =
                (plan.component_of(executor).id.clone(), plan.executors[executor].tasks.start);
            Some(LongCall { component, task, duration })
        });
        let unopened = shared.openings.0.lock();
        Self {
            unopened_tasks: unopened.len(),
            open_failure: unopened.values().flatten().next().cloned(),
            long_calls: long_calls.collect(),
        }
    }
}

/// The tasks that have never opened, each with its latest failure.
pub struct Openings(Mutex<BTreeMap<TaskId, Option<String>>>);

impl Openings {
    pub fn new(plan: &Plan) -> Self {
        let tasks = plan.local_executors().flat_map(|executor| plan.executors[executor].tasks.clone());
        Self(Mutex::new(tasks.map(|task| (task, None)).collect()))
    }

    pub fn succeeded(&self, task: TaskId) {
        self.0.lock().remove(&task);
    }

    /// Returns whether the task has never opened.
    pub fn failed(&self, task: TaskId, reason: &str) -> bool {
        self.0.lock().get_mut(&task).map(|failure| *failure = Some(reason.to_owned())).is_some()
    }
}
