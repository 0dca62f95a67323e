//! What a coordinator stores, so that its successor carries on exactly.

use std::sync::Arc;

use anyhow::{Context as _, ensure};
use gale_engine::state::{KnownKeys, StateStore, scope_part};
use gale_engine::{Context, Result};
use gale_model::format::Versioned;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::SpoutGroup;
use crate::source::Plans;

pub const TAKE_OVER: &str = "gale.progress.take.over";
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
    pub fn take_over(
        mut store: Option<Box<dyn StateStore>>,
        context: &Context,
        unstored: VolatileProgress,
        spouts: &SpoutGroup,
    ) -> Result<(Self, Progress)> {
        let known = context.known_keys().clone();
        let Some(opened) = store.as_deref_mut() else {
            let progress = latest(vec![unstored.lock().clone()]);
            return Ok((Self { store, scopes: Vec::new(), known, unstored }, progress));
        };
        let (mut names, mut scopes, mut records) = (Vec::new(), Vec::new(), Vec::new());
        // No scope is taken until all are known to be this topology's, so that a refusal fences nobody.
        for source in &spouts.sources {
            names.push(scope_of(opened, context, &source.id, spouts.is_volatile)?);
        }
        for scope in names {
            let fence = opened.take_over(&scope)?;
            records.extend(read(opened, &known, &scope)?);
            scopes.push((scope, fence));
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

fn read(store: &mut dyn StateStore, known: &KnownKeys, scope: &str) -> Result<Option<Progress>> {
    let stored = known
        .read(store, scope, KEY)
        .and_then(|bytes| Ok(bytes.as_deref().map(Progress::decode).transpose()?));
    stored.with_context(|| format!("cannot read the progress of `{scope}`"))
}

/// A spout's scope is its id. Progress that ends with its run is kept apart, unless this run has it there already.
fn scope_of(store: &mut dyn StateStore, context: &Context, id: &str, is_volatile: bool) -> Result<String> {
    if is_volatile {
        let shared = store.read(id, KEY)?.and_then(|bytes| Progress::decode(&bytes).ok());
        if shared.is_none_or(|progress| progress.topology_id != context.topology_id()) {
            let scope = format!("progress-{}", scope_part(&format!("{}/{id}", context.topology_name())));
            return read(store, context.known_keys(), &scope).map(|_| scope);
        }
    }
    let stored = read(store, context.known_keys(), id)?.unwrap_or_default();
    // A run's id is its topology's name and two more words.
    if let Some(owner) =
        stored.topology_id.rsplitn(3, '-').nth(2).filter(|&owner| owner != context.topology_name())
    {
        ensure!(
            context.config().flag(TAKE_OVER)? == Some(true),
            "the progress of `{id}` belongs to the topology `{owner}`; give this spout another id or, if this topology \
             replaces that one, set {TAKE_OVER} to true"
        );
    }
    Ok(id.to_owned())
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
