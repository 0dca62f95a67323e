//! The tuple that a record gives when there is no translator.

use anyhow::{Context as _, Result};
use gale_model::value::{Row, RowWriter, Value, ValueError, Values};

use crate::record::text_if_possible;
use crate::{Format, KafkaSpoutOptions, Record, RecordField};

pub struct Picker {
    pub fields: Vec<RecordField>,
    /// The formats of the key and the value, as set and as needed: a part that the tuple leaves out need not be text.
    formats: [Format; 2],
    needed: [Format; 2],
}

impl Picker {
    pub fn new(options: &KafkaSpoutOptions) -> Self {
        let (fields, formats @ [key, value]) = (options.fields.clone(), options.formats());
        let needed = [(RecordField::Key, key), (RecordField::Value, value)]
            .map(|(field, format)| if fields.contains(&field) { format } else { Format::Bytes });
        Self { fields, formats, needed }
    }

    #[inline]
    pub fn tuple<'a>(&'a self, record: &'a Record<'a>) -> Result<impl Values + 'a> {
        let key =
            read(record.key(), self.needed[0]).context("its key is not UTF-8; set `key_format: bytes`")?;
        let value = read(record.value(), self.needed[1])
            .context("its value is not UTF-8; set `value_format: bytes`")?;
        Ok(Tuple { fields: &self.fields, record, key, value, error: None })
    }

    /// Every field, and then the error.
    pub fn dead_letter<'a>(&self, record: &'a Record<'a>, error: &'a str) -> impl Values + use<'a> {
        let read = |bytes, format| read(bytes, format).unwrap_or_else(|| text_if_possible(bytes));
        let (key, value) = (read(record.key(), self.formats[0]), read(record.value(), self.formats[1]));
        Tuple { fields: &RecordField::ALL, record, key, value, error: Some(error) }
    }
}

/// `None` if it should be text and is not.
#[inline]
fn read(bytes: Option<&[u8]>, format: Format) -> Option<Value<'_>> {
    match (bytes, format) {
        (None, _) => Some(Value::Null),
        (Some(bytes), Format::Bytes) => Some(Value::Bytes(bytes)),
        (Some(bytes), Format::Text) => str::from_utf8(bytes).ok().map(Value::Text),
    }
}

struct Tuple<'a> {
    fields: &'a [RecordField],
    record: &'a Record<'a>,
    key: Value<'a>,
    value: Value<'a>,
    error: Option<&'a str>,
}

impl Values for Tuple<'_> {
    #[inline]
    fn to_row<'a>(&'a self, scratch: &'a mut Vec<u8>) -> Result<Row<'a>, ValueError> {
        let row = self.fields.iter().try_fold(RowWriter::new(scratch), |row, field| match field {
            RecordField::Topic => row.push(self.record.topic()),
            RecordField::Partition => row.push(&self.record.partition()),
            RecordField::Offset => row.push(&self.record.offset()),
            RecordField::Key => row.push(&self.key),
            RecordField::Value => row.push(&self.value),
            RecordField::Timestamp => row.push(&self.record.timestamp()),
            RecordField::Headers => row.push(&self.record.headers()),
        })?;
        self.error.into_iter().try_fold(row, RowWriter::push)?.finish()
    }
}
