//! The records of one partition that have been read and not acked, and so the offset that is safe to commit.
//!
//! Records are numbered as they are read, which makes gaps between offsets irrelevant. Each is copied to a
//! ring, so that a replay needs nothing from the broker, which may have compacted it away by then. One that
//! fails or lags far behind is set aside, so that it does not keep the acked records after it in memory.

use std::collections::{BTreeMap, VecDeque};

use gale_connectors::kit::retry::History;

use crate::record::Content;

/// The ring may hold this many bytes, and four times those of its open records, before laggards leave it.
const SLACK_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Unacked {
    next_offset: i64,
    /// The number of the first entry, which is always open.
    first: u64,
    entries: VecDeque<Entry>,
    ring: VecDeque<u8>,
    /// How many bytes have left the ring.
    dropped: u64,
    open_ring_bytes: usize,
    aside: BTreeMap<u64, Aside>,
    slack_bytes: usize,
}

struct Entry {
    offset: i64,
    start: u64,
    size: u32,
    is_open: bool,
}

pub struct Aside {
    pub offset: i64,
    pub stored: Box<[u8]>,
    pub history: History,
}

impl Unacked {
    pub fn new() -> Self {
        Self { slack_bytes: SLACK_BYTES, ..Self::default() }
    }

    /// The offset from which reading goes on.
    #[inline]
    pub fn next_offset(&self) -> i64 {
        self.next_offset
    }

    /// The offset to commit: that of the first unacked record, or else the next to read.
    #[inline]
    pub fn position(&self) -> i64 {
        // A failure sets a record aside from anywhere in the ring, so either may be the older.
        let in_ring = self.entries.front().map_or(self.next_offset, |entry| entry.offset);
        self.aside.first_key_value().map_or(in_ring, |(_, aside)| aside.offset.min(in_ring))
    }

    /// Notes that there is no more to read before this offset.
    pub fn skip_to(&mut self, offset: i64) {
        self.next_offset = self.next_offset.max(offset);
    }

    /// Forgets every record, and returns their size. Their numbers are never used again.
    pub fn restart_at(&mut self, offset: i64) -> usize {
        let size = self.open_ring_bytes + self.aside.values().map(|aside| aside.stored.len()).sum::<usize>();
        let first = self.first + self.entries.len() as u64;
        *self = Self { next_offset: offset, first, slack_bytes: self.slack_bytes, ..Self::default() };
        size
    }

    /// Keeps a record, and returns its number and size.
    #[inline]
    pub fn push(&mut self, offset: i64, content: &Content) -> (u64, usize) {
        let (number, before) = (self.first + self.entries.len() as u64, self.ring.len());
        content.store(|piece| self.ring.extend(piece));
        let size = self.ring.len() - before;
        let start = self.dropped + before as u64;
        self.entries.push_back(Entry { offset, start, size: size as u32, is_open: true });
        self.open_ring_bytes += size;
        self.next_offset = offset + 1;
        (number, size)
    }

    /// Forgets a record, and returns its size, which is 0 if it was already forgotten.
    #[inline]
    pub fn remove(&mut self, number: u64) -> usize {
        let Some(index) = self.open_index(number) else {
            return self.aside.remove(&number).map_or(0, |aside| aside.stored.len());
        };
        let size = self.close(index);
        self.trim();
        size
    }

    /// A record that is still unacked, moved out of the ring if it was there.
    pub fn set_aside(&mut self, number: u64) -> Option<&mut Aside> {
        if let Some(index) = self.open_index(number) {
            self.move_aside(index);
            self.trim();
        }
        self.aside.get_mut(&number)
    }

    /// Gives back the room that a burst took.
    pub fn shrink(&mut self) {
        if self.ring.capacity() > 8 * self.ring.len() + self.slack_bytes {
            self.ring.shrink_to(self.ring.capacity() / 2);
            self.entries.shrink_to(self.entries.capacity() / 2);
        }
    }

    #[inline]
    fn open_index(&self, number: u64) -> Option<usize> {
        let index = number.checked_sub(self.first)? as usize;
        self.entries.get(index)?.is_open.then_some(index)
    }

    #[inline]
    fn close(&mut self, index: usize) -> usize {
        let entry = &mut self.entries[index];
        entry.is_open = false;
        self.open_ring_bytes -= entry.size as usize;
        entry.size as usize
    }

    #[cold]
    fn move_aside(&mut self, index: usize) {
        let Entry { offset, start, .. } = self.entries[index];
        let start = (start - self.dropped) as usize;
        let end = start + self.close(index);
        let stored = self.ring.range(start..end).copied().collect();
        self.aside.insert(self.first + index as u64, Aside { offset, stored, history: History::default() });
    }

    #[inline]
    fn trim(&mut self) {
        let mut freed = 0;
        while let Some(&Entry { size, is_open, .. }) = self.entries.front() {
            if is_open {
                if self.ring.len() - freed <= 4 * self.open_ring_bytes + self.slack_bytes {
                    break;
                }
                self.move_aside(0);
            }
            self.entries.pop_front();
            self.first += 1;
            freed += size as usize;
        }
        self.ring.drain(..freed);
        self.dropped += freed as u64;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_plain_map_and_stays_small() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut unacked = Unacked { slack_bytes: random.usize(..500), ..Unacked::new() };
            let mut model: BTreeMap<u64, (i64, Vec<u8>)> = BTreeMap::new();
            let (mut next, mut numbers, mut held) = (0, 0, 0);
            for _ in 0..1000 {
                // Mostly an open record, and sometimes one that was acked or forgotten.
                let open = random.choice(model.keys()).copied().filter(|_| random.u8(..5) > 0);
                let number = open.unwrap_or_else(|| random.u64(..=numbers));
                match random.u8(..100) {
                    0..45 => {
                        let offset = next + random.i64(0..3) * random.i64(0..50);
                        let value = vec![random.u8(..); random.usize(..60)];
                        let (number, size) =
                            unacked.push(offset, &Content { value: Some(&value), ..Content::default() });
                        assert_eq!(number, numbers, "seed {seed}");
                        model.insert(number, (offset, value));
                        (next, numbers, held) = (offset + 1, numbers + 1, held + size);
                    }
                    45..88 => {
                        let size = unacked.remove(number);
                        assert_eq!(size > 0, model.remove(&number).is_some(), "seed {seed}");
                        held -= size;
                    }
                    88..96 => {
                        let kept = unacked.set_aside(number);
                        let kept = kept
                            .map(|kept| (kept.offset, Content::load(&kept.stored).value.unwrap().to_vec()));
                        assert_eq!(kept.as_ref(), model.get(&number), "seed {seed}");
                    }
                    96..99 => {
                        let end = next + random.i64(-5..5);
                        unacked.skip_to(end);
                        unacked.shrink();
                        next = next.max(end);
                    }
                    _ => {
                        next = random.i64(0..10_000);
                        assert_eq!(unacked.restart_at(next), std::mem::take(&mut held), "seed {seed}");
                        model.clear();
                    }
                }
                let first_unacked = model.values().map(|&(offset, _)| offset).min();
                assert_eq!(unacked.position(), first_unacked.unwrap_or(next), "seed {seed}");
                assert!(unacked.ring.len() <= 4 * held + unacked.slack_bytes, "seed {seed}");
            }
        }
    }
}
