//! One task's partitions: how far each has been read, and what it has unacked.

use std::collections::BTreeMap;
use std::ops::Range;
use std::task::Waker;
use std::time::Instant;

use anyhow::Error;
use gale_engine::{OriginRange, Partition as Status, SpoutCollector};

use super::positions::task_of;
use super::unacked::{RecordId, Totals, Unacked};
use super::{Batch, Position, Source};

/// The partitions that one task of a [`Source`] reads. Most sources only [`add`](Self::add) to it.
pub struct Partitions<S: Source> {
    slots: BTreeMap<S::Partition, usize>,
    /// By slot. A removed partition keeps its slot until its records are acked.
    pub(super) entries: Vec<Entry<S>>,
    free_slots: Vec<usize>,
    /// This task's index, and how many there are.
    task: (usize, usize),
    /// The slot that was read last.
    turn: usize,
    next_id: u64,
    next_number: u64,
    /// How many partitions have not ended.
    pub(super) unended: usize,
    /// The slots whose status the engine has yet to hear.
    changed: Vec<usize>,
    pub(super) totals: Totals,
    errors: Vec<Error>,
    losses: Vec<String>,
    waker: Waker,
}

pub(super) struct Entry<S: Source> {
    pub name: S::Partition,
    /// The partition's id in the engine.
    pub id: u64,
    /// Where the next read starts.
    pub position: Position<S>,
    status: Status,
    /// The numbers of the newest batch's records that have yet to be emitted.
    pub unemitted: Range<u64>,
    pub unacked: Unacked<S::Batch>,
    /// The partition is not read before this time.
    pub rests_until: Option<Instant>,
    pub is_failing: bool,
    /// The offsets that were last announced to the workers.
    pub origins: Option<OriginRange>,
    is_removed: bool,
}

impl<S: Source> Entry<S> {
    /// Whether the pause after a failed read is still running.
    pub fn is_backing_off(&self) -> bool {
        self.is_failing && self.rests_until.is_some_and(|time| Instant::now() < time)
    }
}

impl<S: Source> Partitions<S> {
    /// An empty table for the task with this index, out of so many.
    #[doc(hidden)]
    pub fn new(task: (usize, usize), waker: Waker) -> Self {
        Self {
            slots: BTreeMap::new(),
            entries: Vec::new(),
            free_slots: Vec::new(),
            task,
            turn: 0,
            next_id: 0,
            next_number: 0,
            unended: 0,
            changed: Vec::new(),
            totals: Totals::default(),
            errors: Vec::new(),
            losses: Vec::new(),
            waker,
        }
    }

    /// Names a partition, and where it starts unless a position is stored for it. Each partition goes to one task,
    /// and one that is known already is left as it is.
    pub fn add(&mut self, partition: S::Partition, start: Position<S>) {
        if !self.contains(&partition) && task_of(&partition.to_string(), self.task.1) == self.task.0 {
            self.seek(partition, start);
        }
    }

    /// Has this task read a partition from a position, and forget what it has unacked there.
    pub fn seek(&mut self, partition: S::Partition, position: Position<S>) {
        let slot = match self.slots.get(&partition) {
            Some(&slot) => slot,
            None => self.new_slot(partition, position.clone()),
        };
        let entry = &mut self.entries[slot];
        entry.unacked.clear(&mut self.totals);
        (entry.position, entry.unemitted, entry.rests_until) = (position, 0..0, None);
        self.set_status_of(slot, Status::Behind);
    }

    /// Moves a partition on, past positions that hold no record.
    pub fn skip_to(&mut self, partition: &S::Partition, position: Position<S>) {
        self.entries[self.slots[partition]].position = position;
    }

    /// Stops reading a partition, and forgets its position. What it has unacked is still replayed.
    pub fn remove(&mut self, partition: &S::Partition) {
        if let Some(slot) = self.slots.remove(partition) {
            self.set_status_of(slot, Status::Ended);
            self.entries[slot].is_removed = true;
        }
    }

    /// Says how a partition stands, where that is known without a read.
    pub fn set_status(&mut self, partition: &S::Partition, status: Status) {
        self.set_status_of(self.slots[partition], status);
    }

    /// Whether this task has a partition. The methods that take one by reference panic on any other.
    pub fn contains(&self, partition: &S::Partition) -> bool {
        self.slots.contains_key(partition)
    }

    /// This task's partitions, in order.
    pub fn names(&self) -> impl Iterator<Item = &S::Partition> {
        self.slots.keys()
    }

    /// Where the next read starts.
    pub fn position(&self, partition: &S::Partition) -> &Position<S> {
        &self.entries[self.slots[partition]].position
    }

