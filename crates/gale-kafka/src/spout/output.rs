//! Turns records into tuples.

use anyhow::{Context as _, Result};
use gale_engine::{SpoutCollector, Streams};
use gale_model::value::{Row, RowWriter, Value, ValueError, Values};

use super::{DEAD_LETTER_STREAM, Format, KafkaSpoutOptions, RecordField, RecordId};
use crate::Record;
use crate::record::text_if_possible;

pub type Translator = Box<dyn FnMut(&Record, Emitter) -> Result<()>>;

/// What a translator emits through. A record gives one tuple, or none if this is dropped.
pub struct Emitter<'a> {
    out: &'a mut SpoutCollector<RecordId>,
    id: RecordId,
    has_emitted: &'a mut bool,
}

impl Emitter<'_> {
    /// Emits the record's tuple on the default stream.
    #[inline]
    pub fn emit(self, values: impl Values) {
        self.out.emit_with_id(values, self.id);
        *self.has_emitted = true;
    }

    /// Emits the record's tuple on a stream from [`declare_stream`](super::KafkaSpout::declare_stream).
    pub fn emit_on(self, stream: &str, values: impl Values) {
        self.out.stream(stream).emit_with_id(values, self.id);
        *self.has_emitted = true;
    }
}

pub struct Output {
    fields: Vec<RecordField>,
    formats: [Format; 2],
    translator: Option<Translator>,
}

impl Output {
    pub fn new(options: &KafkaSpoutOptions, translator: Option<Translator>) -> Self {
        Self { fields: options.fields.clone(), formats: options.formats(), translator }
    }

    pub fn declare_dead_letters(streams: &mut Streams) {
        let fields = RecordField::ALL.map(RecordField::name).into_iter().chain(["error".to_owned()]);
        streams.declare_stream(DEAD_LETTER_STREAM, fields);
    }

    pub fn needs_headers(&self) -> bool {
        self.translator.is_some() || self.fields.contains(&RecordField::Headers)
    }

    /// Returns whether the record gave a tuple. After an error it has given none.
    #[inline]
    pub fn emit(
        &mut self,
        record: &Record,
        id: RecordId,
        out: &mut SpoutCollector<RecordId>,
    ) -> Result<bool> {
        if let Some(translate) = &mut self.translator {
            let mut has_emitted = false;
            match translate(record, Emitter { out, id, has_emitted: &mut has_emitted }) {
                Err(error) if has_emitted => out.report_error(error),
                result => result?,
            }
            return Ok(has_emitted);
        }
        let read = |field, bytes, format| {
            if self.fields.contains(&field) { read(bytes, format) } else { Some(Value::Null) }
        };
        let key = read(RecordField::Key, record.key(), self.formats[0])
            .context("its key is not UTF-8; set `key_format: bytes`")?;
        let value = read(RecordField::Value, record.value(), self.formats[1])
            .context("its value is not UTF-8; set `value_format: bytes`")?;
        out.emit_with_id(Tuple { fields: &self.fields, record, key, value, error: None }, id);
        Ok(true)
    }

    pub fn emit_dead_letter(
        &self,
        record: &Record,
        error: &str,
        id: RecordId,
        out: &mut SpoutCollector<RecordId>,
    ) {
        let read = |bytes, format| read(bytes, format).unwrap_or_else(|| text_if_possible(bytes));
        let (key, value) = (read(record.key(), self.formats[0]), read(record.value(), self.formats[1]));
        let tuple = Tuple { fields: &RecordField::ALL, record, key, value, error: Some(error) };
        out.stream(DEAD_LETTER_STREAM).emit_with_id(tuple, id);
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
