//! A task's partitions: which are being fetched, and what each has unacked.

use std::collections::BTreeMap;
use std::task::Waker;

use anyhow::{Error, Result, anyhow};
use gale_engine::{Context, Partition as Pace};

use super::keeper::Progresses;
use super::positions::{Progress, Start};
use super::unacked::{Aside, Unacked};
use super::{KafkaSpoutOptions, RecordId};
use crate::native::{Fetched, Fetcher};
use crate::properties::Role;
use crate::topics::Partition;
use crate::{Record, Source};

/// What a spout's tasks in one worker may fetch ahead between them, and the least for one task.
const PREFETCH_KIB: [usize; 2] = [64 << 10, 2 << 10];
/// librdkafka spends about this much on each fetched record, besides its bytes.
const RECORD_OVERHEAD_BYTES: usize = 512;
/// The number of a record that is not kept.
const UNKEPT: u64 = u64::MAX;

pub struct Lanes {
    pub fetcher: Fetcher,
    connection: Connection,
    lanes: Vec<Lane>,
    places: BTreeMap<Partition, usize>,
    max_uncommitted: i64,
    /// A rollback reads from the brokers again, so a checkpointed task keeps no records.
    keeps_records: bool,
    /// Whether this client has been started on any partition.
    has_fetched: bool,
    /// The lanes whose pace may have changed.
    changed: Vec<usize>,
    /// The size of all unacked records.
    pub held_bytes: usize,
    /// How many lanes still exist and have not reached their end.
    pub unended: usize,
}

struct Lane {
    partition: Partition,
    unacked: Unacked,
    state: State,
    moved: Option<String>,
    end: Option<i64>,
    /// The offset at which the broker last had no more, unless that is in doubt.
    caught_up_at: Option<i64>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Fetching,
    /// Too far ahead of its first unacked record.
    Paused,
    /// It is started after the next round.
    Waiting,
    /// The broker lacks this offset, or has yet to be asked for it.
    Refused(i64),
    Ended,
    Gone,
}

pub enum Step<T> {
    /// A record was read, and this is what the caller made of it.
    Record(RecordId, T),
    Other,
    Error(Error),
}

struct Connection {
    source: Source,
    prefetch_kib: usize,
    reads_headers: bool,
    waker: Waker,
}

impl Connection {
    fn open(&self) -> Result<Fetcher> {
        let limits =
            [self.prefetch_kib, (self.prefetch_kib << 10) / RECORD_OVERHEAD_BYTES].map(|it| it.to_string());
        let defaults = [("queued.max.messages.kbytes", &*limits[0]), ("queued.min.messages", &*limits[1])];
        let config = self.source.properties.client_config(Role::Consumer, &self.source.brokers, &defaults)?;
        Fetcher::new(&config, self.reads_headers, self.waker.clone())
    }
}

fn prefetch_kib(tasks_in_worker: usize) -> usize {
    (PREFETCH_KIB[0] / tasks_in_worker.max(1)).max(PREFETCH_KIB[1])
}

impl Lanes {
    pub fn new(
        options: &KafkaSpoutOptions,
        context: &Context,
        reads_headers: bool,
        waker: Waker,
    ) -> Result<Self> {
        let is_sibling = |&task: &_| context.task_component(task) == Some(context.component_id());
        let prefetch_kib = prefetch_kib(context.worker_tasks().into_iter().filter(is_sibling).count());
        let connection = Connection { source: options.source(), prefetch_kib, reads_headers, waker };
        Ok(Self {
            fetcher: connection.open()?,
            connection,
            lanes: Vec::new(),
            places: BTreeMap::new(),
            max_uncommitted: options.max_uncommitted_offsets.into(),
            keeps_records: !context.is_checkpointed(),
            has_fetched: false,
            changed: Vec::new(),
            held_bytes: 0,
            unended: 0,
        })
    }

