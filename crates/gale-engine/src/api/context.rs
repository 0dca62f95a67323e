//! A task's place in its topology.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::Context as _;
use gale_model::assignment::TaskId;
use gale_model::config::Config;
use gale_model::graph::Graph;
use gale_model::time::TimeReader;
use serde::de::DeserializeOwned;

use crate::checkpoint::incarnation::Incarnation;
use crate::checkpoint::parts::read_blob;
use crate::checkpoint::stored::{TaskRecord, scope_of};
use crate::metrics::own::OwnMetrics;
use crate::plan::{ComponentPlan, Plan};
use crate::state::{KnownKeys, OpenStore, StateStore};
use crate::{Counter, Gauge, Histogram, Key, Outages, Result, Wiring};

/// Tells a task who it is and what surrounds it. It is cheap to clone.
#[derive(Clone)]
pub struct Context {
    pub(crate) plan: Arc<Plan>,
    pub(crate) component: usize,
    pub(crate) task: TaskId,
    pub(crate) metrics: Arc<OwnMetrics>,
    pub(crate) outages: Outages,
    pub(crate) incarnation: Arc<Incarnation>,
    pub(crate) known_keys: KnownKeys,
    pub(crate) open_store: Option<OpenStore>,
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

    /// The topology's settings alone.
    #[doc(hidden)]
    pub fn topology_config(&self) -> &Config {
        &self.plan.config
    }

    /// Every component, with its streams and inputs.
    pub fn graph(&self) -> &Graph {
        &self.plan.graph
    }

    /// This component's inputs.
    pub fn wiring(&self) -> Wiring<'_> {
        let component =
            self.graph().component(self.component_id()).expect("a plan has its graph's components");
        Wiring { graph: self.graph(), component }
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

    /// Where a connector says that its service is down.
    #[doc(hidden)]
    pub fn outages(&self) -> &Outages {
        &self.outages
    }

    /// Whether the topology takes checkpoints, and rolls back to them, instead of tracking trees.
    pub fn is_checkpointed(&self) -> bool {
        self.plan.is_checkpointed
    }

    /// What each task of this component [saved](crate::Checkpoint::save) in the checkpoint from which this one
    /// starts. There may have been more or fewer tasks then. It is empty on a first start.
    pub fn restored<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        let saved = self.restored_tasks().iter().filter_map(|task| task.saved.as_ref());
        saved
            .map(T::deserialize)
            .collect::<Result<_, _>>()
            .context("cannot read what the checkpoint has saved")
    }

    /// The [pages](crate::Checkpoint::save_page) that each task of this spout saved there.
    #[doc(hidden)]
    pub fn restored_pages(&self) -> Result<Vec<Vec<u8>>> {
        let mut blobs = self.restored_tasks().iter().flat_map(|task| &task.snapshots).flatten().peekable();
        let Some(open) = blobs.peek().and(self.open_store) else { return Ok(Vec::new()) };
        let (mut store, scope) =
            (open(&self.plan.config, self.submit_dir())?, scope_of(self.topology_name()));
        blobs.map(|blob| read_blob(&mut *store, &scope, blob)).collect()
    }

    /// When that checkpoint was completed, if it has anything of this component.
    #[doc(hidden)]
    pub fn restored_unix_ms(&self) -> Option<u64> {
        (!self.restored_tasks().is_empty()).then_some(self.incarnation.start.record.completed_unix_ms)
    }

    pub(crate) fn restored_tasks(&self) -> &[TaskRecord] {
        self.incarnation.start.record.components.get(self.component_id()).map_or(&[], Vec::as_slice)
    }

    /// For a component that keeps progress of its own in the state store. A bolt's test kit has no store.
    #[doc(hidden)]
    pub fn open_state_store(&self) -> Result<Option<Box<dyn StateStore>>> {
        self.open_store.map(|open| open(self.config(), self.submit_dir())).transpose()
    }

    /// What such a component is known to have stored.
    #[doc(hidden)]
    pub fn known_keys(&self) -> &KnownKeys {
        &self.known_keys
    }

    /// The key for state of this task as a whole. After a rescale to `n` tasks, that of the task with index `i`
    /// goes to the one with index `i % n`.
    pub fn task_key(&self) -> Key<'static> {
        Key::of_task(self.task_index())
    }

    /// The field in which this bolt has [declared](crate::Streams::event_time) a source's time to be.
    pub fn event_time_field(&self, component: &str) -> Option<&str> {
        self.own().time.wanted.as_ref().map(|time| time.field_for(component))
    }

    /// What reads that field, by the unit, format and zone that were declared.
    pub fn time_reader(&self) -> TimeReader {
        let format = self.own().time.wanted.as_ref().map(|time| &time.format);
        format.and_then(|format| format.reader().ok()).unwrap_or_default()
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
