//! A list and a map that know what has changed in them, so that a checkpoint writes only that.

use std::borrow::Borrow;
use std::collections::{BTreeMap, VecDeque, btree_map, vec_deque};
use std::mem::take;
use std::ops::RangeBounds;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::contents::{Contents, WriteTarget};
use super::encoding::{Reader, Writer};
use crate::Result;

/// A queue of items under one key.
#[derive(Debug)]
pub struct List<T> {
    items: VecDeque<T>,
    /// How many of the first items are stored.
    stored: usize,
    written_at: Option<u64>,
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self { items: VecDeque::new(), stored: 0, written_at: None }
    }
}

impl<T> List<T> {
    /// Adds an item at the back.
    #[inline]
    pub fn push(&mut self, item: T) {
        self.items.push_back(item);
    }

    /// Takes the oldest item.
    #[inline]
    pub fn pop_front(&mut self) -> Option<T> {
        self.stored = self.stored.saturating_sub(1);
        self.items.pop_front()
    }

    /// The oldest item.
    pub fn front(&self) -> Option<&T> {
        self.items.front()
    }

    /// Removes every item.
    pub fn clear(&mut self) {
        self.items.clear();
        self.stored = 0;
    }

    /// Keeps some items. If it removes any, the next checkpoint writes all the others again.
    pub fn retain(&mut self, keep: impl FnMut(&T) -> bool) {
        let before = self.items.len();
        self.items.retain(keep);
        self.stored *= usize::from(self.items.len() == before);
    }

    /// The items, oldest first.
    pub fn iter(&self) -> vec_deque::Iter<'_, T> {
        self.items.iter()
    }

    /// The items, for indexing and ranges.
    pub fn as_deque(&self) -> &VecDeque<T> {
        &self.items
    }

    /// How many items there are.
    pub fn len(&self) -> usize {
        self.items.len()
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }
}

/// How many of the last stored items remain, how many are new, and those.
impl<T: Serialize + DeserializeOwned + 'static> Contents for List<T> {
    const KIND: &'static str = "list";

    fn write(&mut self, target: WriteTarget<impl FnOnce() -> u64>, out: &mut Writer) -> Result<()> {
        let kept = if target.continues(&mut self.written_at) { self.stored } else { 0 };
        self.stored = self.items.len();
        out.number(kept as u64);
        out.number((self.stored - kept) as u64);
        self.items.range(kept..).try_for_each(|item| out.value(item))
    }

    fn read(earlier: Option<Self>, from: &mut Reader) -> Result<Self> {
        let mut list = earlier.unwrap_or_default();
        list.items.drain(..list.len().saturating_sub(from.number()? as usize));
        for _ in 0..from.number()? {
            list.push(from.value()?);
        }
        Ok(list)
    }
}

/// An ordered map under one key.
#[derive(Debug)]
pub struct Map<K, V> {
    entries: BTreeMap<K, Slot<V>>,
    /// Each of these is marked in its slot, or is gone. Empty while the next write must be whole.
    changed: Vec<K>,
    written_at: Option<u64>,
}

#[derive(Debug)]
struct Slot<V> {
    value: V,
    is_changed: bool,
}

impl<K, V> Default for Map<K, V> {
    fn default() -> Self {
        Self { entries: BTreeMap::new(), changed: Vec::new(), written_at: None }
    }
}

impl<K: Ord + Clone, V> Map<K, V> {
    /// The value of a key.
    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.entries.get(key).map(|slot| &slot.value)
    }

    /// The value of a key, to change.
    pub fn get_mut<Q: Ord + ToOwned<Owned = K> + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        let slot = self.entries.get_mut(key)?;
        if !std::mem::replace(&mut slot.is_changed, true) && self.written_at.is_some() {
            self.changed.push(key.to_owned());
        }
        Some(&mut slot.value)
    }

    /// The value of a key, to change, which is made if there is none.
    pub fn get_or_insert_with(&mut self, key: K, make: impl FnOnce() -> V) -> &mut V {
        let entry = self.entries.entry(key);
        let is_noted = matches!(&entry, btree_map::Entry::Occupied(slot) if slot.get().is_changed);
        if !is_noted && self.written_at.is_some() {
            self.changed.push(entry.key().clone());
        }
        let slot = entry.or_insert_with(|| Slot { value: make(), is_changed: true });
        slot.is_changed = true;
        &mut slot.value
    }

    /// Sets a key's value, and returns the one before.
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let mut value = Some(value);
        let slot = self.get_or_insert_with(key, || value.take().expect("it is made once"));
        value.map(|value| std::mem::replace(slot, value))
    }

    /// Takes a key's value out.
    pub fn remove<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let (key, slot) = self.entries.remove_entry(key)?;
        self.note_removal(&key, &slot);
        Some(slot.value)
    }

    /// Takes out the least key.
    pub fn pop_first(&mut self) -> Option<(K, V)> {
        let (key, slot) = self.entries.pop_first()?;
        self.note_removal(&key, &slot);
        Some((key, slot.value))
    }

    fn note_removal(&mut self, key: &K, slot: &Slot<V>) {
        if self.changed.len() > self.entries.len() {
            // Writing it whole costs no more, and this keeps the notes from outgrowing the map.
            (self.changed, self.written_at) = (Vec::new(), None);
        } else if !slot.is_changed && self.written_at.is_some() {
            self.changed.push(key.clone());
        }
    }

    /// The least key.
    pub fn first(&self) -> Option<(&K, &V)> {
        self.iter().next()
    }

    /// The entries within a range of keys, in order.
    pub fn range(&self, keys: impl RangeBounds<K>) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        self.entries.range(keys).map(|(key, slot)| (key, &slot.value))
    }

    /// All entries, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        self.entries.iter().map(|(key, slot)| (key, &slot.value))
    }

    /// How many entries there are.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }
}

/// Whether the stored entries remain, and how many changes follow: each a key, whether it has a value, and that.
impl<K, V> Contents for Map<K, V>
where
    K: Ord + Clone + Serialize + DeserializeOwned + 'static,
    V: Serialize + DeserializeOwned + 'static,
{
    const KIND: &'static str = "map";

    fn write(&mut self, target: WriteTarget<impl FnOnce() -> u64>, out: &mut Writer) -> Result<()> {
        let (continues, changed) = (target.continues(&mut self.written_at), take(&mut self.changed));
        out.number(continues.into());
        out.number(if continues { changed.len() } else { self.entries.len() } as u64);
        let mut write = |key: &K, slot: Option<&mut Slot<V>>| {
            out.value(key)?;
            out.number(slot.is_some().into());
            slot.map_or(Ok(()), |slot| {
                slot.is_changed = false;
                out.value(&slot.value)
            })
        };
        if continues {
            changed.iter().try_for_each(|key| write(key, self.entries.get_mut(key)))
        } else {
            self.entries.iter_mut().try_for_each(|(key, slot)| write(key, Some(slot)))
        }
    }

    fn read(earlier: Option<Self>, from: &mut Reader) -> Result<Self> {
        let continues = from.number()? == 1;
        let mut map = earlier.filter(|_| continues).unwrap_or_default();
        for _ in 0..from.number()? {
            let key = from.value()?;
            if from.number()? == 1 {
                map.insert(key, from.value()?)
            } else {
                map.remove(&key)
            };
        }
        Ok(map)
    }
}
