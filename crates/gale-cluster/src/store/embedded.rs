//! The store as a map in this process's memory.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::watch;
use tokio::time::Instant;

use super::{ABSENT, Change, Condition, Lease, Revision, Snapshot, Store, StoreError, Stored, Watch, Write};

/// How many commits a watch may fall behind.
const HISTORY_COMMITS: usize = 256;

/// A store that lives and dies with its process.
pub struct EmbeddedStore(Arc<watch::Sender<Contents>>);

#[derive(Default)]
struct Contents {
    current: Snapshot,
    /// The latest commits, which have consecutive revisions up to the current one.
    history: VecDeque<Vec<Change>>,
    lease_deadlines: HashMap<i64, Instant>,
    lease_of_key: HashMap<String, i64>,
    leases_granted: i64,
}

impl Default for EmbeddedStore {
    fn default() -> Self {
        let current = Snapshot { revision: 1, ..Snapshot::default() };
        Self(Arc::new(watch::Sender::new(Contents { current, ..Contents::default() })))
    }
}

/// Changes the contents, and wakes the watches if that made a new revision.
fn modify<T>(contents: &watch::Sender<Contents>, change: impl FnOnce(&mut Contents) -> T) -> T {
    let mut result = None;
    contents.send_if_modified(|contents| {
        let before = contents.current.revision;
        result = Some(change(contents));
        contents.current.revision != before
    });
    result.expect("the closure has run")
}

impl Contents {
    fn apply(&mut self, writes: &[Write]) {
        let revision = self.current.revision + 1;
        let mut changes = Vec::new();
        for write in writes {
            match write {
                Write::Put { key, value, lease } => {
                    self.current.entries.insert(key.clone(), Stored { value: value.clone(), revision });
                    self.lease_of_key.remove(key);
                    self.lease_of_key.extend(lease.map(|lease| (key.clone(), lease.id)));
                    changes.push(Change { key: key.clone(), value: Some(value.clone()), revision });
                }
                Write::Delete(key) => {
                    self.lease_of_key.remove(key);
                    if self.current.entries.remove(key).is_some() {
                        changes.push(Change { key: key.clone(), value: None, revision });
                    }
                }
            }
        }
        if !changes.is_empty() {
            self.current.revision = revision;
            self.history.push_back(changes);
            if self.history.len() > HISTORY_COMMITS {
                self.history.pop_front();
            }
        }
    }

    fn end_lease(&mut self, id: i64) {
        self.lease_deadlines.remove(&id);
        let keys = self.lease_of_key.iter().filter(|(_, lease)| **lease == id);
        self.apply(&keys.map(|(key, _)| Write::Delete(key.clone())).collect::<Vec<_>>());
    }

    fn holds(&self, condition: &Condition) -> bool {
        self.current.entries.get(&condition.key).map_or(ABSENT, |entry| entry.revision) == condition.revision
    }

    fn names_an_ended_lease(&self, write: &Write) -> bool {
        matches!(write, Write::Put { lease: Some(lease), .. } if !self.lease_deadlines.contains_key(&lease.id))
    }
}

async fn expire(contents: Weak<watch::Sender<Contents>>, id: i64) {
    while let Some(contents) = contents.upgrade() {
        let deadline = contents.borrow().lease_deadlines.get(&id).copied();
        match deadline.filter(|&deadline| deadline > Instant::now()) {
            Some(deadline) => tokio::time::sleep_until(deadline).await,
            None => return modify(&contents, |contents| contents.end_lease(id)),
        }
    }
}

#[async_trait]
impl Store for EmbeddedStore {
    async fn snapshot(&self) -> Result<Snapshot, StoreError> {
        Ok(self.0.borrow().current.clone())
    }

    async fn commit(
        &self,
        conditions: &[Condition],
        writes: &[Write],
    ) -> Result<Option<Revision>, StoreError> {
        super::check_sizes(writes)?;
        modify(&self.0, |contents| {
            if !conditions.iter().all(|condition| contents.holds(condition)) {
                return Ok(None);
            }
            if writes.iter().any(|write| contents.names_an_ended_lease(write)) {
                return Err(StoreError::Refused("the lease has ended".to_owned()));
            }
            contents.apply(writes);
            Ok(Some(contents.current.revision))
        })
    }

    async fn watch(&self, after: Revision) -> Result<Box<dyn Watch>, StoreError> {
        Ok(Box::new(EmbeddedWatch { contents: self.0.subscribe(), seen: after }))
    }

    async fn grant(&self, ttl: Duration) -> Result<Lease, StoreError> {
        let id = modify(&self.0, |contents| {
            contents.leases_granted += 1;
            contents.lease_deadlines.insert(contents.leases_granted, Instant::now() + ttl);
            contents.leases_granted
        });
        tokio::spawn(expire(Arc::downgrade(&self.0), id));
        Ok(Lease { id, ttl })
    }

    async fn renew(&self, lease: Lease) -> Result<bool, StoreError> {
        Ok(modify(&self.0, |contents| {
            let deadline = contents.lease_deadlines.get_mut(&lease.id);
            deadline.map(|deadline| *deadline = Instant::now() + lease.ttl).is_some()
        }))
    }

    async fn revoke(&self, lease: Lease) -> Result<(), StoreError> {
        modify(&self.0, |contents| contents.end_lease(lease.id));
        Ok(())
    }
}

struct EmbeddedWatch {
    contents: watch::Receiver<Contents>,
    seen: Revision,
}

#[async_trait]
impl Watch for EmbeddedWatch {
    async fn next(&mut self) -> Result<Vec<Change>, StoreError> {
        let newer = self.contents.wait_for(|contents| contents.current.revision > self.seen).await;
        let contents = newer.map_err(|_| StoreError::Unavailable("the store has closed".to_owned()))?;
        let unseen = (contents.current.revision - self.seen) as usize;
        let first = contents.history.len().checked_sub(unseen).ok_or(StoreError::Compacted)?;
        self.seen = contents.current.revision;
        Ok(contents.history.range(first..).flatten().cloned().collect())
    }
}
