//! The records of every case, and the check of those that arrive.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::BATCH;

const KEY_BYTES: usize = 10;
const TEXT_BYTES: usize = 100;
const TEXTS: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event<'a> {
    pub id: i64,
    /// The id in decimal.
    pub name: &'a str,
    pub text: &'a str,
}

/// Made beforehand, so that a source costs next to nothing.
pub struct Events {
    names: String,
    letters: String,
}

impl Events {
    /// At least this many, in whole batches.
    pub fn new(count: usize) -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        Self {
            names: (0..count.next_multiple_of(BATCH)).map(|id| format!("{id:0KEY_BYTES$}")).collect(),
            letters: (0..TEXTS + TEXT_BYTES).map(|_| random.alphanumeric()).collect(),
        }
    }

    pub fn len(&self) -> usize {
        self.names.len() / KEY_BYTES
    }

    #[inline]
    pub fn get(&self, id: usize) -> Event<'_> {
        let name = &self.names[id * KEY_BYTES..][..KEY_BYTES];
        Event { id: id as i64, name, text: &self.letters[id % TEXTS..][..TEXT_BYTES] }
    }

    pub fn range(&self, ids: Range<usize>) -> impl Iterator<Item = Event<'_>> + Clone {
        ids.map(|id| self.get(id))
    }

    pub fn batches(&self) -> impl Iterator<Item = impl Iterator<Item = Event<'_>> + Clone> {
        (0..self.len()).step_by(BATCH).map(|first| self.range(first..first + BATCH))
    }
}

pub struct Checklist<'a> {
    events: &'a Events,
    seen: Vec<bool>,
    pub missing: usize,
}

impl<'a> Checklist<'a> {
    pub fn new(events: &'a Events) -> Self {
        Self { events, seen: vec![false; events.len()], missing: events.len() }
    }

    pub fn len(&self) -> usize {
        self.seen.len()
    }

    #[inline]
    pub fn tick(&mut self, event: Event) -> Result<()> {
        let seen = self.seen.get_mut(event.id as usize).with_context(|| format!("{event:?} was not sent"))?;
        ensure!(event == self.events.get(event.id as usize), "{event:?} was altered");
        ensure!(!std::mem::replace(seen, true), "{event:?} arrived twice");
        self.missing -= 1;
        Ok(())
    }

    /// For a store that keeps no id.
    #[inline]
    pub fn tick_pair(&mut self, name: &str, text: &str) -> Result<()> {
        self.tick(Event { id: name.parse()?, name, text })
    }

    pub fn finish(&self) -> Result<()> {
        ensure!(self.missing == 0, "{} of {} records are missing", self.missing, self.len());
        Ok(())
    }
}
