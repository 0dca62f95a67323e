//! One task's timers on one clock. They are stored by key like any state, and indexed by time in memory.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::SystemTime;

use super::contents::{Contents, WriteTarget};
use super::encoding::{Reader, Writer};
use super::key::{Key, Packed};
use super::prefetch::{KEYS_AHEAD, Keys};
use super::table::{Keyed, Table};
use crate::Result;

/// What a timer waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// The watermark.
    Event,
    /// The time of day.
    Wall,
}

impl Clock {
    /// The time of day, in milliseconds since 1970.
    #[inline]
    pub fn now() -> i64 {
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64
    }
}

/// A timer that is due.
#[derive(Debug)]
pub struct Timer<'a> {
    /// The key that it was set for.
    pub key: Key<'a>,
    /// The time that it was set for.
    pub time: i64,
    /// What it waited for.
    pub clock: Clock,
}

/// The times of one key.
pub(super) enum Times {
    One(i64),
    Many(BTreeSet<i64>),
}

impl Times {
    fn iter(&self) -> impl Iterator<Item = i64> {
        let (one, many) = match self {
            Self::One(time) => (Some(time), None),
            Self::Many(times) => (None, Some(times)),
        };
        one.into_iter().chain(many.into_iter().flatten()).copied()
    }

    /// Says whether it is new.
    fn insert(&mut self, time: i64) -> bool {
        match self {
            Self::One(only) if *only == time => return false,
            Self::One(only) => *self = Self::Many([*only, time].into()),
            Self::Many(times) => return times.insert(time),
        }
        true
    }
}

impl Contents for Times {
    const KIND: &'static str = "timers";

    fn write(&mut self, _: WriteTarget<impl FnOnce() -> u64>, out: &mut Writer) -> Result<()> {
        out.number(self.iter().count() as u64);
        self.iter().for_each(|time| out.number(time as u64));
        Ok(())
    }

    fn read(_: Option<Self>, from: &mut Reader) -> Result<Self> {
        let (count, mut times) = (from.number()?, Self::One(from.number()? as i64));
        for _ in 1..count {
            times.insert(from.number()? as i64);
        }
        Ok(times)
    }
}

/// The keys of one time. With sessions and intervals most times have one, which then needs no allocation.
struct Queue {
    first: Packed,
    rest: VecDeque<Packed>,
}

#[inline]
fn enqueue(by_time: &mut BTreeMap<i64, Queue>, time: i64, key: &Key) {
    let key = Packed::new(key.bytes());
    match by_time.entry(time) {
        Entry::Occupied(queue) => queue.into_mut().rest.push_back(key),
        Entry::Vacant(place) => _ = place.insert(Queue { first: key, rest: VecDeque::new() }),
    }
}

#[derive(Default)]
pub struct Timers {
    pub(super) by_key: Keyed<Times>,
    /// Cancelled timers stay here until they are due, or outnumber the others.
    by_time: BTreeMap<i64, Queue>,
    indexed: usize,
    live: usize,
}

/// A timer that has been taken out.
pub struct Due(Packed, i64);

impl Due {
    pub fn timer(&self, clock: Clock) -> Timer<'_> {
        Timer { key: self.0.key(), time: self.1, clock }
    }
}

impl Timers {
    #[inline]
    pub fn set(&mut self, key: &Key, time: i64) {
        let keys = self.by_key.len();
        let is_another = self.by_key.get_or_insert_with(key, || Times::One(time)).insert(time);
        if is_another || self.by_key.len() > keys {
            enqueue(&mut self.by_time, time, key);
            self.indexed += 1;
            self.live += 1;
        }
    }

    pub fn cancel(&mut self, key: &Key, time: i64) {
        if self.remove(key, time) && self.indexed > 2 * self.live + 1024 {
            self.index();
        }
    }

    #[inline]
    fn remove(&mut self, key: &Key, time: i64) -> bool {
        let (was_set, is_empty) = match self.by_key.get_mut(key) {
            None => (false, false),
            Some(Times::One(only)) => (*only == time, *only == time),
            Some(Times::Many(times)) => (times.remove(&time), times.is_empty()),
        };
        if is_empty {
            self.by_key.remove(key);
        }
        self.live -= usize::from(was_set);
        was_set
    }

    /// Makes the index anew.
    pub(super) fn index(&mut self) {
        self.by_time.clear();
        for (key, times) in self.by_key.iter() {
            times.iter().for_each(|time| enqueue(&mut self.by_time, time, &key));
        }
        self.live = self.by_time.values().map(|queue| 1 + queue.rest.len()).sum();
        self.indexed = self.live;
    }

    /// No timer is due before this.
    pub fn next_time(&self) -> Option<i64> {
        self.by_time.keys().next().copied()
    }

    /// Starts to load the timers that are due next, and returns their keys.
    pub fn prefetch_due(&self, now: i64) -> Keys<'_> {
        let queues = self.by_time.range(..=now).map(|(_, queue)| queue);
        let due = queues.flat_map(|queue| [&queue.first].into_iter().chain(&queue.rest));
        let keys = Keys::from_iter(due.take(KEYS_AHEAD).map(Packed::key));
        self.by_key.prefetch(&keys, &mut Keys::new());
        keys
    }

    /// Starts to load the places that timers of these keys would take.
    pub fn prefetch(&self, keys: &[Key]) {
        self.by_key.prefetch(keys, &mut Keys::new());
    }

    /// Takes out the earliest timer, if it is due.
    #[inline]
    pub fn pop_due(&mut self, now: i64) -> Option<Due> {
        loop {
            let mut first = self.by_time.first_entry().filter(|first| *first.key() <= now)?;
            let time = *first.key();
            let key = match first.get_mut().rest.pop_front() {
                Some(next) => std::mem::replace(&mut first.get_mut().first, next),
                None => first.remove().first,
            };
            self.indexed -= 1;
            if self.remove(&key.key(), time) {
                return Some(Due(key, time));
            }
        }
    }
}
