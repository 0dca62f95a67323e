//! Which task has each partition of a source, and the positions that Gale stores for it.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result};
use gale_engine::{Checkpoint, Context};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Paged, Partitions, Position, PositionStore, Restored, Source, StoredPosition};

/// Names that differ only in a last number go round the tasks, so that shards spread evenly. Nothing depends on which
/// other partitions exist, so tasks need not agree on when they saw them.
pub fn task_of(partition: &str, tasks: usize) -> usize {
    let stem = partition.trim_end_matches(|last: char| last.is_ascii_digit());
    let number = partition[stem.len()..]
        .parse::<u64>()
        .unwrap_or_else(|_| crc32fast::hash(partition.as_bytes()).into());
    (number.wrapping_add(crc32fast::hash(stem.as_bytes()).into()) % tasks as u64) as usize
}

#[derive(Clone, Hash, Serialize, Deserialize)]
struct Stored {
    partition: String,
    position: Value,
    /// Rises each time that a task takes the partition on. After a rescale, several tasks' records can have it.
    revision: u64,
}

impl StoredPosition for Stored {
    const KIND: &str = "gale-positions";
    const VERSION: u32 = 1;
    const SCOPE: &str = "source";
}

#[derive(Serialize, Deserialize)]
enum Saved {
    #[serde(rename = "gale-positions 1")]
    Positions(Vec<Stored>),
}

pub struct Positions<S: Source> {
    /// The positions of partitions that are not listed. They are kept, in case the partition comes back.
    unlisted: BTreeMap<String, Position<S>>,
    revision: u64,
    /// `None` with checkpoints, which hold the positions instead.
    store: Option<PositionStore<Stored>>,
}

impl<S: Source> Positions<S> {
    /// Moves the partitions to their stored positions. Unless it `resumes`, those of earlier runs do not count.
    pub fn restore(context: &Context, resumes: bool, partitions: &mut Partitions<S>) -> Result<Self> {
        let saved = context.restored::<Saved>()?.into_iter().map(|Saved::Positions(stored)| stored);
        let is_own = |it: &Stored| task_of(&it.partition, context.task_count()) == context.task_index();
        let (store, Restored { own: mut stored, .. }) =
            PositionStore::open(context, resumes, saved.collect(), &is_own)?;
        stored.sort_by_key(|stored| stored.revision);
        let revision = stored.last().map_or(0, |latest| latest.revision + 1);
        let typed = stored.into_iter().map(|Stored { partition, position, .. }| {
            let position = serde_json::from_value(position).with_context(|| {
                format!("the stored position of `{partition}` is not this kind of source's; give the spout another id")
            });
            position.map(|position| (partition, position))
        });
        let mut positions = Self { unlisted: typed.collect::<Result<_>>()?, revision, store };
        positions.apply(partitions);
        Ok(positions)
    }

    /// Moves newly listed partitions to their stored positions. Call it after each listing.
    pub fn apply(&mut self, partitions: &mut Partitions<S>) {
        self.unlisted.retain(|name, position| {
            let listed = name.parse().ok().filter(|partition| partitions.contains(partition));
            listed.map(|partition| partitions.seek(partition, position.clone())).is_none()
        });
    }

    pub fn checkpoint(&self, partitions: &Partitions<S>, checkpoint: &mut Checkpoint) -> Result<()> {
        checkpoint.save(&Saved::Positions(self.stored(partitions)?))
    }

    pub fn save(&mut self, partitions: &Partitions<S>) -> Result<()> {
        let is_due = self.store.as_ref().is_some_and(PositionStore::is_due);
        let due = is_due.then(|| self.stored(partitions)).transpose()?;
        self.store.as_mut().zip(due).map_or(Ok(()), |(store, stored)| store.save(Paged::Whole(stored)))
    }

    pub fn close(self, partitions: &Partitions<S>) -> Result<()> {
        let stored = self.stored(partitions)?;
        self.store.map_or(Ok(()), |store| store.close(Paged::Whole(stored)))
    }

    fn stored(&self, partitions: &Partitions<S>) -> Result<Vec<Stored>> {
        let listed = partitions.names().map(|name| (name.to_string(), partitions.safe_position(name)));
        let stored = listed.chain(self.unlisted.clone()).map(|(partition, position)| {
            let position =
                serde_json::to_value(position).context("a position must be what JSON can express")?;
            Ok(Stored { partition, position, revision: self.revision })
        });
        stored.collect()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbered_partitions_are_spread_evenly() {
        for stem in ["", "shard-"] {
            for tasks in 1..9 {
                let mut loads = vec![0; tasks];
                (0..3 * tasks).for_each(|n| loads[super::task_of(&format!("{stem}{n}"), tasks)] += 1);
                assert_eq!(loads, vec![3; tasks]);
            }
        }
    }
}
