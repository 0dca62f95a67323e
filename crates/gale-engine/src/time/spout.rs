//! Turns what a spout says of its partitions into status signals. Only the spout can tell an idle partition from
//! one that is held back, so idleness is counted here, and only while the spout is being polled.

use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::{PartitionStatus, UNNAMED};

/// A partition is idle after this many looks at which it was caught up.
const LOOKS: u32 = 10;

/// What a spout knows of one part of its input that is in order by itself, such as a file or a Kafka partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Partition {
    /// It has, or may have, tuples that are yet to be emitted.
    Behind,
    /// The emits that follow are of it. The one before is then behind.
    Reading,
    /// It has nothing to read at present.
    CaughtUp,
    /// It will never have more.
    Ended,
}

pub struct Partitions {
    /// Each partition, and if it is caught up, the calls of `look` since then.
    known: HashMap<u64, Option<u32>>,
    reading: Option<u64>,
    attempts: u64,
    next_look: Instant,
    interval: Duration,
}

impl Partitions {
    pub fn new(idle_after: Duration) -> Self {
        let known = [(UNNAMED, None)].into_iter().collect();
        Self {
            known,
            reading: Some(UNNAMED),
            attempts: 0,
            next_look: Instant::now(),
            interval: idle_after / LOOKS,
        }
    }

    pub fn set(&mut self, id: u64, partition: Partition, mut tell: impl FnMut(u64, PartitionStatus)) {
        let before = self.known.get(&id).copied();
        let is_live = before.is_some_and(|looks| looks.is_none_or(|looks| looks <= LOOKS));
        match partition {
            Partition::Behind | Partition::Reading => _ = self.known.insert(id, None),
            Partition::CaughtUp => _ = self.known.insert(id, before.flatten().or(Some(0))),
            Partition::Ended => _ = self.known.remove(&id),
        }
        match partition {
            Partition::Reading if self.reading.replace(id) != Some(id) || !is_live => {
                tell(id, PartitionStatus::Reading)
            }
            Partition::Behind if !is_live => tell(id, PartitionStatus::Live),
            Partition::CaughtUp if before.is_none() => tell(id, PartitionStatus::Live),
            Partition::Ended if before.is_some() => tell(id, PartitionStatus::Ended),
            _ => {}
        }
        if id != UNNAMED && self.known.remove(&UNNAMED).is_some() {
            tell(UNNAMED, PartitionStatus::Ended);
        }
    }

    /// Call it after polling. `attempts` counts the spout's emits.
    pub fn look(&mut self, now: Instant, attempts: u64, mut tell: impl FnMut(u64, PartitionStatus)) {
        if now < self.next_look {
            return;
        }
        self.next_look = now + self.interval;
        let has_emitted = std::mem::replace(&mut self.attempts, attempts) != attempts;
        if let Some(looks) = self.known.get_mut(&UNNAMED) {
            *looks = if has_emitted { None } else { looks.or(Some(0)) };
        }
        // This is how a receiver that gets none of the tuples learns not to wait for them.
        if let Some(id) = self.reading.filter(|id| has_emitted && self.known.contains_key(id)) {
            tell(id, PartitionStatus::Reading);
        }
        for (&id, looks) in &mut self.known {
            *looks = looks.map(|looks| looks.saturating_add(1));
            if *looks == Some(LOOKS + 1) {
                tell(id, PartitionStatus::Idle);
            }
        }
    }

    /// Says everything again, for the receivers of a new incarnation.
    pub fn repeat(&mut self, mut tell: impl FnMut(u64, PartitionStatus)) {
        for (&id, looks) in &mut self.known {
            *looks = looks.map(|_| 0);
            tell(id, PartitionStatus::Live);
        }
        if !self.known.contains_key(&UNNAMED) {
            tell(UNNAMED, PartitionStatus::Ended);
        }
        self.reading
            .into_iter()
            .filter(|id| self.known.contains_key(id))
            .for_each(|id| tell(id, PartitionStatus::Reading));
    }

    /// The spout's input has ended, though it may yet replay some.
    pub fn rest(&mut self, mut tell: impl FnMut(u64, PartitionStatus)) {
        for (&id, looks) in &mut self.known {
            *looks = Some(LOOKS + 1);
            tell(id, PartitionStatus::Idle);
        }
    }
}
