//! A scan as a source, with each of its ranges as a partition.

use anyhow::Result;
use gale_engine::{Checkpoint, Context, Streams};
use gale_kit::source::{Listing, Partitions, Read, Source, SourceOptions};
use gale_kit::{Metrics, opened};
use tokio::sync::mpsc::Receiver;
use tokio::sync::mpsc::error::TryRecvError;

use super::HBaseScan;
use super::pages::{Page, Prefetcher};
use super::ranges::{KeyRange, Saved};

pub struct Scanner {
    options: HBaseScan,
    prefetcher: Option<Prefetcher>,
    /// Where each of this task's ranges stops.
    stops: Vec<Vec<u8>>,
    /// The ranges before this one have ended.
    current: usize,
    /// The current range's pages, and then `None`.
    pages: Option<Receiver<Result<Option<Page>>>>,
}

impl Scanner {
    pub(super) fn new(options: HBaseScan) -> Self {
        Self { options, prefetcher: None, stops: Vec::new(), current: 0, pages: None }
    }
}

impl Source for Scanner {
    type Partition = usize;
    type Batch = Page;

    fn declare(&self, streams: &mut Streams) {
        streams
            .declare([&self.options.row_field].into_iter().chain(self.options.mapping().fields()))
            .finite();
    }

    /// Without checkpoints no position is stored, and a restarted task scans its ranges again.
    fn options(&self) -> SourceOptions {
        SourceOptions {
            max_retries: self.options.max_retries,
            stores_positions: true,
            ..SourceOptions::default()
        }
    }

    fn open(&mut self, context: &Context, partitions: &mut Partitions<Self>) -> Result<()> {
        self.options.check()?;
        let all = Saved::resume(context.restored()?, &self.options.table, self.options.ranges()?)?;
        let own = all.into_iter().skip(context.task_index()).step_by(context.task_count());
        for KeyRange { start, stop } in own {
            partitions.seek(self.stops.len(), start);
            self.stops.push(stop);
        }
        self.prefetcher = Some(Prefetcher::new(&self.options, Metrics::new(context), partitions.waker())?);
        Ok(())
    }

    fn list(&mut self, _: &mut Partitions<Self>) -> Result<Listing> {
        Ok(Listing::Final)
    }

    fn next_partition(&mut self, _: &mut Partitions<Self>) -> Option<usize> {
        (self.current < self.stops.len()).then_some(self.current)
    }

    fn read(&mut self, &range: &usize, from: &Vec<u8>) -> Result<Read<Page>> {
        let unread = || KeyRange { start: from.clone(), stop: self.stops[range].clone() };
        let pages = match &mut self.pages {
            Some(pages) => pages,
            none => none.insert(opened(&mut self.prefetcher)?.start(unread())?),
        };
        let last = match pages.try_recv() {
            Ok(Ok(Some(page))) => return Ok(Read::Records(page)),
            Err(TryRecvError::Empty) => return Ok(Read::Pending),
            last => last,
        };
        self.pages = None;
        last??;
        self.current += 1;
        Ok(Read::Ended)
    }

    fn checkpoint(&mut self, partitions: &Partitions<Self>, checkpoint: &mut Checkpoint) -> Result<()> {
        let unread = (self.current..self.stops.len()).map(|range| KeyRange {
            start: partitions.safe_position(&range),
            stop: self.stops[range].clone(),
        });
        checkpoint.save(&Saved::new(&self.options.table, self.options.ranges()?, unread.collect()))
    }
}
