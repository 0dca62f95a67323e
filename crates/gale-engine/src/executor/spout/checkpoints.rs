//! A spout's executor in a topology with checkpoints, where barriers and rollbacks take the place of trees.

use std::mem::replace;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Instant;

use foldhash::HashMap;
use gale_model::launch::Status;

use super::{Executor, Pause, Settlement, Slot, SpoutCall};
use crate::Ending;
use crate::checkpoint::incarnation::Incarnation;
use crate::checkpoint::messages::{Barrier, Step};
use crate::checkpoint::parts::{self, Part};
use crate::checkpoint::stored::Blob;
use crate::emit::spout_output::SpoutOutput;
use crate::flow::mail::Signal;

/// What has happened in one incarnation.
#[derive(Default)]
pub struct Checkpointing {
    incarnation: Arc<Incarnation>,
    /// The latest barrier that was sent.
    sent: Option<Barrier>,
    /// Whether that barrier has yet to be committed, and whether tuples without ids came before it.
    is_pending: bool,
    had_untracked: bool,
    /// The latest attempt that was answered, and whether it had been released by then.
    answered: (u64, bool),
    is_holding: bool,
    has_stopped: bool,
    is_waiting: bool,
    is_settled: bool,
    /// The pages of each task's latest checkpoint, by place and hash.
    pages: HashMap<usize, HashMap<u64, Blob>>,
}

impl Checkpointing {
    pub fn new(incarnation: Arc<Incarnation>) -> Self {
        Self { incarnation, ..Self::default() }
    }

    fn is_past_last(&self) -> bool {
        self.incarnation.start.is_last || self.sent.is_some_and(|barrier| barrier.ending.is_some())
    }

    fn is_pending_up_to(&self, committed: u64) -> bool {
        self.is_pending && self.sent.is_some_and(|barrier| barrier.checkpoint <= committed)
    }
}

