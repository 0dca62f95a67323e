//! The tuples whose records are not confirmed, and what each of Kafka's refusals means for them.

use std::collections::BTreeMap;

use anyhow::Error;
use gale_engine::{Collector, Receipt};
use gale_kit::Metrics;
use rdkafka::types::RDKafkaErrorCode as Code;

use super::slots::Slots;
use super::wave::Wave;
use crate::record::Content;

#[derive(Debug, PartialEq)]
pub enum Blame {
    /// Its tuple fails.
    Record,
    /// Some record of its batch, so they are sent again in smaller ones.
    Batch,
    /// The service or the set-up, so it is sent again later.
    Service,
}

impl Blame {
    /// `is_own_topic` says that the topic came from the options, and not from the tuple.
    pub fn of(code: Code, was_alone: bool, is_own_topic: bool) -> Self {
        match code {
            Code::MessageSizeTooLarge
            | Code::MessageBatchTooLarge
            | Code::InvalidRecord
            | Code::InvalidDifferentRecord
            | Code::InvalidTimestamp => {
                if was_alone {
                    Self::Record
                } else {
                    Self::Batch
                }
            }
            Code::UnknownTopic
            | Code::UnknownTopicOrPartition
            | Code::InvalidTopic
            | Code::TopicAuthorizationFailed
                if !is_own_topic =>
            {
                Self::Record
            }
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

/// A record that the client does not have.
pub struct Unsent {
    pub slot: usize,
    pub topic: String,
    pub stored: Box<[u8]>,
}

pub struct Books {
    slots: Slots<Entry>,
    pub taken: u64,
    /// By order of arrival.
    pub unsent: BTreeMap<u64, Unsent>,
    /// The records that came after all others.
    pub gathering: Wave,
    /// The order of the first record of the latest wave that has left, and how many of that are pending.
    latest_wave: (u64, usize),
    pub metrics: Metrics,
    /// Records and bytes that were confirmed, and are not yet in the metrics.
    uncounted: (u64, u64),
}

impl Books {
    pub fn new(metrics: Metrics) -> Self {
        Self {
            slots: Slots::new(),
            taken: 0,
            unsent: BTreeMap::new(),
            gathering: Wave::default(),
            latest_wave: (0, 0),
            metrics,
            uncounted: (0, 0),
        }
    }

    #[inline]
    pub fn pending(&self) -> usize {
        self.slots.len()
    }

    /// How many records the client has.
    pub fn sent(&self) -> usize {
        self.pending() - self.unsent.len() - self.gathering.len()
    }

    pub fn is_latest_wave_settled(&self) -> bool {
        self.latest_wave.1 == 0
    }

    /// Takes the gathered records, which are then the latest wave.
    pub fn launch_wave(&mut self) -> Wave {
        let count = self.gathering.len();
        self.latest_wave = (self.taken - count as u64, count);
        std::mem::take(&mut self.gathering)
    }

    /// Adds a record to those that gather, and returns its size.
    #[inline]
    pub fn open(&mut self, receipt: Receipt, group: i32, topic: &str, content: &Content) -> usize {
        let size = content.key.map_or(0, <[u8]>::len) + content.value.map_or(0, <[u8]>::len);
        let slot = self.slots.insert(Entry { receipt, order: self.taken, size });
        self.taken += 1;
        self.gathering.push(slot, group, topic, content);
        size
    }

    #[inline]
    pub fn ack(&mut self, slot: usize, out: &mut Collector) {
        let entry = self.close(slot);
        self.uncounted = (self.uncounted.0 + 1, self.uncounted.1 + entry.size as u64);
        out.ack(entry.receipt);
    }

    pub fn fail(&mut self, slot: usize, error: Error, out: &mut Collector) {
        out.report_error(error);
        out.fail(self.close(slot).receipt);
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
        self.metrics.pending.set(self.pending() as f64);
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
        self.latest_wave.1 -= usize::from(entry.order >= self.latest_wave.0);
        entry
    }
}
