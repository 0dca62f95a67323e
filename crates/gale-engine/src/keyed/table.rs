//! One keyed state: a hash table that notes which of its buckets have changed.

use std::hash::{BuildHasher, Hasher};
use std::mem::take;
use std::time::Duration;

use anyhow::{Context as _, ensure};
use foldhash::fast::RandomState;
use gale_model::value::Value;
use hashbrown::HashTable;

use super::contents::{Contents, WriteTarget};
use super::encoding::{Reader, Writer};
use super::key::{Key, Packed};
use super::prefetch::{Keys, LARGE_BYTES, VacantBuckets, request};
use super::timers::Clock;
use crate::Result;

/// With more than one bucket in this many changed, reading them all in order is quicker than jumping about.
const SPARSE: usize = 8;
/// Expired keys are looked for in this share of the table at each checkpoint.
const SWEEP_SHARE: usize = 16;
/// A table with no more buckets than this is not worth shrinking.
const SMALL: usize = 1 << 16;

mod step {
    pub const END: u64 = 0;
    pub const REMOVE: u64 = 1;
    /// From here up, a key's contents follow, and the excess is when they were last changed.
    pub const PUT: u64 = 2;
}

/// Something for each key, which survives crashes and follows its key to another task.
///
/// It is a field of a bolt, which names it in [`Bolt::state`](crate::Bolt::state).
pub struct Keyed<T> {
    table: HashTable<Entry<T>>,
    hasher: RandomState,
    /// The buckets with changes. `None` once there are too many to list, or entries may have moved.
    changed: Option<Vec<u32>>,
    /// Keys that were stored, and have been removed since.
    removed: Vec<Packed>,
    lifetime_secs: Option<u32>,
    next_sweep: usize,
    may_have_nested_keys: bool,
    last_snapshot: LastSnapshot,
}

struct Entry<T> {
    key: Packed,
    is_changed: bool,
    is_stored: bool,
    /// Seconds since 1970, if keys expire.
    changed_at: u32,
    contents: T,
}

impl<T> Default for Keyed<T> {
    fn default() -> Self {
        Self {
            table: HashTable::new(),
            hasher: RandomState::default(),
            changed: Some(Vec::new()),
            removed: Vec::new(),
            lifetime_secs: None,
            next_sweep: 0,
            may_have_nested_keys: false,
            last_snapshot: LastSnapshot::default(),
        }
    }
}

#[inline(always)]
fn hash(hasher: &RandomState, key: &[u8]) -> u64 {
    let mut state = hasher.build_hasher();
    state.write(key);
    state.finish()
}

impl<T> Keyed<T> {
    /// Forgets each key this long after it was last taken to be changed, or up to two seconds later.
    #[must_use]
    pub fn expiring_after(self, lifetime: Duration) -> Self {
        Self { lifetime_secs: Some(lifetime.as_secs_f64().ceil() as u32), ..self }
    }

    /// Seconds since 1970 if keys expire, and otherwise 0, which spares a clock read.
    #[inline(always)]
    fn now(&self) -> u32 {
        if self.lifetime_secs.is_some() { (Clock::now() / 1000) as u32 } else { 0 }
    }

    #[inline(always)]
    fn is_live(&self, entry: &Entry<T>, now: u32) -> bool {
        self.lifetime_secs.is_none_or(|lifetime| now.saturating_sub(entry.changed_at) <= lifetime)
    }

    /// What a key has.
    #[inline]
    pub fn get(&self, key: &Key) -> Option<&T> {
        let key = key.bytes();
        let entry = self.table.find(hash(&self.hasher, key), |entry| entry.key.bytes() == key)?;
        self.is_live(entry, self.now()).then_some(&entry.contents)
    }

    /// What a key has, to change.
    #[inline]
    pub fn get_mut(&mut self, key: &Key) -> Option<&mut T> {
        let (key, now) = (key.bytes(), self.now());
        let bucket = self.find(hash(&self.hasher, key), key, now)?;
        Some(self.change(bucket, now))
    }

    /// What a key has, to change, which starts as the default.
    #[inline(always)]
    pub fn get_or_default(&mut self, key: &Key) -> &mut T
    where
        T: Default,
    {
        self.get_or_insert_with(key, T::default)
    }

    /// What a key has, to change, which is made if there is nothing.
    #[inline(always)]
    pub fn get_or_insert_with(&mut self, key: &Key, make: impl FnOnce() -> T) -> &mut T {
        let (key, now) = (key.bytes(), self.now());
        let hash = hash(&self.hasher, key);
        let bucket = self.find(hash, key, now).unwrap_or_else(|| self.add(hash, key, make()));
        self.change(bucket, now)
    }

    /// Sets what a key has, and returns what it had.
    #[inline]
    pub fn insert(&mut self, key: &Key, contents: T) -> Option<T> {
        let mut contents = Some(contents);
        let slot = self.get_or_insert_with(key, || contents.take().expect("it is made once"));
        contents.map(|contents| std::mem::replace(slot, contents))
    }

