//! Turns records into tuples.

use std::cell::RefCell;
use std::fmt::Display;
use std::ops::Range;
use std::rc::Rc;

use anyhow::Result;
use gale_kit::source::{Batch, Emitter};

use crate::Record;
use crate::consumer::Records;
use crate::picker::Picker;

pub type Translator = Box<dyn FnMut(&Record, Emitter) -> Result<()>>;

pub struct Output {
    pub picker: Picker,
    pub translator: Option<RefCell<Translator>>,
}

pub struct RecordBatch {
    pub records: Records,
    pub output: Rc<Output>,
}

impl Batch for RecordBatch {
    type Position = i64;

    const DEAD_LETTER_FIELDS: &[&str] =
        &["topic", "partition", "offset", "key", "value", "timestamp", "headers", "error"];

    const HAS_OFFSETS: bool = true;

    fn len(&self) -> usize {
        self.records.len()
    }

    fn bytes(&self) -> usize {
        self.records.bytes()
    }

    fn position(&self, index: usize) -> i64 {
        self.records.offset(index)
    }

    fn slice(&self, records: Range<usize>) -> Self {
        Self { records: self.records.slice(records), output: Rc::clone(&self.output) }
    }

    #[inline]
    fn emit(&self, index: usize, out: Emitter) -> Result<()> {
        let record = self.records.get(index);
        match &self.output.translator {
            Some(translate) => translate.borrow_mut()(&record, out),
            None => self.output.picker.tuple(&record).map(|tuple| out.emit(tuple)),
        }
    }

    fn emit_dead_letter(&self, index: usize, _: &dyn Display, error: &str, out: Emitter) {
        out.emit(self.output.picker.dead_letter(&self.records.get(index), error));
    }

    #[inline]
    fn offset(&self, index: usize) -> u64 {
        self.records.offset(index) as u64
    }

    fn origin(&self, _: &dyn Display) -> String {
        let Record { topic, partition, .. } = self.records.get(0);
        origin_name(topic, partition)
    }

    fn describe(&self, index: usize, partition: &dyn Display) -> String {
        format!("the record at offset {} in {}", self.offset(index), self.origin(partition))
    }
}

/// A partition, as errors and dead letters name it.
pub fn origin_name(topic: &str, partition: i32) -> String {
    format!("partition {partition} of `{topic}`")
}
