//! Map state, and the rules that make a replay harmless.
//!
//! Each key's record says which attempt wrote it. Opaque state also keeps the value from before that batch, on which
//! a replay builds. Since a replay may lack keys that the failed attempt wrote, each attempt announces its keys
//! before it writes them, and a replay puts back those that it did not write itself. That write also shuts out the
//! failed attempt, should its worker wake up.

use anyhow::{Context as _, bail, ensure};
use gale_engine::state::{Fenced, Intent, MapEntry, MapStoreFactory};
use gale_engine::{Context, Result};
use gale_model::value::{Rows, Values};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::remote::Remote;
use crate::keys::Keys;
use crate::{BatchId, Guarantee, Memory, State, StateFactory};

const DEFAULT_CACHE_KEYS: usize = 100_000;

/// Given a key's index and its record, says what to write, if anything.
pub type Change<'a, V> = &'a mut dyn FnMut(usize, Option<&MapEntry<V>>) -> Result<Option<MapEntry<V>>>;

/// Where one task's records are.
pub trait Backing<V> {
    fn read(&mut self, keys: &Rows) -> Result<Vec<Option<V>>>;
    /// Applies `change` to each key. It returns false if the store refused a write, because a later attempt wrote that
    /// key.
    fn update(&mut self, keys: &Rows, change: Change<V>) -> Result<bool>;
    /// As [`MapStore::announce`](crate::MapStore::announce).
    fn announce(&mut self, intent: Intent<&Rows>) -> Result<Vec<Intent<Rows>>>;
    /// Drops what it remembers of the store.
    fn forget(&mut self) {}
}

/// Where a [`Map`] is kept: a [`Memory`], or a connector's store.
pub struct Storage<V>(StorageKind<V>);

enum StorageKind<V> {
    Memory(Memory<V>),
    Remote(Box<dyn MapStoreFactory>),
}

impl<V> From<Memory<V>> for Storage<V> {
    fn from(memory: Memory<V>) -> Self {
        Self(StorageKind::Memory(memory))
    }
}

impl<V, F: MapStoreFactory> From<F> for Storage<V> {
    fn from(factory: F) -> Self {
        Self(StorageKind::Remote(Box::new(factory)))
    }
}

/// A state that maps keys to values of type `V`.
pub struct Map<V> {
    storage: StorageKind<V>,
    guarantee: Guarantee,
    cache_keys: usize,
}

impl<V> Map<V> {
    /// Exact with transactional and opaque spouts. It stores each key's previous value too.
    pub fn opaque(storage: impl Into<Storage<V>>) -> Self {
        Self { storage: storage.into().0, guarantee: Guarantee::Opaque, cache_keys: DEFAULT_CACHE_KEYS }
    }

    /// Exact with transactional spouts: a replay skips the keys that its batch has written.
    pub fn transactional(storage: impl Into<Storage<V>>) -> Self {
        Self { guarantee: Guarantee::Transactional, ..Self::opaque(storage) }
    }

    /// Applies a replay again, so it needs [`Trident::allow_inexact`](crate::Trident::allow_inexact).
    pub fn non_transactional(storage: impl Into<Storage<V>>) -> Self {
        Self { guarantee: Guarantee::NonTransactional, ..Self::opaque(storage) }
    }

    /// How many of the keys that it wrote last each task keeps in memory: 100,000 by default. Use 0 if anything else
    /// writes to the store.
    pub fn cache(self, keys: usize) -> Self {
        Self { cache_keys: keys, ..self }
    }
}

impl<V: Serialize + DeserializeOwned + Clone + Send + 'static> StateFactory for Map<V> {
    type State = MapState<V>;

    fn guarantee(&self) -> Guarantee {
        self.guarantee
    }

    fn is_keyed(&self) -> bool {
        true
    }

    fn is_in_memory(&self) -> bool {
        matches!(self.storage, StorageKind::Memory(_))
    }

    fn memory_id(&self) -> Option<usize> {
        if let StorageKind::Memory(memory) = &self.storage { Some(memory.id()) } else { None }
    }

    fn open(&self, context: &Context) -> Result<MapState<V>> {
        let backing: Box<dyn Backing<V>> = match &self.storage {
            StorageKind::Memory(memory) => Box::new(memory.part(context.task_index())),
            StorageKind::Remote(factory) => Box::new(Remote::new(factory.open(context)?, self.cache_keys)),
        };
        Ok(MapState::new(backing, self.guarantee, (context.task_index(), context.task_count())))
    }
}

/// One task's view of a [`Map`]. A key is one or more values, and must always come to the same task.
pub struct MapState<V> {
    backing: Box<dyn Backing<V>>,
    guarantee: Guarantee,
    task_index: usize,
    task_count: usize,
    batch: Option<BatchId>,
    /// What earlier attempts at this batch meant to write, once that is known.
    leftovers: Option<Vec<Intent<Rows>>>,
}

impl<V: Clone> MapState<V> {
    pub(super) fn new(backing: Box<dyn Backing<V>>, guarantee: Guarantee, task: (usize, usize)) -> Self {
        let (task_index, task_count) = task;
        Self { backing, guarantee, task_index, task_count, batch: None, leftovers: None }
    }

    /// Each key's value, as in `get([("cat",), ("dog",)])`. It may include a commit that is under way.
    pub fn get(&mut self, keys: impl IntoIterator<Item: Values>) -> Result<Vec<Option<V>>> {
        let (distinct, numbers) = number(keys)?;
        let values = self.backing.read(&distinct.rows)?;
        Ok(numbers.into_iter().map(|number| values[number].clone()).collect())
    }

