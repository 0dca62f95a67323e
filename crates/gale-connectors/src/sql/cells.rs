//! A batch's values, ready to be bound as parameters.

use std::ops::Range;

use anyhow::{Context as _, Result};
use gale_model::time::TimeReader;
use gale_model::value::{Row, Value};

use super::kinds::Kind;

/// Rows of text, bytes or null, in one buffer.
pub struct Cells {
    width: usize,
    bytes: Vec<u8>,
    cells: Vec<Option<Range<usize>>>,
}

impl Cells {
    /// Has room for this many rows and bytes.
    pub fn new(width: usize, rows: usize, bytes: usize) -> Self {
        Self { width, bytes: Vec::with_capacity(bytes), cells: Vec::with_capacity(width * rows) }
    }

    /// Converts the start of a record, whose values come from these fields, and returns the new row.
    #[inline]
    pub fn push(
        &mut self,
        record: Row,
        kinds: &[Kind],
        fields: &[String],
        times: &TimeReader,
    ) -> Result<usize> {
        let first = self.cells.len();
        for ((value, kind), field) in record.zip(kinds).zip(fields) {
            let start = self.bytes.len();
            if matches!(value, Value::Null) {
                self.cells.push(None);
                continue;
            }
            (kind.write(value, times, &mut self.bytes))
                .inspect_err(|_| self.cells.truncate(first))
                .with_context(|| format!("field `{field}` does not fit its column"))?;
            self.cells.push(Some(start..self.bytes.len()));
        }
        Ok(first / self.width)
    }

    #[inline]
    pub fn get(&self, row: usize, column: usize) -> Option<&[u8]> {
        self.cells[row * self.width + column].clone().map(|range| &self.bytes[range])
    }

    pub fn set(&mut self, row: usize, column: usize, text: &str) {
        self.cells[row * self.width + column] = Some(self.bytes.len()..self.bytes.len() + text.len());
        self.bytes.extend_from_slice(text.as_bytes());
    }

    /// At least what a row takes on the wire, with each value's type and length.
    pub fn wire_bytes(&self, row: usize) -> usize {
        let cells = &self.cells[row * self.width..][..self.width];
        cells.iter().map(|cell| 12 + cell.as_ref().map_or(0, Range::len)).sum()
    }

    /// How many of the first rows fit in this many bytes.
    pub fn fitting(&self, rows: &[usize], mut room: usize) -> usize {
        rows.iter()
            .take_while(|&&row| room.checked_sub(self.wire_bytes(row)).map(|rest| room = rest).is_some())
            .count()
    }
}
