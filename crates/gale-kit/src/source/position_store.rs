//! Keeps each task's positions in the state store, for a topology without checkpoints.

use std::hash::{BuildHasher, Hash};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, anyhow};
use foldhash::HashMap;
use foldhash::quality::FixedState;
use gale_engine::checkpoint::stored::Blob;
use gale_engine::state::{Fenced, KnownKeys, StateStore, scope_part};
use gale_engine::{Clock, Context, Restart};
use gale_model::format::Versioned;
use gale_model::settings::STATE_STORE;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::handover::{Share, deal};

const SAVE_INTERVAL: Duration = Duration::from_secs(1);

/// How far one partition has been read, as it is stored.
pub trait StoredPosition: Clone + Hash + Serialize + DeserializeOwned + Send + 'static {
    /// The name of the stored format.
    const KIND: &str;
    /// Its version.
    const VERSION: u32;
    /// The start of the names of its scopes.
    const SCOPE: &str;

    /// The same, as another task takes it over. That task's record may be the newer one.
    fn handed_over(self) -> Self {
        self
    }

    /// Whether it stays with the task that stored it until the parallelism changes, whoever's it would be.
    fn stays(&self) -> bool {
        false
    }

    /// The bytes of one page.
    fn encode_page(page: &[Self]) -> Vec<u8> {
        serde_json::to_vec(page).expect("a position is what JSON can express")
    }

    /// Reads what [`encode_page`](Self::encode_page) wrote.
    fn decode_page(bytes: &[u8]) -> Result<Vec<Self>> {
        Ok(serde_json::from_slice(bytes)?)
    }
}

/// A task's positions. Many are stored in pages, so that only the pages that have changed are written again.
#[derive(Hash)]
pub enum Paged<P> {
    /// They are few, and are stored together.
    Whole(Vec<P>),
    /// A position should stay on its page.
    Pages(Vec<Vec<P>>),
}

/// Tells a page, or anything else that is saved, from what was saved before.
pub fn content_hash(contents: &impl Hash) -> u64 {
    FixedState::default().hash_one(contents)
}

/// What a spout's tasks have stored.
pub struct Restored<P> {
    /// The positions of this task.
    pub own: Vec<P>,
    /// Those of the others.
    pub others: Vec<P>,
    /// When this task's last changed, or for a new task the others'.
    pub saved_unix_ms: Option<u64>,
    /// Whether version 0.1.0 stored this task's. It noted no time.
    pub is_from_first_release: bool,
}

