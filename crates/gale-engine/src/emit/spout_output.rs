//! The part of a spout's collector that does not depend on the type of its ids.

use std::sync::Arc;

use gale_model::assignment::TaskId;

use super::outlet::Outlet;
use super::wakes::Wakes;
use crate::executor::TaskEnvironment;
use crate::flow::output::SPOUT_OVERDRAFT;
use crate::ledger::Tree;
use crate::metrics::sampler::Sampler;
use crate::shared::random;
use crate::time::spout::Partitions;
use crate::time::{PartitionStatus, UNNAMED, WatermarkTracker};
use crate::{Failure, Partition};

pub struct SpoutOutput {
    pub outlet: Outlet,
    /// Why the latest tree failed.
    pub failure: Failure,
    /// Why a bolt has refused the tree that is failing now, if one has.
    pub refusal: Option<String>,
    /// Counts, from a random start, the ranges of origins that were announced.
    pub ranges: u64,
    pub wakes: Wakes,
    pub sampler: Sampler,
    /// The task being called.
    pub caller: Caller,
    /// What the task has said of its input in this call.
    pub input: Option<Input>,
    /// Counts every emit, so that the executor sees whether a call made any.
    pub attempts: u64,
    pub env: Arc<TaskEnvironment>,
    pub acking: bool,
    /// The edge with which each tree starts: normally 0, or 1 if trees are acked by checkpoints. No ack cancels the
    /// 1, so the tree stays open until its checkpoint completes.
    pub checkpoint_edge: u64,
    partitions: Partitions,
    /// Only in a spout that feeds event time.
    pub time: Option<Box<WatermarkTracker>>,
}

/// How a task's input stands.
#[derive(Clone, Copy, PartialEq)]
pub enum Input {
    Open,
    /// It has ended, and tuples wait for a replay.
    Retrying,
    Ended,
}

/// One instance of one task.
#[derive(Clone, Copy)]
pub struct Caller {
    pub task: TaskId,
    /// The task's index in its executor.
    pub place: u16,
    pub life: u16,
}

impl Caller {
    #[inline]
    pub fn tree<Id>(self, id: Id, stream: u16, bytes: usize) -> Tree<Id> {
        Tree { task: self.place, life: self.life, stream, ..Tree::new(id, bytes) }
    }
}

impl SpoutOutput {
    pub fn new(env: Arc<TaskEnvironment>) -> Self {
        Self {
            outlet: Outlet::new(&env, false, SPOUT_OVERDRAFT),
            failure: Failure::Failed,
            refusal: None,
            ranges: random() >> 1,
            wakes: Wakes::default(),
            sampler: Sampler::default(),
            caller: Caller { task: env.tasks().start, place: 0, life: 0 },
            input: None,
            attempts: 0,
            acking: env.shared.plan.settings.acking,
            checkpoint_edge: env.acks_at_checkpoints().into(),
            partitions: Partitions::new(env.shared.plan.settings.idle_after),
            time: None,
            env,
        }
    }

    pub fn set_partition(&mut self, id: u64, partition: Partition) {
        self.update_partitions(|partitions, tell| partitions.set(id.min(UNNAMED - 1), partition, tell));
    }

    pub fn update_partitions(
        &mut self,
        update: impl FnOnce(&mut Partitions, &mut dyn FnMut(u64, PartitionStatus)),
    ) {
        let Some(time) = &mut self.time else { return };
        time.observe(self.env.take_times(&mut self.outlet));
        let (executor, output) = (self.env.executor, self.outlet.output());
        update(&mut self.partitions, &mut |id, status| time.on_partition(executor, id, status, output));
    }

    /// Starts writing for the environment's new incarnation.
    pub fn begin_incarnation(&mut self, is_new_instance: bool) {
        let (env, plan) = (&self.env, &self.env.shared.plan);
        self.outlet.ship();
        self.outlet = Outlet::new(env, false, SPOUT_OVERDRAFT);
        if is_new_instance {
            self.partitions = Partitions::new(plan.settings.idle_after);
        }
        let new = || Box::new(WatermarkTracker::new(env, self.outlet.output()));
        self.time = env.component().time.hears_partitions().then(new);
        self.update_partitions(|partitions, tell| partitions.repeat(tell));
    }
}
