//! What state and timers are filed under.

use std::fmt;
use std::hash::{Hash, Hasher};

use gale_model::value::{Row, Value, Values, key_owner, lone_integer};
use serde::{Serialize, Serializer};
use smallvec::SmallVec;

use crate::Result;

/// No value starts with this byte, so it marks the key of a task.
const TASK: u8 = 0xFF;

/// The values by which a tuple was grouped, from [`Tuple::key`](crate::Tuple::key), or a task itself, from
/// [`Context::task_key`](crate::Context::task_key).
#[derive(Clone)]
pub struct Key<'a>(Bytes<'a>);

#[derive(Clone)]
enum Bytes<'a> {
    Borrowed(&'a [u8]),
    Owned(SmallVec<[u8; 48]>),
}

impl<'a> Key<'a> {
    #[inline(always)]
    pub(crate) fn of(row: Row<'a>, positions: &[usize]) -> Result<Self> {
        if let [position] = *positions
            && let Some(only) = row.only(position)
            && !matches!(only.get(0), Some(Value::Float(_) | Value::List(_) | Value::Map(_)))
        {
            return Ok(Self::borrowed(only.as_bytes()));
        }
        Self::gather(row, positions)
    }

    #[inline(never)]
    fn gather(row: Row, positions: &[usize]) -> Result<Self> {
        let mut bytes = SmallVec::new();
        for only in positions.iter().filter_map(|&position| row.only(position)) {
            match only.get(0) {
                Some(value @ (Value::Float(_) | Value::List(_) | Value::Map(_))) => {
                    bytes.extend_from_slice((Canonical(value),).to_row(&mut Vec::new())?.as_bytes());
                }
                _ => bytes.extend_from_slice(only.as_bytes()),
            }
        }
        Ok(Self(Bytes::Owned(bytes)))
    }

    /// The key as [`of`](Self::of) makes it, if it differs. The first release stored lists and maps as they came.
    pub(super) fn canonical(&self) -> Option<Key<'static>> {
        let row = Some(self).filter(|key| key.may_be_nested())?.values();
        let key = Self::gather(row, &Vec::from_iter(0..row.len())).ok()?;
        (key != *self).then(|| key.into_owned())
    }

    /// A quick test that no key with a list or a map fails.
    #[inline]
    pub(super) fn may_be_nested(&self) -> bool {
        !self.is_task() && lone_integer(self.bytes()).is_none() && !self.bytes().is_ascii()
    }

    #[inline(always)]
    pub(super) fn borrowed(bytes: &'a [u8]) -> Self {
        Self(Bytes::Borrowed(bytes))
    }

    pub(crate) fn of_task(index: usize) -> Self {
        let [low, high] = (index as u16).to_le_bytes();
        Self(Bytes::Owned(SmallVec::from_slice(&[TASK, low, high])))
    }

    #[inline(always)]
    pub(super) fn bytes(&self) -> &[u8] {
        match &self.0 {
            Bytes::Borrowed(bytes) => bytes,
            Bytes::Owned(bytes) => bytes,
        }
    }

    /// The values, in the order in which the grouping names them. A task's key has none.
    #[inline]
    pub fn values(&self) -> Row<'_> {
        if self.is_task() { Row::default() } else { Row::parse_all(self.bytes()).unwrap_or_default() }
    }

    /// Whether this is the key of a task.
    #[inline]
    pub fn is_task(&self) -> bool {
        self.bytes().first() == Some(&TASK)
    }

    /// A copy that borrows nothing.
    pub fn into_owned(self) -> Key<'static> {
        Key(Bytes::Owned(SmallVec::from_slice(self.bytes())))
    }

    /// The task that has this key, out of so many.
    pub(super) fn owner(&self, tasks: usize) -> usize {
        match *self.bytes() {
            [TASK, low, high] => usize::from(u16::from_le_bytes([low, high])) % tasks,
            _ => key_owner(self.values().hash_as_key(), tasks),
        }
    }
}

/// Writes equal values alike: whole floats as integers, and a map's entries in one order.
struct Canonical<'a>(Value<'a>);

impl Serialize for Canonical<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::List(items) => serializer.collect_seq(items.map(Canonical)),
            Value::Map(entries) => {
                let mut pairs = Vec::from_iter(entries.pairs());
                pairs.sort_by_cached_key(|(key, _)| {
                    (Canonical(*key),).to_row(&mut Vec::new()).map(|row| row.as_bytes().to_vec()).ok()
                });
                serializer
                    .collect_map(pairs.into_iter().map(|(key, value)| (Canonical(key), Canonical(value))))
            }
            other => other.as_key().serialize(serializer),
        }
    }
}

impl PartialEq for Key<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.bytes() == other.bytes()
    }
}

impl Eq for Key<'_> {}

impl Hash for Key<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.bytes().hash(state);
    }
}

impl fmt::Debug for Key<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_task() { write!(f, "task {}", self.owner(usize::MAX)) } else { self.values().fmt(f) }
    }
}

/// A key in 24 bytes. Most fit, so that a lookup touches one place in memory.
#[derive(Clone)]
pub(super) enum Packed {
    Short(u8, [u8; 22]),
    Long(Box<[u8]>),
}

impl Packed {
    #[inline]
    pub fn new(key: &[u8]) -> Self {
        let mut short = [0; 22];
        let Some(start) = short.get_mut(..key.len()) else { return Self::Long(key.into()) };
        start.copy_from_slice(key);
        Self::Short(key.len() as u8, short)
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Short(length, bytes) => &bytes[..usize::from(*length)],
            Self::Long(bytes) => bytes,
        }
    }

    #[inline(always)]
    pub fn key(&self) -> Key<'_> {
        Key::borrowed(self.bytes())
    }
}
