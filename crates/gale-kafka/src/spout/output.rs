//! Turns records into tuples.

use anyhow::Result;
use gale_engine::{SpoutCollector, Streams};
use gale_model::value::Values;

use super::{DEAD_LETTER_STREAM, KafkaSpoutOptions, RecordField, RecordId};
use crate::Record;
use crate::picker::Picker;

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
    picker: Picker,
    translator: Option<Translator>,
}

impl Output {
    pub fn new(options: &KafkaSpoutOptions, translator: Option<Translator>) -> Self {
        Self { picker: Picker::new(options), translator }
    }

    pub fn declare_dead_letters(streams: &mut Streams) {
        let fields = RecordField::ALL.map(RecordField::name).into_iter().chain(["error".to_owned()]);
        streams.declare_stream(DEAD_LETTER_STREAM, fields);
    }

    pub fn needs_headers(&self) -> bool {
        self.translator.is_some() || self.picker.fields.contains(&RecordField::Headers)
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
        out.emit_with_id(self.picker.tuple(record)?, id);
        Ok(true)
    }

    pub fn emit_dead_letter(
        &self,
        record: &Record,
        error: &str,
        id: RecordId,
        out: &mut SpoutCollector<RecordId>,
    ) {
        out.stream(DEAD_LETTER_STREAM).emit_with_id(self.picker.dead_letter(record, error), id);
    }
}
