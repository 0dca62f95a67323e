//! Components that run in another runtime, such as the JVM, which keeps their tuples' values and open inputs.
//!
//! The engine still carries each tuple, with its roots and credit. The row is one run of bytes: the runtime's own
//! encoding for another worker, and nothing for this one, where the runtime passes the values itself.

mod bolt;
mod task;

use gale_model::assignment::TaskId;

pub(crate) use self::bolt::execute_run;
pub use self::bolt::{ForeignBolt, ForeignRun, ForeignTuple, ForeignTuples};
pub use self::task::{ForeignTask, Settlement};

/// A tuple whose targets have been chosen.
#[derive(Clone, Copy)]
pub struct ForeignEmit<'a> {
    /// The stream's position among its component's.
    pub stream: usize,
    /// The tasks that get a copy, as little-endian numbers.
    pub targets: &'a [[u8; 8]],
    /// The values, for the targets in other workers.
    pub payload: &'a [u8],
}

impl ForeignEmit<'_> {
    pub(crate) fn tasks(&self) -> impl Iterator<Item = TaskId> {
        self.targets.iter().map(|&target| u64::from_le_bytes(target) as TaskId)
    }
}

/// What the sender should know after an emit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sent {
    /// For a bolt, what to XOR into the input through which the tuple joins each of its trees.
    pub edges: u64,
    /// Whether to show the tuple to [`ForeignTask::tap`].
    pub is_tapped: bool,
    /// Whether to return to the executor before emitting more.
    pub should_pause: bool,
}
