//! A task's open files, one for each folder. It writes them, and closes them by size, age and number.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use gale_engine::Context;

use super::FileSink;
use super::buckets::{Bucket, Buckets};
use super::store::{Draft, MAX_AT_ONCE, Store, Written, each_at_once};

/// Makes the path under which a file is written, from the one that it will get.
pub type DraftPath = Arc<dyn Fn(&str) -> String + Send + Sync>;

/// How a task names and rolls its files.
#[derive(Clone)]
pub struct Rules {
    prefix: String,
    task_index: usize,
    options: FileSink,
    header: Vec<u8>,
    roll_time: Duration,
    draft_path: DraftPath,
}

impl Rules {
    pub fn new(options: &FileSink, context: &Context, header: &[u8], draft_path: DraftPath) -> Self {
        let id =
            context.component_id().chars().take(32).map(|it| if it.is_alphanumeric() { it } else { '-' });
        Self {
            prefix: options.prefix.clone().unwrap_or_else(|| id.collect()),
            task_index: context.task_index(),
            options: options.clone(),
            header: header.to_vec(),
            roll_time: Duration::from_secs_f64(options.roll_secs),
            draft_path,
        }
    }

    fn start(&self, store: &dyn Store, folder: &str) -> io::Result<Part> {
        let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.6fZ");
        let (Self { prefix, task_index, .. }, extension) = (self, self.options.format.extension());
        // The random part keeps hosts and topologies that share a folder apart.
        let name = format!("{folder}{prefix}-{time}-{task_index}-{:08x}.{extension}", fastrand::u32(..));
        let (file, now) = (Written { draft: (self.draft_path)(&name), name, length: 0 }, Instant::now());
        Ok(Part { draft: store.create(&file.draft)?, file, due: now + self.roll_time, used: now })
    }
}

struct Part {
    draft: Box<dyn Draft>,
    file: Written,
    due: Instant,
    used: Instant,
}

impl Part {
    fn close(self) -> Written {
        self.draft.close();
        self.file
    }
}

pub struct Roller {
    pub store: Box<dyn Store>,
    rules: Rules,
    open: HashMap<String, Part>,
    /// These wait to be published.
    pub closed: Vec<Written>,
}

impl Roller {
    pub fn new(store: Box<dyn Store>, rules: Rules) -> Self {
        Self { store, rules, open: HashMap::default(), closed: Vec::new() }
    }

    /// Writes durably. After an error, the buckets know which records are left.
    pub fn write(&mut self, buckets: &mut Buckets) -> io::Result<()> {
        self.close_due();
        let mut waiting = Vec::from_iter(buckets.unwritten());
        // Write to the open files first, since opening others may close them.
        waiting.sort_by_key(|bucket| !self.open.contains_key(&bucket.folder));
        for group in waiting.chunks_mut(MAX_AT_ONCE.min(self.rules.options.max_open_files)) {
            let mut jobs = Vec::from_iter(group.iter_mut().map(|bucket| Job {
                part: self.open.remove(&bucket.folder),
                bucket,
                closed: Vec::new(),
            }));
            while self.open.len() + jobs.len() > self.rules.options.max_open_files {
                let stalest = self.open.iter().min_by_key(|(_, part)| part.used).map(|(it, _)| it.clone());
                self.closed.extend(stalest.and_then(|folder| self.open.remove(&folder)).map(Part::close));
            }
            let outcome = each_at_once(&mut jobs, |job| job.run(&*self.store, &self.rules));
            for Job { bucket, part, closed } in jobs {
                self.open.extend(part.map(|part| (bucket.folder.clone(), part)));
                self.closed.extend(closed);
            }
            outcome?;
        }
        Ok(())
    }

    pub fn close_due(&mut self) {
        let now = Instant::now();
        self.closed.extend(self.open.extract_if(|_, part| part.due <= now).map(|(_, part)| part.close()));
    }

    pub fn close_all(&mut self) {
        self.closed.extend(self.open.drain().map(|(_, part)| part.close()));
    }

    /// No file is due before this, whatever is written meanwhile.
    pub fn next_due(&self) -> Instant {
        self.open.values().map(|part| part.due).min().unwrap_or_else(|| Instant::now() + self.rules.roll_time)
    }

    pub fn open_files(&self) -> impl Iterator<Item = &Written> {
        self.open.values().map(|part| &part.file)
    }
}

/// The writing of one folder's records.
struct Job<'a> {
    bucket: &'a mut Bucket,
    part: Option<Part>,
    closed: Vec<Written>,
}

impl Job<'_> {
    fn run(&mut self, store: &dyn Store, rules: &Rules) -> io::Result<()> {
        while !self.bucket.is_written() {
            let mut part = self.part.take().map_or_else(|| rules.start(store, &self.bucket.folder), Ok)?;
            let (length, is_new) = (part.file.length, part.file.length == 0);
            let header = if is_new { &rules.header[..] } else { &[] };
            let room = rules.options.roll_bytes.saturating_sub(length + header.len() as u64);
            let (count, records) = self.bucket.next(room, is_new.into());
            let outcome = if count > 0 { part.draft.append([header, records], length) } else { Ok(()) };
            if outcome.is_ok() {
                part.file.length += (header.len() + records.len()) as u64;
                part.used = Instant::now();
                self.bucket.written += count;
            }
            let has_room = self.bucket.is_written() && part.file.length < rules.options.roll_bytes;
            if outcome.is_ok() && has_room && store.can_append() {
                self.part = Some(part);
            } else {
                self.closed.push(part.close());
            }
            outcome?;
        }
        Ok(())
    }
}
