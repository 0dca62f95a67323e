//! The files of one task as a source. They are numbered, since rotation changes their paths.

use std::io::{self, ErrorKind};
use std::mem::{replace, take};
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use gale_engine::{Checkpoint, Context, Partition as Status, Streams};
use gale_kit::source::{Listing, Partitions, PositionStore, Read, Source, SourceOptions};
use gale_kit::{Metrics, Outage, opened};

use super::FileSource;
use super::file_set::{FileSet, Problems, Share};
use super::positions::{self, Position, paged};
use crate::files::FilePosition;
use crate::files::line_batch::{LineBatch, LineFormat};
use crate::files::patterns::Patterns;

/// Each look at a remote store is a request, which S3 charges for.
const SHORTEST_REMOTE_POLL_MS: u32 = 1000;
/// Positions are stored during a listing, so listings come this often even if scans do not.
const LONGEST_LISTING_INTERVAL_MS: u32 = 1000;

pub struct Files {
    pub(super) options: FileSource,
    pub(super) task: Option<Task>,
}

pub(super) struct Task {
    follows: bool,
    files: FileSet,
    format: Rc<LineFormat>,
    store: Option<PositionStore<Position>>,
    /// The file that was read last, whose status may have changed by that.
    last_read: Option<u64>,
    scan_interval: Duration,
    next_scan: Instant,
    scan_time: Duration,
    next_read: Instant,
    outage: Outage,
}

impl Source for Files {
    type Partition = u64;
    type Batch = LineBatch;

    fn declare(&self, streams: &mut Streams) {
        streams.declare(self.options.fields.iter().map(|field| field.name())).needs_state_store();
        if !self.options.follow {
            streams.finite();
        }
    }

    fn options(&self) -> SourceOptions {
        let poll_ms = self.options.poll_ms.min(LONGEST_LISTING_INTERVAL_MS);
        SourceOptions {
            poll_interval: Duration::from_millis(poll_ms.into()),
            max_retries: self.options.max_retries,
            stores_positions: true,
            ..SourceOptions::default()
        }
    }

    fn open(&mut self, context: &Context, partitions: &mut Partitions<Self>) -> Result<()> {
        let options = &self.options;
        options.check()?;
        let patterns = Patterns::new(&options.paths, context.submit_dir(), &options.remote)?;
        let (has_remote, resumes) = (patterns.has_remote(), options.resume.unwrap_or(options.follow));
        ensure!(
            options.follow || !resumes || !context.is_checkpointed(),
            "with checkpoints, `resume` needs `follow`: a job whose input has ended starts afresh"
        );
        let share =
            Share { index: context.task_index(), tasks: context.task_count(), follows: options.follow };
        let (store, stored) = positions::restore(context, resumes, &|at| share.has(&at.path, at.key))?;
        let mut files = FileSet::open(options, patterns, share, stored);
        let Problems { outages, errors, .. } = &mut files.problems;
        let is_refusal = |it: &io::Error| has_remote && it.kind() == ErrorKind::PermissionDenied;
        if !options.follow || errors.first().and_then(|error| error.downcast_ref()).is_some_and(is_refusal) {
            errors.drain(..).chain(outages.drain(..)).next().map_or(Ok(()), Err)?;
        }
        let shortest_ms = if has_remote { SHORTEST_REMOTE_POLL_MS } else { 0 };
        let poll = Duration::from_millis(options.poll_ms.max(shortest_ms).into());
        let task = self.task.insert(Task {
            follows: options.follow,
            files,
            format: LineFormat::new(&options.fields, options.encoding),
            store,
            last_read: None,
            // A scan waits for a listing, so one that is nearly due counts as due.
            scan_interval: poll - self.options().poll_interval / 2,
            next_scan: Instant::now() + poll / 2,
            scan_time: Duration::ZERO,
            next_read: Instant::now(),
            outage: Outage::new(&Metrics::new(context)),
        });
        task.update_all(partitions);
        task.files.problems.losses.drain(..).for_each(|loss| partitions.report_loss(loss));
        Ok(())
    }

