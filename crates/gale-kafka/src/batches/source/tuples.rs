//! The tuple that a record gives when there is no translator.

use anyhow::{Context as _, Result};
use gale_model::value::{Row, RowWriter, Value, ValueError, Values};

use super::Translator;
use crate::{Format, KafkaSpoutOptions, Record, RecordField};

pub fn names(fields: &[RecordField]) -> Vec<String> {
    fields.iter().map(|field| format!("{field:?}").to_lowercase()).collect()
}

pub fn translator(options: &KafkaSpoutOptions) -> Translator {
    let fields = options.fields.clone();
    // What the tuple leaves out need not be text.
    let is_text = |field, format: Option<Format>, class| {
        fields.contains(&field) && format.or(options.properties.format(class)) != Some(Format::Bytes)
    };
    let key_is_text = is_text(RecordField::Key, options.key_format, "key.deserializer");
    let value_is_text = is_text(RecordField::Value, options.value_format, "value.deserializer");
    Box::new(move |record, out| {
        let key =
            read(record.key(), key_is_text).context("its key is not UTF-8; set `key_format` to bytes")?;
        let value = read(record.value(), value_is_text)
            .context("its value is not UTF-8; set `value_format` to bytes")?;
        out.emit(Picked { fields: &fields, record, key, value });
        Ok(())
    })
}

#[inline]
fn read(bytes: Option<&[u8]>, is_text: bool) -> Option<Value<'_>> {
    let Some(bytes) = bytes else { return Some(Value::Null) };
    if is_text { str::from_utf8(bytes).ok().map(Value::Text) } else { Some(Value::Bytes(bytes)) }
}

struct Picked<'a> {
    fields: &'a [RecordField],
    record: &'a Record<'a>,
    key: Value<'a>,
    value: Value<'a>,
}

impl Values for Picked<'_> {
    #[inline]
    fn to_row<'a>(&'a self, scratch: &'a mut Vec<u8>) -> Result<Row<'a>, ValueError> {
        let Self { fields, record, key, value } = self;
        let row = fields.iter().try_fold(RowWriter::new(scratch), |row, field| match field {
            RecordField::Topic => row.push(record.topic()),
            RecordField::Partition => row.push(&record.partition()),
            RecordField::Offset => row.push(&record.offset()),
            RecordField::Key => row.push(key),
            RecordField::Value => row.push(value),
            RecordField::Timestamp => row.push(&record.timestamp()),
            RecordField::Headers => row.push(&record.headers()),
        });
        row?.finish()
    }
}
