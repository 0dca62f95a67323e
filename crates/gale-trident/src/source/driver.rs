//! Drives any [`Source`] in batches. The coordinator reads ahead to plan a batch, and a task reads that span again.

use std::task::Waker;
use std::time::{Duration, Instant};

use anyhow::{Context as _, anyhow, bail, ensure};
use gale_engine::{Context, Result, Streams};
use gale_kit::source::{self, Batch, Listing, Partitions, Position, Read, Source};

use super::partitioned::Starts;
use crate::{Emitter, Next, PartitionedSpout};

/// How long a task waits for planned records that are [pending](Read::Pending), and between its tries.
const PENDING_TIME: Duration = Duration::from_secs(10);
const PENDING_PAUSE: Duration = Duration::from_millis(1);

/// Trident deals the partitions to its tasks itself, so a source lists them as if it were the only task.
fn all_partitions<S: Source>() -> Partitions<S> {
    Partitions::new((0, 1), Waker::noop().clone())
}

fn named<S: Source>(name: &str) -> Result<S::Partition> {
    name.parse().map_err(|_| anyhow!("`{name}` is no partition of this source; give the spout another id"))
}

impl<S: Source> PartitionedSpout for S {
    type Position = Position<S>;

    fn declare(&self, streams: &mut Streams) {
        Source::declare(self, streams);
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        Source::open(self, context, &mut all_partitions())
    }

    fn starts(&mut self) -> Result<Starts<Self::Position>> {
        let mut listed = all_partitions();
        let is_final = self.list(&mut listed)? == Listing::Final;
        let partitions = listed.names().map(|name| (name.to_string(), Some(listed.position(name).clone())));
        Ok(Starts { partitions: partitions.collect(), is_final })
    }

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok(self.starts()?.partitions.into_iter().map(|(name, _)| name).collect())
    }

    fn start(&mut self, partition: &str) -> Result<Self::Position> {
        let listed = self.starts()?.partitions.into_iter().find(|(name, _)| name == partition);
        listed.and_then(|(_, start)| start).with_context(|| format!("`{partition}` is no longer listed"))
    }

    fn plan(&mut self, partition: &str, from: &Self::Position, size: usize) -> Result<Next<Self::Position>> {
        let (partition, mut plan, mut tuples) = (named::<S>(partition)?, from.clone(), 0);
        while tuples < size {
            match self.read(&partition, &plan)? {
                Read::Records(batch) if batch.position(batch.len()) != plan => {
                    let taken = batch.len().min(size - tuples);
                    (plan, tuples) = (batch.position(taken), tuples + taken);
                }
                Read::Ended if plan == *from => return Ok(Next::Ended),
                _ => break,
            }
        }
        Ok(if plan == *from { Next::NotYet } else { Next::Ready { plan, tuples } })
    }

    fn emit(
        &mut self,
        name: &str,
        from: &Self::Position,
        to: &Self::Position,
        out: &mut Emitter,
    ) -> Result<()> {
        let (partition, mut position, mut scratch) = (named::<S>(name)?, from.clone(), Vec::new());
        let mut last_read = Instant::now();
        while position != *to {
            let batch = match self.read_until(&partition, &position, to)? {
                Read::Records(batch) if batch.position(batch.len()) != position => batch,
                Read::Pending => {
                    ensure!(
                        last_read.elapsed() < PENDING_TIME,
                        "{name} has given nothing for {PENDING_TIME:?}"
                    );
                    std::thread::sleep(PENDING_PAUSE);
                    continue;
                }
                _ => bail!(
                    "cannot read {name}: it has been cut or rewritten since it was read; put it back, or give the \
                     stream another id to start over"
                ),
            };
            for index in 0..batch.len() {
                let mut passed = Ok(());
                let emitted = batch.emit(
                    index,
                    source::Emitter::of_rows(&mut scratch, &mut |row| passed = row.map(|row| out.emit(row))),
                );
                emitted.and(passed.map_err(Into::into)).with_context(|| batch.describe(index, &name))?;
            }
            (position, last_read) = (batch.position(batch.len()), Instant::now());
        }
        Ok(())
    }
}
