//! All of one task's state as bytes, whole or as the changes since the snapshot before.
//!
//! A snapshot is the line `gale-state 2`, and for each state its name, its length (64 bits) and its table.

use anyhow::{Context as _, ensure};
use foldhash::HashSet;
use gale_model::capabilities::KeptState;
use gale_model::checkpoints::DROP_UNCLAIMED;

use super::backlog::Backlog;
use super::contents::Contents;
use super::encoding::{Reader, Writer};
use super::key::Key;
use super::table::{Keyed, Table};
use super::timers::Timers;
use crate::{Bolt, Result};

const HEAD: &[u8] = b"gale-state 2\n";
/// Restoring reads each snapshot of a chain, so after this many the next is whole.
const LONGEST_CHAIN: usize = 64;

/// Through this a bolt shows Gale its state.
pub struct States<'a> {
    visit: &'a mut dyn FnMut(&str, &mut dyn Table, bool),
    is_by_task: bool,
    is_unshared: bool,
    is_optional: bool,
}

impl<'a> States<'a> {
    fn new(visit: &'a mut dyn FnMut(&str, &mut dyn Table, bool)) -> Self {
        Self { visit, is_by_task: false, is_unshared: false, is_optional: false }
    }

    /// Has this state stored and restored. The name files it, so it must stay the same from one release to the next.
    pub fn keep<T: Contents>(&mut self, name: &str, state: &mut Keyed<T>) -> &mut Self {
        (self.visit)(name, state, self.is_unshared);
        self
    }

    /// As [`keep`](Self::keep), for a backlog.
    pub fn keep_backlog(&mut self, name: &str, backlog: &mut Backlog) -> &mut Self {
        (self.visit)(name, backlog, self.is_unshared);
        self
    }

    /// Says that the only key is [`Context::task_key`](crate::Context::task_key), so that any grouping will do.
    pub fn by_task(&mut self) -> &mut Self {
        self.is_by_task = true;
        self
    }

    /// Says that the states named after this hold only their task's share, such as a partial sum. In a bolt with an
    /// all grouping, a task that a rescale adds gets a copy of the others that are under a task's key.
    pub fn unshared(&mut self) -> &mut Self {
        self.is_unshared = true;
        self
    }

    /// Has the states kept only if something else turns checkpoints on.
    #[doc(hidden)]
    pub fn optional(&mut self) -> &mut Self {
        self.is_optional = true;
        self
    }
}

pub(super) fn for_each_state(bolt: &mut dyn Bolt, visit: &mut dyn FnMut(&str, &mut dyn Table)) {
    bolt.state(&mut States::new(&mut |name, table, _| visit(name, table)));
}

/// What a spare instance says that it must keep.
pub fn declared(bolt: &mut dyn Bolt) -> KeptState {
    let mut names = Vec::new();
    let mut note = |name: &str, _: &mut dyn Table, _| names.push(name.to_owned());
    let mut states = States::new(&mut note);
    bolt.state(&mut states);
    let States { is_by_task, is_optional, .. } = states;
    KeptState { names: if is_optional { Vec::new() } else { names }, is_by_task }
}

/// A task's part of the stored keys, after a rescale.
#[derive(Clone, Copy)]
pub struct Share {
    pub index: usize,
    pub tasks: usize,
    /// The stored task whose broadcast state it copies.
    pub copies: Option<usize>,
    /// Whether every input is broadcast, so that unshared state is the same in all tasks too.
    pub copies_all: bool,
}

impl Share {
    fn copied_key(self, is_unshared: bool) -> Option<Key<'static>> {
        self.copies.filter(|_| self.copies_all || !is_unshared).map(Key::of_task)
    }
}

/// A task's states, and its timers on each clock.
pub struct TaskState<'a> {
    pub states: &'a mut dyn FnMut(&mut States),
    pub timers: &'a mut [Timers; 2],
}

/// What one checkpoint adds to a task's chain of snapshots.
#[derive(Default)]
pub struct Snapshot {
    /// Empty if there is nothing to add.
    pub bytes: Vec<u8>,
    /// Whether it starts a new chain.
    pub is_whole: bool,
    pub has_task_keys: bool,
    pub keys: usize,
}

#[derive(Default)]
pub struct Chain {
    /// Of the snapshots since the last whole one, which is the first.
    sizes: Vec<usize>,
    snapshots_taken: u64,
}

impl Chain {
    /// Whole snapshots come when the changes, with the next, would outweigh one. So they cost no more than the
    /// changes do, and restoring reads little more than twice the state.
    fn needs_whole(&self) -> bool {
        let [whole, changes @ ..] = &self.sizes[..] else { return true };
        self.sizes.len() == LONGEST_CHAIN || changes.iter().chain(changes.last()).sum::<usize>() >= *whole
    }

