//! A spout's collector.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::time::Instant;

use gale_model::assignment::TaskId;
use gale_model::value::Values;

use super::outlet::{Link, Outlet};
use super::spout_handle::Gate;
use super::spout_output::{Input, SpoutOutput};
use crate::executor::TaskEnvironment;
use crate::flow::record::Ack;
use crate::foreign::{ForeignEmit, Sent};
use crate::ledger::{Ledger, Outcome, Tree};
use crate::{Emit, Error, Failure, Partition, Result, SpoutHandle};

/// What a spout emits through.
///
/// An emit leaves within a few milliseconds even if the caller then blocks. It waits only if one call gets
/// a megabyte ahead of a subscriber. One that does not match the declared streams is recorded as an error,
/// and its id fails.
pub struct SpoutCollector<Id> {
    pub(crate) output: SpoutOutput,
    pub(crate) ledger: Ledger<Id>,
    /// Trees whose outcome the spout has yet to hear, and why each failed, if it did.
    pub(crate) settled: VecDeque<(Tree<Id>, Option<Failure>)>,
    pub(crate) gate: Arc<Gate<Id>>,
}

impl<Id> SpoutCollector<Id> {
    pub(crate) fn new(env: Arc<TaskEnvironment>) -> Self {
        Self {
            ledger: Ledger::new(env.first_root(false)),
            settled: VecDeque::new(),
            gate: Arc::new(Gate::new(&env)),
            output: SpoutOutput::new(env),
        }
    }

    /// Emits an untracked tuple on the default stream: `out.emit((line,))`.
    #[inline]
    pub fn emit(&mut self, values: impl Values) {
        self.emit_untracked(|outlet, task| outlet.emit_plainly(task, &[], values));
    }

    /// Emits a tracked tuple on the default stream. The spout gets `id` back in exactly one `ack` or `fail`.
    #[inline]
    pub fn emit_with_id(&mut self, values: impl Values, id: Id) {
        self.emit_tracked(id, true, |outlet, task, links, _| outlet.emit_plainly(task, links, values));
    }

    /// Emits a tracked tuple that is its own id, such as `(line,)`, so `fail` gets it back to replay.
    #[inline]
    pub fn emit_as_id(&mut self, tuple: Id)
    where
        Id: Values,
    {
        self.emit_tracked(tuple, true, |outlet, task, links, id| outlet.emit_plainly(task, links, id));
    }

    /// Starts an emit on a named stream. Unlike [`emit`](Self::emit), it returns the target tasks.
    pub fn stream<'a>(&'a mut self, id: &'a str) -> Emit<'a, &'a mut Self> {
        Emit::new(self).stream(id)
    }

    /// Starts an emit to one task.
    pub fn direct(&mut self, task: TaskId) -> Emit<'_, &mut Self> {
        Emit::new(self).direct(task)
    }

    /// Says that this task's input has ended. Once all spouts have finished and their trees are settled,
    /// the topology drains and ends.
    ///
    /// So that it can replay, a finished task is polled again after a `fail`, until a call emits nothing or
    /// finishes again.
    pub fn finish(&mut self) {
        self.output.input = Some(Input::Ended);
    }

    /// Says that this task's input has ended, but that it has tuples to replay later. Bolts are flushed as after
    /// [`finish`](Self::finish), and the task is still polled until it calls that.
    pub fn finish_after_retries(&mut self) {
        self.output.input = Some(Input::Retrying);
    }

    /// Says how one part of the input stands, so that event time waits for each part that is behind. Name all
    /// parts before the first emit, and say [`Reading`](Partition::Reading) before each run of emits. A spout that
    /// names none is one part.
    #[inline]
    pub fn partition(&mut self, id: u64, partition: Partition) {
        if self.output.time.is_some() {
            self.output.set_partition(id, partition);
        }
    }

    /// Sends what was emitted at once, which saves a few milliseconds if the call is about to block.
    pub fn send_now(&mut self) {
        self.output.outlet.ship();
    }

    /// Inside [`fail`](crate::Spout::fail): why the tree failed.
    pub fn failure(&self) -> Failure {
        self.output.failure
    }

    /// Asks for a call of [`wake`](crate::Spout::wake) at this time, unless an earlier time is already set.
    pub fn wake_at(&mut self, time: Instant) {
        self.output.wakes.set_time(self.output.caller.place.into(), time);
    }

    /// What any thread can use to ask for a call of [`wake`](crate::Spout::wake), which also ends the spout's
    /// pause between polls. Requests that come before the call begins share it.
    pub fn waker(&mut self) -> Waker {
        self.output.wakes.waker(self.output.caller.place.into(), &self.output.env)
    }

    /// Records an error of this component.
    pub fn report_error(&self, error: impl Into<Error>) {
        self.output.env.record_error(self.output.caller.task, &error.into());
    }

    /// Records that data was given up, so that a finished job says its results may be incomplete.
    pub fn report_loss(&self, reason: impl std::fmt::Display) {
        self.output.env.record_loss_without_rollback(self.output.caller.task, reason);
    }

    /// A handle through which other threads emit for this task.
    pub fn handle(&self) -> SpoutHandle<Id> {
        SpoutHandle::new(Arc::clone(&self.output.env), Arc::clone(&self.gate), self.output.caller)
    }

    /// Applies a report to the ledger that has its tree, and returns the tree if that settles it.
    #[inline]
    pub(crate) fn apply(&mut self, ack: Ack) -> Option<(Tree<Id>, Outcome)> {
        if ack.root.is_from_handle() {
            self.gate.update(|gate| gate.ledger.apply(ack))
        } else {
            self.ledger.apply(ack)
        }
    }

    #[inline(always)]
    fn emit_untracked(&mut self, emit: impl FnOnce(&mut Outlet, TaskId) -> Result<usize>) {
        self.output.attempts += 1;
        self.output.env.has_untracked.store(true, Relaxed);
        if let Err(error) = emit(&mut self.output.outlet, self.output.caller.task) {
            self.output.env.record_refused_emit(self.output.caller.task, &error);
            self.report_error(error);
        }
    }

    #[inline(always)]
    fn emit_tracked(
        &mut self,
        id: Id,
        is_plain: bool,
        emit: impl FnOnce(&mut Outlet, TaskId, &[Link], &Id) -> Result<usize>,
    ) {
        self.output.attempts += 1;
        let timer = self.output.sampler.next_timer();
        let link = [Link::new(self.ledger.reserve(), self.output.checkpoint_edge)];
        let result = emit(
            &mut self.output.outlet,
            self.output.caller.task,
            &link[..usize::from(self.output.acking)],
            &id,
        );
        let [Link { root, edges }] = link;
        let stream = self.output.outlet.stream_position(is_plain);
        match result {
            // Nobody subscribes, or nothing is tracked.
            Ok(_) if edges.get() == 0 => {
                self.settled.push_back((self.output.caller.tree(id, stream, 0), None))
            }
            Ok(bytes) => self.ledger.open(
                root,
                edges.get(),
                Tree { timer, ..self.output.caller.tree(id, stream, bytes) },
            ),
            Err(error) => {
                self.report_error(error);
                self.settled.push_back((self.output.caller.tree(id, stream, 0), Some(Failure::Failed)));
            }
        }
    }
}

