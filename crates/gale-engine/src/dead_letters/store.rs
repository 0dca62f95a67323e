//! A topology's dead letters in their scope of the state store.
//!
//! Workers and commands all change the scope, so whoever is fenced out takes it over again. A batch never changes, and
//! its key says what it holds, so counting reads no letter.

use std::collections::BTreeMap;

use anyhow::Context as _;
use gale_model::format::Versioned;
use serde::{Deserialize, Serialize};

use super::{DeadLetter, Kind, Letters};
use crate::checkpoint::stored::BLOB_BYTES;
use crate::shared::random;
use crate::state::{Fenced, StateStore, scope_part};
use crate::{Clock, Result};

const SCOPE_PREFIX: &str = "dead-letters-";
const TAKE_OVERS: usize = 5;
/// A trickle makes a batch each second, so this many small ones are merged. That bounds the keys by the bytes.
const MERGED_TOGETHER: usize = 64;
const SMALL_BYTES: u64 = (BLOB_BYTES / MERGED_TOGETHER) as u64;
const MERGE_KEY: &str = "merge";

/// Names a batch. It is stored in chunks, whose keys end with their number.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BatchKey {
    /// When it was made.
    pub unix_ms: u64,
    id: u64,
    /// A hash of the id of the run that made it.
    run: u64,
    /// The kind of its letters.
    pub kind: Kind,
    /// How many they are.
    pub count: u64,
    /// Their size.
    pub bytes: u64,
}

fn run_of(topology_id: &str) -> u64 {
    crc32fast::hash(topology_id.as_bytes()).into()
}

impl BatchKey {
    pub(crate) fn new(topology_id: &str, kind: Kind, letters: &Letters) -> Self {
        let (run, bytes) = (run_of(topology_id), letters.bytes().len() as u64);
        Self { unix_ms: Clock::now() as u64, id: random(), run, kind, count: letters.count(), bytes }
    }

    pub(crate) fn is_of_run(&self, topology_id: &str) -> bool {
        self.run == run_of(topology_id)
    }

    /// The key of each chunk.
    pub(crate) fn chunks(&self) -> impl Iterator<Item = String> {
        let Self { unix_ms, id, run, kind, count, bytes } = *self;
        let key = move |chunk| format!("{}-{unix_ms}-{id}-{run}-{count}-{bytes}-{chunk}", kind.name());
        (0..bytes.div_ceil(BLOB_BYTES as u64)).map(key)
    }

    /// The batch that a chunk is of.
    pub(crate) fn of_chunk(key: &str) -> Option<Self> {
        let (name, numbers) = key.split_once('-')?;
        let numbers: Vec<u64> =
            numbers.split('-').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        let [unix_ms, id, run, count, bytes, _] = numbers[..] else { return None };
        Some(Self {
            unix_ms,
            id,
            run,
            kind: Kind::ALL.into_iter().find(|it| it.name() == name)?,
            count,
            bytes,
        })
    }
}

/// Once the key `into` is there, those in `from` no longer count.
#[derive(Serialize, Deserialize)]
struct Merge {
    into: String,
    from: Vec<String>,
}

impl Versioned for Merge {
    const KIND: &'static str = "gale-dead-letter-merge";
    const VERSION: u32 = 1;
}

/// The dead letters of one topology.
pub struct DeadLetterStore {
    store: Box<dyn StateStore>,
    scope: String,
    fence: Option<u64>,
}

impl DeadLetterStore {
    /// Those of the topology with this name.
    pub fn new(store: Box<dyn StateStore>, topology_name: &str) -> Self {
        Self { store, scope: format!("{SCOPE_PREFIX}{}", scope_part(topology_name)), fence: None }
    }

    /// The batches that are whole, oldest first.
    pub fn list(&mut self) -> Result<Vec<BatchKey>> {
        let (mut keys, mut chunks) = (self.store.keys(&self.scope)?, BTreeMap::<_, usize>::new());
        let replaced = self.replaced(&keys)?.unwrap_or_default();
        keys.retain(|key| !replaced.contains(key));
        keys.iter()
            .filter_map(|key| BatchKey::of_chunk(key))
            .for_each(|it| *chunks.entry(it).or_default() += 1);
        Ok(chunks
            .into_iter()
            .filter(|(batch, found)| batch.chunks().count() == *found)
            .map(|it| it.0)
            .collect())
    }

