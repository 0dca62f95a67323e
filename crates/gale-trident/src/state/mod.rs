//! State that batches update, and that streams query.

pub mod map;
pub mod memory;
mod remote;
#[cfg(test)]
mod tests;

use gale_engine::{Context, Result};

use crate::{BatchId, Guarantee};

/// One task's part of a state. Every task is told of every commit, even one in which it has no tuples.
#[allow(unused_variables)]
pub trait State: 'static {
    /// Called before a batch's updates. Batches come in order of txid, and the last may come again. After an error
    /// [`commit`](Self::commit) is not called.
    fn begin_commit(&mut self, batch: BatchId) -> Result<()> {
        Ok(())
    }

    /// Called after them. Once it returns, they must last.
    fn commit(&mut self, batch: BatchId) -> Result<()> {
        Ok(())
    }
}

/// Says what a state promises, and opens it in each task.
pub trait StateFactory: Send + Sync + 'static {
    /// The state.
    type State: State;

    /// What it makes of a replay.
    fn guarantee(&self) -> Guarantee;

    /// Whether it is lost with its worker.
    fn is_in_memory(&self) -> bool {
        false
    }

    /// What tells its [`Memory`](crate::Memory) from others, if it is kept in one.
    #[doc(hidden)]
    fn memory_id(&self) -> Option<usize> {
        None
    }

    /// Whether each key must stay with one task, so that the stream has to be partitioned by it.
    fn is_keyed(&self) -> bool {
        false
    }

    /// Opens one task's part.
    fn open(&self, context: &Context) -> Result<Self::State>;
}
