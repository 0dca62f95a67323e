//! The tuples of an interval join that wait for partners, by key, side and time.
//!
//! Most keys have one or two, which lie in the key's own entry. A key with many moves them to an ordered map, of
//! which a checkpoint writes only the changes.

use std::ops::RangeInclusive;

use gale_engine::{Key, Keyed, Map, States};
use gale_model::value::{OwnedRow, Row};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

use super::Side;

/// The most tuples that a key keeps in its entry.
const FEW: usize = 8;

/// A side, a time, and a number that tells apart the tuples of one millisecond.
type Slot = (Side, i64, u32);
type Few = SmallVec<[(Slot, Waiting); 2]>;

#[derive(Serialize, Deserialize)]
struct Waiting {
    #[serde(rename = "r")]
    row: OwnedRow,
    /// Whether it is to be emitted alone when it leaves.
    #[serde(rename = "a")]
    is_alone: bool,
}

/// Names are stored with each entry, so they are short.
#[derive(Default, Serialize, Deserialize)]
struct Entry {
    #[serde(rename = "t")]
    timer: Option<i64>,
    #[serde(rename = "n")]
    arrivals: u32,
    #[serde(rename = "m")]
    has_many: bool,
    /// In order.
    #[serde(rename = "f", serialize_with = "write_few", deserialize_with = "read_few")]
    few: Few,
}

fn write_few<S: Serializer>(few: &Few, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(few)
}

fn read_few<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Few, D::Error> {
    Vec::deserialize(deserializer).map(Few::from_iter)
}

#[derive(Default)]
pub struct Buffers {
    entries: Keyed<Entry>,
    many: Keyed<Map<Slot, Waiting>>,
}

impl Buffers {
    pub fn keep(&mut self, states: &mut States) {
        states.keep("join", &mut self.entries);
        states.keep("join-many", &mut self.many);
    }

    /// How many keys have tuples.
    pub fn keys(&self) -> usize {
        self.entries.len()
    }

    /// The key's tuples, with room for one more.
    #[inline]
    pub fn of(&mut self, key: &Key) -> Buffer<'_> {
        let entry = self.entries.get_or_default(key);
        entry.has_many |= entry.few.len() >= FEW;
        let mut many = entry.has_many.then(|| self.many.get_or_default(key));
        if let Some(many) = &mut many {
            for (slot, waiting) in std::mem::take(&mut entry.few) {
                many.insert(slot, waiting);
            }
        }
        Buffer { entry, many }
    }

    pub fn remove(&mut self, key: &Key) {
        if self.entries.remove(key).is_some_and(|entry| entry.has_many) {
            self.many.remove(key);
        }
    }
}

/// One key's tuples.
pub struct Buffer<'a> {
    entry: &'a mut Entry,
    many: Option<&'a mut Map<Slot, Waiting>>,
}

impl Buffer<'_> {
    /// The time of the key's one timer.
    pub fn timer(&mut self) -> &mut Option<i64> {
        &mut self.entry.timer
    }

    #[inline]
    pub fn insert(&mut self, side: Side, time: i64, row: Row, is_alone: bool) {
        let (slot, waiting) = ((side, time, self.entry.arrivals), Waiting { row: row.into(), is_alone });
        self.entry.arrivals = self.entry.arrivals.wrapping_add(1);
        if let Some(many) = &mut self.many {
            many.insert(slot, waiting);
        } else {
            let few = &mut self.entry.few;
            few.insert(few.partition_point(|(other, _)| *other < slot), (slot, waiting));
        }
    }

    /// A side's tuples with their times, earliest first.
    #[inline]
    pub fn during(&self, side: Side, times: RangeInclusive<i64>) -> impl Iterator<Item = (i64, Row<'_>)> {
        self.waiting(slots(side, times)).map(|(slot, waiting)| (slot.1, waiting.row.as_row()))
    }

    #[inline]
    pub fn earliest(&self, side: Side) -> Option<i64> {
        self.during(side, i64::MIN..=i64::MAX).next().map(|(time, _)| time)
    }

    /// Notes that these tuples have had a partner.
    pub fn pair_off(&mut self, side: Side, times: RangeInclusive<i64>) {
        let slots = slots(side, times);
        let Some(many) = &mut self.many else {
            let paired = self.entry.few.iter_mut().filter(|(slot, _)| slots.contains(slot));
            return paired.for_each(|(_, waiting)| waiting.is_alone = false);
        };
        let alone = many.range(slots).filter(|(_, waiting)| waiting.is_alone);
        for slot in SmallVec::<[Slot; FEW]>::from_iter(alone.map(|(slot, _)| *slot)) {
            many.get_mut(&slot).into_iter().for_each(|waiting| waiting.is_alone = false);
        }
    }

    /// Removes a side's earliest tuple if it is no later than `last`. It comes with its time, and whether it is alone.
    #[inline]
    pub fn pop(&mut self, side: Side, last: i64) -> Option<(i64, OwnedRow, bool)> {
        let slots = slots(side, i64::MIN..=last);
        let (slot, waiting) = if let Some(many) = &mut self.many {
            let slot = *many.range(slots).next()?.0;
            (slot, many.remove(&slot)?)
        } else {
            let few = &mut self.entry.few;
            few.remove(few.iter().position(|(slot, _)| slots.contains(slot))?)
        };
        Some((slot.1, waiting.row, waiting.is_alone))
    }

    #[inline]
    fn waiting(&self, slots: RangeInclusive<Slot>) -> impl Iterator<Item = (&Slot, &Waiting)> {
        let mut many = self.many.as_ref().map(|many| many.range(slots.clone()));
        let mut few = self.entry.few.iter().filter(move |(slot, _)| slots.contains(slot));
        std::iter::from_fn(move || match &mut many {
            Some(many) => many.next(),
            None => few.next().map(|(slot, waiting)| (slot, waiting)),
        })
    }
}

fn slots(side: Side, times: RangeInclusive<i64>) -> RangeInclusive<Slot> {
    (side, *times.start(), 0)..=(side, *times.end(), u32::MAX)
}