    /// Passes each batch's letters to `take`, oldest first, and returns those batches.
    pub fn read_all(
        &mut self,
        kind: Option<Kind>,
        mut take: impl FnMut(Kind, Vec<DeadLetter>) -> Result<()>,
    ) -> Result<Vec<BatchKey>> {
        // A worker may merge small batches away, so they are read before anything is passed on.
        let (batches, mut small) = loop {
            let mut batches = self.list()?;
            batches.retain(|batch| kind.is_none_or(|kind| kind == batch.kind));
            let small =
                batches.iter().filter(|batch| batch.bytes < SMALL_BYTES).map(|batch| self.read(batch));
            if let Some(small) = small.collect::<Result<Option<Vec<_>>>>()? {
                break (batches, small.into_iter());
            }
        };
        for batch in &batches {
            let letters = if batch.bytes < SMALL_BYTES { small.next() } else { self.read(batch)? };
            take(batch.kind, letters.unwrap_or_default())?;
        }
        Ok(batches)
    }

    /// Removes batches.
    pub fn remove(&mut self, batches: &[BatchKey]) -> Result<()> {
        if batches.is_empty() {
            return Ok(());
        }
        self.finish_merge()?;
        let keys = Vec::from_iter(batches.iter().flat_map(BatchKey::chunks));
        self.change(|store, scope, fence| store.remove(scope, fence, &keys))
    }

    /// Adding the same chunk again changes nothing.
    pub(crate) fn add_chunk(&mut self, key: &str, bytes: &[u8]) -> Result<()> {
        self.change(|store, scope, fence| store.add(scope, fence, key, bytes))
    }

    /// Merges the oldest small batches of one run and kind, for each kind that has enough of them.
    pub(crate) fn merge_small(&mut self, listed: &[BatchKey], topology_id: &str) -> Result<()> {
        for kind in Kind::ALL {
            let is_small =
                |it: &&BatchKey| it.kind == kind && it.bytes < SMALL_BYTES && it.is_of_run(topology_id);
            for small in Vec::from_iter(listed.iter().filter(is_small)).chunks_exact(MERGED_TOGETHER) {
                self.merge(small)?;
            }
        }
        Ok(())
    }

    fn merge(&mut self, small: &[&BatchKey]) -> Result<()> {
        self.finish_merge()?;
        let (fence, mut letters) = (self.fence()?, Letters::default());
        for batch in small {
            let Some(read) = self.read(batch)? else { return Ok(()) };
            read.iter().for_each(|letter| letters.push(letter));
        }
        let (count, bytes) = (letters.count(), letters.bytes().len() as u64);
        let into = BatchKey { id: random(), count, bytes, ..*small[0] }.chunks().collect();
        let merge = Merge { into, from: small.iter().flat_map(|batch| batch.chunks()).collect() };
        // Whoever has taken over since the reads may have cleared these, so this is not tried again.
        let merged = (self.store.write(&self.scope, fence, MERGE_KEY, &merge.encode()))
            .and_then(|()| self.store.add(&self.scope, fence, &merge.into, letters.bytes()));
        merged.inspect_err(|_| self.fence = None)?;
        self.finish_merge()
    }

    fn finish_merge(&mut self) -> Result<()> {
        let keys = self.store.keys(&self.scope)?;
        let Some(replaced) = self.replaced(&keys)? else { return Ok(()) };
        self.change(|store, scope, fence| {
            store.remove(scope, fence, &replaced)?;
            store.remove(scope, fence, &[MERGE_KEY.to_owned()])
        })
    }

    /// The keys that an unfinished merge has replaced, if there is such a merge.
    fn replaced(&mut self, keys: &[String]) -> Result<Option<Vec<String>>> {
        if !keys.iter().any(|key| key == MERGE_KEY) {
            return Ok(None);
        }
        let merge =
            self.store.read(&self.scope, MERGE_KEY)?.map(|bytes| Merge::decode(&bytes)).transpose()?;
        Ok(merge.map(|merge| if keys.contains(&merge.into) { merge.from } else { Vec::new() }))
    }

