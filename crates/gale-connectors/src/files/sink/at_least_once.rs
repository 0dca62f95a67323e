//! The sink without checkpoints: it acks a batch once that is durable, and publishes each file as it is closed.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use anyhow::Result;
use gale_clients::remote::{Location, is_url};
use gale_engine::Context;
use gale_kit::{Batch, BatchOptions, Connector, Fault};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::AbortHandle;

use super::FileSink;
use super::buckets::Buckets;
use super::roller::{DraftPath, Roller, Rules};
use super::store::{self, OPEN_FOLDER, OPEN_SUFFIX, Store, Written};
use crate::files::lasting_hash;

/// In S3 each batch is an object, so the usual ones would be far too small.
const S3_BATCH: BatchOptions =
    BatchOptions { max_records: 50_000, max_bytes: 16 << 20, max_wait_ms: 5000, timeout_secs: 30.0 };
const PUBLISH_RETRY: Duration = Duration::from_secs(1);
const CLOSING_POLL: Duration = Duration::from_millis(100);

/// Files that had gone when they were to be finished, though their records are acked.
pub type Missing = Arc<Mutex<Vec<Written>>>;

/// The folders of [`OPEN_FOLDER`] that belong to a task.
pub struct OwnFolders {
    /// The same in every run of the bolt.
    prefix: String,
    task_index: usize,
    task_count: usize,
}

impl OwnFolders {
    pub fn of(context: &Context) -> Self {
        let bolt = lasting_hash(&format!("{}/{}", context.topology_name(), context.component_id()));
        let prefix = format!("{bolt:016x}-");
        Self { prefix, task_index: context.task_index(), task_count: context.task_count() }
    }

    pub fn has(&self, folder: &str) -> bool {
        let index = folder.strip_prefix(&self.prefix).and_then(|index| index.parse::<usize>().ok());
        index.is_some_and(|index| index % self.task_count == self.task_index)
    }
}

pub struct FileConnector {
    options: FileSink,
    folder: PathBuf,
    is_remote: bool,
    own: OwnFolders,
    rules: Rules,
    buckets: Mutex<Buckets>,
    missing: Missing,
}

impl FileConnector {
    pub fn new(options: &FileSink, context: &Context, missing: Missing) -> Result<Self> {
        let (mut options, own) = (options.clone(), OwnFolders::of(context));
        let draft_path: DraftPath = match Location::parse(&options.path) {
            Ok(location) if location.is_s3() => {
                if options.batch == BatchOptions::default() {
                    options.batch = S3_BATCH;
                }
                Arc::new(str::to_owned)
            }
            Err(_) if options.partition.is_none() => Arc::new(|name| format!("{name}{OPEN_SUFFIX}")),
            // Here Hadoop's readers do not look, and a task that starts need not search the partitions.
            _ => {
                let folder = format!("{OPEN_FOLDER}/{}{}", own.prefix, own.task_index);
                Arc::new(move |name| format!("{folder}/{name}{OPEN_SUFFIX}"))
            }
        };
        let buckets = Buckets::new(&options, context)?;
        let rules = Rules::new(&options, context, &buckets.formatter.header, draft_path);
        let (folder, is_remote) = (options.folder(context), is_url(&options.path));
        Ok(Self { folder, is_remote, options, own, rules, buckets: Mutex::new(buckets), missing })
    }

    fn run<T: Send>(&self, work: impl FnOnce() -> io::Result<T> + Send) -> Result<T, Fault> {
        outside_runtime(self.is_remote, work).map_err(|error| store::fault(&self.folder, error))
    }
}

/// The files that a task is writing.
pub struct Writer {
    roller: Arc<Mutex<Roller>>,
    timer: AbortHandle,
    /// Tells the timer that files wait to be published.
    has_closed: Arc<Notify>,
    is_remote: bool,
    missing: Missing,
}

impl Drop for Writer {
    /// A server that has failed is left in peace. The next session finishes these files, as a dead task's.
    fn drop(&mut self) {
        self.timer.abort();
        if !self.is_remote {
            drop(finish_all(&mut self.roller.lock(), &self.missing));
        }
    }
}

