//! Sends numbered records, and gives back what became of each.

use std::ffi::c_void;
use std::ptr;
use std::task::Waker;
use std::time::Duration;

use anyhow::Result;
use foldhash::HashMap;
use rdkafka::ClientConfig;
use rdkafka::bindings::{self as c, rd_kafka_vtype_t::*};
use rdkafka::types::{RDKafkaErrorCode as Code, RDKafkaType};

use super::{Client, Queue, Topic, Trouble, connect, content, succeeded, text};
use crate::record::{Content, HeaderBuffer};
use crate::topics::check_topic_name;

/// Tuples may name any number of topics, so only this many handles are kept.
const KEPT_TOPICS: usize = 1024;

pub struct Producer {
    /// The topic of the latest record, which is that of every record in most topologies.
    current: Option<(String, Topic)>,
    others: HashMap<String, Topic>,
    events: Queue,
    client: Client,
}

pub enum Report<'a> {
    Delivered {
        number: usize,
    },
    /// `was_alone` says that no other record shared its batch, and so the blame.
    Undelivered {
        number: usize,
        code: Code,
        was_alone: bool,
        topic: &'a str,
        content: Content<'a>,
    },
    Trouble(Trouble),
}

impl Producer {
    /// The waker is told of reports.
    pub fn new(config: &ClientConfig, waker: Waker) -> Result<Self> {
        let client = connect(config, RDKafkaType::RD_KAFKA_PRODUCER)?;
        let events = Queue::new(&client, c::rd_kafka_queue_get_main, waker);
        Ok(Self { current: None, others: HashMap::default(), events, client })
    }

    /// Fails if the brokers refuse this client, or the topic. Call it before the first record.
    pub fn probe(&self, topic: Option<&str>) -> Result<Option<Trouble>> {
        self.events.probe(topic, topic.is_some())
    }

    /// Queues a copy of a record. The outer error is the topic name's; the inner one is the client's refusal.
    #[inline]
    pub fn send(&mut self, topic: &str, content: &Content, number: usize) -> Result<Result<(), Code>> {
        let topic = match &self.current {
            Some((name, handle)) if name == topic => handle.native,
            _ => self.turn_to(topic)?.native,
        };
        let span = |bytes: Option<&[u8]>| {
            bytes.map_or((ptr::null(), 0), |bytes| (bytes.as_ptr().cast::<c_void>(), bytes.len()))
        };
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
                c::rd_kafka_header_add(
                    headers,
                    name.as_ptr().cast(),
                    name.len() as isize,
                    value,
                    size as isize,
                );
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

    /// Hands over every report that has come, after waiting up to `patience` for the first.
    #[inline]
    pub fn take_reports(&self, mut patience: Duration, mut take: impl FnMut(Report)) {
        while let Some(event) = self.events.next_event(std::mem::take(&mut patience)) {
            if let Some(trouble) = event.trouble() {
                take(Report::Trouble(trouble));
                continue;
            }
            // SAFETY: the event is live, and keeps its messages and their topic until it is dropped.
            unsafe {
                let was_alone = c::rd_kafka_event_message_count(event.0.as_ptr()) == 1;
                while let Some(message) = c::rd_kafka_event_message_next(event.0.as_ptr()).as_ref() {
                    let number = message._private.addr();
                    if succeeded(message.err) {
                        take(Report::Delivered { number });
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
        // SAFETY: the client is live.
        unsafe {
            c::rd_kafka_purge(
                self.client.native_ptr(),
                c::RD_KAFKA_PURGE_F_QUEUE | c::RD_KAFKA_PURGE_F_INFLIGHT,
            )
        };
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

impl Drop for Producer {
    fn drop(&mut self) {
        self.purge();
        self.take_reports(Duration::ZERO, |_| {});
    }
}
