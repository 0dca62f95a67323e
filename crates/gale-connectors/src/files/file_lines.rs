//! The lines of files that only grow, with each file as a partition. Trident can replay these.

use anyhow::{Context as _, Result, ensure};
use gale_clients::remote::RemoteOptions;
use gale_engine::{Context, Streams};
use gale_kit::source::{Listing, Partitions, Read, Source};

use super::head::Head;
use super::input::Input;
use super::line_batch::{LineBatch, LineFormat};
use super::lines::{Block, Mark};
use super::patterns::Patterns;
use super::{Encoding, FilePosition, LineField};

const CHANGED: &str = "it has been cut or rewritten since it was read; put it back, or give the stream another \
                       id to start over. Files may only grow";

/// Emits each line of some files as `line`. A file is known by its path, and may only grow.
pub struct FileLines {
    paths: Vec<String>,
    follows: bool,
    encoding: Encoding,
    skip_lines: u32,
    remote: RemoteOptions,
    patterns: Option<Patterns>,
    /// The file that was read last, and where that ended. A remote one has fetched ahead from there.
    last: Option<(String, Mark, Input)>,
}

impl FileLines {
    /// Reads files, folders and globs, and ends at their end. Every task must see the same files.
    pub fn new(paths: impl IntoIterator<Item: Into<String>>) -> Self {
        let paths = paths.into_iter().map(Into::into).collect();
        let (encoding, remote) = (Encoding::default(), RemoteOptions::default());
        Self { paths, follows: false, encoding, skip_lines: 0, remote, patterns: None, last: None }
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

    /// Reads one block, up to the offset `until` if there is one.
    fn read_block(&mut self, path: &str, from: &FilePosition, until: Option<u64>) -> Result<Read<LineBatch>> {
        let last = self.last.take().filter(|(last, end, _)| last == path && from.mark == Some(*end));
        let file = match last {
            Some((.., file)) => file,
            None => self.patterns()?.open(path)?,
        };
        let is_complete = !self.follows || until.is_some();
        let length = until.map_or_else(|| file.metadata().map(|metadata| metadata.length), Ok)?;
        let start =
            || Head::read(&file, self.skip_lines, is_complete).map(|head| head.map(|head| head.start));
        let mark = from.mark.map_or_else(start, |mark| Ok(Some(mark)))?;
        let block = mark.map(|mark| Block::read(&file, &mark, length, is_complete)?.context(CHANGED));
        let format = LineFormat::new(&[LineField::Line], self.encoding);
        Ok(match block.transpose()?.filter(Block::advances) {
            Some(block) => {
                self.last =
                    Some((path.to_owned(), block.end(), file)).filter(|(_, end, _)| end.offset < length);
                Read::Records(LineBatch::new(block, path, Some(from.checksum), &format))
            }
            None if self.follows => Read::CaughtUp,
            None => Read::Ended,
        })
    }
}

impl Source for FileLines {
    type Partition = String;
    type Batch = LineBatch;

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["line"]);
    }

    fn open(&mut self, context: &Context, partitions: &mut Partitions<Self>) -> Result<()> {
        self.patterns = Some(Patterns::new(&self.paths, context.submit_dir(), &self.remote)?);
        self.list(partitions).map(drop)
    }

    fn list(&mut self, partitions: &mut Partitions<Self>) -> Result<Listing> {
        let (files, errors) = self.patterns()?.list(!self.follows);
        errors.into_iter().next().map_or(Ok(()), Err)?;
        ensure!(self.follows || !files.is_empty(), "there is no file in {}", self.paths.join(", "));
        files.into_iter().for_each(|file| partitions.add(file.path, FilePosition::default()));
        Ok(if self.follows { Listing::Current } else { Listing::Final })
    }

    fn read(&mut self, path: &String, from: &FilePosition) -> Result<Read<LineBatch>> {
        self.read_block(path, from, None).with_context(|| format!("cannot read {path}"))
    }

    fn read_until(
        &mut self,
        path: &String,
        from: &FilePosition,
        to: &FilePosition,
    ) -> Result<Read<LineBatch>> {
        let until = to.mark.map_or(0, |mark| mark.offset);
        self.read_block(path, from, Some(until)).with_context(|| format!("cannot read {path}"))
    }
}
