//! The records of one partition that have been read and not acked, and so the position that is safe to store.
//!
//! A task numbers its records as it reads them. They stay in their batch, until one fails or lags far behind the
//! others. That one is then copied out, so that it does not keep the whole batch in memory.

use std::collections::{BTreeMap, VecDeque};

use super::Batch;
use super::retry::History;

/// A batch is taken apart when no more than one of this many of its records is unacked.
const SPARSE: usize = 8;

/// What a [`SourceSpout`](super::SourceSpout) knows an emitted record by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RecordId {
    pub(super) number: u64,
    /// Its partition's index among the task's.
    pub(super) slot: usize,
}

pub struct Unacked<B> {
    /// In the order of their numbers.
    batches: VecDeque<OpenBatch<B>>,
    singles: BTreeMap<u64, Single<B>>,
}

struct OpenBatch<B> {
    first_number: u64,
    batch: B,
    is_open: Vec<bool>,
    open: usize,
}

/// A record that was copied out of its batch.
pub struct Single<B> {
    pub record: B,
    pub history: History,
}

/// How much a task has unacked.
#[derive(Default)]
pub struct Totals {
    pub records: usize,
    pub bytes: usize,
}

impl<B> Default for Unacked<B> {
    fn default() -> Self {
        Self { batches: VecDeque::new(), singles: BTreeMap::new() }
    }
}

impl<B: Batch> Unacked<B> {
    pub fn is_empty(&self) -> bool {
        self.batches.is_empty() && self.singles.is_empty()
    }

    /// Keeps a batch that is not empty, whose numbers are above all earlier ones.
    pub fn push(&mut self, first_number: u64, batch: B, totals: &mut Totals) {
        let open = batch.len();
        totals.records += open;
        totals.bytes += batch.bytes();
        self.batches.push_back(OpenBatch { first_number, batch, is_open: vec![true; open], open });
    }

    /// The newest batch, and the index there of one of its records.
    #[inline]
    pub fn newest(&self, number: u64) -> (&B, usize) {
        let newest = self.batches.back().expect("a record that has not been emitted has its batch");
        (&newest.batch, (number - newest.first_number) as usize)
    }

    /// The position of the first unacked record.
    pub fn first_position(&self) -> Option<B::Position> {
        let in_batch = self.batches.front().and_then(|first| {
            let index = first.is_open.iter().position(|&is_open| is_open)?;
            Some((first.first_number + index as u64, &first.batch, index))
        });
        let single = self.singles.first_key_value().map(|(&number, single)| (number, &single.record, 0));
        let (_, batch, index) = in_batch.into_iter().chain(single).min_by_key(|&(number, ..)| number)?;
        Some(batch.position(index))
    }

    /// Forgets a record, if it is still kept.
    #[inline]
    pub fn remove(&mut self, number: u64, totals: &mut Totals) {
        if let Some((batch, index)) = self.find(number) {
            self.close(batch, index, totals);
        } else if let Some(single) = self.singles.remove(&number) {
            totals.records -= 1;
            totals.bytes -= single.record.bytes();
        }
    }

    /// A record that is still kept, copied out of its batch if it was in one.
    pub fn single(&mut self, number: u64, totals: &mut Totals) -> Option<&mut Single<B>> {
        if let Some((batch, index)) = self.find(number) {
            let record = self.batches[batch].batch.slice(index..index + 1);
            totals.records += 1;
            totals.bytes += record.bytes();
            self.singles.insert(number, Single { record, history: History::default() });
            self.close(batch, index, totals);
        }
        self.singles.get_mut(&number)
    }

    /// Takes apart the batches that are mostly acked, but for the newest, which may not have been emitted yet.
    pub fn compact(&mut self, totals: &mut Totals) {
        let sparse = self.batches.iter().rev().skip(1).filter(|it| it.open * SPARSE <= it.is_open.len());
        let numbers = sparse.flat_map(|it| (it.first_number..).zip(&it.is_open).filter(|(_, open)| **open));
        for number in Vec::from_iter(numbers.map(|(number, _)| number)) {
            self.single(number, totals);
        }
    }

    pub fn clear(&mut self, totals: &mut Totals) {
        let batches = self.batches.drain(..).map(|it| (it.open, it.batch));
        let singles = std::mem::take(&mut self.singles).into_values().map(|it| (1, it.record));
        for (records, batch) in batches.chain(singles) {
            totals.records -= records;
            totals.bytes -= batch.bytes();
        }
    }

    /// The indexes of an open record's batch, and of the record in it.
    #[inline]
    fn find(&self, number: u64) -> Option<(usize, usize)> {
        // Acks come roughly in order, so most are for the first batch.
        let is_in_first = self.batches.get(1).is_none_or(|second| number < second.first_number);
        let batch =
            if is_in_first { 0 } else { self.batches.partition_point(|it| it.first_number <= number) - 1 };
        let found = self.batches.get(batch)?;
        let index = number.checked_sub(found.first_number)? as usize;
        found.is_open.get(index)?.then_some((batch, index))
    }

    #[inline]
    fn close(&mut self, batch: usize, index: usize, totals: &mut Totals) {
        let found = &mut self.batches[batch];
        found.is_open[index] = false;
        found.open -= 1;
        totals.records -= 1;
        if found.open == 0 {
            totals.bytes -= found.batch.bytes();
            self.batches.remove(batch);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::Tuples;

    #[test]
    fn it_agrees_with_a_plain_map_and_stays_small() {
        const RECORD: &str = "the same size each time";
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut unacked, mut totals) = (Unacked::<Tuples<u64>>::default(), Totals::default());
            let (mut positions, mut numbers, mut position) = (BTreeMap::new(), 0, 0);
            for _ in 0..1000 {
                // Mostly an open record, and sometimes one that was acked or forgotten.
                let open = random.choice(positions.keys()).copied().filter(|_| random.u8(..5) > 0);
                let number = open.unwrap_or_else(|| random.u64(..=numbers));
                match random.u8(..100) {
                    0..5 => {
                        let (mut batch, first) = (Tuples::new(position), numbers);
                        for _ in 0..random.usize(1..30) {
                            positions.insert(numbers, position);
                            (numbers, position) = (numbers + 1, position + random.u64(1..50));
                            batch.push((RECORD,), position).unwrap();
                        }
                        unacked.push(first, batch, &mut totals);
                    }
                    5..88 => {
                        unacked.remove(number, &mut totals);
                        positions.remove(&number);
                    }
                    88..96 => {
                        let kept = unacked.single(number, &mut totals).map(|it| it.record.position(0));
                        assert_eq!(kept.as_ref(), positions.get(&number), "seed {seed}");
                    }
                    96..99 => {
                        unacked.compact(&mut totals);
                        let most_bytes = (SPARSE * positions.len() + 30) * 2 * RECORD.len();
                        assert!(totals.bytes <= most_bytes, "seed {seed}");
                    }
                    _ => {
                        unacked.clear(&mut totals);
                        positions.clear();
                    }
                }
                assert_eq!(unacked.first_position().as_ref(), positions.values().next(), "seed {seed}");
                assert_eq!((totals.records, totals.bytes == 0), (positions.len(), positions.is_empty()));
            }
        }
    }
}
