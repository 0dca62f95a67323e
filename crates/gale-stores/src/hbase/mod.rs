//! Map state in two tables: the records in `<table>`, and the intents in `<table>_intents`.
//!
//! A record's cells have its attempt as their timestamp. HBase serves the highest, so a late write of a lower
//! attempt changes nothing, and whole batches need no check-and-put for each key.

mod intents;

use std::borrow::Cow;

use anyhow::{Context as _, Result, ensure};
use gale_clients::hbase::{Cell, ColumnName, HBaseClient, HBaseServer, Puts, REQUEST_BYTES};
use gale_engine::Context;
use gale_engine::state::{Intent, MapEntry, MapStore, MapStoreFactory};
use sha2::{Digest, Sha256};

use self::intents::Intents;
use crate::blocking::{BlockingClient, Server, runs, value_bytes};

const LAYOUT: &str = "gale-map 1";
const FAMILY: &str = "m";
const VALUE: ColumnName = (FAMILY, "value");
const PREVIOUS: ColumnName = (FAMILY, "previous");
const TXID: ColumnName = (FAMILY, "txid");
const REQUEST_LIMITS: [usize; 2] = [2000, REQUEST_BYTES];
const MAX_PLAIN_KEY_BYTES: usize = 4096;

/// Keeps a Trident map state in HBase, where each key's row has its value as JSON in the column `m:value`.
#[derive(Clone, Debug)]
pub struct HBaseMap {
    server: HBaseServer,
    table: String,
}

impl HBaseMap {
    /// The map in the table with this name, which Gale creates and no other state may use. A namespace may come
    /// first, as in `reports:counts`.
    pub fn new(server: HBaseServer, table: impl Into<String>) -> Self {
        Self { server, table: table.into() }
    }
}

impl MapStoreFactory for HBaseMap {
    fn open(&self, _: &Context) -> Result<Box<dyn MapStore>> {
        let description =
            format!("the map in the table `{}` of HBase at {}", self.table, self.server.address);
        Ok(BlockingClient::open(self.clone(), description)?)
    }
}

impl Server for HBaseMap {
    type Session = (HBaseClient, Intents);

    async fn connect(&self) -> Result<Self::Session> {
        let Self { server, table } = self;
        let mut client = HBaseClient::connect(server).await?;
        client.provide(table, FAMILY, LAYOUT).await?;
        let intents = Intents::provide(&mut client, format!("{table}_intents")).await?;
        Ok((client, intents))
    }
}

impl MapStore for BlockingClient<HBaseMap> {
    fn get(&mut self, keys: &[String]) -> Result<Vec<Option<MapEntry>>> {
        self.call(keys.len(), async |map, (client, _)| {
            let mut entries = Vec::with_capacity(keys.len());
            for keys in runs(keys, REQUEST_LIMITS, String::len) {
                let rows = Vec::from_iter(keys.iter().map(|key| row_key(key)));
                let found = client.get(&map.table, &rows, &[VALUE, PREVIOUS, TXID]).await?;
                for (key, (_, cells)) in keys.iter().zip(found.rows()) {
                    let entry = || decode(cells).with_context(|| format!("the record of `{key}` is damaged"));
                    entries.push((!cells.is_empty()).then(entry).transpose()?);
                }
            }
            Ok(entries)
        })
    }

    fn put(&mut self, entries: &[(String, MapEntry)]) -> Result<bool> {
        self.call(entries.len(), async |map, (client, _)| {
            let (mut puts, mut are_written) = (Puts::default(), true);
            for entries in runs(entries, REQUEST_LIMITS, |(key, entry)| key.len() + value_bytes(entry)) {
                let rows = Vec::from_iter(entries.iter().map(|(key, _)| row_key(key)));
                puts.clear();
                rows.iter().zip(entries).for_each(|(row, (_, entry))| encode(row, entry, &mut puts));
                client.put(&map.table, &puts).await?;
                for ((key, entry), (_, cells)) in
                    entries.iter().zip(client.get(&map.table, &rows, &[TXID]).await?.rows())
                {
                    let stored = cells.first().map(|cell| cell.timestamp as u64);
                    ensure!(
                        stored >= Some(entry.attempt),
                        "the row `{key}` was deleted, which hides what is written until a major compaction"
                    );
                    are_written &= stored == Some(entry.attempt);
                }
            }
            Ok(are_written)
        })
    }

    fn announce(&mut self, intent: &Intent) -> Result<Vec<Intent>> {
        self.call(intent.keys.len() >> 10, async |_, (client, intents)| {
            intents.announce(client, intent).await
        })
    }
}

/// A key that is empty or long gets a hash, behind a byte that no UTF-8 has.
fn row_key(key: &str) -> Cow<'_, [u8]> {
    let key = key.as_bytes();
    if (1..=MAX_PLAIN_KEY_BYTES).contains(&key.len()) {
        return key.into();
    }
    [&key[..key.len().min(MAX_PLAIN_KEY_BYTES)], &[0xFF], &Sha256::digest(key)[..]].concat().into()
}

/// An empty cell stands for no value, since JSON is never empty.
fn encode(row: &[u8], MapEntry { txid, attempt, value, previous }: &MapEntry, puts: &mut Puts) {
    let [value, previous] = [value, previous].map(|json| json.as_deref().unwrap_or_default().as_bytes());
    let cells = [(VALUE, value), (PREVIOUS, previous), (TXID, &txid.to_be_bytes())];
    puts.push(row, Some(*attempt as i64), cells);
}

/// Cells of different times mean that another program has written one.
fn decode(cells: &[Cell]) -> Option<MapEntry> {
    let txid = Cell::find(cells, TXID)?;
    let json = |column| {
        let cell = Cell::find(cells, column).filter(|cell| cell.timestamp == txid.timestamp)?;
        str::from_utf8(cell.value).ok().map(|json| (!json.is_empty()).then(|| json.to_owned()))
    };
    Some(MapEntry {
        txid: u64::from_be_bytes(txid.value.try_into().ok()?),
        attempt: txid.timestamp as u64,
        value: json(VALUE)?,
        previous: json(PREVIOUS)?,
    })
}
