//! Reads the partitions that it is told to, from the offsets that it is given. It belongs to no group, so
//! it never commits, and nobody minds how long it goes without being polled.

use std::collections::VecDeque;
use std::ptr::{self, NonNull};
use std::task::Waker;

use anyhow::{Result, ensure};
use foldhash::HashMap;
use rdkafka::bindings as c;
use rdkafka::types::{RDKafkaErrorCode as Code, RDKafkaType};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use super::{Client, ClientError, Queue, Topic, connect, content, succeeded, text};
use crate::consumer::Event;
use crate::record::{Content, HeaderBuffer};
use crate::topics::Partition;

const BATCH: usize = 256;

/// A topic's handle and a partition's number.
type Address = (*mut c::rd_kafka_topic_t, i32);

pub struct Fetcher {
    // Messages come first, as they must be dropped before their client.
    current: Option<Message>,
    batch: VecDeque<Message>,
    /// What is being read, each with the caller's tag for it.
    reading: HashMap<Address, (usize, Topic)>,
    /// Records come in runs from one partition, so this saves nearly every look-up.
    last: Option<(Address, usize)>,
    headers: Option<HeaderBuffer>,
    records: Queue,
    events: Queue,
    client: Client,
}

/// What came for a partition: a record with its offset and leader epoch, or anything else.
pub enum Fetched<'a> {
    Record(i64, i32, Content<'a>),
    Other(Event),
}

struct Message(NonNull<c::rd_kafka_message_t>);

impl Message {
    #[inline]
    fn get(&self) -> &c::rd_kafka_message_t {
        // SAFETY: the message is ours until it is dropped.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    fn address(&self) -> Address {
        (self.get().rkt, self.get().partition)
    }
}

impl Drop for Message {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the message is ours, and its client is still live.
        unsafe { c::rd_kafka_message_destroy(self.0.as_ptr()) }
    }
}

impl Fetcher {
    /// The waker is told of records and of the client's errors.
    pub fn new(config: &ClientConfig, reads_headers: bool, waker: Waker) -> Result<Self> {
        let client = connect(config, RDKafkaType::RD_KAFKA_CONSUMER)?;
        Ok(Self {
            current: None,
            batch: VecDeque::new(),
            reading: HashMap::default(),
            last: None,
            headers: reads_headers.then(HeaderBuffer::default),
            records: Queue::new(&client, c::rd_kafka_queue_new, waker.clone()),
            events: Queue::new(&client, c::rd_kafka_queue_get_main, waker),
            client,
        })
    }

    /// Starts on a partition that is not being read. Given the leader epoch of what was read before, the client first
    /// asks whether the log has been truncated since.
    pub fn start(
        &mut self,
        tag: usize,
        partition: &Partition,
        offset: i64,
        epoch: Option<i32>,
    ) -> Result<()> {
        let topic = Topic::new(&self.client, &partition.topic)?;
        let address = (topic.native.as_ptr(), partition.number);
        // SAFETY: the topic and the queue are live, and of one client.
        let result =
            unsafe { c::rd_kafka_consume_start_queue(address.0, address.1, offset, self.records.native) };
        ensure!(result == 0, "cannot read {partition} from offset {offset}");
        self.reading.insert(address, (tag, topic));
        if let Some(epoch) = epoch {
            let list = TopicPartitionList::from_iter([(
                partition.topic.clone(),
                partition.number,
                Offset::Offset(offset),
            )]);
            // SAFETY: the list has one element, and a seek that does not wait keeps nothing of it.
            unsafe {
                c::rd_kafka_topic_partition_set_leader_epoch((*list.ptr()).elems, epoch);
                c::rd_kafka_error_destroy(c::rd_kafka_seek_partitions(
                    self.client.native_ptr(),
                    list.ptr(),
                    0,
                ));
            }
        }
        Ok(())
    }

    /// Stops reading a partition, and forgets what has been fetched from it.
    pub fn stop(&mut self, tag: usize) {
        self.last = None;
        for (address, _topic) in self.reading.extract_if(|_, (known, _)| *known == tag) {
            self.batch.retain(|message| message.address() != address);
            // SAFETY: the topic is live, and this partition of it was started.
            unsafe { c::rd_kafka_consume_stop(address.0, address.1) };
        }
    }

    /// The next thing that has been fetched, and its partition's tag. It never waits.
    #[inline]
    pub fn next(&mut self) -> Option<(usize, Fetched<'_>)> {
        let (message, tag) = loop {
            let message = self.batch.pop_front().or_else(|| self.refill())?;
            if let Some(tag) = self.tag_of(message.address()) {
                break (message, tag);
            }
        };
        let message = self.current.insert(message).get();
        let offset = message.offset;
        if succeeded(message.err) {
            // SAFETY: librdkafka has handed the message to this thread.
            let (epoch, content) = unsafe {
                (c::rd_kafka_message_leader_epoch(message), content(message, self.headers.as_mut()))
            };
            return Some((tag, Fetched::Record(offset, epoch, content)));
        }
        // SAFETY: a message that is an error has a string.
        let reason = unsafe { text(c::rd_kafka_message_errstr(message)) };
        let event = match message.err.into() {
            Code::PartitionEOF => Event::End(offset),
            Code::AutoOffsetReset => {
                truncated_at(&reason).map_or(Event::OutOfRange(offset), Event::Truncated)
            }
            _ => Event::Error(reason.into_owned()),
        };
        Some((tag, Fetched::Other(event)))
    }

    pub fn next_client_error(&self) -> Option<ClientError> {
        self.events.next_client_error()
    }

    /// Fails if the brokers refuse this client. Naming a topic only makes the request smaller.
    pub fn probe(&self, topic: Option<&str>) -> Result<Option<ClientError>> {
        self.events.probe(topic, false)
    }

    #[inline]
    fn tag_of(&mut self, address: Address) -> Option<usize> {
        if self.last.is_none_or(|(last, _)| last != address) {
            self.last = self.reading.get(&address).map(|&(tag, _)| (address, tag));
        }
        self.last.map(|(_, tag)| tag)
    }

    fn refill(&mut self) -> Option<Message> {
        // A message pins the whole response that it came in.
        self.current = None;
        let mut messages = [ptr::null_mut(); BATCH];
        // SAFETY: the queue is live, and the array has room for as many as are asked for.
        let count =
            unsafe { c::rd_kafka_consume_batch_queue(self.records.native, 0, messages.as_mut_ptr(), BATCH) };
        let messages = &messages[..count.max(0) as usize];
        self.batch.extend(messages.iter().copied().filter_map(NonNull::new).map(Message));
        self.batch.pop_front()
    }
}

/// Only the text of librdkafka's error has the offset from which the log differs from what was read.
fn truncated_at(reason: &str) -> Option<i64> {
    let (_, rest) = reason.split_once("log truncation detected")?.1.split_once("broker end offset is ")?;
    rest.split(' ').next()?.parse().ok()
}

impl Drop for Fetcher {
    fn drop(&mut self) {
        for &(topic, partition) in self.reading.keys() {
            // SAFETY: the topic is live, and this partition of it was started.
            unsafe { c::rd_kafka_consume_stop(topic, partition) };
        }
    }
}