impl<P> Default for Restored<P> {
    fn default() -> Self {
        Self { own: Vec::new(), others: Vec::new(), saved_unix_ms: None, is_from_first_release: false }
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Record<P> {
    topology_id: String,
    /// The most tasks that the spout has had, and so the number of records.
    most_tasks: usize,
    #[serde(flatten)]
    share: Share<P>,
    /// More of its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pages: Vec<Blob>,
}

impl<P: StoredPosition> Versioned for Record<P> {
    const KIND: &'static str = P::KIND;
    const VERSION: u32 = P::VERSION;
}

impl<P: StoredPosition> Record<P> {
    /// Reads one with its pages. Its task may replace those meanwhile.
    fn read(store: &mut dyn StateStore, known: &KnownKeys, scope: &str, key: &str) -> Result<Option<Self>> {
        let mut stored = known.read(store, scope, key)?;
        while let Some(bytes) = stored {
            let mut record = Self::decode(&bytes)?;
            let pages = record.pages.iter().map(|page| P::decode_page(&page.read(store, scope)?));
            match pages.collect::<Result<Vec<_>>>() {
                Ok(pages) => {
                    record.share.own.extend(pages.into_iter().flatten());
                    return Ok(Some(record));
                }
                Err(error) => {
                    stored = Some(store.read(scope, key)?.filter(|now| *now != bytes).ok_or(error)?)
                }
            }
        }
        Ok(None)
    }
}

struct Writer<P> {
    store: Box<dyn StateStore>,
    scope: String,
    fence: u64,
    key: &'static str,
    blank: Record<P>,
    /// The hash of the positions that were last written.
    written: Option<u64>,
    /// The stored pages, by hash.
    pages: HashMap<u64, Blob>,
    pages_added: u64,
    /// Whether the scope may have pages that the record does not name.
    has_old_pages: bool,
    known: KnownKeys,
}

impl<P: StoredPosition> Writer<P> {
    fn write(&mut self, positions: Paged<P>) -> Result<()> {
        let hash = Some(content_hash(&positions));
        if self.written != hash {
            self.written = None;
            self.replace(positions).context("cannot store how far the input has been read")?;
            self.written = hash;
        }
        Ok(())
    }

    fn replace(&mut self, positions: Paged<P>) -> Result<()> {
        let mut record = self.blank.clone();
        record.share.times.saved = (Clock::now() as u64).max(record.share.times.obsolete_before);
        match positions {
            Paged::Whole(own) => record.share.own = own,
            Paged::Pages(pages) => {
                record.pages = pages.iter().map(|it| self.add(it)).collect::<Result<_>>()?
            }
        }
        self.store.write(&self.scope, self.fence, self.key, &record.encode())?;
        self.known.note(&self.scope, self.key);
        if self.has_old_pages {
            self.pages.retain(|_, page| record.pages.contains(page));
            let (mut keys, prefix) = (self.store.keys(&self.scope)?, format!("{}-page-", self.key));
            keys.retain(|key| key.starts_with(&prefix) && record.pages.iter().all(|page| page.key != *key));
            self.store.remove(&self.scope, self.fence, &keys)?;
            self.has_old_pages = !record.pages.is_empty();
        }
        Ok(())
    }

    fn add(&mut self, page: &Vec<P>) -> Result<Blob> {
        let hash = content_hash(page);
        if !self.pages.contains_key(&hash) {
            (self.pages_added, self.has_old_pages) = (self.pages_added + 1, true);
            let (key, bytes) =
                (format!("{}-page-{}-{}", self.key, self.fence, self.pages_added), P::encode_page(page));
            self.store.add(&self.scope, self.fence, &key, &bytes)?;
            self.pages.insert(hash, Blob::of(key, &bytes));
        }
        Ok(self.pages[&hash].clone())
    }
}

/// Writes one task's record, on another thread so that a slow store holds up no tuple.
pub struct PositionStore<P> {
    idle: Option<Writer<P>>,
    busy: Option<JoinHandle<(Writer<P>, Result<()>)>>,
    next_save: Instant,
}

impl<P: StoredPosition> PositionStore<P> {
    /// Returns the positions, and a store unless there are checkpoints. `restored` is what each task put in the
    /// checkpoint; until there is one, the store's positions count. Those of earlier runs count only if it `resumes`.
    pub fn open(
        context: &Context,
        resumes: bool,
        restored: Vec<Vec<P>>,
        is_own: &dyn Fn(&P) -> bool,
    ) -> Result<(Option<Self>, Restored<P>)> {
        if context.is_checkpointed() && !(restored.is_empty() && resumes) {
            let (own, others) = restored.into_iter().flatten().partition(is_own);
            let saved_unix_ms = context.restored_unix_ms();
            return Ok((None, Restored { own, others, saved_unix_ms, is_from_first_release: false }));
        }
        // Only a local run names no store, and its own positions end with its process.
        let needs_store = resumes || context.config().raw(STATE_STORE).is_some();
        let Some(store) = needs_store.then(|| context.open_state_store()).transpose()?.flatten() else {
            return Ok((None, Restored::default()));
        };
        let (store, restored) = Self::load(store, context, resumes, is_own)?;
        Ok(((!context.is_checkpointed()).then_some(store), restored))
    }

    fn load(
        mut store: Box<dyn StateStore>,
        context: &Context,
        resumes: bool,
        is_own: &dyn Fn(&P) -> bool,
    ) -> Result<(Self, Restored<P>)> {
        let (own_index, mut most_tasks) = (context.task_index(), context.task_count());
        let key = if resumes { "lasting" } else { "run" };
        let name = scope_part(&format!("{}/{}", context.topology_name(), context.component_id()));
        let scope = |index| format!("{}-{name}-{index}", P::SCOPE);
        // Every task reads the first one's record, so nimbus need hear of no other.
        let known = |index| if index == 0 { context.known_keys().clone() } else { KnownKeys::default() };
        known(0).check(&mut *store, &scope(0), key).context("cannot read its positions")?;
        let fence = store.take_over(&scope(own_index))?;
        let topology_id = context.topology_id().to_owned();
        let (mut shares, mut has_old_pages) = (Vec::new(), false);
        while let index = shares.len()
            && index < most_tasks
        {
            let record = Record::<P>::read(&mut *store, &known(index), &scope(index), key)
                .with_context(|| format!("cannot read `{}` in {STATE_STORE}", scope(index)))?;
            has_old_pages |= index == own_index && record.iter().any(|record| !record.pages.is_empty());
            let record = record.filter(|record| resumes || record.topology_id == topology_id);
            most_tasks = record.iter().fold(most_tasks, |most, record| most.max(record.most_tasks));
            shares.push(record.map(|record| record.share));
        }
        let (restored, share) = deal(shares, (own_index, context.task_count()), is_own);
        let blank = Record { topology_id, most_tasks, share, pages: Vec::new() };
        let writer = Writer {
            store,
            scope: scope(own_index),
            fence,
            key,
            blank,
            written: None,
            pages: HashMap::default(),
            pages_added: 0,
            has_old_pages,
            known: known(own_index),
        };
        Ok((Self { idle: Some(writer), busy: None, next_save: Instant::now() }, restored))
    }

    /// Whether it is time for the next [`save`](Self::save).
    pub fn is_due(&self) -> bool {
        Instant::now() >= self.next_save
    }

    /// Starts a write unless one is under way, and returns the outcome of the one before.
    pub fn save(&mut self, own: Paged<P>) -> Result<()> {
        self.next_save = Instant::now() + SAVE_INTERVAL;
        let earlier =
            if self.busy.as_ref().is_some_and(JoinHandle::is_finished) { self.join() } else { Ok(()) };
        if let Some(mut writer) = self.idle.take_if(|writer| writer.written != Some(content_hash(&own))) {
            self.busy = Some(thread::spawn(move || {
                let result = writer.write(own);
                (writer, result)
            }));
        }
        earlier.map_err(|error| if error.is::<Fenced>() { Restart::because(error) } else { error })
    }

    /// Makes the last write, and waits for it.
    pub fn close(mut self, own: Paged<P>) -> Result<()> {
        // This write makes up for an earlier one that failed.
        let earlier = self.join();
        self.idle.map_or(earlier, |mut writer| writer.write(own))
    }

    fn join(&mut self) -> Result<()> {
        let Some(busy) = self.busy.take() else { return Ok(()) };
        let panicked = |_| Restart::because(anyhow!("the state store has panicked"));
        let (writer, result) = busy.join().map_err(panicked)?;
        self.idle = Some(writer);
        result
    }
}
