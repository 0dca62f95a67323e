//! Everything that executors tell each other.

use std::time::{Duration, Instant};

use super::buffer::Chunk;
use super::record::{Ack, Root};
use crate::Ending;
use crate::checkpoint::messages::Barrier;
use crate::plan::ExecutorId;
use crate::time::{PartitionStatus, Watermark};

/// An executor sends from its own thread, and separately through its tasks' handles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SenderId {
    pub executor: ExecutorId,
    pub is_handle: bool,
}

/// Tuples on one channel.
pub struct Batch {
    pub sender: SenderId,
    pub incarnation: u64,
    /// The channel's index at its sender.
    pub lane: usize,
    /// The channel's offset after these tuples.
    pub end: u64,
    /// The offset up to which the sender knew it had credit.
    pub limit: u64,
    pub chunk: Chunk,
    pub queued: Instant,
}

/// Follows the tuples of a channel and needs no credit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marker {
    /// Let go of what you hold. More may follow.
    Flush,
    /// Nothing more will come.
    End(Ending),
}

/// As a [`Marker`], in a topology with checkpoints.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    Barrier(Barrier),
    Watermark(Watermark),
    Partition { id: u64, status: PartitionStatus },
}

pub enum Mail {
    Tuples(Batch),
    Marker {
        from: ExecutorId,
        marker: Marker,
    },
    Signal {
        from: ExecutorId,
        incarnation: u64,
        signal: Signal,
    },
    /// A [`Control`](crate::checkpoint::messages::Control) as JSON. It is for a worker, not an executor.
    Control(Vec<u8>),
    /// The sender at this envelope's address may start records below `limit`.
    Grant {
        is_handle: bool,
        lane: usize,
        limit: u64,
    },
    Acks(Chunk),
    Ack(Ack),
    /// A bolt is working through tuples that waited this long, so their trees are late but not lost.
    Delay {
        component: usize,
        waited: Duration,
    },
    /// A connection broke, so any open tree may be incomplete.
    Loss,
    /// A bolt downstream has ended, so no tree can complete any more.
    Abandon,
    /// A bolt has refused a tuple of this tree for good, and why. It never leaves the worker.
    Refused(Box<(Root, String)>),
    /// Something other than the mailbox has changed. It never leaves the worker.
    Wake,
}

impl Mail {
    /// The sender and the incarnation of what travels in a channel's order.
    pub fn origin(&self) -> Option<(ExecutorId, u64)> {
        match self {
            Self::Tuples(batch) => Some((batch.sender.executor, batch.incarnation)),
            Self::Signal { from, incarnation, .. } => Some((*from, *incarnation)),
            _ => None,
        }
    }
}

pub struct Envelope {
    pub to: ExecutorId,
    pub mail: Mail,
}
