//! The bolt. Each task writes files of its own, and acks a batch once it is on the disk.

mod format;
mod part;

use std::fs;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use gale_engine::Context;
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::task::AbortHandle;

pub use self::format::FileFormat;
use self::format::Formatter;
use self::part::Part;
use super::patterns::check_local;
use crate::kit::{Batch, BatchOptions, Batched, Connector, Fault, FaultKind, check_distinct, input_fields};

/// Where a [`FileBolt`] writes, and what.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FileSink {
    /// The folder, which is made if it is missing. A relative one is in the submit directory.
    pub path: String,
    /// How each file's name starts. Unset, it is the bolt's id.
    pub prefix: Option<String>,
    /// What a record looks like.
    pub format: FileFormat,
    /// The input fields to write. Unset, all of them.
    pub fields: Option<Vec<String>>,
    /// What separates values. Unset, a tab in lines and a comma in CSV.
    pub delimiter: Option<char>,
    /// Whether each CSV file starts with the fields' names.
    pub header: bool,
    /// A file is finished before it would grow beyond this, unless it has no record yet.
    pub roll_bytes: u64,
    /// A file is finished this long after its first record.
    pub roll_secs: f64,
    /// When batches are written.
    pub batch: BatchOptions,
}

impl Default for FileSink {
    fn default() -> Self {
        Self {
            path: String::new(),
            prefix: None,
            format: FileFormat::default(),
            fields: None,
            delimiter: None,
            header: true,
            roll_bytes: 128 << 20,
            roll_secs: 600.0,
            batch: BatchOptions::default(),
        }
    }
}

impl FileSink {
    /// Writes lines into this folder.
    pub fn new(path: impl Into<String>) -> Self {
        Self { path: path.into(), ..Self::default() }
    }

    /// Checks what can be checked without I/O.
    pub fn check(&self) -> Result<()> {
        ensure!(!self.path.is_empty(), "`path` is missing");
        check_local(&self.path)?;
        let is_name = |prefix: &String| (1..=128).contains(&prefix.len()) && !prefix.contains(['/', '\0']);
        ensure!(self.prefix.iter().all(is_name), "`prefix` must have 1 to 128 bytes, and no `/`");
        ensure!(self.fields.iter().all(|fields| !fields.is_empty()), "`fields` is empty");
        check_distinct("`fields`", self.fields.iter().flatten())?;
        if let Some(delimiter) = self.delimiter {
            ensure!(self.format != FileFormat::JsonLines, "JSON Lines have no `delimiter`");
            let is_usable = delimiter.is_ascii() && !"\"\r\n".contains(delimiter);
            ensure!(is_usable, "`delimiter` must be an ASCII character, but no quote or line end");
        }
        ensure!(self.roll_bytes > 0, "`roll_bytes` must be at least 1");
        ensure!((0.001..=1e9).contains(&self.roll_secs), "`roll_secs` must be 0.001 to 1,000,000,000");
        self.batch.check()
    }

    /// A bolt with these options.
    pub fn bolt(&self) -> FileBolt {
        let (folder, prefix, formatter) = Default::default();
        FileConnector { options: self.clone(), folder, prefix, task_index: 0, formatter }.into()
    }
}

/// Writes each tuple to a file at least once.
pub type FileBolt = Batched<FileConnector>;

/// What is inside a [`FileBolt`].
pub struct FileConnector {
    options: FileSink,
    folder: PathBuf,
    prefix: String,
    task_index: usize,
    formatter: Formatter,
}

/// The file that a task is writing, if it has one.
#[derive(Default)]
pub struct Writer {
    part: Arc<Mutex<Option<Part>>>,
    timer: Option<AbortHandle>,
    buffer: Vec<u8>,
}

impl Connector for FileConnector {
    type Session = Writer;

    fn batch_options(&self) -> &BatchOptions {
        &self.options.batch
    }

