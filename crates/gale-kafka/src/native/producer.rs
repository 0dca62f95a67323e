//! Sends numbered records, and gives back what became of each.

use std::ffi::c_void;
use std::num::NonZero;
use std::ptr::{self, NonNull};
use std::task::Waker;
use std::time::Duration;

use anyhow::Result;
use foldhash::HashMap;
use gale_kit::with_prompt_threads;
use rdkafka::ClientConfig;
use rdkafka::bindings::{self as c, rd_kafka_vtype_t::*};
use rdkafka::types::{RDKafkaErrorCode as Code, RDKafkaRespErr, RDKafkaType};

use super::{Client, ClientError, Queue, Topic, bytes, connect, content, succeeded, text};
use crate::record::{Content, HeaderBuffer, Headers};
use crate::topics::check_topic_name;

/// Tuples may name any number of topics, so only this many handles are kept.
const KEPT_TOPICS: usize = 1024;
/// Leaves the choice to the partitioner.
const ANY_PARTITION: i32 = -1;
const METADATA_TIME: Duration = Duration::from_secs(2);

pub struct Producer {
    /// The topic of the latest record, which is that of every record in most topologies.
    current: Option<(String, Topic)>,
    others: HashMap<String, Topic>,
    events: Queue,
    client: Client,
}

/// A record on its way to the client.
pub struct Outgoing<'a> {
    pub number: usize,
    pub topic: &'a str,
    pub content: Content<'a>,
}

pub enum Report<'a> {
    /// The number of a record that Kafka has confirmed.
    Delivered(usize),
    /// Where one record of a delivered batch went.
    Placed {
        key: &'a [u8],
        partition: i32,
    },
    /// `was_alone` says that the batch had no other record, so this one caused the error.
    Undelivered {
        number: usize,
        code: Code,
        was_alone: bool,
        topic: &'a str,
        content: Content<'a>,
    },
    ClientError(ClientError),
}

impl Producer {
    /// The waker is told of reports.
    pub fn new(config: &ClientConfig, waker: Waker) -> Result<Self> {
        let client = with_prompt_threads(|| connect(config, RDKafkaType::RD_KAFKA_PRODUCER))?;
        let events = Queue::new(&client, c::rd_kafka_queue_get_main, waker);
        Ok(Self { current: None, others: HashMap::default(), events, client })
    }

    /// Fails if the brokers refuse this client, or the topic. Call it before the first record.
    pub fn probe(&self, topic: Option<&str>) -> Result<Option<ClientError>> {
        self.events.probe(topic, topic.is_some())
    }

    pub fn count_partitions(&self, topic: &str) -> Option<NonZero<i32>> {
        let metadata = self.client.fetch_metadata(Some(topic), METADATA_TIME).ok()?;
        NonZero::new(metadata.topics().first()?.partitions().len() as i32)
    }

    /// Queues a copy of a record. The outer error is the topic name's; the inner one is the client's refusal.
    #[inline]
    pub fn send(&mut self, topic: &str, content: &Content, number: usize) -> Result<Result<(), Code>> {
        let topic = self.handle_of(topic)?;
        let ((key, key_size), (value, value_size)) = (span(content.key), span(content.value));
        // SAFETY: each argument has the type that its tag announces. The calls copy every piece, and the
        // headers pass to the record only if it is queued.
        unsafe {
            let mut headers: *mut c::rd_kafka_headers_t = ptr::null_mut();
            for (name, value) in content.headers.iter() {
                if headers.is_null() {
                    headers = c::rd_kafka_headers_new(4);
                }
                let (value, size) = span(value);
                let (name, name_size) = (name.as_ptr().cast(), name.len() as isize);
                c::rd_kafka_header_add(headers, name, name_size, value, size as isize);
            }
            #[rustfmt::skip]
            let result = c::rd_kafka_producev(
                self.client.native_ptr(),
                RD_KAFKA_VTYPE_RKT, topic.as_ptr(),
                RD_KAFKA_VTYPE_MSGFLAGS, c::RD_KAFKA_MSG_F_COPY,
                RD_KAFKA_VTYPE_KEY, key, key_size,
                RD_KAFKA_VTYPE_VALUE, value, value_size,
                RD_KAFKA_VTYPE_TIMESTAMP, content.timestamp.unwrap_or(0),
                RD_KAFKA_VTYPE_HEADERS, headers,
                RD_KAFKA_VTYPE_OPAQUE, ptr::without_provenance::<c_void>(number),
                RD_KAFKA_VTYPE_END,
            );
            if succeeded(result) {
                return Ok(Ok(()));
            }
            if !headers.is_null() {
                c::rd_kafka_headers_destroy(headers);
            }
            Ok(Err(result.into()))
        }
    }

