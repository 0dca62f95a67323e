//! A map's intents, whose highest attempt is also its fence.
//!
//! An announcement needs no lock. It first adds its intent, and then reads the others. Of two that overlap at least
//! one sees the other, so either the lower is fenced or the higher learns of its keys.

use anyhow::{Result, bail};
use gale_engine::state::{Fenced, Intent};

use super::session::Parameter::{Bytes, Number};
use super::session::{Session, Table};

const INTENTS: Table = Table {
    layout: "gale-intents 1",
    postgres: "attempt bigint, id bigint, parts_left bigint, parts bigint NOT NULL, txid bigint NOT NULL, \
               task bigint NOT NULL, names bytea NOT NULL, PRIMARY KEY (attempt, id, parts_left)",
    mysql: "attempt BIGINT, id BIGINT, parts_left BIGINT, parts BIGINT NOT NULL, txid BIGINT NOT NULL, \
            task BIGINT NOT NULL, names LONGBLOB NOT NULL, PRIMARY KEY (attempt, id, parts_left)",
};
const MAX_PART_BYTES: usize = 8 << 20;
/// Intents of lower txids are never read, so they are only removed after this many bytes of new ones.
const SWEEP_BYTES: usize = 1 << 20;
/// What a row counts for, besides its keys.
const ROW_BYTES: usize = SWEEP_BYTES / 64;

/// The attempt, id, number of parts, txid, task and keys.
type Part = (i64, i64, i64, i64, i64, Vec<u8>);

pub struct Intents {
    table: String,
    unswept_bytes: usize,
}

impl Intents {
    pub async fn provide(session: &mut Session, name: &str) -> Result<Self> {
        Ok(Self { table: session.provide(name, &INTENTS).await?, unswept_bytes: SWEEP_BYTES })
    }

    pub async fn announce(&mut self, session: &mut Session, intent: &Intent) -> Result<Vec<Intent>> {
        let (table, keys) = (&self.table, &intent.keys);
        let [attempt, id, txid, task] =
            [intent.attempt, fastrand::u64(..1 << 63), intent.txid, intent.task.into()].map(Number);
        let mut parts = Vec::from_iter(keys.chunks(session.room.min(MAX_PART_BYTES)));
        parts.resize(parts.len().max(1), &[]);
        let (insert, count) =
            (format!("INSERT INTO {table} VALUES (?, ?, ?, ?, ?, ?, ?)"), parts.len() as u64);
        for (left, part) in (0..count).rev().zip(parts) {
            let row = [attempt, id, Number(left), Number(count), txid, task, Bytes(part)];
            session.change(&insert, &row).await?;
        }

        let select = format!(
            "SELECT attempt, id, parts, txid, task, names FROM {table} \
             WHERE attempt > ? OR (attempt < ? AND txid >= ?) ORDER BY attempt, id, parts_left DESC"
        );
        let others: Vec<Part> = session.ask(&select, &[attempt, attempt, txid]).await?;
        if others.last().is_some_and(|highest| highest.0 as u64 > intent.attempt) {
            let withdraw = format!("DELETE FROM {table} WHERE attempt = ? AND id = ?");
            session.change(&withdraw, &[attempt, id]).await?;
            bail!(Fenced);
        }
        self.unswept_bytes += ROW_BYTES + keys.len();
        if self.unswept_bytes >= SWEEP_BYTES {
            let sweep = format!("DELETE FROM {table} WHERE attempt < ? AND txid < ?");
            session.change(&sweep, &[attempt, txid]).await?;
            self.unswept_bytes = 0;
        }
        Ok(others.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)).filter_map(assemble).collect())
    }
}

/// An intent that lacks parts has yet to look at the fence, so it will write nothing.
fn assemble(parts: &[Part]) -> Option<Intent> {
    let (attempt, _, count, txid, task, _) = parts[0];
    (parts.len() as i64 == count).then(|| Intent {
        txid: txid as u64,
        attempt: attempt as u64,
        task: task as u32,
        keys: Vec::from_iter(parts.iter().map(|part| &part.5[..])).concat(),
    })
}
