//! What the coordinator and the workers tell each other. A broken connection voids the incarnation, so no message
//! needs to be repeated within one.

use serde::{Deserialize, Serialize};

use super::stored::{Blob, Record, TaskRecord};
use crate::plan::ExecutorId;
use crate::{Ending, Origin};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Barrier {
    pub checkpoint: u64,
    /// Why the run ends, if this is its last barrier.
    pub ending: Option<Ending>,
}

/// From one worker to another. Only the first two need checkpoints.
#[derive(Clone, Serialize, Deserialize)]
pub enum Control {
    Order(Order),
    Notice(Notice),
    /// A spout's tuples will have origins in this range.
    Origins {
        range: u64,
        start: Origin,
    },
    /// Whether spouts must wait because of dead letters.
    Wait(bool),
    /// A bolt has refused a tuple of this tree for good.
    Refused {
        root: u64,
        cause: String,
    },
}

/// From the coordinator to every worker.
#[derive(Clone, Serialize, Deserialize)]
pub enum Order {
    Begin(Start),
    /// Each spout is to say when it is between calls, and to stay there until the trigger or the release.
    Hold {
        incarnation: u64,
        attempt: u64,
    },
    Release {
        incarnation: u64,
        attempt: u64,
    },
    Trigger {
        incarnation: u64,
        barrier: Barrier,
    },
    Committed {
        incarnation: u64,
        checkpoint: u64,
    },
    Finish(Ending),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Start {
    pub incarnation: u64,
    pub fence: u64,
    pub record: Record,
    /// Whether the record is the run's last, so that tasks are opened only to finish their commits.
    pub is_last: bool,
}

/// To the coordinator.
#[derive(Clone, Serialize, Deserialize)]
pub enum Notice {
    /// A worker's incarnation is void.
    Void {
        incarnation: u64,
        cause: Cause,
    },
    /// A worker has had its order to finish.
    Finished(Ending),
    Progress {
        incarnation: u64,
        executor: ExecutorId,
        step: Step,
    },
    /// The status of the coordinator's own worker has changed.
    Wake,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cause {
    pub text: String,
    /// The component at fault, if one is.
    pub component: Option<String>,
    /// Whether a task failed, which the same input may well make it do again.
    pub may_recur: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Step {
    /// A spout will emit no more.
    Stopped(Ending),
    /// An executor needs a checkpoint soon, to have its tuples acked or its dead letters stored.
    Waiting,
    /// A spout is between calls, and holds for this attempt.
    Holding(u64),
    /// An executor's parts of the checkpoint, and its dead letters, are in the store.
    Stored(Vec<Change>, Vec<Blob>),
    /// An executor's tasks have been told that the last checkpoint is complete.
    Settled,
}

/// A task's record, with only the newest of its snapshots.
#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    pub record: TaskRecord,
    /// Whether the earlier snapshots are no longer needed.
    pub is_whole: bool,
}
