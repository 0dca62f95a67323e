//! Picks fields out of tuples, and numbers the distinct keys of a batch.

use std::hash::BuildHasher;

use anyhow::Context;
use foldhash::fast::RandomState;
use gale_engine::Result;
use gale_model::value::{Row, RowWriter, Rows};
use hashbrown::HashTable;

/// Some of a stream's fields, by position.
#[derive(Clone)]
pub struct Picker {
    positions: Vec<usize>,
    scratch: Vec<u8>,
}

impl Picker {
    pub fn new(positions: impl IntoIterator<Item = usize>) -> Self {
        Self { positions: positions.into_iter().collect(), scratch: Vec::new() }
    }

    pub fn width(&self) -> usize {
        self.positions.len()
    }

    #[inline]
    pub fn pick<'a>(&'a mut self, row: Row<'a>) -> Result<Row<'a>> {
        let only = |position| row.only(position).context("a tuple has too few values");
        if let [position] = self.positions[..] {
            return only(position);
        }
        let mut writer = RowWriter::new(&mut self.scratch);
        for &position in &self.positions {
            writer = writer.extend(only(position)?);
        }
        Ok(writer.finish()?)
    }
}

/// Distinct keys, numbered from 0 in order of first sight.
#[derive(Default)]
pub struct Keys {
    table: HashTable<Slot>,
    hasher: RandomState,
    pub rows: Rows,
}

struct Slot {
    head: Head,
    number: u32,
}

/// A short key's bytes and length, so that it is compared without a look at its row; or else a long key's hash.
#[derive(Clone, Copy, PartialEq, Hash)]
#[repr(Rust, packed(4))]
struct Head(u64, u32);

const SHORT_KEY_BYTES: usize = 11;

impl Keys {
    #[inline(always)]
    pub fn number(&mut self, key: Row) -> usize {
        let head = self.head(key.as_bytes());
        self.find_by(head, key).unwrap_or_else(|| self.add(head, key))
    }

    #[inline]
    pub fn find(&self, key: Row) -> Option<usize> {
        self.find_by(self.head(key.as_bytes()), key)
    }

    fn add(&mut self, head: Head, key: Row) -> usize {
        let Self { table, hasher, rows } = self;
        let number = rows.len();
        table.insert_unique(hasher.hash_one(head), Slot { head, number: number as u32 }, |slot| {
            hasher.hash_one(slot.head)
        });
        rows.push(key);
        number
    }

    #[inline(always)]
    fn find_by(&self, head: Head, key: Row) -> Option<usize> {
        let is_short = key.as_bytes().len() <= SHORT_KEY_BYTES;
        let is_same =
            |slot: &Slot| slot.head == head && (is_short || self.rows.at(slot.number as usize) == key);
        self.table.find(self.hasher.hash_one(head), is_same).map(|slot| slot.number as usize)
    }

    /// Reads a short key in overlapping words. Copying it to a buffer first would stall the comparison that follows.
    #[inline(always)]
    fn head(&self, bytes: &[u8]) -> Head {
        let (length, word) = (bytes.len(), |bytes: &[u8; 4]| u64::from(u32::from_le_bytes(*bytes)));
        let (start, end) = match (bytes.first_chunk(), bytes.first_chunk().zip(bytes.last_chunk())) {
            _ if length > SHORT_KEY_BYTES => return Head(self.hasher.hash_one(bytes), u32::MAX),
            (Some(eight), Some((_, last))) => (u64::from_le_bytes(*eight), u32::from_le_bytes(*last) >> 8),
            (_, Some((first, last))) => (word(first) | word(last) << 32, 0),
            _ => (bytes.iter().fold(0, |all, &byte| all << 8 | u64::from(byte)), 0),
        };
        Head(start, end << 8 | length as u32)
    }
}

/// The element for a key's number, which is at most one past the end.
#[inline]
pub fn of_key<T>(by_key: &mut Vec<T>, number: usize, new: impl FnOnce() -> T) -> &mut T {
    if number == by_key.len() {
        by_key.push(new());
    }
    &mut by_key[number]
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use gale_model::value::Values;

    use super::*;

    #[test]
    fn keys_of_every_length_are_told_apart_by_every_byte() {
        let (mut random, mut keys, mut expected) =
            (fastrand::Rng::with_seed(1), Keys::default(), HashMap::new());
        for round in 0..50_000 {
            let text =
                |_| String::from_iter((0..random.usize(..8)).map(|_| ['\0', 'a'][random.usize(..8) / 7]));
            let values = Vec::from_iter((0..round % 3).map(text));
            let (next, number) = (expected.len(), keys.number(values.to_row(&mut Vec::new()).unwrap()));
            assert_eq!(number, *expected.entry(values).or_insert(next));
        }
        assert!(expected.len() > 1000);
    }
}
