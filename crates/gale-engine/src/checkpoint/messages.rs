//! What the coordinator and the workers tell each other. A broken connection voids the incarnation, so no message
//! needs to be repeated within one.

use serde::{Deserialize, Serialize};

use super::stored::{Record, TaskRecord};
use crate::Ending;
use crate::plan::ExecutorId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Barrier {
    pub checkpoint: u64,
    /// Why the run ends, if this is its last barrier.
    pub ending: Option<Ending>,
}

#[derive(Serialize, Deserialize)]
pub enum Control {
    Order(Order),
    Notice(Notice),
}

/// From the coordinator to every worker.
#[derive(Clone, Serialize, Deserialize)]
pub enum Order {
    Begin(Start),
    Trigger {
        #[serde(rename = "generation")]
        incarnation: u64,
        barrier: Barrier,
    },
    Committed {
        #[serde(rename = "generation")]
        incarnation: u64,
        checkpoint: u64,
    },
    Finish(Ending),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Start {
    #[serde(rename = "generation")]
    pub incarnation: u64,
    pub fence: u64,
    pub record: Record,
    /// Whether the record is the run's last, so that tasks are opened only to finish their commits.
    pub is_last: bool,
}

/// To the coordinator.
#[derive(Serialize, Deserialize)]
pub enum Notice {
    /// A worker's incarnation is void.
    Void {
        #[serde(rename = "generation")]
        incarnation: u64,
        cause: Cause,
    },
    /// A worker has had its order to finish.
    Finished(Ending),
    Progress {
        #[serde(rename = "generation")]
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
    /// Whether a task failed, which the same input may well make it do again.
    pub may_recur: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Step {
    /// A spout will emit no more.
    Stopped(Ending),
    /// A spout can emit no more until a checkpoint acks its tuples.
    Waiting,
    /// An executor's parts of the checkpoint are in the store.
    Stored(Vec<Change>),
    /// An executor's tasks have been told that the last checkpoint is complete.
    Settled,
}

/// A task's record, with only the newest of its snapshots.
#[derive(Serialize, Deserialize)]
pub struct Change {
    pub record: TaskRecord,
    /// Whether the earlier snapshots are no longer needed.
    pub is_whole: bool,
}