    /// Takes out what a key has.
    #[inline]
    pub fn remove(&mut self, key: &Key) -> Option<T> {
        let bucket = self.find(hash(&self.hasher, key.bytes()), key.bytes(), self.now())?;
        self.take_out(bucket)
    }

    /// Removes every key.
    pub fn clear(&mut self) {
        *self = Self { lifetime_secs: self.lifetime_secs, ..Self::default() };
    }

    /// Every key of this task, in no order.
    pub fn iter(&self) -> impl Iterator<Item = (Key<'_>, &T)> {
        let now = self.now();
        let live = self.table.iter().filter(move |entry| self.is_live(entry, now));
        live.map(|entry| (entry.key.key(), &entry.contents))
    }

    /// How many keys this task has, with those that have expired but still take memory.
    pub fn len(&self) -> usize {
        self.table.len()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.table.is_empty()
    }

    #[inline(always)]
    fn find(&mut self, hash: u64, key: &[u8], now: u32) -> Option<usize> {
        let bucket = self.table.find_bucket_index(hash, |entry| entry.key.bytes() == key)?;
        (self.lifetime_secs.is_none() || !self.expire(bucket, now)).then_some(bucket)
    }

    /// Says whether the bucket had an expired key.
    #[inline(never)]
    fn expire(&mut self, bucket: usize, now: u32) -> bool {
        self.table.get_bucket(bucket).is_some_and(|entry| !self.is_live(entry, now))
            && self.take_out(bucket).is_some()
    }

    #[inline(never)]
    fn add(&mut self, key_hash: u64, key: &[u8], contents: T) -> usize {
        if self.table.len() == self.table.capacity() {
            self.changed = None;
        }
        let entry =
            Entry { key: Packed::new(key), is_changed: false, is_stored: false, changed_at: 0, contents };
        let rehash = |entry: &Entry<T>| hash(&self.hasher, entry.key.bytes());
        self.table.insert_unique(key_hash, entry, rehash).bucket_index()
    }

    #[inline(always)]
    fn change(&mut self, bucket: usize, now: u32) -> &mut T {
        let buckets = self.table.num_buckets();
        let entry = self.table.get_bucket_mut(bucket).expect("the key was just found there");
        // `changed` is tested first: in a busy table it is `None`, so the branch need not wait for the entry to
        // load.
        if let Some(changed) = &mut self.changed
            && !entry.is_changed
        {
            changed.push(bucket as u32);
            if changed.len() > buckets / SPARSE {
                self.changed = None;
            }
        }
        (entry.is_changed, entry.changed_at) = (true, now);
        &mut entry.contents
    }

    #[inline]
    fn take_out(&mut self, bucket: usize) -> Option<T> {
        let (entry, _) = self.table.get_bucket_entry(bucket).ok()?.remove();
        self.removed.extend(entry.is_stored.then_some(entry.key));
        Some(entry.contents)
    }

    /// Frees what has expired, and the room that a burst of keys has left behind.
    fn tidy(&mut self) {
        let (buckets, now) = (self.table.num_buckets(), self.now());
        if self.lifetime_secs.is_some() {
            let start = self.next_sweep % buckets;
            self.next_sweep = buckets.min(start + (buckets / SWEEP_SHARE).max(SMALL));
            (start..self.next_sweep).for_each(|bucket| _ = self.expire(bucket, now));
        }
        if buckets > SMALL && self.table.len() < buckets / 16 {
            self.table.shrink_to(self.table.len() * 2, |entry| hash(&self.hasher, entry.key.bytes()));
            self.changed = None;
        }
    }
}

/// A state's name at the last snapshot, and that snapshot's number. A state that was moved or replaced since must
/// be written whole.
#[derive(Default)]
pub(super) struct LastSnapshot(Option<(String, u64)>);

impl LastSnapshot {
    /// Notes a snapshot, and says whether the state was in the one before under the same name.
    pub fn continues(&mut self, name: &str, number: u64) -> bool {
        self.0.replace((name.to_owned(), number)).is_some_and(|last| last.0 == name && last.1 + 1 == number)
    }
}

/// A keyed state of any type.
pub(super) trait Table {
    fn keys(&self) -> usize;

    /// Starts to load the entries of these keys if the table is large, and says whether it is. It adds to
    /// `new` the keys that have none.
    fn prefetch<'k>(&self, _keys: &'k [Key], _new: &mut Keys<'k>) -> bool {
        false
    }

    fn has(&self, _key: &Key) -> bool {
        false
    }

    /// Any key that is not a task's.
    fn any_key(&self) -> Option<Key<'static>> {
        None
    }

    /// The restored keys that may have a list or a map in them.
    fn nested_keys(&self) -> Vec<Key<'static>> {
        Vec::new()
    }

    /// Gives one key's contents to another, or takes the other's away if there are none.
    fn rename(&mut self, _from: &Key, _to: &Key) {}

    /// Whether writing its changes would write anything.
    fn prepare_to_write(&mut self) -> bool;

    fn last_snapshot(&mut self) -> &mut LastSnapshot;

    /// Writes its kind, its size, the removed keys, and then all keys or the changed ones. It says whether any of
    /// those is a task's.
    fn write(&mut self, is_whole: bool, out: &mut Writer) -> Result<bool>;

    /// Applies what one call of `write` wrote, for the keys that are wanted.
    fn read(&mut self, from: &mut Reader, wanted: Option<&dyn Fn(&Key) -> bool>) -> Result<()>;
}

