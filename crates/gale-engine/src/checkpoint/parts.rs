//! Moves tasks' snapshots to the state store, off their threads, and back.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, ensure};
use gale_model::assignment::TaskId;
use gale_model::checkpoints::DROP_UNCLAIMED;
use gale_model::graph::Grouping;
use parking_lot::Mutex;

use super::Pages;
use super::incarnation::Incarnation;
use super::messages::{Change, Step};
use super::stored::{BLOB_BYTES, BLOB_PREFIX, Blob, RECORD, TaskRecord, scope_of};
use crate::dead_letters::{BatchKey, Kind};
use crate::executor::TaskEnvironment;
use crate::keyed::snapshot::{Share, Snapshot, TaskState};
use crate::known_keys::Missing;
use crate::plan::Plan;
use crate::state::{Fenced, OpenStore, StateStore};
use crate::{Backoff, Checkpoint, Context, Result};

const PAUSES: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(2));

/// The few connections that a worker's executors share.
pub struct Stores {
    pub open: Option<OpenStore>,
    connections: [Mutex<Option<Box<dyn StateStore>>>; 4],
}

impl Stores {
    pub fn new(open: Option<OpenStore>) -> Self {
        Self { open, connections: Default::default() }
    }

    pub fn open(&self, plan: &Plan) -> Result<Box<dyn StateStore>> {
        self.open.context("there is no state store")?(&plan.config, &plan.submit_dir)
    }
}

fn with_store<T>(
    env: &TaskEnvironment,
    work: impl FnOnce(&mut dyn StateStore, &str) -> Result<T>,
) -> Result<T> {
    let (plan, stores) = (&env.shared.plan, &env.shared.recovery.stores);
    let place = plan.local_executors().position(|executor| executor == env.executor).unwrap_or(0);
    let mut connection = stores.connections[place % stores.connections.len()].lock();
    let store = connection.take().map_or_else(|| stores.open(plan), Ok)?;
    work(&mut **connection.insert(store), &scope_of(&plan.name))
}

/// One task's part of a checkpoint.
#[derive(Default)]
pub struct Part {
    pub checkpoint: Checkpoint,
    pub watermark: Option<i64>,
    pub snapshot: Snapshot,
}

/// How the keys of a task's blobs start. No other checkpoint's do so.
pub fn key_prefix(incarnation: &Incarnation, checkpoint: u64, task: TaskId) -> String {
    format!("{BLOB_PREFIX}{}-{:x}-{checkpoint}-{task}-", incarnation.start.fence, incarnation.number())
}

/// Stores the parts of an executor's tasks, and then tells the coordinator.
pub fn store(env: &Arc<TaskEnvironment>, checkpoint: u64, parts: Vec<Part>) {
    let letters = env.take_letters();
    let is_large =
        |part: &Part| !part.snapshot.bytes.is_empty() || !part.checkpoint.pages.unstored.is_empty();
    let has_bytes = parts.iter().any(is_large) || letters.iter().any(|it| !it.is_empty());
    let (own, incarnation) = (Arc::clone(env), env.incarnation());
    let work = move || {
        let changes = own.tasks().zip(parts).map(|(task, part)| {
            let Snapshot { bytes, is_whole, has_task_keys, keys } = part.snapshot;
            let blobs = bytes.chunks(BLOB_BYTES).enumerate().map(|(index, bytes)| {
                let blob = Blob::of(format!("{}{index}", key_prefix(&incarnation, checkpoint, task)), bytes);
                add(&own, &blob, bytes).then_some(blob)
            });
            let mut snapshots =
                Vec::from_iter(Some(blobs.collect::<Option<Vec<_>>>()?).filter(|it| !it.is_empty()));
            let Pages { all, unstored, .. } = part.checkpoint.pages;
            unstored.iter().all(|(blob, bytes)| add(&own, blob, bytes)).then_some(())?;
            snapshots.extend(all.into_iter().map(|(_, blob)| vec![blob]));
            let (saved, watermark) = (part.checkpoint.saved, part.watermark);
            let record = TaskRecord { saved, watermark, snapshots, keys: keys as u64, has_task_keys };
            Some(Change { record, is_whole })
        });
        let letters = Kind::ALL.into_iter().zip(&letters).flat_map(|(kind, letters)| {
            let keys = Vec::from_iter(BatchKey::new(&own.shared.plan.topology_id, kind, letters).chunks());
            keys.into_iter().zip(letters.bytes().chunks(BLOB_BYTES))
        });
        let letters = letters.map(|(key, bytes)| {
            let blob = Blob::of(format!("{BLOB_PREFIX}{key}"), bytes);
            add(&own, &blob, bytes).then_some(blob)
        });
        if let (Some(changes), Some(letters)) = (changes.collect(), letters.collect()) {
            own.report(&incarnation, Step::Stored(changes, letters));
        }
    };
    if !has_bytes {
        work();
    } else if let Err(error) = std::thread::Builder::new().name("checkpoint".into()).spawn(work) {
        env.record_loss_and_roll_back(env.tasks().start, format_args!("cannot start a thread: {error}"));
    }
}

