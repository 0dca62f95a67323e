//! The spout. Each file has one task, which follows it through rotation.

mod downtime;
mod file;
mod file_set;
mod intake;
mod nearby;
mod positions;
mod rotation;
mod search;
mod source;

use anyhow::{Result, ensure};
use gale_clients::remote::RemoteOptions;
use gale_kit::source::{Source as _, SourceSpout};
use serde::Deserialize;

use self::source::Files;
use super::patterns::Patterns;
use super::{Encoding, LineField};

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
        Files { options: self.clone(), task: None }.spout()
    }
}

/// Emits each line of some files at least once. With checkpoints, it goes back exactly to the last one.
pub type FileSpout = SourceSpout<Files>;
