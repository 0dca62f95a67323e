//! A join by windows. Tuples are buffered by the end of their next window, and matched by a hash table when it closes.

use anyhow::Result;
use foldhash::{HashMap, HashMapExt};
use gale_engine::{Backlog, BacklogRow, RowBucket, States};
use gale_model::value::Row;

use super::select::Output;
use super::{Side, can_match};

/// The buffered tuples of the left side and of the right.
#[derive(Default)]
pub struct WindowBuffers([Backlog; 2]);

impl WindowBuffers {
    pub fn keep(&mut self, states: &mut States) {
        let [left, right] = &mut self.0;
        states.keep_backlog("join-left", left).keep_backlog("join-right", right);
    }

    pub fn all(&self) -> impl Iterator<Item = &RowBucket> {
        self.0.iter().flat_map(Backlog::buckets)
    }

    /// The end of the first window that has tuples waiting.
    pub fn next_end(&self) -> Option<i64> {
        self.0.iter().filter_map(|side| side.buckets().next()).map(RowBucket::due).min()
    }

    /// Buffers a tuple, and says whether it is its side's first in the window that ends at `end`.
    #[inline]
    pub fn add(&mut self, side: Side, end: i64, tuple: &BacklogRow) -> bool {
        self.0[side as usize].push(end, tuple)
    }

    /// Emits a window's results, and keeps the tuples that are also in a later one.
    pub fn close(&mut self, end: i64, (length, slide): (i64, i64), output: &mut Output) -> Result<()> {
        let (buckets, start) = (self.0.each_mut().map(|side| side.take(end)), end - length);
        join(&buckets, start, end, output)?;
        for (side, bucket) in self.0.iter_mut().zip(&buckets).filter(|_| slide < length) {
            for tuple in bucket.iter().filter(|tuple| tuple.time >= start + slide) {
                side.push(end + slide, &tuple);
            }
        }
        Ok(())
    }
}

/// A tuple of the smaller side, from which the hash table is built.
struct BuildRow<'a> {
    row: Row<'a>,
    /// The index of the previous tuple with the same key.
    earlier: Option<u32>,
    is_paired: bool,
}

fn join(buckets: &[RowBucket; 2], start: i64, end: i64, output: &mut Output) -> Result<()> {
    let (times, keeps) = ([start, end, end - 1], output.keeps);
    // A slide that is longer than the windows leaves gaps between them.
    let inside = |side: Side| buckets[side as usize].iter().filter(|tuple| tuple.time >= start);
    let smaller = Side::from(buckets[1].len() <= buckets[0].len());
    let (larger, count) = (smaller.other(), buckets[smaller as usize].len());

    let mut build_rows = Vec::with_capacity(count);
    let mut latest = HashMap::<&[u8], u32>::with_capacity(count);
    for tuple in inside(smaller) {
        let index = u32::try_from(build_rows.len())?;
        let earlier = if can_match(tuple.key) { latest.insert(tuple.key.as_bytes(), index) } else { None };
        build_rows.push(BuildRow { row: tuple.row, earlier, is_paired: false });
    }
    for tuple in inside(larger) {
        let mut next = latest.get(tuple.key.as_bytes()).copied();
        if next.is_none() && keeps[larger as usize] {
            output.emit(larger.order(tuple.row, Row::default()), &times)?;
        }
        while let Some(built) = next.map(|index| &mut build_rows[index as usize]) {
            output.emit(larger.order(tuple.row, built.row), &times)?;
            (built.is_paired, next) = (true, built.earlier);
        }
    }
    let mut alone = build_rows.iter().filter(|built| keeps[smaller as usize] && !built.is_paired);
    alone.try_for_each(|built| output.emit(smaller.order(built.row, Row::default()), &times))
}
