//! The spout. Each file has one task, which stores the place of its first unacked line, or gives a checkpoint
//! the place of its next one.

mod output;
mod partitions;
mod positions;
mod search;
mod shelf;
mod source;
mod task;

use anyhow::{Context as _, Result, ensure};
use gale_engine::{Checkpoint, Context, Spout, SpoutCollector, Streams};
use gale_model::settings::NEEDS_STATE_STORE;
use serde::Deserialize;

pub use self::task::LineId;
use self::task::Task;
use super::Encoding;
use super::patterns::Patterns;
use crate::kit::retry;
use crate::remote::RemoteOptions;

/// The stream for lines that are bad or keep failing, with the fields `path`, `offset`, `line` and `error`.
pub const DEAD_LETTER_STREAM: &str = retry::DEAD_LETTER_STREAM;

/// A field of the spout's tuples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LineField {
    /// The line, without its end.
    Line,
    /// The path at which its file was last found.
    Path,
    /// The byte at which it starts.
    Offset,
}

impl LineField {
    /// The field's name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Line => "line",
            Self::Path => "path",
            Self::Offset => "offset",
        }
    }
}

/// Which files a [`FileSpout`] reads, and how.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FileSource {
    /// Files, folders and globs, as paths or as `hdfs://` or `s3://` URLs. Every task must see the same files.
    pub paths: Vec<String>,
    /// How to reach HDFS or S3.
    pub remote: RemoteOptions,
    /// Waits for more lines and files, through rotation. Otherwise the input ends with the files.
    pub follow: bool,
    /// Whether a new run goes on where the last one stopped. Unset, it does if it follows.
    pub resume: Option<bool>,
    /// The fields of each tuple.
    pub fields: Vec<LineField>,
    /// How bytes are read.
    pub encoding: Encoding,
    /// Lines to leave out at the start of each file, such as a header.
    pub skip_lines: u32,
    /// Follows: a last line with no line end is taken once its file has been still for so long.
    pub last_line_secs: Option<u32>,
    /// Follows: how often the files are looked at.
    pub poll_ms: u32,
    /// A line that has failed after so many retries is a dead letter, or is dropped if no bolt takes those.
    pub max_retries: Option<u32>,
}

impl Default for FileSource {
    fn default() -> Self {
        Self {
            paths: Vec::new(),
            remote: RemoteOptions::default(),
            follow: false,
            resume: None,
            fields: vec![LineField::Line],
            encoding: Encoding::default(),
            skip_lines: 0,
            last_line_secs: None,
            poll_ms: 100,
            max_retries: None,
        }
    }
}

impl FileSource {
    /// Reads these files once.
    pub fn new(paths: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { paths: paths.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// Checks what can be checked without I/O.
    pub fn check(&self) -> Result<()> {
        ensure!(!self.fields.is_empty(), "`fields` is empty");
        ensure!(self.poll_ms > 0, "`poll_ms` must be at least 1");
        Patterns::check(&self.paths, &self.remote)
    }

    /// A spout with these options.
    pub fn spout(&self) -> FileSpout {
        FileSpout { options: self.clone(), task: None }
    }
}

/// Emits each line of some files at least once. With checkpoints, it goes back exactly to the last one.
pub struct FileSpout {
    options: FileSource,
    task: Option<Task>,
}

impl FileSpout {
    #[inline]
    fn task(&mut self) -> Result<&mut Task> {
        self.task.as_mut().context("the spout has not been opened")
    }
}

impl Spout for FileSpout {
    type Id = LineId;

    fn declare(&self, streams: &mut Streams) {
        streams.declare(self.options.fields.iter().map(|field| field.name()));
        streams.declare_stream(DEAD_LETTER_STREAM, ["path", "offset", "line", "error"]);
        streams.config(NEEDS_STATE_STORE, true);
        streams.replayable();
    }

    fn open(&mut self, context: &Context, out: &mut SpoutCollector<LineId>) -> Result<()> {
        self.options.check()?;
        self.task = Some(Task::open(&self.options, context, out)?);
        Ok(())
    }

    #[inline]
    fn next_tuple(&mut self, out: &mut SpoutCollector<LineId>) -> Result<()> {
        self.task().map(|task| task.next_tuple(out))
    }

    #[inline]
    fn ack(&mut self, id: LineId, _: &mut SpoutCollector<LineId>) -> Result<()> {
        self.task().map(|task| task.ack(id))
    }

    fn fail(&mut self, id: LineId, out: &mut SpoutCollector<LineId>) -> Result<()> {
        self.task().map(|task| task.fail(id, out))
    }

    fn wake(&mut self, out: &mut SpoutCollector<LineId>) -> Result<()> {
        self.task()?.wake(out)
    }

    fn checkpoint(&mut self, checkpoint: &mut Checkpoint, _: &mut SpoutCollector<LineId>) -> Result<()> {
        checkpoint.save(&self.task()?.emitted())
    }

    fn close(&mut self) -> Result<()> {
        self.task.take().map_or(Ok(()), Task::close)
    }
}
