//! Reads a file's lines a block at a time, from a position whose checksum shows whether the file is still the same.

use std::io;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::encoding::{MAX_LINE_BYTES, Units};
use super::input::Input;

const BLOCK_BYTES: usize = 64 << 10;
/// The longest line, with the longest line end.
const MAX_BLOCK_BYTES: usize = MAX_LINE_BYTES + 4;
const TAIL_BYTES: usize = 1024;

/// A position between lines, with a checksum of the bytes just before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Mark {
    /// Bytes from the start of the file.
    pub offset: u64,
    tail_bytes: u16,
    tail_crc: u32,
    after: After,
    pub(super) units: Units,
}

/// What comes before a mark.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum After {
    #[default]
    LineEnd,
    /// A last line that was taken without its end, which may still come.
    OpenLine,
    /// The start of a line that is too long, whose rest is skipped.
    LongLine,
}

impl Mark {
    pub(super) fn start(offset: u64, units: Units) -> Self {
        Self { offset, units, ..Self::default() }
    }

    /// Whether enough comes before it to tell one file from another.
    pub(super) fn is_telling(&self) -> bool {
        usize::from(self.tail_bytes) == TAIL_BYTES
    }

    /// Whether this file has the same bytes before the mark.
    pub fn fits(&self, file: &Input) -> io::Result<bool> {
        Ok(self.read_with_tail(file, 0)?.is_some())
    }

    /// One call reads both, so that a truncation cannot come between the check and the data.
    fn read_with_tail(&self, file: &Input, size: usize) -> io::Result<Option<Vec<u8>>> {
        let tail = usize::from(self.tail_bytes);
        let mut bytes = vec![0; tail + size];
        let is_filled = file.fill_at(&mut bytes, self.offset.saturating_sub(tail as u64))?;
        Ok((is_filled && crc32fast::hash(&bytes[..tail]) == self.tail_crc).then_some(bytes))
    }
}

/// Some whole lines in memory.
pub struct Block {
    pub bytes: Vec<u8>,
    /// The mark that it was read from.
    pub from: Mark,
    /// Where its lines are. The bytes before them are those that the first mark checks.
    pub body: Range<usize>,
    after_last: After,
}

impl Block {
    /// Reads on from a mark, but not past `length`. Bytes after the last line end are a line only if the file
    /// `is_complete`. It returns `None` if the file has been cut or rewritten.
    pub fn read(
        file: &Input,
        from: &Mark,
        mut length: u64,
        mut is_complete: bool,
    ) -> io::Result<Option<Self>> {
        let (tail, mut wanted) = (usize::from(from.tail_bytes), BLOCK_BYTES);
        loop {
            if let Input::Compressed(file) = file {
                let range = from.offset.saturating_sub(tail as u64)..from.offset + wanted as u64 + 1;
                length = file.decode(range)?.unwrap_or(length).min(length);
                is_complete = file.damage().is_none();
            }
            let available = length.saturating_sub(from.offset);
            let size = available.min(wanted as u64) as usize;
            let Some(bytes) = from.read_with_tail(file, size)? else { return Ok(None) };
            let is_all = size as u64 == available;
            let (end, after_last) = match from.units.last_end(&bytes[tail..]) {
                None if from.after == After::LongLine || size == MAX_BLOCK_BYTES => (size, After::LongLine),
                last if is_all && is_complete && last.unwrap_or(0) < size => (size, After::OpenLine),
                Some(end) => (end, After::LineEnd),
                None if is_all => (0, from.after),
                None => {
                    wanted = MAX_BLOCK_BYTES.min(wanted * 4);
                    continue;
                }
            };
            let mut block = Self { bytes, from: *from, body: tail..tail + end, after_last };
            block.skip_rest_of_earlier_line();
            return Ok(Some(block));
        }
    }

    fn skip_rest_of_earlier_line(&mut self) {
        let mut lines = self.lines();
        let is_rest = match self.from.after {
            After::LineEnd => false,
            After::OpenLine => lines.next().is_some_and(|line| line.is_empty()),
            After::LongLine => lines.next().is_some(),
        };
        let second = lines.next().map_or(self.body.end, |line| line.start);
        drop(lines);
        self.body.start = if is_rest { second } else { self.body.start };
    }

    /// Where each line is, without its end.
    #[inline]
    pub fn lines(&self) -> impl Iterator<Item = Range<usize>> {
        let (mut next, units) = (self.body.start, self.from.units);
        std::iter::from_fn(move || {
            let (start, rest) =
                (next, Some(&self.bytes[next..self.body.end]).filter(|rest| !rest.is_empty())?);
            next += units.first_end(rest).unwrap_or(rest.len());
            Some(start..start + units.trim(&self.bytes[start..next]).len())
        })
    }

    /// A copy of the lines from one's start to another's.
    pub fn slice(&self, body: Range<usize>) -> Self {
        let (from, after_last) = (self.mark_at(body.start), self.after(body.end));
        let bytes = self.bytes[body.start - usize::from(from.tail_bytes)..body.end].to_vec();
        Self { body: from.tail_bytes.into()..bytes.len(), bytes, from, after_last }
    }

    /// Whether it gets any further than the mark that it was read from.
    pub fn advances(&self) -> bool {
        self.body.end > self.from.tail_bytes.into()
    }

    /// The mark after its last line.
    pub fn end(&self) -> Mark {
        self.mark_at(self.body.end)
    }

    /// The mark at the start of a line, or at the end of the last.
    pub fn mark_at(&self, at: usize) -> Mark {
        let tail = &self.bytes[at.saturating_sub(TAIL_BYTES)..at];
        Mark {
            offset: self.offset(at),
            tail_bytes: tail.len() as u16,
            tail_crc: crc32fast::hash(tail),
            after: self.after(at),
            units: self.from.units,
        }
    }

    fn after(&self, at: usize) -> After {
        if at == self.body.end { self.after_last } else { After::LineEnd }
    }

    /// Extends a checksum over the block's lines, up to the index `at`.
    pub fn checksum(&self, so_far: u32, at: usize) -> u32 {
        let mut hasher = crc32fast::Hasher::new_with_initial(so_far);
        hasher.update(&self.bytes[self.from.tail_bytes.into()..at]);
        hasher.finalize()
    }

    /// The file offset of an index in the block.
    #[inline]
    pub fn offset(&self, at: usize) -> u64 {
        self.from.offset + at as u64 - u64::from(self.from.tail_bytes)
    }
}
