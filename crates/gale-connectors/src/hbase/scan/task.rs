//! One task at work: it emits the rows of its pages, and sees each through to its ack.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, anyhow};
use gale_engine::{Context, Failure, Restart, SpoutCollector};
use gale_model::value::Value;
use tokio::sync::mpsc::Receiver;
use tokio::sync::mpsc::error::TryRecvError;

use super::HBaseScan;
use super::pages::{self, Event, Page};
use super::ranges::KeyRange;
use crate::hbase::structs::key_after;
use crate::kit::Metrics;
use crate::kit::retry::{DEAD_LETTER_STREAM, Fate, History, Policy, Schedule};

type Out = SpoutCollector<RowId>;

/// What an [`HBaseSpout`](super::HBaseSpout) knows an emitted row by.
pub struct RowId {
    page: Arc<Page>,
    index: usize,
    /// Set once the row has failed. It then has a page of its own, so that the first can go.
    history: Option<Box<History>>,
}

impl RowId {
    fn bytes(&self) -> usize {
        self.page.rows.at(self.index).as_bytes().len()
    }
}

pub struct Task {
    /// The first starts at or before the current page.
    ranges: VecDeque<KeyRange>,
    events: Receiver<Event>,
    page: Arc<Page>,
    /// How many of the page's rows have left.
    emitted: usize,
    unacked: usize,
    unacked_bytes: usize,
    retries: Schedule<RowId>,
    policy: Policy,
    acks: u64,
    metrics: Metrics,
}

impl Task {
    pub fn open(
        options: &HBaseScan,
        ranges: VecDeque<KeyRange>,
        context: &Context,
        out: &mut Out,
    ) -> Result<Self> {
        let metrics = Metrics::new(context);
        Ok(Self {
            events: pages::start(options, ranges.clone(), metrics.clone(), out.waker())?,
            ranges,
            page: Arc::default(),
            emitted: 0,
            unacked: 0,
            unacked_bytes: 0,
            retries: Schedule::new(|_| (0, 0)),
            policy: Policy::new(context, options.max_retries),
            acks: 0,
            metrics,
        })
    }

    /// What has not been emitted.
    pub fn unread(&self) -> Vec<KeyRange> {
        let mut ranges = Vec::from(self.ranges.clone());
        if let (Some(first), Some(last)) = (ranges.first_mut(), self.emitted.checked_sub(1)) {
            first.start = key_after(self.page.key(last));
        }
        ranges
    }

    #[inline]
    pub fn next_tuple(&mut self, out: &mut Out) -> Result<()> {
        if let Some(row) = self.retries.pop_due() {
            self.replay(row, out);
            return Ok(());
        }
        while self.emitted < self.page.rows.len() || self.turn_page(out)? {
            let (page, index) = (&self.page, self.emitted);
            let row = RowId { page: Arc::clone(page), index, history: None };
            self.emitted += 1;
            self.unacked += 1;
            self.unacked_bytes += row.bytes();
            let Some(cause) = page.bad.get(&index) else {
                out.emit_with_id(page.tuple(index), row);
                break;
            };
            // Its dead letter leaves now, since a checkpoint may come next.
            if let Some(dead_letter) = self.give_up(row, cause.clone(), out) {
                self.replay(dead_letter, out);
                break;
            }
        }
        Ok(())
    }

    /// Says whether there is a new page with rows.
    #[cold]
    fn turn_page(&mut self, out: &mut Out) -> Result<bool> {
        self.metrics.pending.set(self.unacked as f64);
        while self.page.rows.len() == self.emitted {
            if let Some(range) = self.ranges.front_mut().filter(|_| self.emitted > 0) {
                range.start = key_after(self.page.key(self.emitted - 1));
            }
            self.ranges.pop_front_if(|_| self.page.ends_range);
            (self.page, self.emitted) = (Arc::default(), 0);
            if self.ranges.is_empty() {
                self.retries.finish(out).into_iter().for_each(|row| self.replay(row, out));
                return Ok(false);
            }
            if !self.retries.has_room(self.unacked_bytes) {
                return Ok(false);
            }
            match self.events.try_recv() {
                Ok(Event::Page(page)) => self.page = Arc::new(page),
                Ok(Event::Trouble(error)) => out.report_error(error),
                Err(TryRecvError::Empty) => return Ok(false),
                Err(TryRecvError::Disconnected) => {
                    return Err(Restart::because(anyhow!("the scan's thread has ended")));
                }
            }
        }
        Ok(true)
    }

    fn replay(&mut self, mut row: RowId, out: &mut Out) {
        let (page, index, history) = (Arc::clone(&row.page), row.index, row.history.get_or_insert_default());
        history.note_replay(self.acks);
        match history.cause_of_death.clone() {
            None => out.emit_with_id(page.tuple(index), row),
            Some(cause) => {
                _ = out.stream(DEAD_LETTER_STREAM).emit_with_id((Value::Bytes(page.key(index)), cause), row)
            }
        }
    }

    #[inline]
    pub fn ack(&mut self, row: &RowId) {
        self.acks += 1;
        self.forget(row);
    }

    #[inline]
    fn forget(&mut self, row: &RowId) {
        self.unacked -= 1;
        self.unacked_bytes -= row.bytes();
        if self.unacked == 0 {
            self.metrics.pending.set(0.0);
        }
    }

    pub fn fail(&mut self, mut row: RowId, out: &mut Out) {
        if row.page.rows.len() > 1 {
            let mut own = Page::default();
            own.rows.push(row.page.rows.at(row.index));
            (row.page, row.index) = (Arc::new(own), 0);
        }
        let history = row.history.get_or_insert_default();
        let fate = self.policy.after_failure(history, out.failure(), self.acks);
        let (failures, is_notable) = (history.failures, history.is_worth_reporting());
        let Fate::Retry(delay) = fate else {
            let dead_letter = self.give_up(row, format!("it has failed {failures} times"), out);
            return dead_letter.into_iter().for_each(|row| self.retries.add_due(row));
        };
        if is_notable && out.failure() != Failure::Lost {
            out.report_error(anyhow!("{} has failed {failures} times", describe(&row)));
        }
        self.retries.retry(row, delay, out);
    }

    /// Returns the row as a dead letter, if a bolt takes those.
    #[cold]
    fn give_up(&mut self, mut row: RowId, cause: String, out: &mut Out) -> Option<RowId> {
        self.metrics.bad_records.add(1);
        out.report_error(anyhow!("{}: {cause}", describe(&row)));
        if self.policy.has_dead_letters {
            row.history.get_or_insert_default().cause_of_death = Some(cause);
            return Some(row);
        }
        out.report_loss(format_args!("{} was dropped: {cause}", describe(&row)));
        self.forget(&row);
        None
    }

    pub fn wake(&mut self, out: &mut Out) {
        self.retries.advance(Instant::now());
        self.retries.next_time().into_iter().for_each(|time| out.wake_at(time));
    }
}

fn describe(row: &RowId) -> String {
    format!("the row `{}`", row.page.key(row.index).escape_ascii())
}
