//! What a spout's executor knows of its tasks, which its loops keep up to date.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::instances::Spouts;
use crate::emit::spout_output::{Caller, Input, SpoutOutput};
use crate::executor::TaskEnvironment;
use crate::executor::task::Task;
use crate::flow::sender::Sender;
use crate::ledger::PendingLimit;
use crate::metrics::activity::Call;
use crate::{Backoff, Failure};

const FLUSH_PAUSES: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(2));

pub struct Tasks {
    pub env: Arc<TaskEnvironment>,
    pub sender: Arc<Sender>,
    pub slots: Vec<Slot>,
    pub limit: PendingLimit,
    pub last_emit: Instant,
    /// When a stopping spout next asks the bolts to flush.
    pub next_flush: Instant,
    pub flush_pauses: Backoff,
    debug: bool,
}

pub struct Slot {
    /// Its instance is in [`Spouts`].
    pub task: Task<()>,
    pub is_active: bool,
    pub input: Input,
    /// Whether a tuple has failed since a poll last gave nothing.
    pub may_replay: bool,
}

impl Slot {
    pub fn has_input(&self) -> bool {
        self.input == Input::Open || self.may_replay
    }

    #[inline]
    pub fn may_emit(&self) -> bool {
        self.input != Input::Ended || self.may_replay
    }
}

impl Tasks {
    pub fn new(env: &Arc<TaskEnvironment>, output: &mut SpoutOutput) -> Self {
        let slot = |task| Slot { task, is_active: false, input: Input::Open, may_replay: false };
        Self {
            env: Arc::clone(env),
            sender: Arc::clone(&output.outlet.output().sender),
            slots: Task::all_of(env).into_iter().map(slot).collect(),
            limit: env.pending_limit(),
            last_emit: Instant::now(),
            next_flush: Instant::now(),
            flush_pauses: FLUSH_PAUSES,
            debug: env.component().settings.debug,
        }
    }

    /// Call it before each call of a task.
    #[inline(always)]
    pub fn enter(&self, place: usize, name: Call, output: &mut SpoutOutput) {
        let task = &self.slots[place].task;
        output.caller = Caller { task: task.id, place: place as u16, life: task.life };
        self.sender.activity.enter(name);
    }

    /// Call it after a call that failed, or that said something of the task's input.
    #[cold]
    pub fn after_call(&mut self, place: usize, spouts: &mut dyn Spouts) {
        let slot = &mut self.slots[place];
        if let Some(input) = spouts.trees().output().input.take() {
            (slot.input, slot.may_replay) = (input, false);
        }
        if !slot.task.is_running() {
            (slot.is_active, slot.input) = (false, Input::Open);
            spouts.trees().update_handles(&mut |handles| handles.lives[place] = slot.task.life);
            spouts.discard(place);
        }
    }

    #[cold]
    pub fn note_failure(&mut self, place: usize, stream: u16, failure: Failure, output: &mut SpoutOutput) {
        output.failure = failure;
        output.outlet.tally().tree_failed(stream, failure);
        self.slots[place].may_replay = true;
        // A replay may end up held, so it needs a flush of its own.
        self.flush_pauses.reset();
        self.next_flush = self.next_flush.min(Instant::now() + self.flush_pauses.step());
    }

    #[inline]
    pub fn log_outcome(&self, place: usize, failure: Option<Failure>) {
        #[cold]
        fn log(task: u32, failure: Option<Failure>) {
            tracing::info!(task, "{}", if failure.is_none() { "ack" } else { "fail" });
        }
        if self.debug {
            log(self.slots[place].task.id, failure);
        }
    }
}