    /// In a commit, gives each key the value that `change` makes of its index and its old value, and returns the new
    /// values. Each key may be named once.
    pub fn update(
        &mut self,
        keys: impl IntoIterator<Item: Values>,
        change: impl FnMut(usize, Option<V>) -> Result<V>,
    ) -> Result<Vec<V>> {
        let (distinct, numbers) = number(keys)?;
        ensure!(distinct.rows.len() == numbers.len(), "an update names a key twice");
        self.update_distinct(&distinct.rows, change)
    }

    pub(crate) fn update_distinct(
        &mut self,
        keys: &Rows,
        mut change: impl FnMut(usize, Option<V>) -> Result<V>,
    ) -> Result<Vec<V>> {
        let (batch, guarantee) =
            (self.batch.context("a state can only be updated in a commit")?, self.guarantee);
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        self.announce(batch, keys)?;
        let mut values = Vec::with_capacity(keys.len());
        let is_written = self.backing.update(keys, &mut |index, stored| {
            let entry = next_entry(guarantee, batch, stored, |old| change(index, old))?;
            let value = entry.as_ref().or(stored).and_then(|entry| entry.value.clone());
            values.push(value.context("a stored key has no value")?);
            Ok(entry)
        })?;
        ensure!(is_written, Fenced);
        Ok(values)
    }

    fn announce(&mut self, BatchId { txid, attempt }: BatchId, keys: &Rows) -> Result<()> {
        if self.guarantee == Guarantee::Opaque {
            let task = self.task_index as u32;
            self.leftovers = Some(self.backing.announce(Intent { txid, attempt, task, keys })?);
        }
        Ok(())
    }

    /// Reverts the keys that a failed attempt wrote and this replay did not. If another task owns a key by now, that
    /// task's write wins, since it has the higher attempt.
    fn undo(&mut self, batch: BatchId, keys: &Rows) -> Result<()> {
        let (txid, attempt) = (batch.txid, batch.attempt - 1);
        let put_back = &mut |_, stored: Option<&MapEntry<V>>| {
            let is_settled = stored.is_some_and(|stored| stored.attempt >= attempt);
            let value = (!is_settled).then(|| before(batch, stored));
            Ok(value.map(|value| MapEntry { txid, attempt, previous: value.clone(), value }))
        };
        self.backing.update(keys, put_back).map(drop)
    }
}

impl<V: Clone + 'static> State for MapState<V> {
    fn begin_commit(&mut self, batch: BatchId) -> Result<()> {
        (self.batch, self.leftovers) = (Some(batch), None);
        if batch.is_replay() {
            self.backing.forget();
        }
        Ok(())
    }

    fn commit(&mut self, batch: BatchId) -> Result<()> {
        self.batch = None;
        if batch.is_replay() && self.leftovers.is_none() {
            self.announce(batch, &Rows::default())?;
        }
        let (index, count) = (self.task_index, self.task_count);
        for intent in
            self.leftovers.take().into_iter().flatten().filter(|intent| intent.task as usize % count == index)
        {
            self.undo(batch, &intent.keys)?;
            self.backing.forget();
        }
        Ok(())
    }
}

fn number(keys: impl IntoIterator<Item: Values>) -> Result<(Keys, Vec<usize>)> {
    let (mut distinct, mut scratch) = (Keys::default(), Vec::new());
    let numbers =
        keys.into_iter().map(|key| Ok(distinct.number(key.to_row(&mut scratch)?))).collect::<Result<_>>()?;
    Ok((distinct, numbers))
}

/// A key's value in opaque state, without this batch.
fn before<V: Clone>(batch: BatchId, stored: Option<&MapEntry<V>>) -> Option<V> {
    stored.and_then(|stored| if stored.txid == batch.txid { &stored.previous } else { &stored.value }.clone())
}

/// The record that a batch writes, or `None` if the stored one has the batch in it already.
#[inline]
fn next_entry<V: Clone>(
    guarantee: Guarantee,
    batch: BatchId,
    stored: Option<&MapEntry<V>>,
    change: impl FnOnce(Option<V>) -> Result<V>,
) -> Result<Option<MapEntry<V>>> {
    let BatchId { txid, attempt } = batch;
    if let Some(later) = stored.filter(|stored| stored.attempt > attempt || stored.txid > txid) {
        return Err(Fenced).with_context(|| format!("the state already holds batch {}", later.txid));
    }
    let current = || stored.and_then(|stored| stored.value.clone());
    let is_own = stored.is_some_and(|stored| stored.attempt == attempt);
    let (old, previous) = match guarantee {
        Guarantee::Opaque if is_own => (current(), before(batch, stored)),
        Guarantee::Opaque => (before(batch, stored), before(batch, stored)),
        // A replay could not tell how many of a key's updates in this batch had been stored.
        Guarantee::Transactional if is_own => {
            bail!("transactional state takes one update of a key in each batch; use opaque state")
        }
        Guarantee::Transactional if stored.is_some_and(|stored| stored.txid == txid) => return Ok(None),
        Guarantee::Transactional | Guarantee::NonTransactional => (current(), None),
    };
    Ok(Some(MapEntry { txid, attempt, value: Some(change(old)?), previous }))
}
