//! How far each file has been acked, kept in the state store or in the checkpoint.

use std::thread::{self, JoinHandle};

use anyhow::{Context as _, Result, anyhow};
use gale_engine::Context;
use gale_engine::state::{KnownKeys, scope_part};
use gale_model::format::Versioned;
use gale_model::settings::STATE_STORE;
use serde::{Deserialize, Serialize};

use crate::files::head::key_of;
use crate::files::input::FileId;
use crate::files::lines::Mark;
use crate::remote::is_url;
use crate::state::{self, StateStore};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Position {
    pub path: String,
    pub id: FileId,
    /// That of the file's head, which chooses its task.
    pub key: u32,
    pub mark: Mark,
    /// As last seen, which tells whether lines went with the file.
    pub length: u64,
    /// In a checkpoint: a mark further back, by which a copy that ends before `mark` is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier: Option<Mark>,
}

/// What a task puts in a checkpoint: how far it has emitted.
#[derive(Serialize, Deserialize)]
pub enum Saved {
    #[serde(rename = "gale-file-positions 1")]
    Files(Vec<Position>),
}

/// Where a task of a checkpointed topology starts. Positions from before there were checkpoints count until
/// the first one, if it `resumes`.
pub fn restore(context: &Context, resumes: bool) -> Result<Vec<Position>> {
    let saved = context.restored::<Saved>().context("cannot read the files' positions in the checkpoint")?;
    if saved.is_empty() && resumes {
        return Ok(Keeper::open(context, resumes)?.1);
    }
    let (share, files) = (Share::of(context), saved.into_iter().flat_map(|Saved::Files(files)| files));
    Ok(files.filter(|at| share.has(&at.path, at.key)).collect())
}

/// A task's share of the files.
#[derive(Clone, Copy)]
pub struct Share {
    index: usize,
    count: usize,
}

impl Share {
    pub fn of(context: &Context) -> Self {
        Self { index: context.task_index(), count: context.task_count() }
    }

    /// A remote file goes by its URL, so that the other tasks need not fetch its head.
    pub fn has(self, path: &str, key: u32) -> bool {
        let key = if is_url(path) { key_of(path.as_bytes()) } else { key };
        key as usize % self.count == self.index
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Record {
    topology_id: String,
    /// The most tasks that the spout has had, and so the number of records.
    most_tasks: usize,
    files: Vec<Position>,
    /// Files that went to other tasks in a rebalance. Those may not have read this record yet.
    handed_over: Vec<Position>,
}

impl Versioned for Record {
    const KIND: &'static str = "gale-file-positions";
    const VERSION: u32 = 1;
}

struct Slot {
    store: Box<dyn StateStore>,
    scope: String,
    fence: u64,
    key: &'static str,
    written: Option<Record>,
    known: KnownKeys,
}

impl Slot {
    fn write(&mut self, record: Record) -> Result<()> {
        if self.written.as_ref() != Some(&record) {
            let written = self.store.write(&self.scope, self.fence, self.key, &record.encode());
            written.context("cannot store how far the files have been read")?;
            self.known.note(&self.scope, self.key);
            self.written = Some(record);
        }
        Ok(())
    }
}

/// Writes one task's record, on another thread so that a slow store holds up no line.
pub struct Keeper {
    blank: Record,
    idle: Option<Slot>,
    busy: Option<JoinHandle<(Slot, Result<()>)>>,
}

impl Keeper {
    /// Also returns the positions of this task's files. Unless it `resumes`, only this run's count.
    pub fn open(context: &Context, resumes: bool) -> Result<(Self, Vec<Position>)> {
        let (topology_id, share) = (context.topology_id().to_owned(), Share::of(context));
        let blank = Record { topology_id, most_tasks: share.count, files: vec![], handed_over: vec![] };
        let mut keeper = Self { blank, idle: None, busy: None };
        // Only a local run names no store, and its own positions end with its process.
        if !resumes && context.config().raw(STATE_STORE).is_none() {
            return Ok((keeper, Vec::new()));
        }
        let (mut store, key) =
            (state::open(context.config(), context.submit_dir())?, if resumes { "lasting" } else { "run" });
        context
            .known_keys()
            .check(&mut *store, &scope(context, 0), key)
            .context("cannot read its positions")?;
        let fence = store.take_over(&scope(context, share.index))?;
        let (blank, mut own, mut index) = (&mut keeper.blank, Vec::new(), 0);
        while index < blank.most_tasks {
            let scope = scope(context, index);
            let record = known_keys(context, index).read(&mut *store, &scope, key);
            let record = record.and_then(|bytes| Ok(bytes.as_deref().map(Record::decode).transpose()?));
            let record = record.with_context(|| format!("cannot read `{scope}` in {STATE_STORE}"))?;
            if let Some(record) = record.filter(|record| resumes || record.topology_id == blank.topology_id) {
                blank.most_tasks = blank.most_tasks.max(record.most_tasks);
                for position in record.files.into_iter().chain(record.handed_over) {
                    // Another task's position may be stale, so it is no evidence of a loss.
                    match (share.has(&position.path, position.key), index == share.index) {
                        (true, true) => own.push(position),
                        (true, false) => own.push(Position { length: 0, ..position }),
                        (false, true) => blank.handed_over.push(Position { length: 0, ..position }),
                        (false, false) => {}
                    }
                }
            }
            index += 1;
        }
        let (scope, known) = (scope(context, share.index), known_keys(context, share.index));
        keeper.idle = Some(Slot { store, scope, fence, key, written: None, known });
        Ok((keeper, own))
    }

    /// Starts a write unless one is under way, and returns the outcome of the one before.
    pub fn save(&mut self, files: Vec<Position>) -> Result<()> {
        let earlier =
            if self.busy.as_ref().is_some_and(JoinHandle::is_finished) { self.join() } else { Ok(()) };
        let record = Record { files, ..self.blank.clone() };
        if let Some(mut slot) = self.idle.take_if(|slot| slot.written.as_ref() != Some(&record)) {
            self.busy = Some(thread::spawn(move || {
                let result = slot.write(record);
                (slot, result)
            }));
        }
        earlier
    }

    pub fn close(mut self, files: Vec<Position>) -> Result<()> {
        // This write makes up for an earlier one that failed.
        let earlier = self.join();
        self.idle.map_or(earlier, |mut slot| slot.write(Record { files, ..self.blank }))
    }

    fn join(&mut self) -> Result<()> {
        let Some(busy) = self.busy.take() else { return Ok(()) };
        let panicked = |_| gale_engine::Restart::because(anyhow!("the state store has panicked"));
        let (slot, result) = busy.join().map_err(panicked)?;
        self.idle = Some(slot);
        result
    }
}

fn scope(context: &Context, index: usize) -> String {
    let name = format!("{}/{}", context.topology_name(), context.component_id());
    format!("files-{}-{index}", scope_part(&name))
}

/// Every task reads the first one's record, so nimbus need hear of no other.
fn known_keys(context: &Context, index: usize) -> KnownKeys {
    if index == 0 { context.known_keys().clone() } else { KnownKeys::default() }
}
