//! Moves one key's windows on through time.

use anyhow::Result;
use gale_model::value::RowWriter;
use serde::{Deserialize, Serialize};

use super::assigner::{Rule, pane};
use super::{Assigner, next_multiple};

/// The time to advance to when no more input will come.
pub const END_OF_INPUT: i64 = i64::MAX;

/// The times that a waiting tuple or pane stands for, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct Span {
    /// The earliest.
    pub first: i64,
    /// The latest.
    pub last: i64,
}

stored_as_list!(Span: first, last);

impl Span {
    /// The span of one tuple.
    pub fn at(time: i64) -> Self {
        Self { first: time, last: time }
    }
}

/// Holds one key's tuples, or what is left of them.
pub trait Store {
    /// The earliest tuple or pane that has yet to be admitted. Of equal times, it is the first to have come.
    fn first_waiting(&self) -> Option<Span>;

    /// Moves the first waiting tuple or pane into the window. Positions never fall.
    fn admit(&mut self, position: i64) -> Result<()>;

    /// Takes out of the window what lies before a position. The last `fresh` admissions have been in no window.
    fn evict(&mut self, before: i64, fresh: usize) -> Result<()>;
}

/// Where a window lies in time, in milliseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bounds {
    /// Its first millisecond, unless its length is a count.
    pub start: Option<i64>,
    /// The millisecond after its last.
    pub end: i64,
    /// The event time of its results: its last millisecond, but never behind a watermark that was passed on.
    pub time: i64,
}

impl Bounds {
    /// The names of the three in a tuple.
    pub const FIELDS: [&str; 3] = ["window_start", "window_end", "window_time"];

    /// Appends them to a row, in that order.
    pub fn write(self, row: RowWriter<'_>) -> Result<RowWriter<'_>> {
        Ok(row.push(&self.start)?.push(&self.end)?.push(&self.time)?)
    }
}

/// A window that has closed. The store holds just its tuples meanwhile.
#[derive(Clone, Copy, Debug)]
pub struct Closed {
    /// Its times.
    pub bounds: Bounds,
    /// How many admissions there have been since the window before.
    pub fresh: usize,
    /// Whether all of its tuples are about to be evicted.
    pub is_last: bool,
}

/// How far one key's windows have come.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Cursor {
    /// The latest time that was admitted, or at which time closed a window.
    time: Option<i64>,
    /// The latest position in the window, unless that is empty.
    newest: Option<i64>,
    admitted: i64,
    fresh: i64,
}

stored_as_list!(Cursor: time, newest, admitted, fresh);

impl Cursor {
    /// The time to give a tuple in processing time, since a clock may be set back.
    #[inline]
    pub fn not_before(&self, now: i64) -> i64 {
        self.time.map_or(now, |time| time.max(now))
    }

    fn time(&self) -> i64 {
        self.time.unwrap_or_default()
    }
}

impl Assigner {
    /// The time at which there is next something to [`advance`](Self::advance) for.
    pub fn due(&self, cursor: &Cursor, waiting: Option<Span>) -> Option<i64> {
        let admission = waiting.filter(|_| self.counts_tuples()).map(|span| span.first + 1);
        self.next_end(cursor, waiting).into_iter().chain(admission).min()
    }

    /// Whether the cursor and the store may be forgotten.
    pub fn is_spent(&self, cursor: &Cursor, waiting: Option<Span>) -> bool {
        let is_counting = cursor.fresh > 0 && self.count_slide().is_some();
        waiting.is_none() && cursor.newest.is_none() && !is_counting
    }

    /// Takes a cursor back to a watermark that was reset. It returns false if its window has tuples from beyond that,
    /// and so must close first.
    pub fn rewind(&self, cursor: &mut Cursor, watermark: i64) -> bool {
        let session_start = cursor.newest.filter(|_| matches!(self.0, Rule::Session { .. }));
        session_start.or(cursor.time) <= Some(watermark)
            || cursor.time.take_if(|_| cursor.newest.is_none() && cursor.fresh == 0).is_some()
    }

