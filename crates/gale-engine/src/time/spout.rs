//! Turns what a spout says of its partitions into status signals. Only the spout can tell an idle partition from
//! one that is held back, so idleness is counted here, and only while the spout is being polled.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use gale_model::settings::IdleAfter;

use super::{PartitionStatus, UNNAMED};

/// A partition that has delivered nothing is idle after this many looks at which it was caught up.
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
    known: HashMap<u64, Known>,
    reading: Option<u64>,
    attempts: u64,
    next_look: Instant,
    interval: Duration,
    /// As [`LOOKS`], for a partition that has delivered.
    looks_of_a_pause: u32,
}

#[derive(Clone, Copy, Default)]
struct Known {
    /// If it is caught up, the calls of `look` since then.
    looks: Option<u32>,
    has_delivered: bool,
    is_idle: bool,
}

impl Partitions {
    pub fn new(idle_after: IdleAfter) -> Self {
        Self {
            known: [(UNNAMED, Known::default())].into_iter().collect(),
            reading: Some(UNNAMED),
            attempts: 0,
            next_look: Instant::now(),
            interval: idle_after.empty / LOOKS,
            looks_of_a_pause: LOOKS * (idle_after.paused.div_duration_f64(idle_after.empty) as u32).max(1),
        }
    }

    pub fn set(&mut self, id: u64, partition: Partition, mut tell: impl FnMut(u64, PartitionStatus)) {
        let before = self.known.remove(&id);
        let (is_live, known) = (before.is_some_and(|known| !known.is_idle), before.unwrap_or_default());
        let has_delivered = known.has_delivered || partition == Partition::Reading;
        let after = match partition {
            Partition::Behind | Partition::Reading => {
                Some(Known { looks: None, has_delivered, is_idle: false })
            }
            Partition::CaughtUp => Some(Known { looks: known.looks.or(Some(0)), ..known }),
            Partition::Ended => None,
        };
        self.known.extend(after.map(|known| (id, known)));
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
        if let Some(known) = self.known.get_mut(&UNNAMED) {
            *known = match has_emitted {
                true => Known { looks: None, has_delivered: true, is_idle: false },
                false => Known { looks: known.looks.or(Some(0)), ..*known },
            };
        }
        // This is how a receiver that gets none of the tuples learns not to wait for them.
        if let Some(id) = self.reading.filter(|id| has_emitted && self.known.contains_key(id)) {
            tell(id, PartitionStatus::Reading);
        }
        for (&id, Known { looks, has_delivered, is_idle }) in &mut self.known {
            *looks = looks.map(|looks| looks.saturating_add(1));
            if !*is_idle && *looks > Some(if *has_delivered { self.looks_of_a_pause } else { LOOKS }) {
                *is_idle = true;
                tell(id, PartitionStatus::Idle);
            }
        }
    }

    /// Says everything again, for the receivers of a new incarnation.
    pub fn repeat(&mut self, mut tell: impl FnMut(u64, PartitionStatus)) {
        for (&id, known) in &mut self.known {
            (known.looks, known.is_idle) = (known.looks.map(|_| 0), false);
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
        for (&id, known) in &mut self.known {
            known.is_idle = true;
            tell(id, PartitionStatus::Idle);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn by_default_an_empty_partition_is_idle_after_five_seconds_and_a_paused_one_after_a_minute() {
        let (mut partitions, mut idle) = (Partitions::new(IdleAfter::of(None)), Vec::new());
        for (id, partition) in [(1, Partition::Reading), (1, Partition::CaughtUp), (2, Partition::CaughtUp)] {
            partitions.set(id, partition, |_, _| {});
        }
        let start = Instant::now();
        for millis in (0..90_000).step_by(100) {
            partitions
                .look(start + Duration::from_millis(millis), 0, |id, status| idle.push((id, status, millis)));
        }
        assert_eq!(idle, [(2, PartitionStatus::Idle, 5000), (1, PartitionStatus::Idle, 60_000)]);
    }
}
