//! A task's side: it reads ranges of offsets, one partition at a time, while all of its partitions are fetched ahead.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::task::Wake;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use gale_engine::Context;
use gale_model::settings::TopologySettings;

use crate::consumer::{Connection, Consumer, Event, Records, prefetch_bytes};
use crate::topics::Partition;
use crate::{KafkaSpoutOptions, Record};

/// Fetches are kept short, since a newly started partition waits for the one under way, as does a range that ends in a
/// transaction's marker.
const DEFAULTS: &[(&str, &str)] = &[("fetch.wait.max.ms", "25")];
const LONGEST_WAIT: Duration = Duration::from_millis(100);

pub struct Reader {
    /// Whether only a new client can go on.
    pub is_broken: bool,
    consumer: Consumer,
    /// By the partition's index in the consumer.
    buffers: Vec<Buffer>,
    buffered_bytes: usize,
    most_buffered_bytes: usize,
    /// How long a partition may give nothing.
    timeout: Duration,
}

/// Records that came before their batch.
#[derive(Default)]
struct Buffer {
    /// Where the last range ended, if all of it was read.
    next: Option<i64>,
    /// Every record before this offset has been read or is in `records`.
    fetched: i64,
    records: VecDeque<Records>,
}

struct Unparker(Thread);

impl Wake for Unparker {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl Reader {
    pub fn connect(options: &KafkaSpoutOptions, context: &Context, reads_headers: bool) -> Result<Self> {
        let bytes = prefetch_bytes(context);
        let (subscription, waker) = (options.subscription(), Arc::new(Unparker(thread::current())).into());
        let connection =
            Connection { subscription, prefetch_bytes: bytes / 2, defaults: DEFAULTS, reads_headers, waker };
        Ok(Self {
            is_broken: false,
            consumer: Consumer::new(connection)?,
            buffers: Vec::new(),
            buffered_bytes: 0,
            most_buffered_bytes: bytes,
            timeout: TopologySettings::read(context.config())?.message_timeout / 2,
        })
    }

    /// Hands over each record in a range. If the partition lacks an offset, it stops there and returns that.
    pub fn read(
        &mut self,
        partition: &Partition,
        offsets: Range<i64>,
        mut take: impl FnMut(&Record) -> Result<()>,
    ) -> Result<Option<i64>> {
        let index = self.consumer.index(partition);
        self.buffers.resize_with(self.buffers.len().max(index + 1), Buffer::default);
        let buffer = &mut self.buffers[index];
        if buffer.next.take() != Some(offsets.start) {
            self.consumer.stop(index);
            self.buffered_bytes -= buffer.records.iter().map(Records::bytes).sum::<usize>();
            *buffer = Buffer { fetched: offsets.start, ..Buffer::default() };
        }
        if buffer.fetched < offsets.end || self.buffered_bytes < self.most_buffered_bytes / 2 {
            self.consumer.start(index, buffer.fetched, None)?;
        }
        loop {
            let buffer = &mut self.buffers[index];
            while let Some(records) = buffer.records.front() {
                let mut within = records.count_before(offsets.start)..records.count_before(offsets.end);
                within.try_for_each(|index| take(&records.get(index)))?;
                let Some(taken) = buffer.records.pop_front_if(|records| records.next <= offsets.end) else {
                    break;
                };
                self.buffered_bytes -= taken.bytes();
            }
            // Compaction and transactions leave gaps, so a range is over once anything at or past its end has come.
            if buffer.fetched >= offsets.end {
                buffer.next = Some(offsets.end);
                return Ok(None);
            }
            if !self.fetch(index)? {
                return Ok(Some(self.buffers[index].fetched));
            }
        }
    }

    /// Buffers what comes until a partition gets further. It is false if the partition lacks its next offset.
    fn fetch(&mut self, wanted: usize) -> Result<bool> {
        let (from, since, mut client_error) = (self.buffers[wanted].fetched, Instant::now(), None);
        while self.buffers[wanted].fetched == from {
            match self.consumer.poll() {
                Some((index, Event::Records(records))) => {
                    self.buffered_bytes += records.bytes();
                    self.buffers[index].fetched = records.next;
                    self.buffers[index].records.push_back(records);
                    if index != wanted && self.buffered_bytes > self.most_buffered_bytes {
                        self.consumer.stop(index);
                    }
                }
                Some((index, Event::End(offset))) => {
                    self.buffers[index].fetched = offset.max(self.buffers[index].fetched)
                }
                // Another partition's error recurs when that partition is read, and is handled then.
                Some((index, _)) if index != wanted => self.consumer.stop(index),
                Some((_, Event::OutOfRange(_) | Event::Truncated(_))) => return Ok(false),
                Some((_, Event::Error(reason))) => {
                    bail!("cannot read {}: {reason}", self.consumer.partition(wanted))
                }
                None => {
                    while let Some(error) = self.consumer.fetcher.next_client_error() {
                        client_error = Some(error);
                    }
                    let is_fatal = client_error.as_ref().is_some_and(|it| it.needs_new_client());
                    if is_fatal || since.elapsed() > self.timeout {
                        self.is_broken = true;
                        let reason = client_error.map_or("Kafka sends nothing".to_owned(), |it| it.reason);
                        bail!("cannot read {} from offset {from}: {reason}", self.consumer.partition(wanted));
                    }
                    thread::park_timeout(LONGEST_WAIT);
                }
            }
        }
        Ok(true)
    }
}
