//! A task's partitions: which are being fetched, and how far each may go.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use gale_engine::Partition as Status;

use super::offset_manager::Progresses;
use super::positions::{Progress, Start};
use super::source::KafkaSource;
use crate::consumer::{Consumer, Event, Records};
use crate::topics::Partition;

/// The driver's table, which has each partition by its index in the consumer.
type Partitions = gale_kit::source::Partitions<KafkaSource>;

pub struct Assignment {
    pub consumer: Consumer,
    assigned: Vec<Assigned>,
    max_uncommitted: i64,
    /// The indexes of the partitions that have been paused.
    paused: Vec<usize>,
    /// Whether this client has been started on any partition.
    has_fetched: bool,
}

#[derive(Clone, Default)]
struct Assigned {
    state: State,
    moved: Option<String>,
    end: Option<i64>,
    topic_id: Option<String>,
    epoch: Option<i32>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    Fetching,
    /// Too far ahead of its first unacked record, or blocked by a bad one.
    Paused,
    /// It is started after the next round.
    #[default]
    Waiting,
    /// The broker lacks this offset, or has yet to be asked for it.
    Refused(i64),
    Ended,
    Gone,
}

impl Assignment {
    pub fn new(consumer: Consumer, max_uncommitted: u32) -> Self {
        let (assigned, paused) = (Vec::new(), Vec::new());
        Self { consumer, assigned, max_uncommitted: max_uncommitted.into(), paused, has_fetched: false }
    }

    /// The next records that may be emitted, and their partition's index.
    pub fn poll(&mut self, partitions: &mut Partitions) -> Result<Option<(usize, Records)>> {
        for index in std::mem::take(&mut self.paused) {
            // One that cannot be started waits for the next round, which reports why.
            if self.may_resume(index, self.max_uncommitted / 2, partitions) {
                _ = self.fetch(index, partitions);
            } else if self.assigned[index].state == State::Paused {
                self.paused.push(index);
            }
        }
        while let Some((index, event)) = self.consumer.poll() {
            match event {
                Event::Records(records) => return Ok(Some((index, self.admit(index, records, partitions)))),
                Event::End(offset) => {
                    partitions.set_status(&index, Status::CaughtUp);
                    self.skip_to(index, offset, partitions);
                }
                Event::OutOfRange(offset) => {
                    let offset = if offset < 0 { *partitions.position(&index) } else { offset };
                    self.assigned[index].epoch = None;
                    self.halt(index, State::Refused(offset), partitions);
                }
                Event::Truncated(offset) => {
                    let (partition, last) = (self.consumer.partition(index), partitions.position(&index) - 1);
                    if offset <= last {
                        partitions.report_error(anyhow!(
                            "Kafka has lost the offsets {offset} to {last} of {partition}, which were read; the records \
                             that now have them are read too"
                        ));
                    }
                    self.assigned[index].epoch = None;
                    self.halt(
                        index,
                        State::Refused(offset.min(partitions.safe_position(&index))),
                        partitions,
                    );
                }
                Event::Error(reason) => {
                    self.halt(index, State::Waiting, partitions);
                    return Err(anyhow!("cannot read {}: {reason}", self.consumer.partition(index)));
                }
            }
        }
        Ok(None)
    }

    /// Cuts records at the partition's end, or at its limit of uncommitted offsets, and then stops fetching it.
    fn admit(&mut self, index: usize, mut records: Records, partitions: &mut Partitions) -> Records {
        self.assigned[index].epoch = Some(records.epoch).filter(|&epoch| epoch >= 0);
        let end = self.assigned[index].end.unwrap_or(i64::MAX);
        // A gap between offsets may be wider than the limit.
        let limit =
            (partitions.safe_position(&index) + self.max_uncommitted).max(records.offset(0) + 1).min(end);
        if records.next >= limit {
            records = records.slice(0..records.count_before(limit));
            records.next = limit;
            self.halt(index, if limit == end { State::Ended } else { State::Paused }, partitions);
        }
        records
    }

    /// Steps over offsets that hold no record, such as those of transaction markers, but not past the end.
    fn skip_to(&mut self, index: usize, offset: i64, partitions: &mut Partitions) {
        let end = self.assigned[index].end.unwrap_or(i64::MAX);
        let position = offset.min(end).max(*partitions.position(&index));
        partitions.skip_to(&index, position);
        if position >= end {
            self.halt(index, State::Ended, partitions);
        }
    }

