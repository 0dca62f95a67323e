//! Records that gather while earlier ones are on their way.
//!
//! An idempotent librdkafka sends one batch of a partition at a time, and its thread spins for as long as the
//! next is overdue. That burns a core whenever a broker takes longer than `linger.ms`. So the client gets
//! records in waves, each when the one before is confirmed.

use std::time::Duration;

use crate::record::Content;

/// About as many records as the client can take in during each millisecond that it lingers.
const RECORDS_PER_MS: f64 = 2500.0;
const RECORDS: [f64; 2] = [10_000.0, 100_000.0];
const MAX_BYTES: usize = 8 << 20;
/// A wave waits no longer than this for the one before, so that a slow partition does not stop the others.
pub const LONGEST_WAIT: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Wave {
    /// Each record's slot, and where its topic and its content end.
    records: Vec<[usize; 3]>,
    topics: String,
    contents: Vec<u8>,
}

impl Wave {
    pub fn most_records(linger_ms: f64) -> usize {
        (linger_ms * RECORDS_PER_MS).clamp(RECORDS[0], RECORDS[1]) as usize
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.records.len()
    }

    #[inline]
    pub fn is_full(&self, most_records: usize) -> bool {
        self.len() >= most_records || self.contents.len() >= MAX_BYTES
    }

    #[inline]
    pub fn push(&mut self, slot: usize, topic: &str, content: &Content) {
        self.topics.push_str(topic);
        content.store(|piece| self.contents.extend_from_slice(piece));
        self.records.push([slot, self.topics.len(), self.contents.len()]);
    }

    /// Takes out each record, with its slot and topic.
    #[inline]
    pub fn drain(&mut self, mut take: impl FnMut(usize, &str, &Content)) {
        let mut start = [0; 2];
        for [slot, topic, content] in self.records.drain(..) {
            take(slot, &self.topics[start[0]..topic], &Content::load(&self.contents[start[1]..content]));
            start = [topic, content];
        }
        self.topics.clear();
        self.contents.clear();
    }
}
