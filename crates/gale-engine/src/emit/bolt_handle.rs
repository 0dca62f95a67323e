//! Emitting for a bolt from another thread.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use gale_model::assignment::TaskId;
use gale_model::value::Values;

use super::receipt::{emit_anchored, fail_anchors};
use crate::executor::TaskEnvironment;
use crate::{Emit, Error, Receipt, Result};

/// Emits for a bolt's task from any thread, even while the task is blocked in a call.
///
/// Each emit takes a lock and is sent at once, and waits while its target is behind. It is an error once
/// the task has been cleaned up. A stopping topology waits for the held tuples of a bolt that has a
/// handle, so emit first and ack after.
#[derive(Clone)]
pub struct BoltHandle {
    env: Arc<TaskEnvironment>,
    task: TaskId,
}

impl BoltHandle {
    pub(super) fn new(env: Arc<TaskEnvironment>, task: TaskId) -> Self {
        env.has_handle.store(true, SeqCst);
        Self { env, task }
    }

    /// Emits on the default stream, unanchored.
    pub fn emit(&self, values: impl Values) -> Result<()> {
        Emit::new(self).emit(values).map(drop)
    }

    /// Starts an emit on a named stream.
    pub fn stream<'a>(&'a self, id: &'a str) -> Emit<'a, &'a Self> {
        Emit::new(self).stream(id)
    }

    /// Starts an emit to one task.
    pub fn direct(&self, task: TaskId) -> Emit<'_, &Self> {
        Emit::new(self).direct(task)
    }

    /// Starts an emit that is anchored to these tuples.
    pub fn anchored<'a, A: AsRef<Receipt> + 'a>(
        &'a self,
        anchors: impl IntoIterator<Item = &'a A>,
    ) -> Emit<'a, &'a Self> {
        Emit::new(self).anchored(anchors)
    }

    /// Records an error of this component.
    pub fn report_error(&self, error: impl Into<Error>) {
        self.env.record_error(self.task, &error.into());
    }
}

impl<'a> Emit<'a, &'a BoltHandle> {
    /// Anchors the tuple to these, so that failing it fails all their trees.
    pub fn anchored<A: AsRef<Receipt> + 'a>(mut self, anchors: impl IntoIterator<Item = &'a A>) -> Self {
        self.anchors.extend(anchors.into_iter().map(A::as_ref));
        self
    }

    /// Emits, and returns the tasks that get the tuple.
    pub fn emit(self, values: impl Values) -> Result<Vec<TaskId>> {
        let BoltHandle { env, task } = self.emitter;
        env.emit_for_handle(|outlet| {
            emit_anchored(outlet, *task, self.address, (None, &self.anchors), values)
                .inspect_err(|error| fail_anchors(&self.anchors, error))
        })
    }
}
