//! Many rows in one buffer.

use gale_model::value::{Row, RowWriter, Value, ValueError};

/// Copies of rows, which cost no allocation once the buffer has grown.
#[derive(Default)]
pub struct Rows {
    bytes: Vec<u8>,
    /// Each row's end in `bytes`, and its number of values.
    ends: Vec<(usize, usize)>,
    scratch: Vec<u8>,
}

impl Rows {
    #[inline]
    pub fn push(&mut self, row: Row) {
        self.bytes.extend_from_slice(row.as_bytes());
        self.ends.push((self.bytes.len(), row.len()));
    }

    pub fn push_values<'a>(&mut self, mut values: impl Iterator<Item = Value<'a>>) -> Result<(), ValueError> {
        let mut scratch = std::mem::take(&mut self.scratch);
        self.push(values.try_fold(RowWriter::new(&mut scratch), |row, value| row.push(&value))?.finish()?);
        self.scratch = scratch;
        Ok(())
    }

    #[inline]
    #[allow(unsafe_code, reason = "parsing would check every text again")]
    pub fn get(&self, index: usize) -> Row<'_> {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before].0);
        let (end, count) = self.ends[index];
        // SAFETY: `push` copied these bytes and this count from a row.
        unsafe { Row::from_copy(&self.bytes[start..end], count) }
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }
}
