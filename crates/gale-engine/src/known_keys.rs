//! Tells a state store that has gone missing from one that was always empty.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use anyhow::ensure;
use parking_lot::Mutex;

use crate::Result;
use crate::state::StateStore;

/// The error for something that was stored and is gone.
#[derive(Debug)]
pub(crate) struct Missing;

impl fmt::Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "it is missing from this host's gale.state.store; check that every host has the same store, or kill the \
             topology and submit it again to start with no state",
        )
    }
}

impl std::error::Error for Missing {}

/// The keys that a run is known to have in its state store. A host whose share is not mounted shows an empty store,
/// from which a task must not begin again.
///
/// Nimbus stores them and hands them to the next workers, so use it for a few keys that are never removed.
#[derive(Clone, Default)]
pub struct KnownKeys(Arc<Mutex<BTreeSet<String>>>);

impl KnownKeys {
    /// As [`StateStore::read`], but it fails if the key was there before and is gone.
    pub fn read(&self, store: &mut dyn StateStore, scope: &str, key: &str) -> Result<Option<Vec<u8>>> {
        // Another task may write the key meanwhile.
        let was_known = self.0.lock().contains(&name(scope, key));
        let value = store.read(scope, key)?;
        ensure!(value.is_some() || !was_known, Missing);
        Ok(value.inspect(|_| self.note(scope, key)))
    }

    /// Fails if the key was there before and is gone. Call it before [`StateStore::take_over`], which would write to
    /// the wrong store.
    pub fn check(&self, store: &mut dyn StateStore, scope: &str, key: &str) -> Result<()> {
        self.read(store, scope, key).map(drop)
    }

    /// Notes a key that has been written.
    pub fn note(&self, scope: &str, key: &str) {
        self.0.lock().insert(name(scope, key));
    }

    /// Every key, for nimbus.
    pub fn names(&self) -> Vec<String> {
        self.0.lock().iter().cloned().collect()
    }

    /// Takes in the [names](Self::names) of earlier processes.
    pub fn extend(&self, names: impl IntoIterator<Item = String>) {
        self.0.lock().extend(names);
    }
}

fn name(scope: &str, key: &str) -> String {
    format!("{scope}/{key}")
}
