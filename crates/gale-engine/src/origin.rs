//! Where a tuple's record came from: a file and an offset, or a partition and an offset.
//!
//! In a topology whose spouts know that, each tuple ends with eight bytes that its children inherit. They name a range
//! of offsets, which the spout has announced to every worker, and a place in it.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::plan::ExecutorId;

const OFFSET_BITS: u32 = 28;
const COUNTER_BITS: u32 = 22;
/// A worker forgets the oldest ranges beyond so many.
const MAX_RANGES: usize = 100_000;
/// A range is announced anew after this long, so that one in use is never among the oldest.
const RENEWAL: Duration = Duration::from_secs(5);

/// The place of a record in its source.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Origin {
    /// The file or partition.
    pub source: Arc<str>,
    /// The record's byte in a file, or its offset in a partition.
    pub offset: u64,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "offset {} in {}", self.offset, self.source)
    }
}

/// An [`Origin`] as a tuple carries it. The default is none.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct OriginId(pub(crate) u64);

/// Offsets of one source that every worker has heard of.
#[derive(Clone)]
pub struct OriginRange {
    pub(crate) id: u64,
    pub(crate) start: Origin,
    announced: Instant,
}

impl OriginRange {
    pub(crate) fn new(spout: ExecutorId, counter: u64, start: Origin) -> Self {
        let id = (((spout as u64) << COUNTER_BITS) | (counter % (1 << COUNTER_BITS))).max(1);
        Self { id, start, announced: Instant::now() }
    }

    /// Whether it still serves for the records of `source` from one offset to another.
    pub fn covers(&self, source: &str, offsets: [u64; 2]) -> bool {
        *self.start.source == *source
            && offsets.iter().all(|&offset| self.at(offset) != OriginId::default())
            && self.announced.elapsed() < RENEWAL
    }

    /// The id of an offset, which is none outside the range.
    #[inline]
    pub fn at(&self, offset: u64) -> OriginId {
        let step = offset.wrapping_sub(self.start.offset);
        OriginId(if step >> OFFSET_BITS == 0 { self.id << OFFSET_BITS | step } else { 0 })
    }
}

/// The ranges that one worker has heard of.
#[derive(Default)]
pub struct Origins(Mutex<(HashMap<u64, Origin>, VecDeque<u64>)>);

impl Origins {
    pub fn add(&self, range: u64, start: Origin) {
        let (starts, order) = &mut *self.0.lock();
        starts.insert(range, start);
        order.push_back(range);
        if order.len() > MAX_RANGES {
            order.pop_front().map(|oldest| starts.remove(&oldest));
        }
    }

    pub fn find(&self, OriginId(id): OriginId) -> Option<Origin> {
        let Origin { source, offset } = self.0.lock().0.get(&(id >> OFFSET_BITS))?.clone();
        Some(Origin { source, offset: offset + id % (1 << OFFSET_BITS) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_gives_back_its_offset_or_nothing() {
        let (mut random, origins) = (fastrand::Rng::with_seed(1), Origins::default());
        for counter in 0..1000 {
            let start = Origin { source: format!("file {counter}").into(), offset: random.u64(10..1 << 50) };
            let range = OriginRange::new(random.usize(..10_000), counter, start.clone());
            origins.add(range.id, start.clone());
            let offset = start.offset + random.u64(..1 << OFFSET_BITS);
            assert_eq!(origins.find(range.at(offset)), Some(Origin { offset, ..start.clone() }));
            assert_eq!(origins.find(range.at(start.offset - 1)), None);
            assert_eq!(origins.find(range.at(start.offset + (1 << OFFSET_BITS))), None);
        }
    }
}
