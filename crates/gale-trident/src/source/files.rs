//! The lines of files, with each file as a partition.

use anyhow::{Context as _, ensure};
use gale_connectors::files::Encoding;
use gale_connectors::files::reading::{Block, Head, Mark, Patterns};
use gale_connectors::remote::RemoteOptions;
use gale_engine::{Context, Result, Streams};
use gale_model::value::Value;
use serde::{Deserialize, Serialize};

use crate::{Emitter, Next, PartitionedSpout};

const CHANGED: &str = "it has been cut or rewritten since it was read; put it back, or give the stream another \
                       id to start over. Files may only grow";

/// Emits each line of some files as `line`. A file is known by its path, and may only grow.
///
/// ```
/// use gale_trident::{FileLines, Partitioned, Trident};
///
/// let trident = Trident::new("lines");
/// trident.stream("books", || Partitioned::transactional(FileLines::new(["books/*.txt"])));
/// ```
pub struct FileLines {
    paths: Vec<String>,
    follows: bool,
    encoding: Encoding,
    skip_lines: u32,
    remote: RemoteOptions,
    patterns: Option<Patterns>,
}

/// A place in a file.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct FilePosition {
    /// `None` before the first line.
    mark: Option<Mark>,
    /// Of all the lines so far, so that a replay can tell whether it has read the same.
    checksum: u32,
}

impl FileLines {
    /// Reads files, folders and globs, and ends at their end. Every task must see the same files.
    pub fn new(paths: impl IntoIterator<Item: Into<String>>) -> Self {
        let (paths, encoding, remote) = (crate::names(paths), Encoding::default(), RemoteOptions::default());
        Self { paths, follows: false, encoding, skip_lines: 0, remote, patterns: None }
    }

    /// Sets how to reach the files at `hdfs://` or `s3://` URLs.
    #[must_use]
    pub fn remote(self, remote: RemoteOptions) -> Self {
        Self { remote, ..self }
    }

    fn patterns(&self) -> Result<&Patterns> {
        self.patterns.as_ref().context("the spout is not open")
    }

    /// Waits for more lines and files instead of ending. A last line then waits for its line end.
    #[must_use]
    pub fn follow(self) -> Self {
        Self { follows: true, ..self }
    }

    /// Sets how bytes are read. A line that does not fit is an error, which no batch gets past.
    #[must_use]
    pub fn encoding(self, encoding: Encoding) -> Self {
        Self { encoding, ..self }
    }

    /// Leaves out so many lines at the start of each file.
    #[must_use]
    pub fn skip_lines(self, skip_lines: u32) -> Self {
        Self { skip_lines, ..self }
    }

    /// Passes on at most so many lines, up to the offset `until` if there is one, and returns where they end.
    fn read(
        &self,
        path: &str,
        from: &FilePosition,
        (mut most, until): (usize, Option<u64>),
        mut take: impl FnMut(Value),
    ) -> Result<FilePosition> {
        let (file, is_complete) = (self.patterns()?.open(path)?, !self.follows || until.is_some());
        let length = until.map_or_else(|| file.facts().map(|facts| facts.length), Ok)?;
        let start =
            || Head::read(&file, self.skip_lines, is_complete).map(|head| head.map(|head| head.start));
        let Some(mut mark) = from.mark.map_or_else(start, |mark| Ok(Some(mark)))? else {
            return Ok(from.clone());
        };
        let (mut checksum, mut scratch) = (from.checksum, String::new());
        while most > 0 {
            let mut block = Block::read(&file, &mark, length, is_complete)?.context(CHANGED)?;
            if !block.advances() {
                break;
            }
            while most > 0
                && let Some(line) = block.next()
            {
                let offset = block.offset(line.start);
                take(
                    block
                        .decode(line, self.encoding, &mut scratch)
                        .with_context(|| format!("at byte {offset}"))?,
                );
                most -= 1;
            }
            (mark, checksum) = (block.mark(), block.checksum(checksum));
        }
        Ok(FilePosition { mark: Some(mark), checksum })
    }
}

impl PartitionedSpout for FileLines {
    type Position = FilePosition;

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["line"]);
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        self.patterns = Some(Patterns::new(&self.paths, context.submit_dir(), &self.remote)?);
        self.partitions().map(drop)
    }

    fn partitions(&mut self) -> Result<Vec<String>> {
        let (files, errors) = self.patterns()?.list(!self.follows);
        errors.into_iter().next().map_or(Ok(()), Err)?;
        ensure!(self.follows || !files.is_empty(), "there is no file in {}", self.paths.join(", "));
        Ok(files.into_iter().map(|file| file.path).collect())
    }

    fn start(&mut self, _: &str) -> Result<FilePosition> {
        Ok(FilePosition::default())
    }

    fn plan(&mut self, path: &str, from: &FilePosition, size: usize) -> Result<Next<FilePosition>> {
        let mut tuples = 0;
        let plan = self.read(path, from, (size, None), |_| tuples += 1);
        Ok(match plan.with_context(|| format!("cannot read {path}"))? {
            plan if tuples > 0 => Next::Ready { plan, tuples },
            _ if self.follows => Next::NotYet,
            _ => Next::Ended,
        })
    }

    fn emit(&mut self, path: &str, from: &FilePosition, to: &FilePosition, out: &mut Emitter) -> Result<()> {
        let until = to.mark.map_or(0, |mark| mark.offset);
        let mut read = || {
            let end = self.read(path, from, (usize::MAX, Some(until)), |line| out.emit((line,)))?;
            ensure!(end == *to, CHANGED);
            Ok(())
        };
        read().with_context(|| format!("cannot read {path}"))
    }
}
