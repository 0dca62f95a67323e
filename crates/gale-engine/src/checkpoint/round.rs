//! What the coordinator has heard in one incarnation, and the record that follows from it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::bail;
use gale_model::checkpoints::{DROP_UNCLAIMED, at_least_once_spouts};
use gale_model::graph::{Component, Graph, Kind};

use super::messages::{Change, Step};
use super::stored::{Blob, Record, TaskRecord};
use crate::plan::{ExecutorId, Plan};
use crate::{Ending, Result};

#[derive(Default)]
pub struct Round {
    stopped: BTreeMap<ExecutorId, Ending>,
    pub is_awaited: bool,
    /// The latest attempt for which each spout holds.
    holding: BTreeMap<ExecutorId, u64>,
    pub attempt: u64,
    pub dead_letters: Vec<Blob>,
    stored: BTreeMap<ExecutorId, Vec<Change>>,
    settled: BTreeSet<ExecutorId>,
}

impl Round {
    pub fn note(&mut self, executor: ExecutorId, step: Step) {
        match step {
            Step::Stopped(ending) => _ = self.stopped.insert(executor, ending),
            Step::Waiting => self.is_awaited = true,
            Step::Holding(attempt) => _ = self.holding.insert(executor, attempt),
            Step::Stored(changes, dead_letters) => {
                self.stored.insert(executor, changes);
                self.dead_letters.extend(dead_letters);
            }
            Step::Settled => _ = self.settled.insert(executor),
        }
    }

    /// Why the next checkpoint is the last, once every spout has stopped.
    pub fn ending(&self, plan: &Plan) -> Option<Ending> {
        self.stopped.values().copied().max().filter(|_| self.stopped.len() == plan.spouts.len())
    }

    /// How many spouts have answered the present attempt.
    pub fn holding(&self) -> usize {
        self.holding.values().filter(|&&attempt| attempt == self.attempt).count()
    }

    pub fn is_stored(&self, plan: &Plan) -> bool {
        self.stored.len() == plan.executors.len()
    }

    pub fn is_settled(&self, plan: &Plan) -> bool {
        self.settled.len() == plan.executors.len()
    }

    /// The components of the checkpoint that has been stored. In an incarnation's first, every snapshot is whole.
    pub fn take_components(&mut self, plan: &Plan, last: &Record) -> BTreeMap<String, Vec<TaskRecord>> {
        let mut components = BTreeMap::<String, Vec<TaskRecord>>::new();
        for (executor, changes) in std::mem::take(&mut self.stored) {
            let id = &plan.component_of(executor).id;
            let tasks = components.entry(id.clone()).or_default();
            for Change { mut record, is_whole } in changes {
                if let Some(earlier) = last.components.get(id).and_then(|earlier| earlier.get(tasks.len()))
                    && !is_whole
                {
                    record.snapshots.splice(..0, earlier.snapshots.iter().cloned());
                    record.has_task_keys |= earlier.has_task_keys;
                }
                tasks.push(record);
            }
        }
        components.retain(|_, tasks| tasks.iter().any(|task| *task != TaskRecord::default()));
        components
    }
}

/// Whether the topology may have made progress between two checkpoints. A completed checkpoint is no proof: a timer
/// that always fails can follow several idle ones. Snapshots and sinks' saved values are ignored, since they change
/// after every rollback.
pub fn is_further(last: &Record, next: &Record, graph: &Graph) -> bool {
    let has_moved = |component: &Component| {
        let is_spout = component.kind == Kind::Spout;
        let [before, after] = [last, next].map(|record| {
            let tasks = record.components.get(&component.id).into_iter().flatten();
            tasks.map(|task| (task.keys, task.watermark, task.saved.as_ref().filter(|_| is_spout)))
        });
        before.ne(after)
    };
    next.input_ended || !at_least_once_spouts(graph).is_empty() || graph.components.iter().any(has_moved)
}

/// Refuses a record with state that the next checkpoint would drop, as after a component was renamed.
pub fn check_claimed(record: &Record, graph: &Graph, dropped: &[String]) -> Result<()> {
    for (id, tasks) in
        record.components.iter().filter(|(id, _)| graph.component(id).is_none() && !dropped.contains(id))
    {
        if tasks.iter().any(|task| task.saved.is_some() || !task.snapshots.is_empty()) {
            bail!(
                "it has state of `{id}`, which the topology no longer has; give the component that id again, or set \
                 {DROP_UNCLAIMED} to true to drop it"
            );
        }
    }
    Ok(())
}
