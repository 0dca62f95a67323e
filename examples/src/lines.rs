//! A spout for the lines of a file.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;

use anyhow::Context as _;
use gale::prelude::*;

/// The longest line, which leaves room in a tuple for its framing.
const MAX_LINE_BYTES: u64 = 60 << 20;

/// Emits each line of a file as bytes in the field `line`, replays those that fail, and finishes.
pub struct Lines {
    path: PathBuf,
    reader: Option<BufReader<File>>,
    /// The buffers of acked lines. A line is its own message id, so a replay needs no lookup.
    spare: Vec<Vec<u8>>,
}

impl Lines {
    /// A spout for this file, which is opened when the topology starts.
    pub fn new(path: PathBuf) -> Self {
        Self { path, reader: None, spare: Vec::new() }
    }

    fn read_line(&mut self) -> Result<Option<Vec<u8>>> {
        let Some(reader) = &mut self.reader else { return Ok(None) };
        let mut line = self.spare.pop().unwrap_or_default();
        line.clear();
        let length = reader.take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut line)? as u64;
        anyhow::ensure!(length <= MAX_LINE_BYTES, "a line is longer than {} MiB", MAX_LINE_BYTES >> 20);
        Ok((length > 0).then_some(line))
    }
}

impl Spout for Lines {
    type Id = (Vec<u8>,);

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["line"]);
    }

    fn open(&mut self, _: &Context, _: &mut SpoutCollector<Self::Id>) -> Result<()> {
        let reader = File::open(&self.path).and_then(|file| {
            let mut reader = BufReader::with_capacity(64 << 10, file);
            // A directory opens, and fails only when it is read.
            reader.fill_buf()?;
            Ok(reader)
        });
        self.reader = Some(reader.with_context(|| format!("cannot read {}", self.path.display()))?);
        Ok(())
    }

    fn next_tuple(&mut self, out: &mut SpoutCollector<Self::Id>) -> Result<()> {
        match self.read_line() {
            Ok(Some(line)) => out.emit_as_id((line,)),
            Ok(None) => out.finish(),
            Err(error) => {
                out.report_loss(format!("stopped reading {}: {error}", self.path.display()));
                self.reader = None;
            }
        }
        Ok(())
    }

    fn ack(&mut self, (line,): Self::Id, _: &mut SpoutCollector<Self::Id>) -> Result<()> {
        self.spare.push(line);
        Ok(())
    }

    fn fail(&mut self, line: Self::Id, out: &mut SpoutCollector<Self::Id>) -> Result<()> {
        out.emit_as_id(line);
        Ok(())
    }
}
