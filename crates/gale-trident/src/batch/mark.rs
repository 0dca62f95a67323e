//! The tuple that starts a batch, ends one task's part in it, or orders its commit.

use gale_engine::{Result, Tuple};
use gale_model::value::Values;

use super::BatchId;

/// A coordinator's streams.
pub const PLAN_STREAM: &str = "$plan";
pub const COMMIT_STREAM: &str = "$commit";
pub const MARK_FIELDS: [&str; 6] = ["txid", "attempt", "floor", "tuples", "failed", "note"];

#[derive(Clone, Copy)]
pub struct Mark<'a> {
    pub id: BatchId,
    /// Every attempt below this one is over.
    pub floor: u64,
    /// How many tuples of the batch the sender sent to this task.
    pub tuples: u64,
    pub has_failed: bool,
    /// From a coordinator, the spouts' plans or a commit's [`CommitTime`]. In a request, where to send the answer.
    pub note: &'a str,
}

impl<'a> Mark<'a> {
    pub fn new(id: BatchId, floor: u64, note: &'a str) -> Self {
        Self { id, floor, tuples: 0, has_failed: false, note }
    }

    pub fn read(tuple: &Tuple<'a>) -> Result<Self> {
        let id = BatchId { txid: tuple.get(0)?, attempt: tuple.get(1)? };
        Ok(Self {
            id,
            floor: tuple.get(2)?,
            tuples: tuple.get(3)?,
            has_failed: tuple.get(4)?,
            note: tuple.get(5)?,
        })
    }

    pub fn values(self) -> impl Values {
        (self.id.txid, self.id.attempt, self.floor, self.tuples, self.has_failed, self.note)
    }
}

/// When a commit happens, by the coordinator's clock, so that all windows agree.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub struct CommitTime {
    pub unix_ms: i64,
    /// Whether the input has ended.
    pub is_last: bool,
}