    /// Closes, in order, each window that is whole once every tuple before `until` has come. Empty windows are passed
    /// over. At [`END_OF_INPUT`] a count that is not full closes too.
    pub fn advance<S: Store>(
        &self,
        cursor: &mut Cursor,
        store: &mut S,
        until: i64,
        mut show: impl FnMut(&mut S, Closed) -> Result<()>,
    ) -> Result<()> {
        loop {
            let waiting = store.first_waiting();
            let end = self.next_end(cursor, waiting);
            let reached = end.filter(|&end| end <= until);
            // A time window takes tuples from behind the watermark until it closes, so admit its tuples only at the
            // close.
            let may_admit = reached.is_some() || !matches!(self.0, Rule::TimeByTime { .. });
            match (waiting.filter(|span| may_admit && span.first < reached.unwrap_or(until)), reached) {
                (Some(span), _) => {
                    self.admit(cursor, store, span)?;
                    if self.count_slide() == Some(cursor.fresh) {
                        self.close(cursor, store, span.last + 1, &mut show)?;
                    }
                }
                (None, Some(end)) => self.close(cursor, store, end, &mut show)?,
                (None, None) => break,
            }
        }
        if until == END_OF_INPUT && cursor.fresh > 0 && cursor.newest.is_some() {
            self.close(cursor, store, cursor.time() + 1, &mut show)?;
        }
        Ok(())
    }

    fn count_slide(&self) -> Option<i64> {
        match self.0 {
            Rule::TimeByCount { slide, .. } | Rule::CountByCount { slide, .. } => Some(slide),
            _ => None,
        }
    }

    /// The end of the next window that time closes, as far as is known.
    fn next_end(&self, cursor: &Cursor, waiting: Option<Span>) -> Option<i64> {
        let open = |is_open: bool| if is_open { cursor.time.map(Span::at) } else { waiting };
        match self.0 {
            Rule::TimeByTime { slide, .. } => {
                Some(next_multiple(open(cursor.newest.is_some())?.first, slide))
            }
            // A count never expires its tuples, so close it only if it has new ones, or it would repeat its result for
            // ever.
            Rule::CountByTime { slide, .. } => Some(next_multiple(open(cursor.fresh > 0)?.first, slide)),
            Rule::Session { gap } => Some(open(cursor.newest.is_some())?.last + gap),
            Rule::TimeByCount { .. } | Rule::CountByCount { .. } => None,
        }
    }

    /// The first position of the next window to close.
    fn keep_from(&self, cursor: &Cursor) -> i64 {
        match self.0 {
            Rule::TimeByTime { length, slide } => next_multiple(cursor.time(), slide) - length,
            Rule::TimeByCount { length, .. } => cursor.time() + 1 - length,
            Rule::CountByTime { length, .. } => cursor.admitted - length,
            Rule::CountByCount { length, slide } => cursor.admitted - cursor.fresh + slide - length,
            Rule::Session { .. } if cursor.fresh > 0 => i64::MIN,
            Rule::Session { .. } => i64::MAX,
        }
    }

    fn admit(&self, cursor: &mut Cursor, store: &mut impl Store, span: Span) -> Result<()> {
        let position = match self.0 {
            Rule::TimeByTime { .. } | Rule::TimeByCount { .. } => span.first,
            Rule::CountByTime { .. } => cursor.admitted,
            Rule::CountByCount { length, slide } => pane(cursor.admitted, length, slide).first,
            // Every tuple of a session has the session's start as its position.
            Rule::Session { .. } => cursor.newest.unwrap_or(span.first),
        };
        (cursor.time, cursor.newest) = (Some(cursor.not_before(span.last)), Some(position));
        cursor.admitted += 1;
        cursor.fresh += 1;
        store.admit(position)?;
        self.evict(cursor, store)
    }

    fn evict(&self, cursor: &mut Cursor, store: &mut impl Store) -> Result<()> {
        let from = self.keep_from(cursor);
        cursor.newest.take_if(|newest| *newest < from);
        store.evict(from, cursor.fresh as usize)
    }

    fn close<S: Store>(
        &self,
        cursor: &mut Cursor,
        store: &mut S,
        end: i64,
        show: &mut impl FnMut(&mut S, Closed) -> Result<()>,
    ) -> Result<()> {
        let start = match self.0 {
            Rule::TimeByTime { length, .. } | Rule::TimeByCount { length, .. } => Some(end - length),
            Rule::CountByTime { .. } | Rule::CountByCount { .. } => None,
            Rule::Session { .. } => cursor.newest,
        };
        let fresh = std::mem::take(&mut cursor.fresh) as usize;
        if self.count_slide().is_none() {
            cursor.time = Some(end);
        }
        let is_last = cursor.newest < Some(self.keep_from(cursor));
        show(store, Closed { bounds: Bounds { start, end, time: end - 1 }, fresh, is_last })?;
        self.evict(cursor, store)
    }
}