/// What each open tree of a foreign spout is taken to cost, since its runtime has the values.
const FOREIGN_TREE_BYTES: usize = 1024;

#[doc(hidden)]
impl<Id> SpoutCollector<Id> {
    /// Sends a [foreign](crate::foreign) spout's tuple, which is tracked if it has an id.
    #[inline]
    pub fn emit_foreign(&mut self, emit: ForeignEmit, id: Option<Id>) -> Sent {
        let mut refusal = None;
        let mut send = |outlet: &mut Outlet, task, links: &[Link]| {
            let sent =
                outlet.emit_foreign(task, emit, links).inspect_err(|error| refusal = Some(error.to_string()));
            sent.map(|()| FOREIGN_TREE_BYTES)
        };
        match id {
            Some(id) => self.emit_tracked(id, false, |outlet, task, links, _| send(outlet, task, links)),
            None => self.emit_untracked(|outlet, task| send(outlet, task, &[])),
        }
        // The runtime has queued values for records that were not written, so later ones would get the wrong values.
        refusal.into_iter().for_each(|refusal| self.output.env.shared.give_up(refusal));
        let SpoutOutput { outlet, env, .. } = &mut self.output;
        // The tasks of one executor take turns.
        let should_pause = !self.gate.limit.allows(&self.ledger)
            || outlet.is_starved()
            || outlet.output().sender.alarm.is_due()
            || env.inbox().has_mail()
            || env.tasks().len() > 1;
        Sent { edges: 0, is_tapped: outlet.is_tapped(emit.stream), should_pause }
    }

    /// The task whose turn it is, of the stream's reader at this position.
    #[inline]
    pub fn shuffle_foreign(&mut self, stream: usize, reader: usize) -> TaskId {
        self.output.outlet.shuffle_foreign(stream, reader)
    }
}

impl<'a, Id> Emit<'a, &'a mut SpoutCollector<Id>> {
    /// Emits an untracked tuple, and returns the tasks that get it.
    pub fn emit(self, values: impl Values) -> &'a [TaskId] {
        self.emitter.emit_untracked(|outlet, task| outlet.emit(task, self.address, &[], values));
        self.emitter.output.outlet.chosen()
    }

    /// Emits a tracked tuple, and returns the tasks that get it.
    pub fn emit_with_id(self, values: impl Values, id: Id) -> &'a [TaskId] {
        self.emitter
            .emit_tracked(id, false, |outlet, task, links, _| outlet.emit(task, self.address, links, values));
        self.emitter.output.outlet.chosen()
    }
}
