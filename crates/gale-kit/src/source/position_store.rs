//! Keeps each task's positions in the state store, for a topology without checkpoints.

use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, anyhow};
use gale_engine::state::{Fenced, KnownKeys, StateStore, scope_part};
use gale_engine::{Context, Restart};
use gale_model::format::Versioned;
use gale_model::settings::STATE_STORE;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const SAVE_INTERVAL: Duration = Duration::from_secs(1);

/// How far one partition has been read, as it is stored.
pub trait StoredPosition: Clone + PartialEq + Serialize + DeserializeOwned + Send + 'static {
    /// The name of the stored format.
    const KIND: &str;
    /// The start of the names of its scopes.
    const SCOPE: &str;

    /// The index of the task that reads the partition, out of so many.
    fn task(&self, tasks: usize) -> usize;

    /// The same, as another task takes it over. That task's record may be the newer one.
    fn handed_over(self) -> Self {
        self
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Record<P> {
    topology_id: String,
    /// The most tasks that the spout has had, and so the number of records.
    most_tasks: usize,
    #[serde(rename = "files")]
    own: Vec<P>,
    /// Partitions that went to other tasks in a rebalance. Those may not have read this record yet.
    handed_over: Vec<P>,
}

impl<P: StoredPosition> Versioned for Record<P> {
    const KIND: &'static str = P::KIND;
    const VERSION: u32 = 1;
}

struct Writer<P> {
    store: Box<dyn StateStore>,
    scope: String,
    fence: u64,
    key: &'static str,
    written: Option<Record<P>>,
    known: KnownKeys,
}

impl<P: StoredPosition> Writer<P> {
    fn write(&mut self, record: Record<P>) -> Result<()> {
        if self.written.as_ref() != Some(&record) {
            let written = self.store.write(&self.scope, self.fence, self.key, &record.encode());
            written.context("cannot store how far the input has been read")?;
            self.known.note(&self.scope, self.key);
            self.written = Some(record);
        }
        Ok(())
    }
}

/// Writes one task's record, on another thread so that a slow store holds up no tuple.
pub struct PositionStore<P> {
    blank: Record<P>,
    idle: Option<Writer<P>>,
    busy: Option<JoinHandle<(Writer<P>, Result<()>)>>,
    next_save: Instant,
}

impl<P: StoredPosition> PositionStore<P> {
    /// Returns this task's positions, and a store unless there are checkpoints. `restored` is what each task put in the
    /// checkpoint; until there is one, the store's positions count. Those of earlier runs count only if it `resumes`.
    pub fn open(context: &Context, resumes: bool, restored: Vec<Vec<P>>) -> Result<(Option<Self>, Vec<P>)> {
        if context.is_checkpointed() && !(restored.is_empty() && resumes) {
            let is_own = |position: &P| position.task(context.task_count()) == context.task_index();
            return Ok((None, restored.into_iter().flatten().filter(is_own).collect()));
        }
        // Only a local run names no store, and its own positions end with its process.
        let needs_store = resumes || context.config().raw(STATE_STORE).is_some();
        let Some(store) = needs_store.then(|| context.open_state_store()).transpose()?.flatten() else {
            return Ok((None, Vec::new()));
        };
        let (store, own) = Self::load(store, context, resumes)?;
        Ok(((!context.is_checkpointed()).then_some(store), own))
    }

    fn load(mut store: Box<dyn StateStore>, context: &Context, resumes: bool) -> Result<(Self, Vec<P>)> {
        let (own_index, tasks) = (context.task_index(), context.task_count());
        let key = if resumes { "lasting" } else { "run" };
        let name = scope_part(&format!("{}/{}", context.topology_name(), context.component_id()));
        let scope = |index| format!("{}-{name}-{index}", P::SCOPE);
        // Every task reads the first one's record, so nimbus need hear of no other.
        let known = |index| if index == 0 { context.known_keys().clone() } else { KnownKeys::default() };
        known(0).check(&mut *store, &scope(0), key).context("cannot read its positions")?;
        let fence = store.take_over(&scope(own_index))?;
        let topology_id = context.topology_id().to_owned();
        let mut blank = Record { topology_id, most_tasks: tasks, own: vec![], handed_over: vec![] };
        let (mut own, mut index) = (Vec::new(), 0);
        while index < blank.most_tasks {
            let record = known(index).read(&mut *store, &scope(index), key);
            let record =
                record.and_then(|bytes| Ok(bytes.as_deref().map(Record::<P>::decode).transpose()?));
            let record =
                record.with_context(|| format!("cannot read `{}` in {STATE_STORE}", scope(index)))?;
            if let Some(record) = record.filter(|record| resumes || record.topology_id == blank.topology_id) {
                blank.most_tasks = blank.most_tasks.max(record.most_tasks);
                for position in record.own.into_iter().chain(record.handed_over) {
                    match (position.task(tasks) == own_index, index == own_index) {
                        (true, true) => own.push(position),
                        (true, false) => own.push(position.handed_over()),
                        (false, true) => blank.handed_over.push(position.handed_over()),
                        (false, false) => {}
                    }
                }
            }
            index += 1;
        }
        let writer =
            Writer { store, scope: scope(own_index), fence, key, written: None, known: known(own_index) };
        Ok((Self { blank, idle: Some(writer), busy: None, next_save: Instant::now() }, own))
    }

    /// Whether it is time for the next [`save`](Self::save).
    pub fn is_due(&self) -> bool {
        Instant::now() >= self.next_save
    }

    /// Starts a write unless one is under way, and returns the outcome of the one before.
    pub fn save(&mut self, own: Vec<P>) -> Result<()> {
        self.next_save = Instant::now() + SAVE_INTERVAL;
        let earlier =
            if self.busy.as_ref().is_some_and(JoinHandle::is_finished) { self.join() } else { Ok(()) };
        let record = Record { own, ..self.blank.clone() };
        if let Some(mut writer) = self.idle.take_if(|writer| writer.written.as_ref() != Some(&record)) {
            self.busy = Some(thread::spawn(move || {
                let result = writer.write(record);
                (writer, result)
            }));
        }
        earlier.map_err(|error| if error.is::<Fenced>() { Restart::because(error) } else { error })
    }

    /// Makes the last write, and waits for it.
    pub fn close(mut self, own: Vec<P>) -> Result<()> {
        // This write makes up for an earlier one that failed.
        let earlier = self.join();
        self.idle.map_or(earlier, |mut writer| writer.write(Record { own, ..self.blank }))
    }

    fn join(&mut self) -> Result<()> {
        let Some(busy) = self.busy.take() else { return Ok(()) };
        let panicked = |_| Restart::because(anyhow!("the state store has panicked"));
        let (writer, result) = busy.join().map_err(panicked)?;
        self.idle = Some(writer);
        result
    }
}
