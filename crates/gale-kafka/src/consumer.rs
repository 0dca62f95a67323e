//! Fetches partitions, and hands their records over in runs. Both kinds of spout read through this.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;
use std::task::Waker;

use anyhow::Result;
use gale_engine::Context;

use crate::native::{Fetched, Fetcher};
use crate::properties::Role;
use crate::record::Content;
use crate::topics::Partition;
use crate::{Record, Subscription};

/// What a spout's tasks in one worker may fetch ahead between them, and the least for one task.
const PREFETCH_BYTES: [usize; 2] = [64 << 20, 2 << 20];
/// librdkafka spends about this much on each fetched record, besides its bytes.
const RECORD_OVERHEAD_BYTES: usize = 512;
const RUN_BYTES: usize = 64 << 10;

/// Consecutive records of one partition. They are copies, since a record pins the response that it came in.
pub struct Records {
    partition: Rc<Partition>,
    stored: Vec<u8>,
    /// Each record's offset, and where its stored form ends.
    ends: Vec<(i64, usize)>,
    /// The offset from which reading goes on after them.
    pub next: i64,
    /// The leader epoch of the last, or a negative number.
    pub epoch: i32,
}

impl Records {
    fn new(partition: &Rc<Partition>, next: i64, bytes: usize) -> Self {
        Self {
            partition: Rc::clone(partition),
            stored: Vec::with_capacity(bytes),
            ends: Vec::new(),
            next,
            epoch: -1,
        }
    }

    #[inline]
    fn push(&mut self, offset: i64, content: &Content) {
        content.store(|piece| self.stored.extend_from_slice(piece));
        self.ends.push((offset, self.stored.len()));
        self.next = offset + 1;
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn bytes(&self) -> usize {
        self.stored.len()
    }

    /// A record's offset, or past the last one [`next`](Self::next).
    pub fn offset(&self, index: usize) -> i64 {
        self.ends.get(index).map_or(self.next, |&(offset, _)| offset)
    }

    /// How many records come before an offset.
    pub fn count_before(&self, offset: i64) -> usize {
        self.ends.partition_point(|&(own, _)| own < offset)
    }

    #[inline]
    pub fn get(&self, index: usize) -> Record<'_> {
        let (start, (offset, end)) =
            (index.checked_sub(1).map_or(0, |before| self.ends[before].1), self.ends[index]);
        let Partition { topic, number } = &*self.partition;
        Record { topic, partition: *number, offset, content: Content::load(&self.stored[start..end]) }
    }

    pub fn slice(&self, indexes: Range<usize>) -> Self {
        let (mut copy, next) = (Self::new(&self.partition, 0, 0), self.offset(indexes.end));
        indexes.map(|index| self.get(index)).for_each(|record| copy.push(record.offset, &record.content));
        Self { next, epoch: self.epoch, ..copy }
    }
}

/// What came for a partition.
pub enum Event {
    Records(Records),
    /// There is no other record before this offset, and none yet after it.
    End(i64),
    /// The partition has no such offset, and fetching it has stopped.
    OutOfRange(i64),
    /// The records from this offset on have been replaced, and fetching has stopped.
    Truncated(i64),
    /// Records may have been skipped, so the partition must be started again.
    Error(String),
}

pub struct Consumer {
    pub fetcher: Fetcher,
    connection: Connection,
    /// A partition is known by its index here.
    partitions: Vec<Fetch>,
    indexes: BTreeMap<Partition, usize>,
    /// What ended the last run of records.
    ahead: Option<(usize, Event)>,
    /// The size of the last run, as a guess at the next.
    run_bytes: usize,
}

struct Fetch {
    partition: Rc<Partition>,
    /// The next offset to fetch, while it is being fetched.
    next: Option<i64>,
}

pub struct Connection {
    pub subscription: Subscription,
    pub prefetch_bytes: usize,
    /// Client properties, beneath the user's.
    pub defaults: &'static [(&'static str, &'static str)],
    pub reads_headers: bool,
    /// Woken when records or errors arrive.
    pub waker: Waker,
}

impl Connection {
    fn open(&self) -> Result<Fetcher> {
        let [kib, records] =
            [1024, RECORD_OVERHEAD_BYTES].map(|unit| (self.prefetch_bytes / unit).to_string());
        let limits = [("queued.max.messages.kbytes", &*kib), ("queued.min.messages", &*records)];
        let Subscription { properties, brokers, .. } = &self.subscription;
        let config = properties.client_config(Role::Consumer, brokers, &[&limits, self.defaults].concat())?;
        Fetcher::new(&config, self.reads_headers, self.waker.clone())
    }
}

