//! Writes a new row for each event, or adds its id to a counter in one.

use anyhow::{Context, Result};
use gale::connectors::hbase::{HBaseCounter, HBasePut, HBaseServer};
use gale_clients::hbase::{Cell, ColumnName, HBaseClient, Puts, Scan};

use crate::events::{Checklist, Event, Events};
use crate::pass::{Pass, Stopwatch};
use crate::{BATCH, Case, runtime, topology};

const FAMILY: &str = "e";
const ID: ColumnName = (FAMILY, "id");
const TEXT: ColumnName = (FAMILY, "text");

pub struct Table {
    server: HBaseServer,
    name: String,
}

impl Table {
    pub fn create(address: &str, name: &str) -> Result<Self> {
        let table = Self { server: HBaseServer::new(address), name: name.to_owned() };
        table.with_client(async |client| Ok(client.provide(name, FAMILY, "gale-bench 1").await?))?;
        Ok(table)
    }

    fn with_client<T>(&self, work: impl AsyncFnOnce(&mut HBaseClient) -> Result<T>) -> Result<T> {
        runtime()?.block_on(async { work(&mut HBaseClient::connect(&self.server).await?).await })
    }

    /// A counter's row has no text. The table goes with its server.
    fn verify(&self, events: &Events, has_text: bool) -> Result<()> {
        self.with_client(async |client| {
            let (mut list, mut next) = (Checklist::new(events), Some(Vec::new()));
            while let Some(start) = next {
                let scan =
                    Scan { start: &start, stop: &[], columns: &[ID, TEXT], keys_only: false, limit: BATCH };
                let page = client.scan(&self.name, &scan).await?;
                for (key, cells) in page.rows() {
                    let value = |column| {
                        Cell::find(cells, column).map(|cell| cell.value).context("a cell is missing")
                    };
                    let (id, name) = (i64::from_be_bytes(value(ID)?.try_into()?), str::from_utf8(key)?);
                    let text =
                        if has_text { str::from_utf8(value(TEXT)?)? } else { events.get(name.parse()?).text };
                    list.tick(Event { id, name, text })?;
                }
                next = page.next_start(BATCH);
            }
            list.finish()
        })
    }
}

pub struct Rows(pub Table);

impl Case for Rows {
    fn by_gale(&self, events: &'static Events) -> Result<Pass> {
        let put = HBasePut::new(self.0.server.clone(), &self.0.name, "name", FAMILY);
        topology::write(events, move || put.bolt())
    }

    /// A batch is one `putMultiple`.
    fn by_hand(&self, events: &Events) -> Result<Pass> {
        self.0.with_client(async |client| {
            let (mut puts, watch) = (Puts::default(), Stopwatch::start()?);
            for batch in events.batches() {
                puts.clear();
                for Event { id, name, text } in batch {
                    puts.push(name.as_bytes(), None, [(ID, &id.to_be_bytes()[..]), (TEXT, text.as_bytes())]);
                }
                client.put(&self.0.name, &puts).await?;
            }
            watch.stop(events.len())
        })
    }

    fn verify(&self, events: &Events) -> Result<()> {
        self.0.verify(events, true)
    }
}

pub struct Counters(pub Table);

impl Case for Counters {
    fn by_gale(&self, events: &'static Events) -> Result<Pass> {
        let mut counter = HBaseCounter::new(self.0.server.clone(), &self.0.name, "name", FAMILY);
        counter.columns = vec![ID.1.to_owned()];
        topology::write(events, move || counter.bolt())
    }

    /// A batch is one pipeline of `increment` calls.
    fn by_hand(&self, events: &Events) -> Result<Pass> {
        self.0.with_client(async |client| {
            let (mut refusal, watch) = (None, Stopwatch::start()?);
            for batch in events.batches() {
                for Event { id, name, .. } in batch {
                    client.queue_increment(&self.0.name, name.as_bytes(), &[ID], &[id])?;
                }
                client.increment(|outcome| refusal = refusal.take().or(outcome.err())).await?;
                refusal.take().map_or(Ok(()), Err)?;
            }
            watch.stop(events.len())
        })
    }

    fn verify(&self, events: &Events) -> Result<()> {
        self.0.verify(events, false)
    }
}
