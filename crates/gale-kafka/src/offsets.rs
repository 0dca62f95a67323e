//! Looks at a group's offsets and moves them, whether or not a spout is running.
//!
//! Kafka cannot make a commit conditional. So a move is a commit whose note has an id, a spout reads the
//! stored offsets just before each of its commits, and it follows a move instead of overwriting it. If the
//! move falls between that read and the commit, it is written again.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use gale_model::lag::{Lag, PartitionLag};
use serde::Serialize;

use crate::Subscription;
use crate::brokers::{Bounds, Brokers};
use crate::commit::{Commit, CommitMetadata};
use crate::topics::Partition;

/// A move that has stood for this long can no longer be overwritten by a commit that was under way.
const SETTLING_TIME: Duration = Duration::from_secs(4);
const LOOK_INTERVAL: Duration = Duration::from_millis(100);
const MOST_WRITES: u32 = 10;

fn lag_of(partition: &Partition, committed: Option<i64>, Bounds { earliest, end }: Bounds) -> PartitionLag {
    let lag = end - committed.unwrap_or(earliest).clamp(earliest, end);
    let Partition { topic, number } = partition.clone();
    PartitionLag { topic, partition: number, committed, earliest, end, lag }
}

fn partition_of(lag: &PartitionLag) -> Partition {
    Partition { topic: lag.topic.clone(), number: lag.partition }
}

/// Where offsets are moved to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// The first record that Kafka still has.
    Earliest,
    /// Past the last record.
    Latest,
    /// This offset, in one partition.
    Offset(i64),
    /// The first record from this time on, in milliseconds since 1970.
    Time(i64),
    /// This many offsets on from the committed one, or back, but no further than the partition goes.
    Shift(i64),
}

/// A change of offsets, worked out and not yet made.
pub struct Move {
    /// What changes.
    pub partitions: Vec<PartitionMove>,
    brokers: Brokers,
}

/// One partition's part of a [`Move`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PartitionMove {
    /// The partition before the move.
    #[serde(flatten)]
    pub before: PartitionLag,
    /// The next offset to read after it.
    pub moved_to: i64,
}

impl Subscription {
    /// Asks the brokers for each partition's lag. It blocks, for up to `timeout` on each request.
    pub fn lag(&self, timeout: Duration) -> Result<Lag> {
        self.connect_and_read_lag(timeout).map(|(_, lag)| lag)
    }

    /// Works out a move of the partitions that `is_chosen` accepts. It blocks as [`lag`](Self::lag) does.
    pub fn plan_move(
        &self,
        target: Target,
        is_chosen: impl Fn(&PartitionLag) -> bool,
        timeout: Duration,
    ) -> Result<Move> {
        let (brokers, mut chosen) = self.connect_and_read_lag(timeout)?;
        chosen.partitions.retain(is_chosen);
        let problems = String::from_iter(chosen.problems.iter().map(|it| format!("; {it}")));
        ensure!(!chosen.partitions.is_empty(), "no such partition is read{problems}");
        if let (Target::Offset(_), count @ 2..) = (target, chosen.partitions.len()) {
            bail!("an offset belongs to one partition, but {count} are chosen");
        }
        let ids = Vec::from_iter(chosen.partitions.iter().map(partition_of));
        let since = match target {
            Target::Time(unix_ms) => brokers.offsets_since(&Vec::from_iter(&ids), unix_ms)?,
            _ => BTreeMap::new(),
        };
        let moves = chosen.partitions.into_iter().zip(&ids).map(|(before, id)| {
            Ok(PartitionMove { moved_to: aim(target, &before, since.get(id).copied())?, before })
        });
        Ok(Move { partitions: moves.collect::<Result<_>>()?, brokers })
    }

    fn connect_and_read_lag(&self, timeout: Duration) -> Result<(Brokers, Lag)> {
        let (topics, brokers) = (self.check()?, Brokers::connect(self, timeout)?);
        let listing = brokers.list(&topics)?;
        let led = Vec::from_iter(listing.readable());
        // In this order, so that no commit is newer than its end.
        let (committed, bounds) = (brokers.committed(&led)?, brokers.bounds(&led)?);
        let lag = |(id, &bounds)| lag_of(id, committed.get(id).map(|commit| commit.next), bounds);
        let (partitions, problems) = (bounds.iter().map(lag).collect(), listing.problems().collect());
        Ok((brokers, Lag { partitions, problems }))
    }
}

impl Move {
    /// Makes the move, and blocks until it is safe: for a few seconds at most, unless Kafka is slow.
    ///
    /// It returns whether running spouts have followed it. Otherwise they do so when they next look.
    pub fn make(&self) -> Result<bool> {
        let id = format!("{:016x}", fastrand::u64(..));
        let moves = Vec::from_iter(self.partitions.iter().map(|it| (partition_of(&it.before), it.moved_to)));
        let partitions = Vec::from_iter(moves.iter().map(|(partition, _)| partition));
        let (mut writes, mut written) = (0, Instant::now());
        loop {
            let (looked, stored) = (Instant::now(), self.brokers.committed(&partitions)?);
            let note = CommitMetadata { moved: Some(id.clone()), ..CommitMetadata::default() };
            let lacks_move = |partition| stored.get(partition).is_none_or(|it| it.note.moved != note.moved);
            let missing = moves.iter().filter(|(partition, _)| lacks_move(partition));
            let commit = |next: &i64| Commit { next: *next, note: note.clone() };
            let missing = Vec::from_iter(missing.map(|(partition, next)| (partition, commit(next))));
            if !missing.is_empty() {
                ensure!(
                    writes < MOST_WRITES,
                    "another consumer keeps overwriting the offsets; stop it first"
                );
                self.brokers.commit(&missing)?;
                (writes, written) = (writes + 1, Instant::now());
            } else if stored.values().all(|commit| commit.note.pending_move().is_none()) {
                return Ok(true);
            } else if looked >= written + SETTLING_TIME {
                return Ok(false);
            }
            std::thread::sleep(LOOK_INTERVAL);
        }
    }
}

/// `since` is the offset of the first record from a target time on.
fn aim(target: Target, now: &PartitionLag, since: Option<i64>) -> Result<i64> {
    let PartitionLag { earliest, end, .. } = *now;
    Ok(match (target, now.committed) {
        (Target::Earliest, _) => earliest,
        (Target::Latest, _) => end,
        (Target::Time(_), _) => since.unwrap_or(end).clamp(earliest, end),
        (Target::Offset(offset), _) if (earliest..=end).contains(&offset) => offset,
        (Target::Offset(offset), _) => {
            bail!("{} runs from {earliest} to {end}, so it has no offset {offset}", partition_of(now))
        }
        (Target::Shift(by), Some(committed)) => committed.saturating_add(by).clamp(earliest, end),
        (Target::Shift(_), None) => bail!("{} has no committed offset to count from", partition_of(now)),
    })
}