    fn list(&mut self, partitions: &mut Partitions<Self>) -> Result<Listing> {
        let (task, now) = (opened(&mut self.task)?, Instant::now());
        if task.follows && now >= task.next_scan {
            task.files.scan(&|number| partitions.is_settled(&number));
            task.update_all(partitions);
            task.report_problems(partitions);
            // With very many files, scans still take only a fifth of the time. One slow scan does not put off the next.
            let usual_time = replace(&mut task.scan_time, now.elapsed()).min(task.scan_time);
            task.next_scan = now + task.scan_interval.max(usual_time * 5);
        }
        if let Some(store) = task.store.as_mut().filter(|store| store.is_due()) {
            store.save(paged(safe_positions(&task.files, partitions)))?;
        }
        Ok(if task.follows { Listing::Current } else { Listing::Final })
    }

    /// Files are read one after another, so that a rotated file's lines come before its successor's.
    fn next_partition(&mut self, partitions: &mut Partitions<Self>) -> Option<u64> {
        let task = self.task.as_mut()?;
        if let Some(number) = task.last_read.take() {
            task.update(number, partitions);
            if !task.follows {
                task.report_problems(partitions);
                // A file that has grown since it was listed gets no second turn.
                if task.files.next_turn() != Some(number) && partitions.contains(&number) {
                    partitions.set_status(&number, Status::Ended);
                }
            }
        }
        task.files.next_turn().filter(|_| Instant::now() >= task.next_read)
    }

    /// The file set knows the position better, since a truncation can move it back.
    fn read(&mut self, &number: &u64, _: &FilePosition) -> Result<Read<LineBatch>> {
        let task = opened(&mut self.task)?;
        task.last_read = Some(number);
        let Some(block) = task.files.read(number) else { return Ok(Read::Pending) };
        Ok(Read::Records(LineBatch::new(block, &task.files.tracked[&number].at.path, None, &task.format)))
    }

    fn checkpoint(&mut self, partitions: &Partitions<Self>, checkpoint: &mut Checkpoint) -> Result<()> {
        positions::save(safe_positions(&opened(&mut self.task)?.files, partitions), checkpoint)
    }

    fn close(&mut self, partitions: &Partitions<Self>) -> Result<()> {
        let Some(Task { files, store: Some(store), .. }) = self.task.take() else { return Ok(()) };
        store.close(paged(safe_positions(&files, partitions)))
    }
}

fn safe_positions(
    files: &FileSet,
    partitions: &Partitions<Files>,
) -> impl ExactSizeIterator<Item = (u64, Position)> {
    files.tracked.iter().map(|(number, file)| {
        let unsettled = (!partitions.is_settled(number)).then(|| partitions.safe_position(number).mark);
        (*number, file.resumed_at(unsettled.flatten()))
    })
}

impl Task {
    fn update_all(&mut self, partitions: &mut Partitions<Files>) {
        for number in Vec::from_iter(partitions.names().chain(self.files.tracked.keys()).copied()) {
            self.update(number, partitions);
        }
    }

    fn update(&self, number: u64, partitions: &mut Partitions<Files>) {
        if !self.files.tracked.contains_key(&number) {
            return partitions.remove(&number);
        }
        if !partitions.contains(&number) {
            partitions.seek(number, FilePosition::default());
        }
        let when_read = if self.follows { Status::CaughtUp } else { Status::Ended };
        partitions.set_status(&number, if self.files.is_behind(number) { Status::Behind } else { when_read });
    }

    fn report_problems(&mut self, partitions: &mut Partitions<Files>) {
        let Problems { outages, errors, losses } = take(&mut self.files.problems);
        errors.into_iter().for_each(|error| partitions.report_error(error));
        losses.into_iter().for_each(|loss| partitions.report_loss(loss));
        match outages.first() {
            None => self.outage.recovered(),
            Some(cause) => {
                let pause = self.outage.failed(cause, |error| partitions.report_error(error));
                self.next_read = Instant::now() + if self.follows { Duration::ZERO } else { pause };
            }
        }
    }
}