    fn prepare(&mut self, context: &Context) -> Result<Vec<String>> {
        self.options.check()?;
        let fields = self.options.fields.clone().map_or_else(|| input_fields(context), Ok)?;
        let id =
            context.component_id().chars().take(32).map(|it| if it.is_alphanumeric() { it } else { '-' });
        self.prefix = self.options.prefix.clone().unwrap_or_else(|| id.collect());
        self.folder = context.submit_dir().join(&self.options.path);
        self.task_index = context.task_index();
        self.formatter = Formatter::new(&self.options, &fields);
        Ok(fields)
    }

    async fn connect(&self) -> Result<Writer, Fault> {
        if self.folder.is_file() {
            return Err(Fault::setup(anyhow!(
                "`path` must be a folder, but {} is a file",
                self.folder.display()
            )));
        }
        let open = || {
            fs::create_dir_all(&self.folder)?;
            rustix::fs::access(&self.folder, rustix::fs::Access::WRITE_OK)?;
            part::finish_abandoned(&self.folder)
        };
        open().map(|()| Writer::default()).map_err(|error| self.fault(error))
    }

    async fn exchange(&self, writer: &mut Writer, batch: &mut Batch) -> Result<(), Fault> {
        self.write(writer, batch).map_err(|error| self.fault(error))
    }

    async fn close(&self, writer: Writer) -> Result<()> {
        let last = writer.part.lock().take();
        Ok(last.map_or(Ok(()), Part::finish).map_err(|error| self.fault(error))?)
    }
}

impl FileConnector {
    fn write(&self, Writer { part, timer, buffer }: &mut Writer, batch: &mut Batch) -> io::Result<()> {
        let (mut open, header) = (part.lock(), self.formatter.header());
        open.take_if(|open| open.is_due()).map_or(Ok(()), Part::finish)?;
        let (pending, mut next) = (Vec::from_iter(batch.pending()), 0);
        while next < pending.len() {
            let (first, written) = (next, open.as_ref().map_or(0, Part::length));
            buffer.clear();
            buffer.extend(if written == 0 { header } else { &[] });
            let (room, bare) = (self.options.roll_bytes.saturating_sub(written), buffer.len());
            while let Some(&index) = pending.get(next) {
                let before = buffer.len();
                if let Err(error) = self.formatter.write(batch.record(index), buffer) {
                    buffer.truncate(before);
                    batch.reject(index, error);
                } else if buffer.len() as u64 > room && (written > 0 || before > bare) {
                    buffer.truncate(before);
                    break;
                }
                next += 1;
            }
            if buffer.len() > bare {
                match &mut *open {
                    Some(open) => open,
                    none => none.insert(self.start_part(part, timer)?),
                }
                .append(buffer)?;
            }
            if next < pending.len() {
                pending[first..next].iter().for_each(|&index| batch.done(index));
                open.take().map_or(Ok(()), Part::finish)?;
            }
        }
        Ok(())
    }

    fn start_part(
        &self,
        slot: &Arc<Mutex<Option<Part>>>,
        timer: &mut Option<AbortHandle>,
    ) -> io::Result<Part> {
        let due = Instant::now() + Duration::from_secs_f64(self.options.roll_secs);
        let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.6fZ").to_string();
        let Self { prefix, task_index, .. } = self;
        // The random part keeps hosts and topologies that share a folder apart.
        let (random, extension) = (fastrand::u32(..), self.options.format.extension());
        let name = format!("{prefix}-{time}-{task_index}-{random:08x}.{extension}");
        let slot = Arc::downgrade(slot);
        let roll = tokio::spawn(async move {
            tokio::time::sleep_until(due.into()).await;
            drop(slot.upgrade().and_then(|slot| slot.lock().take_if(|part| part.is_due())));
        });
        timer.replace(roll.abort_handle()).inspect(AbortHandle::abort);
        Part::create(&self.folder.join(name), due)
    }

    fn fault(&self, error: io::Error) -> Fault {
        let kind = match error.kind() {
            ErrorKind::PermissionDenied
            | ErrorKind::NotADirectory
            | ErrorKind::InvalidFilename
            | ErrorKind::InvalidInput => FaultKind::Setup,
            _ => FaultKind::Outage,
        };
        Fault::new(kind, error).context(format_args!("cannot write in {}", self.folder.display()))
    }
}
