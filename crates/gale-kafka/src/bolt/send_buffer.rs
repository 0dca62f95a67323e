//! Records that are buffered while earlier ones are on their way.
//!
//! An idempotent librdkafka sends one batch of a partition at a time, and its thread spins for as long as the next is
//! overdue. That burns a core whenever a broker takes longer than `linger.ms`. So the bolt buffers records, and flushes
//! them to the producer once the previous flush is confirmed.

use std::ops::Range;
use std::time::Duration;

use crate::native::Outgoing;
use crate::record::Content;

/// About as many records as the client can take in during each millisecond that it lingers.
const RECORDS_PER_MS: f64 = 5000.0;
const RECORDS: [f64; 2] = [10_000.0, 100_000.0];
const MAX_BYTES: usize = 8 << 20;
/// A flush waits no longer than this for the previous one, so that a slow partition does not stop the others.
pub const LONGEST_WAIT: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct SendBuffer {
    records: Vec<Buffered>,
    topics: String,
    contents: Vec<u8>,
}

struct Buffered {
    slot: usize,
    group: i32,
    topic: Range<usize>,
    content: Range<usize>,
}

impl SendBuffer {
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
    pub fn push(&mut self, slot: usize, group: i32, topic: &str, content: &Content) {
        let start = (self.topics.len(), self.contents.len());
        self.topics.push_str(topic);
        content.store(|piece| self.contents.extend_from_slice(piece));
        let (topic, content) = (start.0..self.topics.len(), start.1..self.contents.len());
        self.records.push(Buffered { slot, group, topic, content });
    }

    /// The records of one group after another, each group in order. They are numbered by their slots.
    #[inline]
    pub fn records(&mut self) -> impl Iterator<Item = Outgoing<'_>> {
        self.records.sort_by_key(|record| record.group);
        self.records.iter().map(|record| Outgoing {
            number: record.slot,
            topic: &self.topics[record.topic.clone()],
            content: Content::load(&self.contents[record.content.clone()]),
        })
    }

    pub fn clear(&mut self) {
        self.records.clear();
        self.topics.clear();
        self.contents.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_group_keeps_its_order_and_each_record_its_content() {
        let mut buffer = SendBuffer::default();
        let value = |slot: usize| slot.to_string().into_bytes();
        for slot in 0..1000 {
            let value = value(slot);
            let content = Content { value: Some(&value), ..Content::default() };
            buffer.push(slot, slot as i32 % 3, "topic", &content);
        }
        let expected =
            (0..3).flat_map(|group| (group..1000).step_by(3)).map(|slot| (slot, "topic", value(slot)));
        let found = buffer.records().map(|it| (it.number, it.topic, it.content.value.unwrap().to_vec()));
        assert!(found.eq(expected));
    }
}