    /// Takes the next thing that was fetched. A record is shown to `emit` with its size.
    #[inline]
    pub fn read<T>(&mut self, emit: impl FnOnce(&Record, RecordId, usize) -> T) -> Option<Step<T>> {
        let (place, state, step) = match self.fetcher.next()? {
            Fetched::Record { tag, offset, content } => {
                let lane = &mut self.lanes[tag];
                if lane.end.is_some_and(|end| offset >= end) {
                    (tag, lane.skip_to(offset), Step::Other)
                } else if offset < lane.unacked.next_offset() {
                    return Some(Step::Other);
                } else {
                    let (number, size) = if self.keeps_records {
                        let kept = lane.unacked.push(offset, &content);
                        self.held_bytes += kept.1;
                        kept
                    } else {
                        lane.unacked.skip_to(offset + 1);
                        (UNKEPT, content.key.map_or(0, <[u8]>::len) + content.value.map_or(0, <[u8]>::len))
                    };
                    let (id, Partition { topic, number: partition }) =
                        (RecordId { lane: tag, number }, &lane.partition);
                    let result = emit(&Record { topic, partition: *partition, offset, content }, id, size);
                    let state = match lane.state_by_position() {
                        State::Fetching if lane.uncommitted() >= self.max_uncommitted => State::Paused,
                        state => state,
                    };
                    (tag, state, Step::Record(id, result))
                }
            }
            Fetched::End { tag, offset } => {
                self.lanes[tag].caught_up_at = Some(offset);
                self.changed.push(tag);
                (tag, self.lanes[tag].skip_to(offset), Step::Other)
            }
            Fetched::OutOfRange { tag, offset } => {
                let offset = if offset < 0 { self.lanes[tag].unacked.next_offset() } else { offset };
                (tag, State::Refused(offset), Step::Other)
            }
            Fetched::Error { tag, reason } => (
                tag,
                State::Waiting,
                Step::Error(anyhow!("cannot read {}: {reason}", self.lanes[tag].partition)),
            ),
        };
        if state != State::Fetching {
            self.halt(place, state);
        }
        Some(step)
    }

    /// Lets go of a record.
    #[inline]
    pub fn remove(&mut self, id: RecordId) {
        let lane = &mut self.lanes[id.lane];
        self.held_bytes -= lane.unacked.remove(id.number);
        if lane.state == State::Paused && lane.uncommitted() <= self.max_uncommitted / 2 {
            // One that cannot be started waits for the next round, which reports why.
            let _ = self.fetch(id.lane);
        }
    }

    /// Goes back to a record that is not kept, which is then read again after the next round.
    pub fn put_back(&mut self, place: usize, offset: i64) {
        self.lanes[place].unacked.restart_at(offset);
        self.halt(place, State::Waiting);
    }

    /// An unacked record. It is `None` for one that a move has left behind.
    pub fn set_aside(&mut self, id: RecordId) -> Option<(&Partition, &mut Aside)> {
        let lane = &mut self.lanes[id.lane];
        Some((&lane.partition, lane.unacked.set_aside(id.number)?))
    }

    /// Positions a partition, and returns its lane. [`resume`](Self::resume) then fetches it.
    pub fn start(&mut self, partition: Partition, start: Start) -> usize {
        let place = *self.places.entry(partition).or_insert_with_key(|partition| {
            let (partition, unacked, state) = (partition.clone(), Unacked::new(), State::Waiting);
            self.lanes.push(Lane { partition, unacked, state, moved: None, end: None, caught_up_at: None });
            self.unended += 1;
            self.lanes.len() - 1
        });
        let (lane, Progress { next, moved, end, .. }) = (&mut self.lanes[place], start.progress);
        (lane.moved, lane.end) = (moved, end);
        if !start.keeps_unacked {
            self.held_bytes -= lane.unacked.restart_at(next);
        }
        let has_ended = lane.skip_to(next) == State::Ended;
        self.halt(place, if has_ended { State::Ended } else { State::Waiting });
        place
    }

    /// Puts a partition where a checkpoint left it. The keeper then checks that offset, and looks for a move.
    pub fn restore(&mut self, partition: Partition, progress: Progress) {
        let next = progress.next;
        let place = self.start(partition, Start { progress, keeps_unacked: false, missed: None });
        self.halt(place, State::Refused(next));
    }

    /// Forgets a partition that no longer exists, and returns its lane.
    pub fn abandon(&mut self, partition: &Partition) -> usize {
        let place = self.places[partition];
        self.held_bytes -= self.lanes[place].unacked.restart_at(0);
        self.halt(place, State::Gone);
        place
    }

    /// Whether a partition is acked up to where the task stops.
    pub fn is_complete(&self, partition: &Partition) -> bool {
        let lane = &self.lanes[self.places[partition]];
        lane.state_by_position() == State::Ended && lane.uncommitted() == 0
    }

