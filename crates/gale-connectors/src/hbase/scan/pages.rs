//! A scan's pages, and the thread that fetches them ahead of its task.

use std::fmt::Display;
use std::ops::Range;
use std::task::Waker;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, anyhow, bail};
use foldhash::HashMap;
use gale_clients::hbase::key_after;
use gale_kit::source::{Batch, Emitter};
use gale_kit::{Fault, FaultKind, Metrics, with_prompt_threads};
use gale_model::value::{Row, RowWriter, Rows, Value};
use tokio::runtime::Builder;
use tokio::sync::mpsc::{Receiver, Sender, channel};
use tokio::time::timeout;

use super::HBaseScan;
use super::ranges::KeyRange;
use crate::hbase::columns::Mapping;
use crate::hbase::{Cell, HBaseClient, Scan, cells};

const PAGES_AHEAD: usize = 2;
/// How long `open` waits to hear of a bad set-up.
const FIRST_TIMEOUT: Duration = Duration::from_secs(10);

/// Rows of one range, each as its key's bytes and then its tuple. There is at least one.
#[derive(Default)]
pub struct Page {
    rows: Rows,
    /// Why no tuple could be made of a row, by its index.
    bad: HashMap<usize, String>,
}

impl Page {
    fn key(&self, index: usize) -> &[u8] {
        if let Some(Value::Bytes(key)) = self.rows.at(index).next() { key } else { &[] }
    }
}

impl Batch for Page {
    type Position = Vec<u8>;

    const DEAD_LETTER_FIELDS: &[&str] = &["row", "error"];

    fn len(&self) -> usize {
        self.rows.len()
    }

    fn bytes(&self) -> usize {
        self.rows.bytes()
    }

    fn position(&self, index: usize) -> Vec<u8> {
        if index < self.len() { self.key(index).to_vec() } else { key_after(self.key(index - 1)) }
    }

    fn slice(&self, rows: Range<usize>) -> Self {
        let bad = rows.clone().enumerate().filter_map(|(new, old)| Some((new, self.bad.get(&old)?.clone())));
        Self { bad: bad.collect(), rows: self.rows.slice(rows) }
    }

    #[inline]
    fn emit(&self, index: usize, out: Emitter) -> Result<()> {
        if let Some(cause) = self.bad.get(&index) {
            bail!("{cause}");
        }
        out.emit(self.rows.at(index).after(1));
        Ok(())
    }

    fn emit_dead_letter(&self, index: usize, _: &dyn Display, error: &str, out: Emitter) {
        out.emit((Value::Bytes(self.key(index)), error));
    }

    fn describe(&self, index: usize, _: &dyn Display) -> String {
        format!("the row `{}`", self.key(index).escape_ascii())
    }
}

#[derive(Clone)]
pub struct Prefetcher {
    options: HBaseScan,
    metrics: Metrics,
    waker: Waker,
}

impl Prefetcher {
    /// It fails if the set-up is bad.
    pub fn new(options: &HBaseScan, metrics: Metrics, waker: Waker) -> Result<Self> {
        let connect =
            async { timeout(FIRST_TIMEOUT, options.mapping().connect()).await.map(|it| it.map(drop)) };
        match Builder::new_current_thread().enable_all().build()?.block_on(connect) {
            Ok(Err(Fault { kind: FaultKind::Setup, error })) => Err(error),
            _ => Ok(Self { options: options.clone(), metrics, waker }),
        }
    }

    /// Starts a thread that sends a range's pages, and then `None` or an error. Dropping the receiver ends it.
    pub fn start(&self, range: KeyRange) -> Result<Receiver<Result<Option<Page>>>> {
        let (own, (pages, receiver)) = (self.clone(), channel(PAGES_AHEAD));
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let run = async move {
            tokio::select! {
                last = own.send_pages(range, &pages) => drop(pages.send(last.map(|()| None)).await),
                () = pages.closed() => {}
            }
            own.waker.wake();
        };
        let thread = std::thread::Builder::new().name("hbase-scan".to_owned());
        with_prompt_threads(|| thread.spawn(move || runtime.block_on(run)))?;
        Ok(receiver)
    }

    async fn send_pages(&self, mut range: KeyRange, pages: &Sender<Result<Option<Page>>>) -> Result<()> {
        let (mapping, limit) =
            (self.options.mapping(), Duration::from_secs(self.options.timeout_secs.into()));
        let (mut client, mut page_rows) = (None, self.options.page_rows);
        while !range.is_empty() {
            let started = Instant::now();
            let fetched = timeout(limit, fetch(&mapping, &mut client, &range, page_rows)).await;
            self.metrics.request_took(started.elapsed());
            let (page, next_start) =
                match fetched.map_err(|_| anyhow!("HBase gave no answer within {limit:?}"))? {
                    // The reply was too large.
                    Err(fault) if fault.kind == FaultKind::Record && page_rows > 1 => {
                        page_rows /= 2;
                        continue;
                    }
                    fetched => fetched?,
                };
            self.metrics.batch_records.record(page.len() as f64);
            if !page.is_empty() && pages.send(Ok(Some(page))).await.is_ok() {
                self.waker.wake_by_ref();
            }
            let Some(start) = next_start else { break };
            range.start = start;
        }
        Ok(())
    }
}

/// A range's first page, and where the next starts.
async fn fetch(
    mapping: &Mapping,
    client: &mut Option<HBaseClient>,
    range: &KeyRange,
    limit: usize,
) -> Result<(Page, Option<Vec<u8>>), Fault> {
    let client = match client {
        Some(client) => client,
        none => none.insert(mapping.connect().await?),
    };
    let (columns, mut page, mut scratch) = (&mapping.names(), Page::default(), Vec::new());
    let scan = Scan { start: &range.start, stop: &range.stop, columns, keys_only: false, limit };
    let found = client.scan(&mapping.table, &scan).await.map_err(|fault| mapping.add_context(fault))?;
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
    Ok((page, found.next_start(limit)))
}

fn decode<'a>(mapping: &Mapping, key: &[u8], found: &[Cell], scratch: &'a mut Vec<u8>) -> Result<Row<'a>> {
    let typed_key = cells::read(mapping.row_type, key).context("the row's key")?;
    let tuple = RowWriter::new(scratch).push(&Value::Bytes(key))?.push(&typed_key)?;
    Ok(mapping.read(found, tuple)?.finish()?)
}
