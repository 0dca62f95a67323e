//! A topology's checkpoint in its state store.
//!
//! The key [`RECORD`] holds the latest complete checkpoint, and writing it is what completes one. It names blobs,
//! which hold the tasks' snapshots and never change.

use std::collections::BTreeMap;

use anyhow::{Context as _, ensure};
use gale_model::format::Versioned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::Result;
use crate::state::{StateStore, scope_part};

/// The key of the [`Record`].
pub const RECORD: &str = "checkpoint";
/// How the keys of blobs start.
pub const BLOB_PREFIX: &str = "part-";
/// How the scopes of checkpoints start.
pub const SCOPE_PREFIX: &str = "checkpoints-";
/// The size of the largest blob.
pub const BLOB_BYTES: usize = 4 << 20;

/// The scope of a topology's checkpoints.
pub fn scope_of(topology_name: &str) -> String {
    format!("{SCOPE_PREFIX}{}", scope_part(topology_name))
}

/// One complete checkpoint.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The topology.
    pub topology_name: String,
    /// The run that wrote this.
    pub topology_id: String,
    /// Its number. It is 0, with no components, until the first checkpoint.
    pub checkpoint: u64,
    /// When it was completed.
    pub completed_unix_ms: u64,
    /// Whether it is the last of a run whose input ended. Another run then starts with no state.
    pub input_ended: bool,
    /// Whether sinks may have yet to finish the commits of that last one. Another run then does just that.
    pub is_committing: bool,
    /// Whether it is the last before a kill, a rebalance or a replacement.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_drained: bool,
    /// All the tasks, in order, of each component that has anything to keep.
    pub components: BTreeMap<String, Vec<TaskRecord>>,
    /// Dead letters that have yet to be moved to their own scope.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dead_letters: Vec<Blob>,
}

/// What one task has in a checkpoint.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskRecord {
    /// What it passed to [`Checkpoint::save`](crate::Checkpoint::save).
    pub saved: Option<serde_json::Value>,
    /// Its watermark, or the latest event time that it has emitted.
    pub watermark: Option<i64>,
    /// A bolt's whole snapshot and the changes after it, each cut into blobs. For a spout, its pages.
    pub snapshots: Vec<Vec<Blob>>,
    /// The keys in its keyed state.
    pub keys: u64,
    /// Whether any of them is a task's, and so lies outside its range of key groups.
    pub has_task_keys: bool,
}

/// Part of a snapshot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blob {
    /// Its key in the scope.
    pub key: String,
    /// Its length.
    pub bytes: u64,
    /// Its checksum.
    pub crc32: u32,
}

impl Blob {
    /// Describes these bytes.
    pub fn of(key: String, bytes: &[u8]) -> Self {
        Self { key, bytes: bytes.len() as u64, crc32: crc32fast::hash(bytes) }
    }

    /// Checks that these are its bytes.
    pub fn check(&self, bytes: &[u8]) -> Result<()> {
        let is_intact = bytes.len() as u64 == self.bytes && crc32fast::hash(bytes) == self.crc32;
        ensure!(is_intact, "the checkpoint is damaged: `{}` does not match its checksum", self.key);
        Ok(())
    }

    /// Reads and checks it.
    pub fn read(&self, store: &mut dyn StateStore, scope: &str) -> Result<Vec<u8>> {
        let missing = || format!("the checkpoint is damaged: `{}` is missing", self.key);
        let bytes = store.read(scope, &self.key)?.with_context(missing)?;
        self.check(&bytes).map(|()| bytes)
    }
}

/// A changed digit would still be good JSON, so the record has a checksum.
#[derive(Serialize, Deserialize)]
struct Checksummed {
    crc32: u32,
    record: Box<RawValue>,
}

impl Versioned for Checksummed {
    const KIND: &'static str = "gale-checkpoint";
    const VERSION: u32 = 1;
}

impl Record {
    /// The bytes that are stored.
    pub fn encode(&self) -> Vec<u8> {
        let record =
            serde_json::value::to_raw_value(self).expect("a record holds only what JSON can express");
        Checksummed { crc32: crc32fast::hash(record.get().as_bytes()), record }.encode()
    }

    /// Reads and checks what [`encode`](Self::encode) wrote.
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let Checksummed { crc32, record } =
            Checksummed::decode(bytes).context("the checkpoint is damaged or unreadable")?;
        let is_intact = crc32fast::hash(record.get().as_bytes()) == crc32;
        ensure!(is_intact, "the checkpoint is damaged: `{RECORD}` does not match its checksum");
        Ok(serde_json::from_str(record.get())?)
    }

    /// Every blob that it needs.
    pub fn blobs(&self) -> impl Iterator<Item = &Blob> {
        self.components
            .values()
            .flatten()
            .flat_map(|task| &task.snapshots)
            .flatten()
            .chain(&self.dead_letters)
    }
}

/// The record in a scope, unless the scope has nothing. A run writes one before any blob, so remove it last.
pub fn load(store: &mut dyn StateStore, scope: &str) -> Result<Option<Record>> {
    let record = store.read(scope, RECORD)?.map(|bytes| Record::decode(&bytes)).transpose()?;
    ensure!(
        record.is_some() || !store.keys(scope)?.iter().any(|key| key.starts_with(BLOB_PREFIX)),
        "the checkpoint is damaged: its parts are there, but `{RECORD}` is missing"
    );
    Ok(record)
}