    /// Whether the client may have fetched from a partition.
    pub fn has_read(&self, partition: &Partition) -> bool {
        self.has_fetched && self.places.contains_key(partition)
    }

    /// Notes where partitions end, and returns the lag. One that had caught up may have more by now, which
    /// a task that is held back would not see.
    pub fn compare(&mut self, ends: &BTreeMap<Partition, i64>) -> i64 {
        let mut lag = 0;
        for (place, lane) in self.lanes.iter_mut().enumerate() {
            let Some(&end) = ends.get(&lane.partition) else { continue };
            lag += (end - lane.unacked.position()).max(0);
            if lane.caught_up_at.take_if(|_| end > lane.unacked.next_offset()).is_some() {
                self.changed.push(place);
            }
        }
        lag
    }

    /// In an outage no partition is known to be idle. [`reconnect`](Self::reconnect) must follow.
    pub fn doubt_ends(&mut self) {
        self.lanes.iter_mut().for_each(|lane| lane.caught_up_at = None);
        self.changed.extend(0..self.lanes.len());
    }

    #[inline]
    pub fn next_change(&mut self) -> Option<(usize, Pace)> {
        self.changed.pop().map(|place| (place, self.lanes[place].pace()))
    }

    /// Fetches the partitions that wait for it, and paused ones that have room, but too little for an ack to restart them.
    pub fn resume(&mut self) -> Result<()> {
        for place in 0..self.lanes.len() {
            let lane = &mut self.lanes[place];
            lane.unacked.shrink();
            if lane.state == State::Waiting
                || (lane.state == State::Paused && lane.uncommitted() < self.max_uncommitted)
            {
                self.fetch(place)?;
            }
        }
        Ok(())
    }

    /// Replaces the client, and so all that it has fetched or got stuck on. [`resume`](Self::resume) follows.
    pub fn reconnect(&mut self) -> Result<()> {
        (self.fetcher, self.has_fetched) = (self.connection.open()?, false);
        for lane in self.lanes.iter_mut().filter(|lane| lane.state == State::Fetching) {
            lane.state = State::Waiting;
        }
        Ok(())
    }

    pub fn progress(&self) -> Progresses {
        let progress = |lane: &Lane| {
            let refused = if let State::Refused(offset) = lane.state { Some(offset) } else { None };
            let (next, moved) = (lane.unacked.position(), lane.moved.clone());
            (lane.partition.clone(), Progress { next, moved, end: lane.end, refused })
        };
        self.lanes.iter().filter(|lane| lane.state != State::Gone).map(progress).collect()
    }

    #[cold]
    fn fetch(&mut self, place: usize) -> Result<()> {
        self.has_fetched = true;
        let lane = &mut self.lanes[place];
        let started = self.fetcher.start(place, &lane.partition, lane.unacked.next_offset());
        lane.state = if started.is_ok() { State::Fetching } else { State::Waiting };
        started
    }

    #[cold]
    fn halt(&mut self, place: usize, state: State) {
        let earlier = std::mem::replace(&mut self.lanes[place].state, state);
        self.lanes[place].caught_up_at = None;
        self.changed.push(place);
        if earlier == State::Fetching {
            self.fetcher.stop(place);
        }
        let is_over = |state| usize::from(matches!(state, State::Ended | State::Gone));
        self.unended = self.unended + is_over(earlier) - is_over(state);
    }
}

impl Lane {
    fn pace(&self) -> Pace {
        match self.state {
            State::Ended | State::Gone => Pace::Ended,
            _ if self.caught_up_at == Some(self.unacked.next_offset()) => Pace::CaughtUp,
            _ => Pace::Behind,
        }
    }

    #[inline]
    fn uncommitted(&self) -> i64 {
        self.unacked.next_offset() - self.unacked.position()
    }

    #[inline]
    fn state_by_position(&self) -> State {
        if self.end.is_some_and(|end| self.unacked.next_offset() >= end) {
            State::Ended
        } else {
            State::Fetching
        }
    }

    /// Steps over offsets that hold no record, such as those of transaction markers, but not past the end.
    fn skip_to(&mut self, offset: i64) -> State {
        self.unacked.skip_to(self.end.map_or(offset, |end| offset.min(end)));
        self.state_by_position()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_tasks_of_a_worker_share_what_they_fetch_ahead() {
        assert_eq!([1, 16, 1000].map(|tasks| super::prefetch_kib(tasks) >> 10), [64, 4, 2]);
    }
}
