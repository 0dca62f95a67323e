//! The part of a spout's collector that does not depend on the type of its ids.

use std::sync::Arc;

use gale_model::assignment::TaskId;

use super::outlet::Outlet;
use super::wakes::Wakes;
use crate::executor::Station;
use crate::flow::output::SPOUT_OVERDRAFT;
use crate::ledger::Tree;
use crate::metrics::sampler::Sampler;
use crate::time::spout::Partitions;
use crate::time::{News, Timekeeper, UNNAMED};
use crate::{Failure, Partition};

pub struct SpoutOutput {
    pub outlet: Outlet,
    /// Why the latest tree failed.
    pub failure: Failure,
    pub wakes: Wakes,
    pub sampler: Sampler,
    /// The task being called.
    pub caller: Caller,
    /// What it has said of its input in this call.
    pub input: Option<Input>,
    /// Counts every emit, so that the executor sees whether a call made any.
    pub attempts: u64,
    pub station: Arc<Station>,
    pub acking: bool,
    /// Each tree starts with this edge. It is 1 if trees must stay open until a checkpoint, since no ack cancels that.
    pub checkpoint_edge: u64,
    partitions: Partitions,
    /// Only in a spout that feeds event time.
    pub time: Option<Box<Timekeeper>>,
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
    pub fn new(station: Arc<Station>) -> Self {
        Self {
            outlet: Outlet::new(&station, false, SPOUT_OVERDRAFT),
            failure: Failure::Failed,
            wakes: Wakes::default(),
            sampler: Sampler::default(),
            caller: Caller { task: station.tasks().start, place: 0, life: 0 },
            input: None,
            attempts: 0,
            acking: station.shared.plan.settings.acking,
            checkpoint_edge: station.acks_at_checkpoints().into(),
            partitions: Partitions::new(station.shared.plan.settings.idle_after),
            time: None,
            station,
        }
    }

    pub fn set_partition(&mut self, id: u64, partition: Partition) {
        self.update_partitions(|partitions, tell| partitions.set(id.min(UNNAMED - 1), partition, tell));
    }

    pub fn update_partitions(&mut self, update: impl FnOnce(&mut Partitions, &mut dyn FnMut(u64, News))) {
        let Some(time) = &mut self.time else { return };
        time.observe(self.station.take_latest_time(&mut self.outlet));
        let (executor, output) = (self.station.executor, self.outlet.output());
        update(&mut self.partitions, &mut |id, news| time.hear_partition(executor, id, news, output));
    }

    /// Starts writing for the station's new generation.
    pub fn begin_generation(&mut self, is_new_instance: bool) {
        let (station, plan) = (&self.station, &self.station.shared.plan);
        self.outlet.ship();
        self.outlet = Outlet::new(station, false, SPOUT_OVERDRAFT);
        if is_new_instance {
            self.partitions = Partitions::new(plan.settings.idle_after);
        }
        let new = || Box::new(Timekeeper::new(station, self.outlet.output()));
        self.time = station.component().time.hears_partitions().then(new);
        self.update_partitions(|partitions, tell| partitions.repeat(tell));
    }
}
