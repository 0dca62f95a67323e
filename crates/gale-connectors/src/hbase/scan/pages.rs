//! The thread that reads a task's ranges ahead of it, page by page, through any outage.

use std::collections::VecDeque;
use std::task::Waker;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Error, Result, anyhow};
use foldhash::HashMap;
use gale_model::value::{Row, RowWriter, Rows, Value};
use tokio::sync::mpsc::{Receiver, Sender, channel};

use super::HBaseScan;
use super::ranges::KeyRange;
use crate::hbase::columns::Mapping;
use crate::hbase::{Cell, HBaseClient, Scan, cells};
use crate::kit::{Fault, FaultKind, Metrics, Outage, with_prompt_threads};

const PAGES_AHEAD: usize = 2;
/// How long `open` waits to hear of a bad set-up.
const FIRST_TIMEOUT: Duration = Duration::from_secs(10);

/// Rows of one range, each as its key's bytes and then its tuple.
#[derive(Default)]
pub struct Page {
    pub rows: Rows,
    /// Why no tuple could be made of a row, by its index.
    pub bad: HashMap<usize, String>,
    pub ends_range: bool,
}

impl Page {
    pub fn key(&self, index: usize) -> &[u8] {
        if let Some(Value::Bytes(key)) = self.rows.at(index).next() { key } else { &[] }
    }

    #[inline]
    pub fn tuple(&self, index: usize) -> Row<'_> {
        self.rows.at(index).after(1)
    }
}

pub enum Event {
    Page(Page),
    Trouble(Error),
}

struct Fetcher {
    mapping: Mapping,
    page_rows: usize,
    timeout: Duration,
    client: Option<HBaseClient>,
    metrics: Metrics,
}

/// It fails if the set-up is bad. Dropping the receiver ends the thread.
pub fn start(
    options: &HBaseScan,
    ranges: VecDeque<KeyRange>,
    metrics: Metrics,
    waker: Waker,
) -> Result<Receiver<Event>> {
    let (mapping, runtime) =
        (options.mapping(), tokio::runtime::Builder::new_current_thread().enable_all().build()?);
    let client =
        match runtime.block_on(async { tokio::time::timeout(FIRST_TIMEOUT, mapping.connect()).await }) {
            Ok(Err(Fault { kind: FaultKind::Setup, error })) => return Err(error),
            first => first.ok().and_then(Result::ok),
        };
    let (timeout, (events, receiver)) =
        (Duration::from_secs(options.timeout_secs.into()), channel(PAGES_AHEAD));
    let fetcher = Fetcher { mapping, page_rows: options.page_rows, timeout, client, metrics };
    let run = move || {
        runtime.block_on(async {
            tokio::select! {
                _ = fetcher.run(ranges, &events, &waker) => {}
                () = events.closed() => {}
            }
        });
    };
    with_prompt_threads(|| std::thread::Builder::new().name("hbase-scan".to_owned()).spawn(run))?;
    Ok(receiver)
}

impl Fetcher {
    async fn run(
        mut self,
        mut ranges: VecDeque<KeyRange>,
        events: &Sender<Event>,
        waker: &Waker,
    ) -> Option<()> {
        let mut outage = Outage::new(&self.metrics);
        let deliver = async |event| events.send(event).await.ok().map(|()| waker.wake_by_ref());
        while let Some(range) = ranges.front_mut() {
            let (started, limit) = (Instant::now(), self.timeout);
            let late = |_| Err(Fault::outage(anyhow!("HBase gave no answer within {limit:?}")));
            let result = tokio::time::timeout(limit, self.fetch(range)).await.unwrap_or_else(late);
            self.metrics.request_took(started.elapsed());
            match result {
                Ok(page) => {
                    outage.recovered();
                    ranges.pop_front_if(|_| page.ends_range);
                    deliver(Event::Page(page)).await?;
                }
                // The reply was too large.
                Err(fault) if fault.kind == FaultKind::Record && self.page_rows > 1 => self.page_rows /= 2,
                Err(fault) => {
                    let mut trouble = None;
                    let pause = outage.failed(fault, |error| trouble = Some(error));
                    if let Some(error) = trouble {
                        deliver(Event::Trouble(error)).await?;
                    }
                    tokio::time::sleep(pause).await;
                }
            }
        }
        Some(())
    }

    /// Reads a range's first page, and moves its start past that.
    async fn fetch(&mut self, range: &mut KeyRange) -> Result<Page, Fault> {
        let (mapping, mut page) = (&self.mapping, Page { ends_range: true, ..Page::default() });
        if range.is_empty() {
            return Ok(page);
        }
        let client = match &mut self.client {
            Some(client) => client,
            none => none.insert(mapping.connect().await?),
        };
        let (columns, limit, mut scratch) = (&mapping.names(), self.page_rows, Vec::new());
        let scan = Scan { start: &range.start, stop: &range.stop, columns, keys_only: false, limit };
        let found = client.scan(&mapping.table, &scan).await.map_err(|fault| mapping.blame(fault))?;
        for (key, cells) in found.rows() {
            match decode(mapping, key, cells, &mut scratch) {
                Ok(row) => page.rows.push(row),
                Err(error) => {
                    page.bad.insert(page.rows.len(), format!("{error:#}"));
                    let only_key =
                        RowWriter::new(&mut scratch).push(&Value::Bytes(key)).and_then(RowWriter::finish);
                    page.rows.push(only_key.map_err(Fault::setup)?);
                }
            }
        }
        if let Some(next) = found.next_start(limit) {
            (range.start, page.ends_range) = (next, false);
        }
        self.metrics.records.add(page.rows.len() as u64);
        self.metrics.bytes.add(page.rows.bytes() as u64);
        self.metrics.batch_records.record(page.rows.len() as f64);
        Ok(page)
    }
}

fn decode<'a>(mapping: &Mapping, key: &[u8], found: &[Cell], scratch: &'a mut Vec<u8>) -> Result<Row<'a>> {
    let typed_key = cells::read(mapping.row_type, key).context("the row's key")?;
    let tuple = RowWriter::new(scratch).push(&Value::Bytes(key))?.push(&typed_key)?;
    Ok(mapping.read(found, tuple)?.finish()?)
}
