//! A block of lines as a source's batch.

use std::cell::RefCell;
use std::fmt::Display;
use std::ops::Range;
use std::rc::Rc;

use anyhow::Result;
use gale_kit::source::{Batch, Emitter};
use gale_model::value::{Row, RowWriter, Value, ValueError, Values};
use serde::{Deserialize, Serialize};

use super::Encoding;
use super::lines::{Block, Mark};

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

/// A place in a file.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct FilePosition {
    /// `None` before the first line.
    pub(super) mark: Option<Mark>,
    /// Of all the lines so far, so that Trident can tell whether a replay has read the same. Otherwise 0.
    pub(super) checksum: u32,
}

/// How lines become tuples.
pub struct LineFormat {
    fields: Vec<LineField>,
    encoding: Encoding,
    scratch: RefCell<String>,
}

impl LineFormat {
    pub fn new(fields: &[LineField], encoding: Encoding) -> Rc<Self> {
        Rc::new(Self { fields: fields.to_vec(), encoding, scratch: RefCell::default() })
    }
}

pub struct LineBatch {
    block: Block,
    /// Where each line is in the block, without its end.
    lines: Vec<Range<usize>>,
    path: Rc<str>,
    /// The checksum of the lines before the block, if one is kept.
    checksum: Option<u32>,
    format: Rc<LineFormat>,
}

impl LineBatch {
    pub fn new(block: Block, path: &str, checksum: Option<u32>, format: &Rc<LineFormat>) -> Self {
        Self { lines: block.lines().collect(), block, path: path.into(), checksum, format: Rc::clone(format) }
    }

    /// Where a line starts in the block, or where the last one ends.
    fn start_of(&self, index: usize) -> usize {
        self.lines.get(index).map_or(self.block.body.end, |line| line.start)
    }

    #[inline]
    fn line(&self, index: usize) -> &[u8] {
        &self.block.bytes[self.lines[index].clone()]
    }
}

impl Batch for LineBatch {
    type Position = FilePosition;

    const DEAD_LETTER_FIELDS: &[&str] = &["path", "offset", "line", "error"];

    const HAS_OFFSETS: bool = true;

    fn len(&self) -> usize {
        self.lines.len()
    }

    fn bytes(&self) -> usize {
        self.block.body.len()
    }

    fn position(&self, index: usize) -> FilePosition {
        let start = self.start_of(index);
        let checksum = self.checksum.map_or(0, |before| self.block.checksum(before, start));
        FilePosition { mark: Some(self.block.mark_at(start)), checksum }
    }

    fn slice(&self, lines: Range<usize>) -> Self {
        let block = self.block.slice(self.start_of(lines.start)..self.start_of(lines.end));
        let checksum = self.checksum.map(|_| self.position(lines.start).checksum);
        Self::new(block, &self.path, checksum, &self.format)
    }

    #[inline]
    fn emit(&self, index: usize, out: Emitter) -> Result<()> {
        let LineFormat { fields, encoding, scratch } = &*self.format;
        let scratch = &mut *scratch.borrow_mut();
        let value = self.block.from.units.decode(self.line(index), *encoding, scratch)?;
        out.emit(Line { fields, value, path: &self.path, offset: self.offset(index) });
        Ok(())
    }

    fn emit_dead_letter(&self, index: usize, _: &dyn Display, error: &str, out: Emitter) {
        let (line, mut scratch) = (self.line(index), String::new());
        let value = self.block.from.units.decode(line, self.format.encoding, &mut scratch);
        let value = value.unwrap_or(Value::Bytes(line));
        out.emit((&*self.path, self.offset(index), value, error));
    }

    #[inline]
    fn offset(&self, index: usize) -> u64 {
        self.block.offset(self.lines[index].start)
    }

    fn origin(&self, _: &dyn Display) -> String {
        self.path.to_string()
    }

    fn describe(&self, index: usize, _: &dyn Display) -> String {
        format!("the line at offset {} in {}", self.offset(index), self.path)
    }
}

/// One line, with the fields that were asked for.
struct Line<'a> {
    fields: &'a [LineField],
    value: Value<'a>,
    path: &'a str,
    offset: u64,
}

impl Values for Line<'_> {
    #[inline]
    fn to_row<'a>(&'a self, scratch: &'a mut Vec<u8>) -> Result<Row<'a>, ValueError> {
        let push = |row: RowWriter<'a>, field: &LineField| match field {
            LineField::Line => row.push(&self.value),
            LineField::Path => row.push(self.path),
            LineField::Offset => row.push(&self.offset),
        };
        self.fields.iter().try_fold(RowWriter::new(scratch), push)?.finish()
    }
}