impl Connector for FileConnector {
    type Session = Writer;

    fn batch_options(&self) -> &BatchOptions {
        &self.options.batch
    }

    fn prepare(&mut self, _: &Context) -> Result<Vec<String>> {
        Ok(self.buckets.get_mut().fields.clone())
    }

    async fn connect(&self) -> Result<Writer, Fault> {
        let store = self.run(|| {
            let store = store::open(&self.folder, &self.options.remote, false)?;
            store.check()?;
            store.finish_abandoned(&|folder| self.own.has(folder)).map(|()| store)
        })?;
        let roller = Arc::new(Mutex::new(Roller::new(store, self.rules.clone())));
        let (has_closed, is_remote) = (Arc::new(Notify::new()), self.is_remote);
        let timer = tokio::spawn(roll_by_time(
            Arc::downgrade(&roller),
            Arc::clone(&has_closed),
            is_remote,
            self.missing.clone(),
        ));
        Ok(Writer {
            roller,
            timer: timer.abort_handle(),
            has_closed,
            is_remote,
            missing: self.missing.clone(),
        })
    }

    async fn exchange(&self, writer: &mut Writer, batch: &mut Batch) -> Result<(), Fault> {
        let (buckets, roller) = (&mut *self.buckets.lock(), &mut *writer.roller.lock());
        buckets.clear();
        for index in Vec::from_iter(batch.pending()) {
            if let Err(error) = buckets.push(batch.record(index), index) {
                batch.reject(index, error);
            }
        }
        let is_timer_polling = !roller.closed.is_empty();
        // Publishing here, and not only by the timer, makes a store that cannot publish fail its batches.
        let outcome = self.run(|| roller.write(buckets).and_then(|()| publish(roller, &self.missing)));
        if !is_timer_polling && !roller.closed.is_empty() {
            writer.has_closed.notify_one();
        }
        outcome.inspect_err(|_| buckets.written().for_each(|index| batch.done(index)))
    }

    async fn close(&self, writer: Writer) -> Result<()> {
        Ok(self.run(|| finish_all(&mut writer.roller.lock(), &self.missing))?)
    }
}

async fn roll_by_time(
    roller: Weak<Mutex<Roller>>,
    has_closed: Arc<Notify>,
    is_remote: bool,
    missing: Missing,
) {
    let roll = |roller: Arc<Mutex<Roller>>| {
        let roller = &mut *roller.lock();
        roller.close_due();
        match publish(roller, &missing) {
            Ok(()) if roller.closed.is_empty() => roller.next_due(),
            Ok(()) => Instant::now() + CLOSING_POLL,
            Err(error) => {
                tracing::warn!("cannot finish a file, and will try again: {error}");
                Instant::now() + PUBLISH_RETRY
            }
        }
    };
    while let Some(next) = roller.upgrade().map(|roller| outside_runtime(is_remote, || roll(roller))) {
        _ = tokio::time::timeout_at(next.into(), has_closed.notified()).await;
    }
}

fn finish_all(roller: &mut Roller, missing: &Missing) -> io::Result<()> {
    roller.close_all();
    publish_all(&*roller.store, &mut roller.closed, missing)
}

/// The lock is not held meanwhile, since the bolt's thread takes it.
fn publish_all(store: &dyn Store, files: &mut Vec<Written>, missing: &Missing) -> io::Result<()> {
    let mut gone = Vec::new();
    let outcome = store::publish_all(store, files, &mut gone);
    missing.lock().append(&mut gone);
    outcome
}

/// Publishes the files that are ready.
fn publish(roller: &mut Roller, missing: &Missing) -> io::Result<()> {
    let mut ready =
        Vec::from_iter(roller.closed.extract_if(.., |file| !roller.store.is_closing(&file.draft)));
    let outcome = publish_all(&*roller.store, &mut ready, missing);
    roller.closed.append(&mut ready);
    outcome
}

/// A remote store waits on a runtime of its own, which a connector's thread may not enter.
fn outside_runtime<T: Send>(is_remote: bool, work: impl FnOnce() -> T + Send) -> T {
    if is_remote { std::thread::scope(|scope| store::join(scope.spawn(work))) } else { work() }
}
