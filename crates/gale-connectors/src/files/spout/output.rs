//! A line as a tuple.

use gale_model::value::{Row, RowWriter, Value, ValueError, Values};

use super::LineField;

/// One line, with the fields that were asked for.
pub struct Line<'a> {
    pub fields: &'a [LineField],
    pub value: Value<'a>,
    pub path: &'a str,
    pub offset: u64,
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
