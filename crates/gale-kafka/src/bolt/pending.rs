//! The tuples whose records are not confirmed, and what each of Kafka's refusals means for them.

use std::collections::BTreeMap;

use anyhow::Error;
use gale_engine::{Collector, Context, Receipt, Shape};
use gale_kit::{Metrics, record_shape};
use gale_model::value::Values;
use rdkafka::types::RDKafkaErrorCode as Code;

use super::send_buffer::SendBuffer;
use super::slots::Slots;
use crate::record::{Content, text_if_possible};

const BAD_RECORD: [Code; 5] = [
    Code::MessageSizeTooLarge,
    Code::MessageBatchTooLarge,
    Code::InvalidRecord,
    Code::InvalidDifferentRecord,
    Code::InvalidTimestamp,
];
const BAD_TOPIC: [Code; 4] =
    [Code::UnknownTopic, Code::UnknownTopicOrPartition, Code::InvalidTopic, Code::TopicAuthorizationFailed];

#[derive(Debug, PartialEq)]
pub enum ErrorScope {
    /// This record is bad, so it is set aside.
    Record,
    /// Some record in the batch is bad, so the records are sent again in smaller batches.
    Batch,
    /// The brokers or the set-up are at fault, so the record is sent again later.
    Service,
}

impl ErrorScope {
    /// `is_own_topic` says that the topic came from the options, and not from the tuple.
    pub fn of(code: Code, was_alone: bool, is_own_topic: bool) -> Self {
        match code {
            _ if BAD_RECORD.contains(&code) && was_alone => Self::Record,
            _ if BAD_RECORD.contains(&code) => Self::Batch,
            _ if BAD_TOPIC.contains(&code) && !is_own_topic => Self::Record,
            _ => Self::Service,
        }
    }
}

struct Entry {
    receipt: Receipt,
    /// How many tuples came before it.
    order: u64,
    size: usize,
}

/// A record that the producer refused or gave back, and that must be sent again.
pub struct Unsent {
    pub slot: usize,
    pub topic: String,
    pub stored: Box<[u8]>,
}

pub struct PendingRecords {
    slots: Slots<Entry>,
    pub taken: u64,
    /// By order of arrival.
    pub unsent: BTreeMap<u64, Unsent>,
    /// The newest records, which wait for the next flush.
    pub buffer: SendBuffer,
    /// The `order` of the last flush's first record, and how many of that flush's records are unconfirmed.
    last_flush: (u64, usize),
    pub metrics: Metrics,
    /// The fields of a dead letter.
    shape: Shape,
    /// Records and bytes that were confirmed, and are not yet in the metrics.
    uncounted: (u64, u64),
}

impl PendingRecords {
    pub fn new(context: &Context, metrics: Metrics) -> Self {
        Self {
            shape: record_shape(context, ["topic", "key", "value", "timestamp", "headers"]),
            slots: Slots::new(),
            taken: 0,
            unsent: BTreeMap::new(),
            buffer: SendBuffer::default(),
            last_flush: (0, 0),
            metrics,
            uncounted: (0, 0),
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    /// How many records are with the producer.
    pub fn sent(&self) -> usize {
        self.len() - self.unsent.len() - self.buffer.len()
    }

    pub fn is_last_flush_settled(&self) -> bool {
        self.last_flush.1 == 0
    }

    /// Takes the buffered records, which become the last flush.
    pub fn take_buffer(&mut self) -> SendBuffer {
        let count = self.buffer.len();
        self.last_flush = (self.taken - count as u64, count);
        std::mem::take(&mut self.buffer)
    }

    /// Adds a record to the buffer, and returns its size.
    #[inline]
    pub fn open(&mut self, receipt: Receipt, group: i32, topic: &str, content: &Content) -> usize {
        let size = content.key.map_or(0, <[u8]>::len) + content.value.map_or(0, <[u8]>::len);
        let slot = self.slots.insert(Entry { receipt, order: self.taken, size });
        self.taken += 1;
        self.buffer.push(slot, group, topic, content);
        size
    }

    #[inline]
    pub fn ack(&mut self, slot: usize, out: &mut Collector) {
        let entry = self.close(slot);
        self.uncounted = (self.uncounted.0 + 1, self.uncounted.1 + entry.size as u64);
        out.ack(entry.receipt);
    }

    /// Sets a record aside.
    pub fn refuse(
        &mut self,
        slot: usize,
        (topic, content): (&str, &Content),
        error: Error,
        out: &mut Collector,
    ) {
        let Content { timestamp, key, value, headers } = *content;
        let (values, mut scratch) =
            ((topic, text_if_possible(key), text_if_possible(value), timestamp, headers), Vec::new());
        let receipt = self.close(slot).receipt;
        match values.to_row(&mut scratch) {
            Ok(row) => out.refuse_as(receipt, &self.shape.tuple(row, 1), error),
            Err(_) => out.fail_with(receipt, error),
        }
        self.metrics.bad_records.add(1);
    }

    pub fn keep(&mut self, slot: usize, topic: &str, content: &Content) {
        let order = self.slots.get(slot).expect("a record is reported once").order;
        self.unsent.insert(order, Unsent { slot, topic: topic.to_owned(), stored: content.to_stored() });
    }

    /// Whether one of the first `count` tuples is still pending.
    pub fn has_any_of_first(&self, count: u64) -> bool {
        self.slots.iter().any(|entry| entry.order < count)
    }

    pub fn reset_timeouts(&self) {
        self.slots.iter().for_each(|entry| entry.receipt.reset_timeout());
    }

    /// Returns whether records have been confirmed since the last time.
    pub fn publish_metrics(&mut self) -> bool {
        let (records, bytes) = std::mem::take(&mut self.uncounted);
        self.metrics.pending.set(self.len() as f64);
        if records > 0 {
            self.metrics.records.add(records);
            self.metrics.bytes.add(bytes);
            self.metrics.batch_records.record(records as f64);
        }
        records > 0
    }

    #[inline]
    fn close(&mut self, slot: usize) -> Entry {
        let entry = self.slots.remove(slot).expect("a record is reported once");
        self.last_flush.1 -= usize::from(entry.order >= self.last_flush.0);
        entry
    }
}
