//! The sink with checkpoints, as a two-phase commit.
//!
//! A checkpoint holds the durable length of each hidden draft. Closed drafts are published once it is
//! committed. A task that starts from it publishes all of its drafts at those lengths, and begins new ones.

use std::io;
use std::mem::take;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context as _, Result};
use gale_engine::{BadRecord, Bolt, Checkpoint, Collector, Context, Ending, Restart, Tuple};
use gale_kit::{FaultKind, Metrics, Outage};
use serde::{Deserialize, Serialize};

use super::at_least_once::OwnFolders;
use super::buckets::Buckets;
use super::roller::{Roller, Rules};
use super::staging::Staging;
use super::store::{self, Written, each_at_once};
use super::{FileSink, report_missing};

/// Records wait for the next checkpoint until they take this much.
const MAX_WAITING_BYTES: usize = 16 << 20;

#[derive(Serialize, Deserialize)]
enum Saved {
    #[serde(rename = "gale-file-drafts 1")]
    Drafts(Drafts),
}

/// What a task puts in a checkpoint.
#[derive(Clone, Serialize, Deserialize)]
struct Drafts {
    /// A checkpoint may be restored under another name, while this topology goes on writing the drafts.
    topology: String,
    /// The sink's folder. It is saved because the next run may write to another.
    folder: PathBuf,
    /// The id of the run that started without a checkpoint.
    first_run: String,
    /// How often a task that starts from this checkpoint has been restored.
    #[serde(rename = "generation")]
    restores: u64,
    files: Vec<Written>,
    /// Whether the run went on after this. The files of a run's last checkpoint were published, and may have been moved on.
    #[serde(default)]
    is_under_way: bool,
}

pub struct Committer {
    options: FileSink,
    /// What each checkpoint saves, but without the files.
    blank: Drafts,
    staging: Staging,
    own: OwnFolders,
    buckets: Buckets,
    roller: Roller,
    /// What must be published before anything else is done. It is `None` once that has happened.
    restored: Option<Vec<Drafts>>,
    /// Drafts that were closed before the latest checkpoint, and are published when it commits.
    decided: Vec<Written>,
    missing: Vec<Written>,
    has_swept: bool,
    is_ending: bool,
    scratch: Vec<u8>,
    uncounted_records: u64,
    uncounted_bytes: u64,
    outage: Outage,
    metrics: Metrics,
}

impl Committer {
    pub fn new(options: &FileSink, context: &Context) -> Result<Self> {
        let saved = context.restored::<Saved>().context("cannot read the sink's files in the checkpoint")?;
        let topology = context.topology_name().to_owned();
        let saved = saved.into_iter().map(|Saved::Drafts(drafts)| drafts);
        let (saved, others): (Vec<_>, Vec<_>) = saved.partition(|drafts| drafts.topology == topology);
        if let Some(Drafts { topology, .. }) = others.iter().find(|drafts| !drafts.files.is_empty()) {
            tracing::warn!(
                "the checkpoint's unfinished files are those of `{topology}`, and are left for it to finish"
            );
        }
        let first_run = saved.first().map_or(context.topology_id(), |drafts| &drafts.first_run).to_owned();
        let restores = saved.iter().map(|drafts| drafts.restores).max().unwrap_or(0);
        let (staging, folder) = (Staging::new(context, &first_run, restores), options.folder(context));
        let buckets = Buckets::new(options, context)?;
        context.wiring().require(&buckets.fields)?;
        let naming = staging.clone();
        let rules =
            Rules::new(options, context, &buckets.formatter.header, Arc::new(move |_| naming.new_draft()));
        let store =
            store::open(&folder, &options.remote, true).map_err(|error| store::fault(&folder, error))?;
        let restored = saved.into_iter().skip(context.task_index()).step_by(context.task_count()).collect();
        let metrics = Metrics::new(context);
        Ok(Self {
            options: options.clone(),
            blank: Drafts {
                topology,
                folder,
                first_run,
                restores: restores + 1,
                files: Vec::new(),
                is_under_way: true,
            },
            staging,
            own: OwnFolders::of(context),
            buckets,
            roller: Roller::new(store, rules),
            restored: Some(restored),
            decided: Vec::new(),
            missing: Vec::new(),
            has_swept: false,
            is_ending: false,
            scratch: Vec::new(),
            uncounted_records: 0,
            uncounted_bytes: 0,
            outage: Outage::new(&metrics),
            metrics,
        })
    }