impl Executor<'_> {
    /// The rest of a round. It returns whether there should be another.
    pub(super) fn round_with_checkpoints(&mut self, state: &mut Checkpointing, now: Instant) -> bool {
        if state.incarnation.is_void() {
            if self.env.shared.ending().is_some() {
                return false;
            }
            self.roll_back(state);
        }
        self.must_open = !state.incarnation.is_void();
        self.align_tasks(now);
        if !state.is_holding {
            self.wake_if_due(now);
        }
        if !state.incarnation.is_void() && self.tasks.slots.iter().all(|slot| slot.task.is_running()) {
            self.follow_orders(state);
        }
        if state.incarnation.is_void() || state.is_past_last() || state.is_holding {
            if state.is_holding {
                self.rest(Pause::NotWanted, None)
            } else {
                self.end_round(Pause::NotWanted, now, None)
            }
            return true;
        }
        let attempts = self.output().attempts;
        let pause = self.poll(now);
        if matches!(pause, Pause::TooManyTrees) && !state.is_pending && !replace(&mut state.is_waiting, true)
        {
            self.env.report(&state.incarnation, Step::Waiting);
        }
        let has_input = self.tasks.slots.iter().any(Slot::may_emit);
        self.env.meter().has_finished.store(!has_input, Relaxed);
        let was_polled = matches!(pause, Pause::NothingToEmit) || self.output().attempts != attempts;
        self.advance_time(now, was_polled);
        if (self.status == Status::Draining || !has_input) && !replace(&mut state.has_stopped, true) {
            if !has_input {
                self.output().update_partitions(|partitions, tell| partitions.rest(tell));
            }
            let ending = if has_input { Ending::Drained } else { Ending::InputEnded };
            self.env.report(&state.incarnation, Step::Stopped(ending));
        }
        let deadline = self.output().time.as_ref().and_then(|time| time.send_time());
        self.end_round(pause, now, deadline);
        true
    }

    /// A replayable spout starts again from the checkpoint. Any other lives on, and hears which ids to replay.
    fn roll_back(&mut self, state: &mut Checkpointing) {
        let is_replayable = !self.env.acks_at_checkpoints();
        for place in 0..self.tasks.slots.len() {
            if is_replayable && self.tasks.slots[place].task.is_running() {
                self.tasks.slots[place].task.retire();
                self.tasks.slots[place].may_replay = false;
                self.tasks.after_call(place, &mut *self.spouts);
            }
        }
        let incarnation = self.env.shared.recovery.incarnation();
        if incarnation.is_void() {
            return;
        }
        if state.is_pending_up_to(incarnation.start.record.checkpoint) {
            self.settle(Settlement::Committed);
            state.had_untracked = false;
        }
        if (self.env.has_untracked.swap(false, SeqCst) || state.had_untracked) && !is_replayable {
            self.env.record_loss_without_rollback(
                self.env.tasks().start,
                "a rollback lost tuples that it emitted without ids",
            );
        }
        self.env.enter(Arc::clone(&incarnation));
        self.output().begin_incarnation(is_replayable);
        self.output().outlet.start_slice();
        self.settle(Settlement::Lost);
        self.deliver_settled();
        *state = Checkpointing::new(incarnation);
    }

    fn follow_orders(&mut self, state: &mut Checkpointing) {
        let orders = state.incarnation.orders();
        if state.is_pending_up_to(orders.committed) {
            (state.is_pending, state.had_untracked, state.is_waiting) = (false, false, false);
            self.settle(Settlement::Committed);
            self.deliver_settled();
            (0..self.tasks.slots.len()).for_each(|place| self.call(place, SpoutCall::Committed));
        }
        if orders.hold > state.answered.0 {
            (state.answered, state.is_holding) = ((orders.hold, orders.release == orders.hold), true);
            self.env.report(&state.incarnation, Step::Holding(orders.hold));
        }
        // A late answer brings the next attempt at once, and the spout must not be in another call by then.
        let (attempt, was_late) = state.answered;
        state.is_holding &= was_late || orders.release < attempt;
        if let Some(barrier) = orders.trigger.filter(|&barrier| state.sent != Some(barrier)) {
            state.is_holding = false;
            self.take_checkpoint(state, barrier);
        }
        if state.is_past_last()
            && !state.is_pending
            && !state.incarnation.is_void()
            && !replace(&mut state.is_settled, true)
        {
            self.env.report(&state.incarnation, Step::Settled);
        }
    }

    fn take_checkpoint(&mut self, state: &mut Checkpointing, barrier: Barrier) {
        self.deliver_settled();
        let mut parts = Vec::from_iter(self.tasks.slots.iter().map(|_| Part::default()));
        for (place, part) in parts.iter_mut().enumerate() {
            (part.snapshot.is_whole, part.watermark) =
                (true, self.output().time.as_ref().and_then(|time| time.stored()));
            let (task, pages) = (self.tasks.slots[place].task.id, &mut part.checkpoint.pages);
            pages.key_prefix = parts::key_prefix(&state.incarnation, barrier.checkpoint, task);
            pages.earlier = state.pages.remove(&place).unwrap_or_default();
            self.call(place, SpoutCall::Checkpoint(&mut part.checkpoint));
            state.pages.insert(place, part.checkpoint.pages.all.iter().cloned().collect());
        }
        if state.incarnation.is_void() {
            return;
        }
        self.spouts.trees().seal();
        (state.sent, state.is_pending, state.had_untracked) =
            (Some(barrier), true, self.env.has_untracked.swap(false, SeqCst));
        self.output().outlet.output().signal(Signal::Barrier(barrier));
        parts::store(self.env, barrier.checkpoint, parts);
    }

    fn advance_time(&mut self, now: Instant, is_polled: bool) {
        let (attempts, handle_steps) = (self.output().attempts, self.env.handle_steps.load(SeqCst));
        self.output().update_partitions(|partitions, tell| {
            // A handle in the middle of an emit may be waiting for credit.
            if is_polled && handle_steps.is_multiple_of(2) {
                partitions.look(now, attempts + handle_steps, tell);
            }
        });
        let SpoutOutput { time, outlet, .. } = self.output();
        if let Some(time) = time
            && time.send_time().is_some_and(|due| due <= now)
        {
            time.send(now, outlet.output());
        }
    }
}
