//! Input that comes in partitions, each of which can be read again from a position.
//!
//! A [`Source`] lists its partitions and reads them. [`SourceSpout`] drives it with acks or with checkpoints, and
//! Trident's `Partitioned` drives it in batches.

mod batch;
mod delivery;
mod handover;
mod partitions;
mod position_store;
mod positions;
mod retry;
mod spout;
mod unacked;

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use anyhow::Result;
use gale_engine::{Checkpoint, Context, Streams};
pub use gale_model::graph::DEAD_LETTER_STREAM;

pub use self::batch::{Batch, Emitter, Tuples};
pub use self::partitions::Partitions;
pub use self::position_store::{Paged, PositionStore, Restored, StoredPosition, content_hash};
pub use self::spout::SourceSpout;
pub use self::unacked::RecordId;

/// A place in one of a source's partitions.
pub type Position<S> = <<S as Source>::Batch as Batch>::Position;

/// Input in partitions, such as the shards of a table or the files of a folder.
///
/// Each task has its own instance, whose calls may block. An error from [`list`](Self::list) or [`read`](Self::read)
/// is an outage: it is reported, and the call is made again after a pause. Only the first three methods are needed.
#[allow(unused_variables)]
pub trait Source: Sized + 'static {
    /// Names a partition, such as by a `u32` or a `String`. Its text is stored.
    type Partition: Clone + Ord + Display + FromStr;
    /// Records in memory: [`Tuples`], unless the source has a cheaper form of its own.
    type Batch: Batch;

    /// Names the fields. It is called on a spare instance.
    fn declare(&self, streams: &mut Streams);

    /// [Adds](Partitions::add) the partitions that there are. It is called at the start, where an error stops the
    /// task from starting, and then at each [`poll_interval`](SourceOptions::poll_interval).
    fn list(&mut self, partitions: &mut Partitions<Self>) -> Result<Listing>;

    /// Reads some records from a position. The same position must give the same records, as far as they go.
    fn read(&mut self, partition: &Self::Partition, from: &Position<Self>) -> Result<Read<Self::Batch>>;

    /// How it is driven.
    fn options(&self) -> SourceOptions {
        SourceOptions::default()
    }

    /// Called first.
    fn open(&mut self, context: &Context, partitions: &mut Partitions<Self>) -> Result<()> {
        Ok(())
    }

    /// The partition to read now, for a source whose client or order of files decides that.
    fn next_partition(&mut self, partitions: &mut Partitions<Self>) -> Option<Self::Partition> {
        partitions.next_in_turn()
    }

    /// As [`read`](Self::read), but no further than `to`. Trident reads what it has planned with this.
    fn read_until(
        &mut self,
        partition: &Self::Partition,
        from: &Position<Self>,
        to: &Position<Self>,
    ) -> Result<Read<Self::Batch>> {
        let read = self.read(partition, from)?;
        let Read::Records(batch) = &read else { return Ok(read) };
        let end = (0..batch.len()).find(|&index| batch.position(index) == *to);
        Ok(end.map(|end| batch.slice(0..end)).map_or(read, Read::Records))
    }

    /// A source that [stores its own positions](SourceOptions::stores_positions) saves those that are
    /// [safe](Partitions::safe_position) here.
    fn checkpoint(&mut self, partitions: &Partitions<Self>, checkpoint: &mut Checkpoint) -> Result<()> {
        Ok(())
    }

    /// The latest checkpoint is complete.
    fn committed(&mut self) {}

    /// Called last.
    fn close(&mut self, partitions: &Partitions<Self>) -> Result<()> {
        Ok(())
    }

    /// The spout that emits each record at least once, or exactly once in a checkpointed topology.
    fn spout(self) -> SourceSpout<Self> {
        SourceSpout::new(self)
    }
}

/// Whether a source has listed all of its partitions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    /// Some are still to be found, so event time waits.
    Partial,
    /// These are all for now, and more may be made.
    Current,
    /// There will be no others, so the input ends with these.
    Final,
}

/// What a partition has at a position.
pub enum Read<B> {
    /// The next records.
    Records(B),
    /// Records that have not arrived yet, as from another thread. It is asked again soon.
    Pending,
    /// Nothing yet. It is asked again after the [`poll_interval`](SourceOptions::poll_interval).
    CaughtUp,
    /// Nothing, ever again.
    Ended,
}

/// How a [`Source`] is driven.
#[derive(Clone, Copy, Debug)]
pub struct SourceOptions {
    /// The time between listings, and between reads of a partition that has caught up. The default is 100 ms.
    pub poll_interval: Duration,
    /// After so many retries a record becomes a dead letter. Unset, that is 10 if a bolt reads those, and else it is
    /// retried for ever.
    pub max_retries: Option<u32>,
    /// The pause before the first retry, which then doubles. The default is 10 ms.
    pub retry_delay: Duration,
    /// The longest pause before a retry. The default is 10 s.
    pub max_retry_delay: Duration,
    /// Whether the source restores and stores its positions itself, as where its service keeps them.
    pub stores_positions: bool,
}

impl Default for SourceOptions {
    fn default() -> Self {
        Self {
            poll_interval: Duration::from_millis(100),
            max_retries: None,
            retry_delay: Duration::from_millis(10),
            max_retry_delay: Duration::from_secs(10),
            stores_positions: false,
        }
    }
}