    /// Queues copies of records in one call, which reads the clocks and locks the topic only once. That call
    /// takes one topic, and no times or headers. What is left in `records` must be sent singly.
    pub fn send_together(&mut self, records: &mut Vec<Outgoing>) {
        let Some(&Outgoing { topic: name, .. }) = records.first() else { return };
        let is_plain = |Outgoing { topic, content, .. }: &Outgoing| {
            *topic == name && content.timestamp.is_none() && content.headers == Headers::default()
        };
        let Some(Ok(topic)) = records.iter().all(is_plain).then(|| self.handle_of(name)) else { return };
        let mut messages = Vec::from_iter(records.iter().map(|record| {
            let ((key, key_len), (payload, len)) = (span(record.content.key), span(record.content.value));
            c::rd_kafka_message_t {
                err: RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR,
                rkt: ptr::null_mut(),
                partition: ANY_PARTITION,
                payload: payload.cast_mut(),
                len,
                key: key.cast_mut(),
                key_len,
                offset: 0,
                _private: ptr::without_provenance_mut(record.number),
            }
        }));
        let (first, count) = (messages.as_mut_ptr(), messages.len() as i32);
        // SAFETY: the topic is live, the array has that many messages, and the call only copies their pieces.
        unsafe {
            c::rd_kafka_produce_batch(topic.as_ptr(), ANY_PARTITION, c::RD_KAFKA_MSG_F_COPY, first, count)
        };
        let mut refused = messages.iter().map(|message| !succeeded(message.err));
        records.retain(|_| refused.next() == Some(true));
    }

    /// Hands over every report that has come, after waiting up to `patience` for the first.
    #[inline]
    pub fn take_reports(&self, mut patience: Duration, mut take: impl FnMut(Report)) {
        while let Some(event) = self.events.next_event(std::mem::take(&mut patience)) {
            if let Some(client_error) = event.client_error() {
                take(Report::ClientError(client_error));
                continue;
            }
            // SAFETY: the event is live, and keeps its messages and their topic until it is dropped.
            unsafe {
                let was_alone = c::rd_kafka_event_message_count(event.0.as_ptr()) == 1;
                let mut is_placed = false;
                while let Some(message) = c::rd_kafka_event_message_next(event.0.as_ptr()).as_ref() {
                    let number = message._private.addr();
                    if succeeded(message.err) {
                        take(Report::Delivered(number));
                        if !is_placed && let Some(key) = bytes(message.key, message.key_len) {
                            is_placed = true;
                            take(Report::Placed { key, partition: message.partition });
                        }
                    } else {
                        let (topic, mut headers) =
                            (text(c::rd_kafka_topic_name(message.rkt)), HeaderBuffer::default());
                        let (code, content) = (message.err.into(), content(message, Some(&mut headers)));
                        take(Report::Undelivered { number, code, was_alone, topic: &topic, content });
                    }
                }
            }
        }
    }

    /// Gives up on every queued record. Each is reported as undelivered.
    pub fn purge(&self) {
        let flags = c::RD_KAFKA_PURGE_F_QUEUE | c::RD_KAFKA_PURGE_F_INFLIGHT;
        // SAFETY: the client is live.
        unsafe { c::rd_kafka_purge(self.client.native_ptr(), flags) };
    }

    #[inline]
    fn handle_of(&mut self, topic: &str) -> Result<NonNull<c::rd_kafka_topic_t>> {
        Ok(match &self.current {
            Some((name, handle)) if name == topic => handle.native,
            _ => self.turn_to(topic)?.native,
        })
    }

    fn turn_to(&mut self, name: &str) -> Result<&Topic> {
        let next = match self.others.remove_entry(name) {
            Some(known) => known,
            None => {
                check_topic_name(name)?;
                (name.to_owned(), Topic::new(&self.client, name)?)
            }
        };
        if self.others.len() >= KEPT_TOPICS {
            self.others.clear();
        }
        self.others.extend(self.current.take());
        Ok(&self.current.insert(next).1)
    }
}

/// The partition that Java's partitioner gives a key.
#[inline]
pub fn java_partition(key: &[u8], partitions: NonZero<i32>) -> i32 {
    let (none, (start, len)) = (ptr::null_mut(), span(Some(key)));
    // SAFETY: the call reads only the key and the count.
    unsafe { c::rd_kafka_msg_partitioner_murmur2(ptr::null(), start, len, partitions.get(), none, none) }
}

#[inline]
fn span(bytes: Option<&[u8]>) -> (*const c_void, usize) {
    bytes.map_or((ptr::null(), 0), |bytes| (bytes.as_ptr().cast(), bytes.len()))
}

impl Drop for Producer {
    fn drop(&mut self) {
        self.purge();
        self.take_reports(Duration::ZERO, |_| {});
    }
}
