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

/// Most keys are short, and are compared here without a look at their row.
struct Slot {
    head: [u8; HEAD_BYTES],
    number: u32,
}

const HEAD_BYTES: usize = 12;

impl Keys {
    #[inline]
    pub fn number(&mut self, key: Row) -> usize {
        self.find(key).unwrap_or_else(|| self.add(key))
    }

    fn add(&mut self, key: Row) -> usize {
        let (Self { table, hasher, rows }, bytes) = (self, key.as_bytes());
        let slot = Slot { head: head(bytes), number: rows.len() as u32 };
        table.insert_unique(hasher.hash_one(bytes), slot, |slot| {
            hasher.hash_one(rows.at(slot.number as usize).as_bytes())
        });
        rows.push(key);
        rows.len() - 1
    }

    #[inline]
    pub fn find(&self, key: Row) -> Option<usize> {
        let (bytes, head) = (key.as_bytes(), head(key.as_bytes()));
        let is_same = |slot: &Slot| {
            slot.head == head
                && (bytes.len() < HEAD_BYTES || self.rows.at(slot.number as usize).as_bytes() == bytes)
        };
        self.table.find(self.hasher.hash_one(bytes), is_same).map(|slot| slot.number as usize)
    }
}

/// The first bytes and the length, since a map's key may be the start of another that has more values.
#[inline]
fn head(bytes: &[u8]) -> [u8; HEAD_BYTES] {
    let (mut head, length) = ([0; HEAD_BYTES], bytes.len().min(HEAD_BYTES - 1));
    head[..length].copy_from_slice(&bytes[..length]);
    head[HEAD_BYTES - 1] = bytes.len().min(HEAD_BYTES) as u8;
    head
}

/// The element for a key's number, which is at most one past the end.
#[inline]
pub fn of_key<T>(by_key: &mut Vec<T>, number: usize, new: impl FnOnce() -> T) -> &mut T {
    if number == by_key.len() {
        by_key.push(new());
    }
    &mut by_key[number]
}
