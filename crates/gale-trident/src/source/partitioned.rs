//! Spouts whose input is a set of partitions, each read from one position to the next.

use std::collections::{HashMap, HashSet};

use gale_engine::{Context, Result, Streams};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{BatchSpout, Emitter, Guarantee, Next};

/// A spout with partitions. Wrap it in [`Partitioned`].
///
/// Every `gale::source::Source` is one already. Implement this instead where a batch can be planned without reading it.
#[allow(unused_variables)]
pub trait PartitionedSpout: 'static {
    /// A place in one partition. It is stored as JSON.
    type Position: Serialize + DeserializeOwned + Clone + PartialEq;

    /// Names the fields, on the default stream. It is called on a spare instance.
    fn declare(&self, streams: &mut Streams);

    /// Called first, in the coordinator and in each task.
    fn open(&mut self, context: &Context) -> Result<()> {
        Ok(())
    }

    /// The partitions' names. It is called before each batch is planned, and new ones may appear at any time.
    fn partitions(&mut self) -> Result<Vec<String>>;

    /// Where to start in a partition that has no progress.
    fn start(&mut self, partition: &str) -> Result<Self::Position>;

    /// Where a batch of about `size` tuples at most, which starts at `from`, ends. An `Err` holds up every partition;
    /// to go on without one that is down, return [`Next::NotYet`].
    fn plan(&mut self, partition: &str, from: &Self::Position, size: usize) -> Result<Next<Self::Position>>;

    /// Emits all that lies from one position up to another. A partition stays with one task.
    fn emit(
        &mut self,
        partition: &str,
        from: &Self::Position,
        to: &Self::Position,
        out: &mut Emitter,
    ) -> Result<()>;

    /// Tells the coordinator's instance that nothing before these positions will be read again.
    fn committed(&mut self, positions: &[(&str, &Self::Position)]) -> Result<()> {
        Ok(())
    }

    /// The partitions, for a spout that learns their starts in the same request.
    #[doc(hidden)]
    fn starts(&mut self) -> Result<Starts<Self::Position>> {
        let partitions = Vec::from_iter(self.partitions()?.into_iter().map(|name| (name, None)));
        Ok(Starts { is_final: !partitions.is_empty(), partitions })
    }
}

pub struct Starts<P> {
    pub partitions: Vec<(String, Option<P>)>,
    /// Whether the input ends when these partitions have.
    pub is_final: bool,
}

/// Makes a [`BatchSpout`] of a [`PartitionedSpout`].
pub struct Partitioned<S: PartitionedSpout> {
    spout: S,
    /// Where new partitions start, kept until that is committed. Asking again in a replay would give a later "latest".
    starts: HashMap<String, S::Position>,
    guarantee: Guarantee,
    task_index: usize,
    task_count: usize,
}

/// One partition's part in a batch. Partitions keep their order, and so their task.
#[derive(Serialize, Deserialize)]
pub struct Span<P> {
    partition: String,
    from: P,
    to: P,
}

impl<S: PartitionedSpout> Partitioned<S> {
    /// A replay reads the same spans, so it waits for a partition that is down.
    pub fn transactional(spout: S) -> Self {
        Self { guarantee: Guarantee::Transactional, ..Self::opaque(spout) }
    }

    /// A replay is planned anew, so it can go on without a partition that is down. It needs opaque state.
    pub fn opaque(spout: S) -> Self {
        Self { spout, starts: HashMap::new(), guarantee: Guarantee::Opaque, task_index: 0, task_count: 1 }
    }
}

impl<S: PartitionedSpout> BatchSpout for Partitioned<S> {
    type Plan = Vec<Span<S::Position>>;

    fn declare(&self, streams: &mut Streams) {
        self.spout.declare(streams);
    }

    fn guarantee(&self) -> Guarantee {
        self.guarantee
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        (self.task_index, self.task_count) = (context.task_index(), context.task_count());
        self.spout.open(context)
    }

    fn plan(&mut self, previous: Option<&Self::Plan>, size: usize) -> Result<Next<Self::Plan>> {
        let still =
            |partition: String, at: &S::Position| Span { partition, from: at.clone(), to: at.clone() };
        // A partition that has gone keeps its position, in case it comes back.
        let previous = previous.map_or(&[][..], Vec::as_slice);
        let mut spans = Vec::from_iter(previous.iter().map(|span| still(span.partition.clone(), &span.to)));
        let Starts { partitions, is_final } = self.spout.starts()?;
        let mut seen = HashSet::<&str>::from_iter(previous.iter().map(|span| &*span.partition));
        for (partition, start) in partitions.iter().filter(|(partition, _)| seen.insert(partition)) {
            if !self.starts.contains_key(partition) {
                let start = start.clone().map_or_else(|| self.spout.start(partition), Ok)?;
                self.starts.insert(partition.clone(), start);
            }
            spans.push(still(partition.clone(), &self.starts[partition]));
        }
        let (present, mut total, mut have_ended) =
            (HashSet::<&String>::from_iter(partitions.iter().map(|(name, _)| name)), 0, is_final);
        let mut waiting = present.len();
        for span in spans.iter_mut().filter(|span| present.contains(&span.partition)) {
            // What earlier partitions leave unused goes to the later ones.
            let share = size.saturating_sub(total).div_ceil(waiting).max(1);
            let next = self.spout.plan(&span.partition, &span.from, share)?;
            have_ended &= matches!(next, Next::Ended);
            waiting -= 1;
            if let Next::Ready { plan, tuples } = next {
                (span.to, total) = (plan, total + tuples);
            }
        }
        // A new partition starts a batch even with no tuples, to store its start: "latest" would be later after a
        // restart.
        Ok(match spans.len() > previous.len() || spans.iter().any(|span| span.from != span.to) {
            true => Next::Ready { plan: spans, tuples: total },
            false if have_ended => Next::Ended,
            false => Next::NotYet,
        })
    }

    fn emit(&mut self, plan: &Self::Plan, out: &mut Emitter) -> Result<()> {
        let own = plan.iter().skip(self.task_index).step_by(self.task_count);
        own.filter(|span| span.from != span.to)
            .try_for_each(|span| self.spout.emit(&span.partition, &span.from, &span.to, out))
    }

    fn committed(&mut self, plan: &Self::Plan) -> Result<()> {
        plan.iter().for_each(|span| _ = self.starts.remove(&span.partition));
        self.spout.committed(&Vec::from_iter(plan.iter().map(|span| (&*span.partition, &span.to))))
    }
}