    /// Positions a partition. [`resume`](Self::resume) then fetches it.
    pub fn start(&mut self, partition: &Partition, start: Start, partitions: &mut Partitions) -> usize {
        let (index, Progress { next, moved, end, topic_id, epoch, .. }) =
            (self.consumer.index(partition), start.progress);
        self.assigned.resize(self.assigned.len().max(index + 1), Assigned::default());
        self.assigned[index] = Assigned { state: State::Waiting, moved, end, topic_id, epoch };
        if !start.keeps_unacked || !partitions.contains(&index) {
            partitions.seek(index, next);
        }
        self.halt(index, State::Waiting, partitions);
        self.skip_to(index, next, partitions);
        index
    }

    /// Puts a partition where a checkpoint left it. The next round checks that offset, and looks for a move.
    pub fn restore(&mut self, partition: &Partition, progress: Progress, partitions: &mut Partitions) {
        let next = progress.next;
        let index = self.start(partition, Start { progress, ..Start::default() }, partitions);
        self.halt(index, State::Refused(next), partitions);
    }

    /// Forgets a partition that no longer exists, and says whether it was acked up to where the task stops.
    pub fn abandon(&mut self, partition: &Partition, partitions: &mut Partitions) -> bool {
        let index = self.consumer.index(partition);
        let was_complete =
            self.assigned[index].end.is_some_and(|end| partitions.safe_position(&index) >= end);
        partitions.seek(index, 0);
        self.halt(index, State::Gone, partitions);
        was_complete
    }

    /// Whether the client may have fetched from a partition.
    pub fn has_read(&self, partition: &Partition) -> bool {
        self.has_fetched && self.consumer.find(partition).is_some()
    }

    /// Notes where partitions end, and returns the lag. One that had caught up may have more by now, which
    /// a task that is held back would not see.
    pub fn compare(&self, ends: &BTreeMap<Partition, i64>, partitions: &mut Partitions) -> i64 {
        let known = ends.iter().filter_map(|(partition, &end)| Some((self.consumer.find(partition)?, end)));
        let lags = known.map(|(index, end)| {
            if self.assigned[index].state == State::Fetching && end > *partitions.position(&index) {
                partitions.set_status(&index, Status::Behind);
            }
            (end - partitions.safe_position(&index)).max(0)
        });
        lags.sum()
    }

    /// In an outage no partition is known to be idle. [`reconnect`](Self::reconnect) must follow.
    pub fn doubt_ends(&self, partitions: &mut Partitions) {
        let fetching =
            (0..self.assigned.len()).filter(|&index| self.assigned[index].state == State::Fetching);
        fetching.for_each(|index| partitions.set_status(&index, Status::Behind));
    }

    /// Fetches the partitions that wait for it, and paused ones that have any room.
    pub fn resume(&mut self, partitions: &Partitions) -> Result<()> {
        for index in 0..self.assigned.len() {
            if self.assigned[index].state == State::Waiting
                || self.may_resume(index, self.max_uncommitted - 1, partitions)
            {
                self.fetch(index, partitions)?;
            }
        }
        Ok(())
    }

    /// Replaces the client. [`resume`](Self::resume) follows.
    pub fn reconnect(&mut self) -> Result<()> {
        self.consumer.reconnect()?;
        self.has_fetched = false;
        for assigned in self.assigned.iter_mut().filter(|it| it.state == State::Fetching) {
            assigned.state = State::Waiting;
        }
        Ok(())
    }

    pub fn progress(&self, partitions: &Partitions) -> Progresses {
        let present = self.assigned.iter().enumerate().filter(|(_, assigned)| assigned.state != State::Gone);
        let progress = present.map(|(index, Assigned { state, moved, end, topic_id, epoch })| {
            let refused = if let State::Refused(offset) = *state { Some(offset) } else { None };
            let progress = Progress {
                next: partitions.safe_position(&index),
                moved: moved.clone(),
                end: *end,
                refused,
                topic_id: topic_id.clone(),
                epoch: *epoch,
            };
            (self.consumer.partition(index).clone(), progress)
        });
        progress.collect()
    }

    fn may_resume(&self, index: usize, most_uncommitted: i64, partitions: &Partitions) -> bool {
        self.assigned[index].state == State::Paused
            && partitions.position(&index) - partitions.safe_position(&index) <= most_uncommitted
    }

    fn fetch(&mut self, index: usize, partitions: &Partitions) -> Result<()> {
        self.has_fetched = true;
        let started = self.consumer.start(index, *partitions.position(&index), self.assigned[index].epoch);
        self.assigned[index].state = if started.is_ok() { State::Fetching } else { State::Waiting };
        started
    }

    fn halt(&mut self, index: usize, state: State, partitions: &mut Partitions) {
        self.consumer.stop(index);
        self.assigned[index].state = state;
        if state == State::Paused && !self.paused.contains(&index) {
            self.paused.push(index);
        }
        let is_over = matches!(state, State::Ended | State::Gone);
        partitions.set_status(&index, if is_over { Status::Ended } else { Status::Behind });
    }
}