impl<T: Contents> Table for Keyed<T> {
    fn keys(&self) -> usize {
        self.len()
    }

    fn prefetch<'k>(&self, keys: &'k [Key], new: &mut Keys<'k>) -> bool {
        let is_large = self.table.allocation_size() >= LARGE_BYTES;
        let mut vacant_buckets = None;
        for key in keys.iter().filter(|_| is_large) {
            let hash = hash(&self.hasher, key.bytes());
            if let Some(entry) = self.table.iter_hash(hash).next() {
                request(entry);
            } else {
                vacant_buckets.get_or_insert_with(|| VacantBuckets::of(&self.table)).request(hash);
                new.push(Key::borrowed(key.bytes()));
            }
        }
        is_large
    }

    fn has(&self, key: &Key) -> bool {
        self.get(key).is_some()
    }

    fn any_key(&self) -> Option<Key<'static>> {
        self.iter().find(|(key, _)| !key.is_task()).map(|(key, _)| key.into_owned())
    }

    fn nested_keys(&self) -> Vec<Key<'static>> {
        let keys = self.iter().take_while(|_| self.may_have_nested_keys).map(|(key, _)| key);
        keys.filter(|key| key.values().any(|it| matches!(it, Value::List(_) | Value::Map(_))))
            .map(Key::into_owned)
            .collect()
    }

    fn rename(&mut self, from: &Key, to: &Key) {
        match self.remove(from) {
            Some(contents) => self.insert(to, contents),
            None => self.remove(to),
        };
    }

    fn prepare_to_write(&mut self) -> bool {
        self.tidy();
        !self.removed.is_empty() || self.changed.as_ref().is_none_or(|changed| !changed.is_empty())
    }

    fn last_snapshot(&mut self) -> &mut LastSnapshot {
        &mut self.last_snapshot
    }

    fn write(&mut self, is_whole: bool, out: &mut Writer) -> Result<bool> {
        out.run(T::KIND.as_bytes());
        out.number(self.table.len() as u64);
        for key in take(&mut self.removed).iter().filter(|_| !is_whole) {
            out.number(step::REMOVE);
            out.encoded(key.bytes());
        }
        let mut has_task_keys = false;
        let mut write = |entry: &mut Entry<T>| {
            if !take(&mut entry.is_changed) && !is_whole {
                return Ok(());
            }
            let (key, is_stored) = (&entry.key, std::mem::replace(&mut entry.is_stored, true) && !is_whole);
            has_task_keys |= key.key().is_task();
            out.number(step::PUT + u64::from(entry.changed_at));
            out.encoded(key.bytes());
            let target = WriteTarget { is_stored, id: || hash(&self.hasher, key.bytes()) };
            entry.contents.write(target, out).with_context(|| format!("key {:?}", key.key()))
        };
        match self.changed.replace(Vec::new()).filter(|_| !is_whole) {
            None => self.table.iter_mut().try_for_each(write)?,
            Some(buckets) => {
                for bucket in buckets {
                    self.table.get_bucket_mut(bucket as usize).map_or(Ok(()), &mut write)?;
                }
            }
        }
        out.number(step::END);
        Ok(has_task_keys)
    }

    fn read(&mut self, from: &mut Reader, wanted: Option<&dyn Fn(&Key) -> bool>) -> Result<()> {
        let (kind, keys) = (String::from_utf8_lossy(from.run()?), from.number()? as usize);
        ensure!(kind == T::KIND, "it was stored as a {kind}, and is now a {}", T::KIND);
        if wanted.is_none() {
            let more = keys.saturating_sub(self.len()).min(from.rest.len());
            self.table.reserve(more, |entry| hash(&self.hasher, entry.key.bytes()));
        }
        let (now, mut room) = (self.now(), [0; 9]);
        loop {
            let step = from.number()?;
            if step == step::END {
                return Ok(());
            }
            let key = from.encoded(&mut room)?;
            let key_hash = hash(&self.hasher, key);
            let earlier = self.table.find_entry(key_hash, |entry| entry.key.bytes() == key).ok();
            let earlier = earlier.map(|entry| entry.remove().0.contents);
            let Some(changed_at) = step.checked_sub(step::PUT) else { continue };
            let contents = T::read(earlier, from).with_context(|| format!("key {:?}", Key::borrowed(key)))?;
            if wanted.is_none_or(|wanted| wanted(&Key::borrowed(key))) {
                self.may_have_nested_keys |= Key::borrowed(key).may_be_nested();
                // A key that was stored before it had a lifetime starts one now.
                let changed_at = if changed_at == 0 { now } else { changed_at as u32 };
                let entry = Entry {
                    key: Packed::new(key),
                    is_changed: false,
                    is_stored: false,
                    changed_at,
                    contents,
                };
                self.table.insert_unique(key_hash, entry, |entry| hash(&self.hasher, entry.key.bytes()));
            }
        }
    }
}