    fn recover(&mut self) -> io::Result<()> {
        let Some(restored) = &mut self.restored else { return Ok(()) };
        self.roller.store.check()?;
        for Drafts { folder, files, is_under_way, .. } in
            restored.iter_mut().filter(|drafts| !drafts.files.is_empty())
        {
            let store = store::open(folder, &self.options.remote, true)?;
            store.check()?;
            let moved_on = &mut Vec::new();
            store::publish_all(&*store, files, if *is_under_way { &mut self.missing } else { moved_on })?;
        }
        self.roller.store.finish_abandoned(&|folder| self.own.has(folder))?;
        self.restored = None;
        Ok(())
    }

    /// Retries `work` until the batch timeout, and then asks for a rollback. A plain error could make a dead letter of
    /// the input.
    fn persist(&mut self, out: &mut Collector, work: impl Fn(&mut Self) -> io::Result<()>) -> Result<()> {
        let deadline = Instant::now() + self.options.batch.timeout();
        while let Err(error) = self.recover().and_then(|()| work(self)) {
            let fault = store::fault(&self.blank.folder, error);
            if Instant::now() >= deadline {
                return Err(Restart::because(fault));
            }
            std::thread::sleep(self.outage.failed(fault, |error| out.report_error(error)));
        }
        self.outage.recovered();
        report_missing(self.missing.drain(..), out);
        Ok(())
    }

    #[cold]
    fn write(&mut self, out: &mut Collector) -> Result<()> {
        let started = Instant::now();
        self.persist(out, |this| this.roller.write(&mut this.buckets))?;
        self.buckets.clear();
        if self.uncounted_records > 0 {
            self.metrics.request_took(started.elapsed());
            self.metrics.batch_records.record(self.uncounted_records as f64);
            self.metrics.records.add(take(&mut self.uncounted_records));
            self.metrics.bytes.add(take(&mut self.uncounted_bytes));
        }
        Ok(())
    }

    fn sweep(&mut self) -> io::Result<()> {
        let store = &*self.roller.store;
        let mut leftovers = store.walk(&self.staging.folder)?;
        leftovers.retain(|path| self.staging.is_leftover(path));
        each_at_once(&mut leftovers, |path| store.remove(path))?;
        store.remove_folder(&self.staging.folder);
        self.has_swept = true;
        Ok(())
    }
}

impl Bolt for Committer {
    fn prepare(&mut self, _: &Context, out: &mut Collector) -> Result<()> {
        match self.recover().map_err(|error| store::fault(&self.blank.folder, error)) {
            Err(fault) if fault.kind == FaultKind::Setup => return Err(fault.error),
            Err(fault) => _ = self.outage.failed(fault, |error| out.report_error(error)),
            Ok(()) => {}
        }
        Ok(())
    }

    #[inline]
    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        if input.is_tick() {
            return Ok(());
        }
        let record = input.select(&self.buckets.fields, &mut self.scratch)?.finish()?;
        self.buckets
            .push(record, 0)
            .map_err(BadRecord::because)
            .inspect_err(|_| self.metrics.bad_records.add(1))?;
        self.uncounted_records += 1;
        self.uncounted_bytes += record.as_bytes().len() as u64;
        if self.buckets.memory_bytes < MAX_WAITING_BYTES { Ok(()) } else { self.write(out) }
    }

    fn flush(&mut self, out: &mut Collector) -> Result<()> {
        self.is_ending = out.ending().is_some();
        Ok(())
    }

    fn checkpoint(&mut self, checkpoint: &mut Checkpoint, out: &mut Collector) -> Result<()> {
        self.write(out)?;
        if self.is_ending {
            self.roller.close_all();
        }
        self.roller.close_due();
        self.decided.append(&mut self.roller.closed);
        let files = self.decided.iter().chain(self.roller.open_files()).cloned().collect();
        checkpoint.save(&Saved::Drafts(Drafts { files, is_under_way: !self.is_ending, ..self.blank.clone() }))
    }

    fn committed(&mut self, out: &mut Collector) -> Result<()> {
        self.persist(out, |this| {
            store::publish_all(&*this.roller.store, &mut this.decided, &mut this.missing)?;
            if this.has_swept { Ok(()) } else { this.sweep() }
        })
    }

    /// Finishes the recovery. A task that is restored from the final checkpoint has no other call in which to retry it.
    fn cleanup(&mut self, out: &mut Collector) -> Result<()> {
        if out.ending() == Some(Ending::Halted) { Ok(()) } else { self.persist(out, |_| Ok(())) }
    }
}
