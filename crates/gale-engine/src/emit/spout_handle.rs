//! Emitting for a spout from another thread.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use anyhow::{bail, ensure};
use gale_model::assignment::TaskId;
use gale_model::graph::DEFAULT_STREAM;
use gale_model::launch::Status;
use gale_model::value::Values;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::outlet::Link;
use super::spout_output::Caller;
use crate::executor::TaskEnvironment;
use crate::flow::mail::Mail;
use crate::flow::record::Verdict;
use crate::ledger::{Ledger, PendingLimit, Tree};
use crate::metrics::sampler::Sampler;
use crate::shared::random;
use crate::{Emit, Error, Result};

/// Emits for a spout's task from any other thread, even while the task is blocked in a call. Acks and
/// fails still come to the spout, on its own thread.
///
/// An emit waits while the topology is inactive, a subscriber is behind, or too many trees are open. It is
/// an error once the topology is stopping or the task has restarted; its id then gets no `ack` or `fail`. With
/// checkpoints, a [replayable](crate::Streams::replayable) spout may not emit through one.
pub struct SpoutHandle<Id> {
    env: Arc<TaskEnvironment>,
    gate: Arc<Gate<Id>>,
    caller: Caller,
}

/// Makes handles wait whenever their spout would not be polled, and keeps the trees that they open.
pub(crate) struct Gate<Id> {
    state: Mutex<GateState<Id>>,
    change: Condvar,
    pub limit: PendingLimit,
}

pub(crate) struct GateState<Id> {
    pub ledger: Ledger<Id>,
    pub tasks: HandleTasks,
}

/// What handles and their executor tell each other of its tasks.
pub(crate) struct HandleTasks {
    pub status: Status,
    /// Each task's restart count, by which a handle of an earlier instance is refused.
    pub lives: Vec<u16>,
    /// Tasks that a handle has finished since the executor last looked.
    pub finished: Vec<Caller>,
}

impl<Id> Gate<Id> {
    pub fn new(env: &TaskEnvironment) -> Self {
        let tasks =
            HandleTasks { status: Status::Inactive, lives: vec![0; env.tasks().len()], finished: Vec::new() };
        let state = GateState { ledger: Ledger::new(env.first_root(true)), tasks };
        Self { state: Mutex::new(state), change: Condvar::new(), limit: env.pending_limit() }
    }

    /// Changes the state, and lets waiting handles look at it again.
    pub fn update<R>(&self, change: impl FnOnce(&mut GateState<Id>) -> R) -> R {
        let result = change(&mut self.state.lock());
        self.change.notify_all();
        result
    }

    fn enter(&self, caller: Caller) -> Result<MutexGuard<'_, GateState<Id>>> {
        let mut state = self.state.lock();
        loop {
            ensure!(state.tasks.status != Status::Draining, "the spout is stopping");
            ensure!(
                state.tasks.lives[usize::from(caller.place)] == caller.life,
                "the spout's task has restarted"
            );
            if state.tasks.status == Status::Active && self.limit.allows(&state.ledger) {
                return Ok(state);
            }
            self.change.wait(&mut state);
        }
    }
}

impl<Id> Clone for SpoutHandle<Id> {
    fn clone(&self) -> Self {
        Self::new(Arc::clone(&self.env), Arc::clone(&self.gate), self.caller)
    }
}

impl<Id> SpoutHandle<Id> {
    pub(super) fn new(env: Arc<TaskEnvironment>, gate: Arc<Gate<Id>>, caller: Caller) -> Self {
        env.has_handle.store(true, SeqCst);
        Self { env, gate, caller }
    }

    /// Emits an untracked tuple on the default stream.
    pub fn emit(&self, values: impl Values) -> Result<()> {
        Emit::new(self).emit(values).map(drop)
    }

    /// Emits a tracked tuple on the default stream.
    pub fn emit_with_id(&self, values: impl Values, id: Id) -> Result<()> {
        Emit::new(self).emit_with_id(values, id).map(drop)
    }

    /// Starts an emit on a named stream.
    pub fn stream<'a>(&'a self, id: &'a str) -> Emit<'a, &'a Self> {
        Emit::new(self).stream(id)
    }

    /// Starts an emit to one task.
    pub fn direct(&self, task: TaskId) -> Emit<'_, &Self> {
        Emit::new(self).direct(task)
    }

    /// Says that the task's input has ended, as [`SpoutCollector::finish`](crate::SpoutCollector::finish).
    pub fn finish(&self) {
        self.gate.update(|state| state.tasks.finished.push(self.caller));
        self.env.shared.router.send(self.env.executor, Mail::Wake);
    }

    /// Records an error of this component.
    pub fn report_error(&self, error: impl Into<Error>) {
        self.env.record_error(self.caller.task, &error.into());
    }
}

/// A handle could emit between a spout's saved position and its barrier, and that tuple would count twice.
fn check_not_replayable(env: &TaskEnvironment) -> Result<()> {
    if env.shared.plan.is_checkpointed && !env.acks_at_checkpoints() {
        let refusal = format!(
            "`{}` is replayable, so with checkpoints it cannot emit through a handle; pass the values to the spout \
             with a channel and a waker, and emit them in `next_tuple`",
            env.component().id
        );
        env.shared.give_up(refusal.clone());
        bail!(refusal);
    }
    Ok(())
}

impl<Id> Emit<'_, &SpoutHandle<Id>> {
    /// Emits an untracked tuple, and returns the tasks that get it.
    pub fn emit(self, values: impl Values) -> Result<Vec<TaskId>> {
        let SpoutHandle { env, gate, caller } = self.emitter;
        check_not_replayable(env)?;
        drop(gate.enter(*caller)?);
        env.has_untracked.store(true, SeqCst);
        env.emit_for_handle(|outlet| outlet.emit(caller.task, self.address, &[], values).map(drop))
    }

    /// Emits a tracked tuple, and returns the tasks that get it.
    pub fn emit_with_id(self, values: impl Values, id: Id) -> Result<Vec<TaskId>> {
        let SpoutHandle { env, gate, caller } = self.emitter;
        check_not_replayable(env)?;
        let mut scratch = Vec::new();
        let row = values.to_row(&mut scratch)?;
        // The tree is opened before any ack can come, on an edge of its own that is acked after the emit.
        let stream = env.component().stream_index(self.address.stream.unwrap_or(DEFAULT_STREAM));
        let tree = caller.tree(id, stream.map_or(u16::MAX, |position| position as u16), row.as_bytes().len());
        let mut state = gate.enter(*caller)?;
        let link = [Link::new(state.ledger.reserve(), random() | 1)];
        state.ledger.open(
            link[0].root,
            link[0].edges.get(),
            Tree { timer: Sampler::default().next_timer(), ..tree },
        );
        let awaits_checkpoint = env.acks_at_checkpoints();
        if awaits_checkpoint {
            state.ledger.postpone(link[0].root);
        }
        drop(state);

        let links = &link[..usize::from(env.shared.plan.settings.acking)];
        let result =
            env.emit_for_handle(|outlet| outlet.emit(caller.task, self.address, links, row).map(drop));
        if result.is_ok() {
            let verdict = if awaits_checkpoint { Verdict::ResetTimeout } else { Verdict::Progress };
            env.shared.post_ack(link[0].report(verdict));
        } else {
            gate.update(|state| state.ledger.apply(link[0].report(Verdict::Fail)));
            env.shared.router.send(env.executor, Mail::Wake);
        }
        result
    }
}
