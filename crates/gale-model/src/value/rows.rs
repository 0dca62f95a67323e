//! Many rows in one allocation.

use super::{MAX_ROW_BYTES, Row, ValueError};

/// A list of rows.
#[derive(Clone, Default)]
pub struct Rows {
    bytes: Vec<u8>,
    /// Where each row ends, and how many values it has.
    ends: Vec<(usize, usize)>,
}

impl Rows {
    /// Appends a copy of a row.
    #[inline]
    pub fn push(&mut self, row: Row) {
        self.bytes.extend_from_slice(row.as_bytes());
        self.ends.push((self.bytes.len(), row.len()));
    }

    /// Appends one row that has the values of two.
    pub fn push_joined(&mut self, first: Row, second: Row) -> Result<(), ValueError> {
        if first.as_bytes().len() + second.as_bytes().len() > MAX_ROW_BYTES {
            return Err(super::encode::too_large());
        }
        self.bytes.extend_from_slice(first.as_bytes());
        self.bytes.extend_from_slice(second.as_bytes());
        self.ends.push((self.bytes.len(), first.len() + second.len()));
        Ok(())
    }

    /// Removes every row, and keeps the memory.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }

    /// The size of all rows together.
    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }

    /// How many rows there are.
    #[inline]
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The row at an index, which must be below [`len`](Self::len).
    #[inline]
    pub fn at(&self, index: usize) -> Row<'_> {
        let (start, (end, count)) =
            (index.checked_sub(1).map_or(0, |before| self.ends[before].0), self.ends[index]);
        Row::encoded(&self.bytes[start..end], count)
    }

    /// A copy of some of the rows.
    pub fn slice(&self, indexes: std::ops::Range<usize>) -> Self {
        let mut copy = Self::default();
        indexes.for_each(|index| copy.push(self.at(index)));
        copy
    }

    /// The rows in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Row<'_>> + Clone {
        (0..self.len()).map(|index| self.at(index))
    }

    /// The rows as they are stored: a version byte of 1, then for each its length and its number of values, both
    /// as 32 bits, and its encoding.
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = vec![1];
        for row in self.iter() {
            bytes.extend(
                [row.as_bytes().len(), row.len()]
                    .into_iter()
                    .flat_map(|number| (number as u32).to_le_bytes()),
            );
            bytes.extend_from_slice(row.as_bytes());
        }
        bytes
    }

    /// Reads what [`encode`](Self::encode) wrote.
    pub fn decode(bytes: &[u8]) -> Result<Self, ValueError> {
        let damaged =
            || ValueError::new(format_args!("a stored list of rows is damaged, or from a later Gale"));
        let (mut rows, mut rest) = (Self::default(), bytes.strip_prefix(&[1]).ok_or_else(damaged)?);
        while !rest.is_empty() {
            let (&sizes, after) = rest.split_first_chunk().ok_or_else(damaged)?;
            let sizes = u64::from_le_bytes(sizes);
            let (row, after) = after.split_at_checked(sizes as u32 as usize).ok_or_else(damaged)?;
            rows.push(Row::parse(row, (sizes >> 32) as usize)?);
            rest = after;
        }
        Ok(rows)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::Values;

    #[test]
    fn rows_are_stored_whole_or_refused() {
        let mut rows = Rows::default();
        rows.push(("a", 1).to_row(&mut Vec::new()).unwrap());
        rows.push(Row::default());
        let stored = rows.encode();
        assert!(Rows::decode(&stored).unwrap().iter().eq(rows.iter()));
        assert_eq!(rows.at(0).only(1).unwrap(), (1,).to_row(&mut Vec::new()).unwrap());
        assert!(Rows::decode(&stored[..stored.len() - 1]).is_err() && Rows::decode(&[2]).is_err());
    }
}
