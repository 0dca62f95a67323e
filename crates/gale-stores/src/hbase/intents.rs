//! A map's intents, and its fence: a cell whose timestamp is the highest attempt.
//!
//! An announcement needs no lock. It first writes its intent and the fence, and then reads the fence and the other
//! intents. Of two that overlap at least one sees the other, so either the lower is fenced or the higher learns of
//! its keys. Rows start with the txid, so a scan passes none of those that were deleted.

use anyhow::{Context as _, Result, bail};
use gale_clients::hbase::{ColumnName, HBaseClient, Puts, REQUEST_BYTES, Scan};
use gale_engine::state::{Fenced, Intent};

const LAYOUT: &str = "gale-intents 1";
const KEYS: ColumnName = ("i", "keys");
const FENCE: ColumnName = ("i", "fence");
/// It sorts behind every intent.
const FENCE_ROW: &[u8] = b"fence";
const PAGE_ROWS: usize = 5000;
/// Intents of lower txids are never read, so they are only removed after this many bytes of new ones.
const SWEEP_BYTES: usize = 4 << 20;
/// What a row counts for, besides its keys.
const ROW_BYTES: usize = SWEEP_BYTES / 64;

/// The key of a row that has a part of an intent's keys.
#[derive(Clone, Copy)]
struct Part {
    txid: u64,
    attempt: u64,
    task: u64,
    id: u64,
    count: u64,
    index: u64,
}

impl Part {
    fn row(&self) -> Vec<u8> {
        [self.txid, self.attempt, self.task, self.id, self.count, self.index].map(u64::to_be_bytes).concat()
    }

    fn of(row: &[u8]) -> Option<Self> {
        let numbers: [[u8; 8]; 6] = row.as_chunks().0.try_into().ok()?;
        let [txid, attempt, task, id, count, index] = numbers.map(u64::from_be_bytes);
        Some(Self { txid, attempt, task, id, count, index })
    }
}

pub struct Intents {
    table: String,
    unswept_bytes: usize,
    /// The txid below which this connection has removed the intents.
    swept_below: u64,
}

impl Intents {
    pub async fn provide(client: &mut HBaseClient, table: String) -> Result<Self> {
        client.provide(&table, KEYS.0, LAYOUT).await?;
        Ok(Self { table, unswept_bytes: SWEEP_BYTES, swept_below: 0 })
    }

    pub async fn announce(&mut self, client: &mut HBaseClient, intent: &Intent) -> Result<Vec<Intent>> {
        let own = self.write(client, intent).await?;
        let fence = client.get(&self.table, &[FENCE_ROW], &[FENCE]).await?;
        let fence = fence.rows().find_map(|(_, cells)| Some(cells.first()?.timestamp as u64));
        if fence.filter(|&fence| fence >= intent.attempt).context("the fence was deleted")? > intent.attempt {
            self.remove(client, &own).await?;
            bail!(Fenced);
        }

        let mut others = self.list(client, intent.txid, FENCE_ROW).await?;
        others.retain(|part| part.attempt < intent.attempt);
        let mut earlier = Vec::new();
        for parts in others.chunk_by(|a, b| a.id == b.id) {
            earlier.extend(self.assemble(client, parts).await?);
        }

        self.unswept_bytes += ROW_BYTES + intent.keys.len();
        if self.unswept_bytes >= SWEEP_BYTES && self.swept_below < intent.txid {
            let old = self.list(client, self.swept_below, &intent.txid.to_be_bytes()).await?;
            self.remove(client, &old).await?;
            (self.unswept_bytes, self.swept_below) = (0, intent.txid);
        }
        Ok(earlier)
    }

    async fn write(&self, client: &mut HBaseClient, intent: &Intent) -> Result<Vec<Part>> {
        let &Intent { txid, attempt, task, ref keys } = intent;
        let mut chunks = Vec::from_iter(keys.chunks(REQUEST_BYTES));
        chunks.resize(chunks.len().max(1), &[]);
        let (id, count) = (fastrand::u64(..), chunks.len() as u64);
        let part = |index| Part { txid, attempt, task: task.into(), id, count, index };
        let parts = Vec::from_iter((0..count).map(part));
        let mut puts = Puts::default();
        puts.push(FENCE_ROW, Some(attempt as i64), [(FENCE, &[][..])]);
        for (part, chunk) in parts.iter().zip(chunks) {
            puts.push(&part.row(), None, [(KEYS, chunk)]);
            client.put(&self.table, &puts).await?;
            puts.clear();
        }
        Ok(parts)
    }

    async fn list(&self, client: &mut HBaseClient, first_txid: u64, stop: &[u8]) -> Result<Vec<Part>> {
        let (mut parts, mut start) = (Vec::new(), first_txid.to_be_bytes().to_vec());
        loop {
            let scan = Scan { start: &start, stop, columns: &[KEYS], keys_only: true, limit: PAGE_ROWS };
            let page = client.scan(&self.table, &scan).await?;
            for (row, _) in page.rows() {
                parts.push(Part::of(row).context("an intent is damaged")?);
            }
            let Some(next) = page.next_start(PAGE_ROWS) else { return Ok(parts) };
            start = next;
        }
    }

    /// An intent that lacks parts has yet to look at the fence, or was fenced, so it will write nothing.
    async fn assemble(&self, client: &mut HBaseClient, parts: &[Part]) -> Result<Option<Intent>> {
        let (Part { txid, attempt, task, count, .. }, mut keys, mut present) = (parts[0], Vec::new(), 0);
        for part in parts {
            let found = client.get(&self.table, &[part.row()], &[KEYS]).await?;
            for cell in found.rows().flat_map(|(_, cells)| cells) {
                keys.extend_from_slice(cell.value);
                present += 1;
            }
        }
        Ok((present == count).then_some(Intent { txid, attempt, task: task as u32, keys }))
    }

    async fn remove(&self, client: &mut HBaseClient, parts: &[Part]) -> Result<()> {
        for parts in parts.chunks(PAGE_ROWS) {
            client.delete(&self.table, &Vec::from_iter(parts.iter().map(Part::row))).await?;
        }
        Ok(())
    }
}