/// One task's share of what a worker may fetch ahead for its spout.
pub fn prefetch_bytes(context: &Context) -> usize {
    let is_sibling = |&task: &_| context.task_component(task) == Some(context.component_id());
    share_of_prefetch(context.worker_tasks().into_iter().filter(is_sibling).count())
}

fn share_of_prefetch(tasks_in_worker: usize) -> usize {
    (PREFETCH_BYTES[0] / tasks_in_worker.max(1)).max(PREFETCH_BYTES[1])
}

impl Consumer {
    pub fn new(connection: Connection) -> Result<Self> {
        let (fetcher, indexes) = (connection.open()?, BTreeMap::new());
        Ok(Self { fetcher, connection, partitions: Vec::new(), indexes, ahead: None, run_bytes: 0 })
    }

    /// A partition's index. They count from 0, in the order in which they were first asked for.
    pub fn index(&mut self, partition: &Partition) -> usize {
        self.find(partition).unwrap_or_else(|| {
            self.indexes.insert(partition.clone(), self.partitions.len());
            self.partitions.push(Fetch { partition: partition.clone().into(), next: None });
            self.partitions.len() - 1
        })
    }

    pub fn find(&self, partition: &Partition) -> Option<usize> {
        self.indexes.get(partition).copied()
    }

    pub fn partition(&self, index: usize) -> &Partition {
        &self.partitions[index].partition
    }

    /// Starts on a partition, unless it is being fetched.
    pub fn start(&mut self, index: usize, offset: i64, epoch: Option<i32>) -> Result<()> {
        let Fetch { partition, next: next @ None } = &mut self.partitions[index] else { return Ok(()) };
        self.fetcher.start(index, partition, offset, epoch).map(|()| *next = Some(offset))
    }

    /// Stops fetching a partition, and forgets what has come for it.
    pub fn stop(&mut self, index: usize) {
        self.ahead.take_if(|(ahead, _)| *ahead == index);
        if self.partitions[index].next.take().is_some() {
            self.fetcher.stop(index);
        }
    }

    /// Replaces the client, and so all that it has fetched or got stuck on. Every partition is then stopped.
    pub fn reconnect(&mut self) -> Result<()> {
        (self.fetcher, self.ahead) = (self.connection.open()?, None);
        self.partitions.iter_mut().for_each(|fetch| fetch.next = None);
        Ok(())
    }

    /// The next thing that has been fetched, and its partition's index. It never waits.
    pub fn poll(&mut self) -> Option<(usize, Event)> {
        let mut run = self.ahead.take();
        let has_room = |event: &Event| matches!(event, Event::Records(it) if it.bytes() < RUN_BYTES);
        while run.as_ref().is_none_or(|(_, event)| has_room(event))
            && let Some((tag, fetched)) = self.fetcher.next()
        {
            let event = match fetched {
                Fetched::Record(offset, epoch, content) => {
                    let Fetch { partition, next } = &mut self.partitions[tag];
                    let Some(next) = next.as_mut().filter(|next| offset >= **next) else { continue };
                    *next = offset + 1;
                    if let Some((_, Event::Records(records))) =
                        run.as_mut().filter(|(index, _)| *index == tag)
                    {
                        records.push(offset, &content);
                        records.epoch = epoch;
                        continue;
                    }
                    let mut records = Records { epoch, ..Records::new(partition, offset, self.run_bytes) };
                    records.push(offset, &content);
                    (tag, Event::Records(records))
                }
                Fetched::Other(event) => (tag, event),
            };
            if run.is_some() {
                self.ahead = Some(event);
                break;
            }
            run = Some(event);
        }
        if let Some((_, Event::Records(records))) = &mut run {
            self.run_bytes = records.bytes().min(2 * RUN_BYTES);
            // They may be kept for long, and only their size counts towards the limit of unacked bytes.
            records.stored.shrink_to(2 * records.bytes());
        }
        run
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_tasks_of_a_worker_share_what_they_fetch_ahead() {
        assert_eq!([1, 16, 1000].map(|tasks| super::share_of_prefetch(tasks) >> 20), [64, 4, 2]);
    }
}
