//! What Gale asks of the systems that keep its progress and state. Connectors implement these traits.
//!
//! Calls block. An error should name the system and the cause; the caller tries again later, so a store must
//! reconnect by itself, and no call may wait for ever.

use std::fmt;
use std::path::Path;

use gale_model::config::Config;

pub use crate::known_keys::KnownKeys;
use crate::{Context, Result};

/// Opens the store that a topology's settings name, given the directory in which it was submitted.
pub type OpenStore = fn(&Config, &Path) -> Result<Box<dyn StateStore>>;

/// Any name as part of a scope. Names that differ only in case stay apart on any file system.
///
/// ```
/// assert_eq!(gale_engine::state::scope_part("word count/lines"), "word-count-lines-f4993918");
/// ```
pub fn scope_part(name: &str) -> String {
    let legible = name.chars().take(80).map(|it| if it.is_ascii_alphanumeric() { it } else { '-' });
    format!("{}-{:08x}", String::from_iter(legible), crc32fast::hash(name.as_bytes()))
}

/// The error of a writer that another has replaced.
#[derive(Debug)]
pub struct Fenced;

impl fmt::Display for Fenced {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "a later writer has taken over: this worker was replaced, another topology uses the same id or state, \
             or what was in gale.state.store has been removed or unmounted",
        )
    }
}

impl std::error::Error for Fenced {}

/// Where `gale.state.store` points. Each scope has one owner at a time, which a number called its fence names.
/// Scopes and keys are at most 128 bytes, with no control character, `/`, `.`, `:` or `\`.
pub trait StateStore: Send {
    /// Makes the caller the scope's owner, and returns a fence above all earlier ones. Once it returns, no earlier
    /// owner's write takes effect.
    fn take_over(&mut self, scope: &str) -> Result<u64>;

    /// The last value that was written, if any was.
    fn read(&mut self, scope: &str, key: &str) -> Result<Option<Vec<u8>>>;

    /// Replaces a value, whole and durably. It fails with [`Fenced`] unless `fence` is the scope's latest. It is for
    /// a few small keys in each scope, from one connection at a time.
    fn write(&mut self, scope: &str, fence: u64, key: &str, value: &[u8]) -> Result<()>;

    /// Stores up to 4 MiB, whole and durably, under a key that never gets another value. Connections that share the
    /// fence may add at the same time. An earlier owner need not be refused, so owners must choose different keys.
    fn add(&mut self, scope: &str, fence: u64, key: &str, value: &[u8]) -> Result<()> {
        self.write(scope, fence, key, value)
    }

    /// The keys that have a value, in any order.
    fn keys(&mut self, scope: &str) -> Result<Vec<String>>;

    /// Removes those of the keys that exist. It fails with [`Fenced`] unless `fence` is the scope's latest. A removal
    /// of added keys that is under way may end after a take-over, so name only those that no later owner needs.
    fn remove(&mut self, scope: &str, fence: u64, keys: &[String]) -> Result<()>;

    /// The scopes that have had an owner, in any order. One without keys stays, so that its fence never falls.
    fn scopes(&mut self) -> Result<Vec<String>>;
}

/// One key's record in a Trident map state. Both numbers are below 2^53.
#[derive(Clone, Debug, PartialEq)]
pub struct MapEntry<V = String> {
    /// The batch that wrote it.
    pub txid: u64,
    /// That batch's attempt. Attempts rise with time, across batches too.
    pub attempt: u64,
    /// The value, which a store gets as JSON. It is `None` for a key whose only write was undone.
    pub value: Option<V>,
    /// In opaque state, the value before that batch.
    pub previous: Option<V>,
}

/// The keys that one task is about to write in one attempt at a batch.
#[derive(Clone, Debug, PartialEq)]
pub struct Intent<K = Vec<u8>> {
    /// The batch.
    pub txid: u64,
    /// The attempt.
    pub attempt: u64,
    /// The task's index in its component.
    pub task: u32,
    /// The keys, which a store keeps as they are. They can take many megabytes.
    pub keys: K,
}

/// One task's connection to a Trident map state. A call may have any number of keys, each once. Keys differ by
/// their bytes, whatever their case or accents.
pub trait MapStore {
    /// Each key's record, in order.
    fn get(&mut self, keys: &[String]) -> Result<Vec<Option<MapEntry>>>;

    /// Writes each record unless the key's stored attempt is higher, deciding that atomically for each key. It says
    /// whether all were written. After an error any of them may have been.
    fn put(&mut self, entries: &[(String, MapEntry)]) -> Result<bool>;

    /// In one atomic step for the whole state: fails with [`Fenced`] if a higher attempt has been announced;
    /// forgets the intents of lower txids; keeps this one beside any others, even of the same attempt and task; and
    /// returns those of lower attempts that remain.
    fn announce(&mut self, intent: &Intent) -> Result<Vec<Intent>>;
}

/// The settings from which each task opens its [`MapStore`].
pub trait MapStoreFactory: Send + Sync + 'static {
    /// Connects, and creates what is missing. Tasks may do so at the same time.
    fn open(&self, context: &Context) -> Result<Box<dyn MapStore>>;
}