    /// Where to go on after a restart: at the first record that is not acked, or with checkpoints not emitted.
    pub fn safe_position(&self, partition: &S::Partition) -> Position<S> {
        let entry = &self.entries[self.slots[partition]];
        entry.unacked.first_position().unwrap_or_else(|| entry.position.clone())
    }

    /// Whether all that was read from a partition is acked.
    pub fn is_settled(&self, partition: &S::Partition) -> bool {
        self.slots.get(partition).is_none_or(|&slot| self.entries[slot].unacked.is_empty())
    }

    /// The next partition, in rotation, that may have records.
    pub fn next_in_turn(&mut self) -> Option<S::Partition> {
        let (now, count) = (Instant::now(), self.entries.len());
        self.turn = (1..=count).map(|step| (self.turn + step) % count).find(|&slot| {
            let Entry { status, unemitted, rests_until, .. } = &self.entries[slot];
            *status != Status::Ended && unemitted.is_empty() && rests_until.is_none_or(|time| time <= now)
        })?;
        Some(self.entries[self.turn].name.clone())
    }

    /// Records an error of the spout.
    pub fn report_error(&mut self, error: Error) {
        self.errors.push(error);
    }

    /// Records as an error that input was lost, so that a finished job says its results may be incomplete.
    pub fn report_loss(&mut self, reason: String) {
        self.errors.push(Error::msg(reason.clone()));
        self.losses.push(reason);
    }

    /// What another thread can use to have the source listed and read at once.
    pub fn waker(&self) -> Waker {
        self.waker.clone()
    }

    pub(super) fn slot(&self, partition: &S::Partition) -> Option<usize> {
        self.slots.get(partition).copied()
    }

    /// Takes in a batch that was read, whose records are then to be emitted.
    pub(super) fn push(&mut self, slot: usize, batch: S::Batch) {
        let (entry, first) = (&mut self.entries[slot], self.next_number);
        self.next_number += batch.len() as u64;
        (entry.position, entry.unemitted) = (batch.position(batch.len()), first..self.next_number);
        if !batch.is_empty() {
            entry.unacked.push(first, batch, &mut self.totals);
        }
        if entry.status == Status::CaughtUp {
            entry.status = Status::Behind;
        }
        self.changed.push(slot);
    }

    /// Forgets a record. Numbers are never used again, so the id of one that a seek has left behind matches nothing.
    #[inline]
    pub(super) fn settle(&mut self, id: RecordId) {
        self.entries[id.slot].unacked.remove(id.number, &mut self.totals);
    }

    /// Frees the memory of mostly acked batches, and the slots of partitions that are over.
    pub(super) fn compact(&mut self) {
        for (slot, entry) in self.entries.iter_mut().enumerate() {
            entry.unacked.compact(&mut self.totals);
            if entry.is_removed && entry.unacked.is_empty() && !self.changed.contains(&slot) {
                entry.is_removed = false;
                self.free_slots.push(slot);
            }
        }
    }

    pub(super) fn set_status_of(&mut self, slot: usize, status: Status) {
        let earlier = std::mem::replace(&mut self.entries[slot].status, status);
        if earlier != status {
            self.unended =
                self.unended + usize::from(earlier == Status::Ended) - usize::from(status == Status::Ended);
            self.changed.push(slot);
        }
    }

    /// Passes on what the source has reported, and how the partitions stand.
    pub(super) fn publish(&mut self, out: &mut SpoutCollector<RecordId>) {
        self.errors.drain(..).for_each(|error| out.report_error(error));
        self.losses.drain(..).for_each(|loss| out.report_loss(loss));
        // Those that are behind come first, or the watermark could pass their records.
        self.changed.sort_unstable_by_key(|&slot| (self.entries[slot].status != Status::Behind, slot));
        self.changed.dedup();
        self.changed.retain(|&slot| {
            let Entry { id, status, ref unemitted, .. } = self.entries[slot];
            out.partition(id, if unemitted.is_empty() { status } else { Status::Behind });
            !unemitted.is_empty()
        });
    }

    fn new_slot(&mut self, name: S::Partition, position: Position<S>) -> usize {
        let slot = self.free_slots.pop().unwrap_or(self.entries.len());
        self.slots.insert(name.clone(), slot);
        self.next_id += 1;
        let entry = Entry {
            name,
            id: self.next_id,
            position,
            status: Status::Ended,
            unemitted: 0..0,
            unacked: Unacked::default(),
            rests_until: None,
            is_failing: false,
            origins: None,
            is_removed: false,
        };
        match self.entries.get_mut(slot) {
            Some(free) => *free = entry,
            None => self.entries.push(entry),
        }
        slot
    }
}