    /// `None` if the batch is gone.
    fn read(&mut self, batch: &BatchKey) -> Result<Option<Vec<DeadLetter>>> {
        let chunks = batch.chunks().map(|key| self.store.read(&self.scope, &key));
        let Some(chunks) = chunks.collect::<Result<Option<Vec<_>>>>()? else { return Ok(None) };
        Letters::decode(&chunks.concat()).map(Some).context("cannot read the dead letters")
    }

    fn fence(&mut self) -> Result<u64> {
        let fence = self.fence.map_or_else(|| self.store.take_over(&self.scope), Ok)?;
        Ok(*self.fence.insert(fence))
    }

    fn change(&mut self, change: impl Fn(&mut dyn StateStore, &str, u64) -> Result<()>) -> Result<()> {
        let mut result = Ok(());
        for _ in 0..TAKE_OVERS {
            // Of two that take over at once, one gets an error.
            result = self.fence().and_then(|fence| change(&mut *self.store, &self.scope, fence));
            match &result {
                Err(error) if error.is::<Fenced>() || self.fence.is_none() => self.fence = None,
                _ => break,
            }
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use gale_model::value::Row;
    use parking_lot::Mutex;

    use super::*;

    type Keys = BTreeMap<String, Vec<u8>>;

    /// One scope in memory, and how many changes it takes before it fails.
    #[derive(Clone, Default)]
    struct Failing(Arc<Mutex<(Keys, u32)>>);

    impl Failing {
        fn change(&self, change: impl FnOnce(&mut BTreeMap<String, Vec<u8>>)) -> Result<()> {
            let (values, changes) = &mut *self.0.lock();
            *changes = changes.checked_sub(1).context("it is away")?;
            change(values);
            Ok(())
        }
    }

    impl StateStore for Failing {
        fn take_over(&mut self, _: &str) -> Result<u64> {
            Ok(1)
        }

        fn read(&mut self, _: &str, key: &str) -> Result<Option<Vec<u8>>> {
            Ok(self.0.lock().0.get(key).cloned())
        }

        fn write(&mut self, _: &str, _: u64, key: &str, value: &[u8]) -> Result<()> {
            self.change(|values| _ = values.insert(key.to_owned(), value.to_vec()))
        }

        fn keys(&mut self, _: &str) -> Result<Vec<String>> {
            Ok(self.0.lock().0.keys().cloned().collect())
        }

        fn remove(&mut self, _: &str, _: u64, keys: &[String]) -> Result<()> {
            keys.iter().try_for_each(|key| self.change(|values| _ = values.remove(key)))
        }

        fn scopes(&mut self) -> Result<Vec<String>> {
            Ok(Vec::new())
        }
    }

    #[test]
    fn a_merge_that_is_cut_off_anywhere_neither_loses_nor_doubles_a_letter() {
        const BATCHES: i64 = MERGED_TOGETHER as i64 + 3;
        for changes in 0..MERGED_TOGETHER as u32 + 4 {
            let memory = Failing::default();
            let mut store = DeadLetterStore::new(Box::new(memory.clone()), "name");
            memory.0.lock().1 = BATCHES as u32 + changes;
            for unix_ms in 0..BATCHES {
                let (mut letters, (component, error, origin, is_raw, fields)) =
                    (Letters::default(), Default::default());
                let values = Row::default().into();
                letters.push(&DeadLetter { unix_ms, component, error, origin, is_raw, fields, values });
                let key = String::from_iter(BatchKey::new("id", Kind::Late, &letters).chunks());
                store.add_chunk(&key, letters.bytes()).unwrap();
            }
            let listed = store.list().unwrap();
            let is_merged = store.merge_small(&listed, "id").is_ok();
            memory.0.lock().1 = u32::MAX;

            let mut times = Vec::new();
            let take = |_, letters: Vec<DeadLetter>| {
                times.extend(letters.iter().map(|letter| letter.unix_ms));
                Ok(())
            };
            let batches = store.read_all(None, take).unwrap();
            times.sort_unstable();
            assert_eq!(times, Vec::from_iter(0..BATCHES), "after {changes} changes");
            assert!(!is_merged || batches.len() == 4);
            store.remove(&batches).unwrap();
            assert!(memory.0.lock().0.is_empty(), "after {changes} changes");
        }
    }
}
