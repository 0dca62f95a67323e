//! Rows that wait for a time and are then read together. They are only ever appended, so one costs no lookup by
//! key, and a checkpoint copies the new ones as they lie.

use std::collections::BTreeMap;

use anyhow::ensure;
use gale_model::value::Row;

use super::encoding::{Reader, Writer};
use super::key::Key;
use super::table::{LastSnapshot, Table};
use crate::Result;

const KIND: &str = "backlog";

/// Rows by the time at which they are due. Each survives crashes, and follows its key to another task.
///
/// It is a field of a bolt, which names it with [`States::keep_backlog`](crate::States::keep_backlog).
#[derive(Default)]
pub struct Backlog {
    buckets: BTreeMap<i64, RowBucket>,
    /// The due times of stored buckets that have been taken since the last snapshot.
    taken: Vec<i64>,
    last_snapshot: LastSnapshot,
}

/// The rows that are due at one time.
#[derive(Default)]
pub struct RowBucket {
    due: i64,
    rows: Writer,
    count: usize,
    /// The bytes and rows that are stored. While restoring, those that came from other tasks than the present one.
    settled: (usize, usize),
}

/// A row in a [`Backlog`].
#[derive(Clone, Copy)]
pub struct BacklogRow<'a> {
    /// The [values](Key::values) of its key, which decide which task has it.
    pub key: Row<'a>,
    /// A time of its own, which takes least room if it is shortly before the row is due.
    pub time: i64,
    /// Its values.
    pub row: Row<'a>,
}

impl Backlog {
    /// Adds a row, and says whether it is the first that is due then.
    #[inline]
    pub fn push(&mut self, due: i64, entry: &BacklogRow) -> bool {
        let bucket = self.buckets.entry(due).or_insert_with(|| RowBucket { due, ..RowBucket::default() });
        bucket.rows.number(due.wrapping_sub(entry.time) as u64);
        for row in [entry.key, entry.row] {
            bucket.rows.number(row.len() as u64);
            bucket.rows.run(row.as_bytes());
        }
        bucket.count += 1;
        bucket.count == 1
    }

    /// Takes out the rows that are due at exactly this time.
    pub fn take(&mut self, due: i64) -> RowBucket {
        let bucket = self.buckets.remove(&due).unwrap_or_default();
        self.taken.extend((bucket.settled.1 > 0).then_some(due));
        bucket
    }

    /// The buckets, earliest first.
    pub fn buckets(&self) -> impl Iterator<Item = &RowBucket> {
        self.buckets.values()
    }
}

impl RowBucket {
    /// When its rows are due.
    pub fn due(&self) -> i64 {
        self.due
    }

    /// How many rows it has.
    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// The rows, in the order in which they came.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = BacklogRow<'_>> {
        let mut from = Reader::new(&self.rows.bytes);
        (0..self.count).map(move |_| read_entry(self.due, &mut from).expect("`push` wrote it"))
    }
}

#[inline(always)]
fn read_entry<'a>(due: i64, from: &mut Reader<'a>) -> Result<BacklogRow<'a>> {
    Ok(BacklogRow {
        time: due.wrapping_sub(from.number()? as i64),
        key: read_row(from)?,
        row: read_row(from)?,
    })
}

#[inline(always)]
fn read_row<'a>(from: &mut Reader<'a>) -> Result<Row<'a>> {
    let count = from.number()? as usize;
    Ok(Row::parse(from.run()?, count)?)
}

/// Its kind; whether it is whole; the times of the buckets that are gone; and for each bucket that has grown, its
/// time and its new rows.
impl Table for Backlog {
    fn keys(&self) -> usize {
        self.buckets().map(RowBucket::len).sum()
    }

    fn prepare_to_write(&mut self) -> bool {
        !self.taken.is_empty() || self.buckets().any(|bucket| bucket.count > bucket.settled.1)
    }

    fn last_snapshot(&mut self) -> &mut LastSnapshot {
        &mut self.last_snapshot
    }

    fn write(&mut self, is_whole: bool, out: &mut Writer) -> Result<bool> {
        out.run(KIND.as_bytes());
        out.number(is_whole.into());
        let taken = if is_whole { &[][..] } else { &self.taken };
        out.number(taken.len() as u64);
        taken.iter().for_each(|&due| out.number(due as u64));
        self.taken.clear();
        for bucket in self.buckets.values_mut() {
            let start = if is_whole { 0 } else { bucket.settled.0 };
            bucket.settled = (bucket.rows.bytes.len(), bucket.count);
            if start < bucket.settled.0 {
                out.number(bucket.due as u64);
                out.run(&bucket.rows.bytes[start..]);
            }
        }
        Ok(false)
    }

    fn read(&mut self, from: &mut Reader, wanted: Option<&dyn Fn(&Key) -> bool>) -> Result<()> {
        let kind = String::from_utf8_lossy(from.run()?);
        ensure!(kind == KIND, "it was stored as a {kind}, and is now a {KIND}");
        // A whole snapshot starts another task's chain, which must not take out what earlier ones have left.
        if from.number()? == 1 {
            self.buckets
                .values_mut()
                .for_each(|bucket| bucket.settled = (bucket.rows.bytes.len(), bucket.count));
        }
        for _ in 0..from.number()? {
            if let Some(bucket) = self.buckets.get_mut(&(from.number()? as i64)) {
                bucket.rows.bytes.truncate(bucket.settled.0);
                bucket.count = bucket.settled.1;
            }
        }
        self.buckets.retain(|_, bucket| !bucket.is_empty());
        while !from.rest.is_empty() {
            let (due, mut rows) = (from.number()? as i64, Reader::new(from.run()?));
            while !rows.rest.is_empty() {
                let entry = read_entry(due, &mut rows)?;
                if wanted.is_none_or(|wanted| wanted(&Key::borrowed(entry.key.as_bytes()))) {
                    let canonical = Key::borrowed(entry.key.as_bytes()).canonical();
                    self.push(
                        due,
                        &BacklogRow { key: canonical.as_ref().map_or(entry.key, Key::values), ..entry },
                    );
                }
            }
        }
        Ok(())
    }
}
