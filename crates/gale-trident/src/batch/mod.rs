//! Batches on top of ordinary tuples.
//!
//! A tuple of a batch is untracked, and starts with two hidden fields: its txid and attempt. A task that has finished
//! a batch sends each task that reads it a *mark*, with the number of tuples that it sent there. Only marks are
//! tracked, so a batch's phase is one small tuple tree. A task has the whole batch when every mark is in and the
//! numbers add up. It holds the marks until then, so the tree fails if the task loses its memory.
//!
//! A committer, and everything after it, finishes a batch in the commit phase. Their marks are called late.

pub mod collector;
mod mark;
pub mod partitioning;
mod task;
pub mod wiring;

use std::fmt;

use gale_engine::{Context, Result, Streams, Tuple};

pub use self::mark::{COMMIT_STREAM, CommitTime, MARK_FIELDS, Mark, PLAN_STREAM};
use crate::BatchCollector;

/// One attempt at one batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BatchId {
    /// Counts from 1, and stays the same in a replay. For a DRPC request it is a random number.
    pub txid: u64,
    /// Each commit has a higher one than the last, across replays and restarts too. A store that refuses a lower one
    /// than it has seen is safe from a worker that was replaced.
    pub attempt: u64,
}

impl BatchId {
    /// Attempts are this far apart. The number just below one is for undoing earlier attempts' writes.
    pub(crate) const ATTEMPT_STEP: u64 = 4;
    pub(crate) const REPLAY_BIT: u64 = 2;

    /// Whether an earlier attempt at this txid may have been committed, in whole or in part.
    pub fn is_replay(self) -> bool {
        self.attempt & Self::REPLAY_BIT != 0
    }
}

impl fmt::Display for BatchId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "batch {}", self.txid)
    }
}

/// A step that processes whole batches. Each task has one instance, which may be in several batches at a time.
///
/// Anchoring and acking are automatic. An `Err` or a panic fails the batch, which is replayed.
#[allow(unused_variables)]
pub trait BatchBolt: 'static {
    /// What it gathers during one attempt at one batch.
    type Batch: Default;

    /// Names the streams and fields that it emits. It is called on a spare instance.
    fn declare(&self, streams: &mut Streams) {}

    /// Called first.
    fn prepare(&mut self, context: &Context) -> Result<()> {
        Ok(())
    }

    /// Processes one tuple.
    fn execute(&mut self, batch: &mut Self::Batch, input: &Tuple, out: &mut BatchCollector) -> Result<()>;

    /// Called when this task has had all of the batch, even if that was nothing. In a committer it is called for one
    /// batch at a time, in order of txid, and again for the same txid after a failure.
    fn finish(&mut self, batch: Self::Batch, out: &mut BatchCollector) -> Result<()> {
        Ok(())
    }
}