    /// The capacity for the next snapshot's buffer. It errs high: growing copies the buffer, while unused pages
    /// cost nothing.
    fn room_for(&self, is_whole: bool) -> usize {
        let last = if is_whole { self.sizes.first() } else { self.sizes.last() };
        last.map_or(0, |size| size + size / 8)
    }

    pub fn bytes(&self) -> usize {
        self.sizes.iter().sum()
    }
}

impl TaskState<'_> {
    /// Visits each table with its name, and whether it is unshared.
    fn for_each(&mut self, mut visit: impl FnMut(&str, &mut dyn Table, bool)) {
        (self.states)(&mut States::new(&mut visit));
        visit("__event_timers", &mut self.timers[0].by_key, true);
        visit("__wall_timers", &mut self.timers[1].by_key, true);
    }

    fn try_each(&mut self, mut visit: impl FnMut(&str, &mut dyn Table, bool) -> Result<()>) -> Result<()> {
        let mut result = Ok(());
        self.for_each(|name, table, is_unshared| {
            if result.is_ok() {
                result = visit(name, table, is_unshared).with_context(|| format!("state `{name}`"));
            }
        });
        result
    }

    pub fn snapshot(&mut self, chain: &mut Chain) -> Result<Snapshot> {
        let (mut snapshot, mut has_changes, mut is_empty) = (Snapshot::default(), false, true);
        chain.snapshots_taken += 1;
        self.try_each(|name, table, _| {
            snapshot.is_whole |= !table.last_snapshot().continues(name, chain.snapshots_taken);
            has_changes |= table.prepare_to_write();
            is_empty &= table.keys() == 0;
            snapshot.keys += if name.starts_with("__") { 0 } else { table.keys() };
            Ok(())
        })?;
        if !has_changes && !snapshot.is_whole {
            return Ok(snapshot);
        }
        snapshot.is_whole |= is_empty || chain.needs_whole();
        let mut out = Writer::with_capacity(chain.room_for(snapshot.is_whole));
        if snapshot.is_whole {
            chain.sizes.clear();
        }
        out.bytes.extend(HEAD);
        self.try_each(|name, table, _| {
            out.run(name.as_bytes());
            let start = out.bytes.len() + 8;
            out.bytes.resize(start, 0);
            snapshot.has_task_keys |= table.write(snapshot.is_whole, &mut out)?;
            let length = (out.bytes.len() - start) as u64;
            out.bytes[start - 8..start].copy_from_slice(&length.to_le_bytes());
            Ok(())
        })?;
        snapshot.bytes = if is_empty { Vec::new() } else { out.bytes };
        chain.sizes.push(snapshot.bytes.len());
        Ok(snapshot)
    }

    /// Applies one snapshot.
    pub fn restore(&mut self, bytes: &[u8], share: Option<Share>, may_drop: bool) -> Result<()> {
        let mut from = Reader::new(bytes.strip_prefix(HEAD).context("it is damaged, or from a later Gale")?);
        while !from.rest.is_empty() {
            let stored_name = String::from_utf8_lossy(from.run()?);
            let length = u64::from_le_bytes(from.bytes(8)?.try_into()?);
            let mut unread = Some(Reader::new(from.bytes(length as usize)?));
            self.try_each(|name, table, is_unshared| {
                let wanted = share.map(|share| {
                    let copied = share.copied_key(is_unshared);
                    move |key: &Key| key.owner(share.tasks) == share.index || copied.as_ref() == Some(key)
                });
                let body = unread.take_if(|_| name == stored_name);
                body.map_or(Ok(()), |mut body| table.read(&mut body, wanted.as_ref().map(|it| it as _)))
            })?;
            ensure!(
                unread.is_none() || may_drop,
                "it has a state `{stored_name}`, which the bolt no longer keeps; set {DROP_UNCLAIMED} to true to drop it"
            );
        }
        Ok(())
    }

    /// Files the copies of another task's broadcast state under this task's key.
    pub fn adopt_copies(&mut self, share: Share) {
        self.for_each(|_, table, is_unshared| {
            share.copied_key(is_unshared).inspect(|copied| table.rename(copied, &Key::of_task(share.index)));
        });
    }

    /// Call it after the last snapshot has been applied. It files each key in its canonical form, and returns those
    /// that must stay as they are because an equal key has state too.
    pub fn restored(&mut self) -> Vec<(Key<'static>, Key<'static>)> {
        let mut nested = HashSet::default();
        self.for_each(|_, table, _| nested.extend(table.nested_keys()));
        let mut doubles = Vec::new();
        for (stored, canonical) in
            Vec::from_iter(nested.iter().filter_map(|key| Some((key.clone(), key.canonical()?))))
        {
            if nested.insert(canonical.clone()) {
                self.for_each(|_, table, _| table.rename(&stored, &canonical));
            } else {
                doubles.push((stored, canonical));
            }
        }
        self.timers.iter_mut().for_each(Timers::index);
        doubles
    }
}