/// Stores a blob, retrying until that succeeds or the incarnation is void. Says whether it is stored.
fn add(env: &TaskEnvironment, blob: &Blob, bytes: &[u8]) -> bool {
    let (incarnation, task, mut pauses) = (env.incarnation(), env.tasks().start, PAUSES);
    while !incarnation.is_void() {
        let Err(error) =
            with_store(env, |store, scope| store.add(scope, incarnation.start.fence, &blob.key, bytes))
        else {
            env.shared.recovery.note_store(None);
            return true;
        };
        let error = error.context("cannot store a checkpoint");
        if error.is::<Fenced>() {
            // The new owner may be this topology's own coordinator, restarted, which will begin an incarnation.
            env.record_loss_and_roll_back(task, format_args!("{error:#}"));
        } else {
            env.shared.recovery.note_store(Some(&error));
            env.record_error(task, &error);
            std::thread::sleep(pauses.step());
        }
    }
    false
}

/// Reports [`Missing`] instead of a damaged checkpoint if the record is gone as well as the blob.
pub fn read_blob(store: &mut dyn StateStore, scope: &str, blob: &Blob) -> Result<Vec<u8>> {
    let bytes = blob.read(store, scope);
    ensure!(bytes.is_ok() || store.read(scope, RECORD)?.is_some(), Missing);
    bytes
}

/// Gives a task the keys that are now its own, from every task that had any of them.
pub fn restore(env: &TaskEnvironment, context: &Context, task_state: &mut TaskState) -> Result<()> {
    let (old, index, tasks) = (context.restored_tasks(), context.task_index(), context.task_count());
    let wiring = context.wiring();
    let mut are_broadcast = wiring.inputs().map(|(input, _)| input.grouping == Grouping::All);
    let is_added = !old.is_empty() && index >= old.len();
    let share = (old.len() != tasks).then(|| Share {
        index,
        tasks,
        copies: (is_added && are_broadcast.any(|is_broadcast| is_broadcast)).then(|| index % old.len()),
        copies_all: wiring.inputs().all(|(input, _)| input.grouping == Grouping::All),
    });
    let may_drop = context.config().flag(DROP_UNCLAIMED)? == Some(true);
    for (old_index, record) in old.iter().enumerate() {
        let groups_overlap =
            old_index * tasks < (index + 1) * old.len() && index * old.len() < (old_index + 1) * tasks;
        if !(groups_overlap || record.has_task_keys && share.is_some()) {
            continue;
        }
        for blobs in &record.snapshots {
            let mut bytes = Vec::with_capacity(blobs.len().saturating_sub(1) * BLOB_BYTES);
            let mut read = |blob: &Blob| {
                with_store(env, |store, scope| read_blob(store, scope, blob)).map(|it| bytes.extend(it))
            };
            let restored = blobs
                .iter()
                .try_for_each(&mut read)
                .and_then(|()| task_state.restore(&bytes, share, may_drop));
            restored.with_context(|| {
                format!("cannot restore checkpoint {}", context.incarnation.start.record.checkpoint)
            })?;
        }
    }
    share.into_iter().for_each(|share| task_state.adopt_copies(share));
    for (stored, equal) in task_state.restored() {
        tracing::warn!(
            "the stored keys {stored:?} and {equal:?} are equal, so new tuples reach only the second"
        );
    }
    Ok(())
}
