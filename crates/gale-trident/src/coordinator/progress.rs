//! What a coordinator stores, so that its successor carries on exactly.

use std::sync::Arc;

use anyhow::Context as _;
use gale_engine::Result;
use gale_engine::state::{KnownKeys, StateStore};
use gale_model::format::Versioned;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::source::Plans;

const KEY: &str = "progress";
/// A new coordinator skips this many attempt numbers: more than its predecessor can have used since its last save.
const UNSAVED_ATTEMPTS: u64 = 1 << 16;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// The last batch that is committed everywhere; 0 if none is.
    pub committed: u64,
    /// Each spout's latest plan up to that batch.
    pub plans: Plans,
    /// The batches after it, in order. Only a batch that is listed here is ever committed.
    pub open: Vec<Plans>,
    pub next_attempt: u64,
    /// The run that wrote this.
    pub topology_id: String,
}

impl Versioned for Progress {
    const KIND: &'static str = "gale-progress";
    const VERSION: u32 = 1;
}

/// The progress of a topology without a state store. It outlives a coordinator that panics, as state in memory does.
pub type VolatileProgress = Arc<Mutex<Progress>>;

/// Saves a coordinator's progress. Each spout's scope gets the whole record, so that the progress is found again after
/// spouts were added, removed or reordered.
pub struct ProgressStore {
    store: Option<Box<dyn StateStore>>,
    /// Each scope and its fence.
    scopes: Vec<(String, u64)>,
    known: KnownKeys,
    unstored: VolatileProgress,
}

impl ProgressStore {
    /// Without a store, progress ends with the process.
    pub fn take_over<'a>(
        mut store: Option<Box<dyn StateStore>>,
        known: KnownKeys,
        unstored: VolatileProgress,
        ids: impl Iterator<Item = &'a String>,
    ) -> Result<(Self, Progress)> {
        let (mut scopes, mut records) = (Vec::new(), Vec::new());
        records.extend(store.is_none().then(|| unstored.lock().clone()));
        for id in ids {
            let Some(store) = &mut store else { break };
            let unreadable = || format!("cannot read the progress of `{id}`");
            known.check(&mut **store, id, KEY).with_context(unreadable)?;
            scopes.push((id.clone(), store.take_over(id)?));
            let stored = known.read(&mut **store, id, KEY);
            let stored = stored.and_then(|bytes| Ok(bytes.as_deref().map(Progress::decode).transpose()?));
            records.extend(stored.with_context(unreadable)?);
        }
        Ok((Self { store, scopes, known, unstored }, latest(records)))
    }

    pub fn save(&mut self, progress: &Progress) -> Result<()> {
        let Some(store) = &mut self.store else {
            self.unstored.lock().clone_from(progress);
            return Ok(());
        };
        let bytes = progress.encode();
        for (scope, fence) in &self.scopes {
            store.write(scope, *fence, KEY, &bytes)?;
            self.known.note(scope, KEY);
        }
        Ok(())
    }
}

/// Merges the scopes' records. They differ if a crash came between the writes of one save.
fn latest(mut records: Vec<Progress>) -> Progress {
    records.sort_by_key(|record| (record.committed, record.next_attempt));
    let next_attempt = records.iter().map(|record| record.next_attempt).fold(0, u64::max) + UNSAVED_ATTEMPTS;
    let mut latest = records.pop().unwrap_or_default();
    for (id, plan) in records.into_iter().rev().flat_map(|record| record.plans) {
        latest.plans.entry(id).or_insert(plan);
    }
    Progress { next_attempt, ..latest }
}
