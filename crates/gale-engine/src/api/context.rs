//! A task's place in its topology.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use gale_model::assignment::TaskId;
use gale_model::config::Config;
use gale_model::graph::Graph;

use crate::metrics::own::OwnMetrics;
use crate::plan::{ComponentPlan, Plan};
use crate::{Counter, Gauge, Histogram};

/// Tells a task who it is and what surrounds it. It is cheap to clone.
#[derive(Clone)]
pub struct Context {
    pub(crate) plan: Arc<Plan>,
    pub(crate) component: usize,
    pub(crate) task: TaskId,
    pub(crate) metrics: Arc<OwnMetrics>,
}

impl Context {
    fn own(&self) -> &ComponentPlan {
        &self.plan.components[self.component]
    }

    /// The topology's name.
    pub fn topology_name(&self) -> &str {
        &self.plan.name
    }

    /// The id of this run of the topology.
    pub fn topology_id(&self) -> &str {
        &self.plan.topology_id
    }

    /// The directory in which the topology was submitted or started. A worker's own directory is its unpacked
    /// package, which is deleted afterwards, so join relative paths to this.
    pub fn submit_dir(&self) -> &Path {
        &self.plan.submit_dir
    }

    /// This task's component.
    pub fn component_id(&self) -> &str {
        &self.own().id
    }

    /// This task's id. Ids count from 1 through the components, sorted by name.
    pub fn task_id(&self) -> TaskId {
        self.task
    }

    /// This task's place among its component's tasks, from 0.
    pub fn task_index(&self) -> usize {
        (self.task - self.own().tasks.start) as usize
    }

    /// How many tasks this component has.
    pub fn task_count(&self) -> usize {
        self.own().tasks.len()
    }

    /// The topology's settings, with this component's laid over them.
    pub fn config(&self) -> &Config {
        &self.own().config
    }

    /// Every component, with its streams and inputs.
    pub fn graph(&self) -> &Graph {
        &self.plan.graph
    }

    /// This task's counter of this name, made at the first call. A task has at most 100 metrics; further ones
    /// work, but are not shown.
    pub fn counter(&self, name: &str) -> Counter {
        self.metrics.counter(self.task, name)
    }

    /// This task's gauge of this name. A component shows the sum of its tasks'.
    pub fn gauge(&self, name: &str) -> Gauge {
        self.metrics.gauge(self.task, name)
    }

    /// This task's histogram of this name.
    pub fn histogram(&self, name: &str) -> Histogram {
        self.metrics.histogram(self.task, name)
    }

    /// The tasks of any component.
    pub fn component_tasks(&self, component: &str) -> Option<Range<TaskId>> {
        self.plan.components.iter().find(|known| known.id == component).map(|known| known.tasks.clone())
    }

    /// The component of any task.
    pub fn task_component(&self, task: TaskId) -> Option<&str> {
        self.plan.components.iter().find(|known| known.tasks.contains(&task)).map(|known| known.id.as_str())
    }

    /// This worker's place among the topology's workers, from 0.
    pub fn worker_index(&self) -> usize {
        self.plan.worker
    }

    /// Every task in this worker.
    pub fn worker_tasks(&self) -> Vec<TaskId> {
        self.plan.local_executors().flat_map(|executor| self.plan.executors[executor].tasks.clone()).collect()
    }
}
