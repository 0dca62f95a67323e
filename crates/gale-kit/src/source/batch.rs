//! Records that a source has read, and how each becomes a tuple.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Range;

use anyhow::{Result, bail};
use gale_engine::SpoutCollector;
use gale_model::value::{Row, Rows, Value, ValueError, Values};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{DEAD_LETTER_STREAM, RecordId};

/// Consecutive records of one partition. They stay in memory until they are acked, so a replay reads nothing.
pub trait Batch: Sized + 'static {
    /// A place in a partition. It is stored as JSON.
    type Position: Clone + PartialEq + Serialize + DeserializeOwned;

    /// The fields of the source's dead letters.
    const DEAD_LETTER_FIELDS: &[&str];

    /// Whether its records have [offsets](Self::offset).
    const HAS_OFFSETS: bool = false;

    /// How many records it has.
    fn len(&self) -> usize;

    /// Whether it has none.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Their size.
    fn bytes(&self) -> usize;

    /// The position from which a read begins with this record. That of the index `len()` is after the last.
    fn position(&self, index: usize) -> Self::Position;

    /// A copy of some of the records.
    fn slice(&self, records: Range<usize>) -> Self;

    /// Emits a record's tuple, if it has one. An error says that no tuple can be made of it.
    fn emit(&self, index: usize, out: Emitter) -> Result<()>;

    /// Emits a record with the [`DEAD_LETTER_FIELDS`](Self::DEAD_LETTER_FIELDS).
    fn emit_dead_letter(&self, index: usize, partition: &dyn Display, error: &str, out: Emitter);

    /// A number that rises with the records of a partition. Bolts name a record by it, and by its
    /// [`origin`](Self::origin).
    fn offset(&self, index: usize) -> u64 {
        index as u64
    }

    /// The name of the file or partition.
    fn origin(&self, partition: &dyn Display) -> String {
        format!("the partition `{partition}`")
    }

    /// Names a record in an error.
    fn describe(&self, index: usize, partition: &dyn Display) -> String {
        format!("the record at {} in {}", serde_json::json!(self.position(index)), self.origin(partition))
    }
}

/// Takes the tuple of one record. A record for which it is dropped counts as acked.
pub struct Emitter<'a>(Target<'a>);

enum Target<'a> {
    Spout {
        out: &'a mut SpoutCollector<RecordId>,
        id: RecordId,
        is_dead_letter: bool,
        has_emitted: &'a mut bool,
    },
    Rows {
        scratch: &'a mut Vec<u8>,
        take: &'a mut dyn FnMut(Result<Row, ValueError>),
    },
}

impl<'a> Emitter<'a> {
    #[inline]
    pub(super) fn of_spout(
        out: &'a mut SpoutCollector<RecordId>,
        id: RecordId,
        is_dead_letter: bool,
        has_emitted: &'a mut bool,
    ) -> Self {
        Self(Target::Spout { out, id, is_dead_letter, has_emitted })
    }

    /// One that passes the encoded tuple to a function, whatever its stream.
    #[doc(hidden)]
    pub fn of_rows(scratch: &'a mut Vec<u8>, take: &'a mut dyn FnMut(Result<Row, ValueError>)) -> Self {
        Self(Target::Rows { scratch, take })
    }

    /// Emits the record's tuple on the default stream.
    #[inline]
    pub fn emit(self, values: impl Values) {
        match self.0 {
            Target::Spout { out, id, is_dead_letter: false, has_emitted } => {
                out.emit_with_id(values, id);
                *has_emitted = true;
            }
            _ => self.emit_on(DEAD_LETTER_STREAM, values),
        }
    }

    /// Emits the record's tuple on another stream that the source has declared.
    pub fn emit_on(self, stream: &str, values: impl Values) {
        match self.0 {
            Target::Spout { out, id, has_emitted, .. } => {
                out.stream(stream).emit_with_id(values, id);
                *has_emitted = true;
            }
            Target::Rows { scratch, take } => take(values.to_row(scratch)),
        }
    }
}

/// The usual [`Batch`]: tuples, each with its position.
pub struct Tuples<P> {
    rows: Rows,
    /// The position before each tuple, and the one after the last.
    positions: Vec<P>,
    /// The causes of the bad records, by index.
    errors: BTreeMap<usize, String>,
    scratch: Vec<u8>,
}

impl<P> Tuples<P> {
    /// An empty batch, which starts at this position.
    pub fn new(from: P) -> Self {
        Self { rows: Rows::default(), positions: vec![from], errors: BTreeMap::new(), scratch: Vec::new() }
    }

    /// Adds a tuple, and the position from which a read goes on after it.
    pub fn push(&mut self, values: impl Values, next: P) -> Result<()> {
        self.rows.push(values.to_row(&mut self.scratch)?);
        self.positions.push(next);
        Ok(())
    }

    /// Adds a record of which no tuple can be made. It becomes a dead letter with these values, such as `(raw_text,)`.
    pub fn refuse(&mut self, values: impl Values, error: impl Display, next: P) -> Result<()> {
        self.push(values, next)?;
        self.errors.insert(self.rows.len() - 1, format!("{error:#}"));
        Ok(())
    }
}

impl<P: Clone + PartialEq + Serialize + DeserializeOwned + 'static> Batch for Tuples<P> {
    type Position = P;

    const DEAD_LETTER_FIELDS: &[&str] = &["partition", "position", "values", "error"];

    fn len(&self) -> usize {
        self.rows.len()
    }

    fn bytes(&self) -> usize {
        self.rows.bytes()
    }

    fn position(&self, index: usize) -> P {
        self.positions[index].clone()
    }

    fn slice(&self, records: Range<usize>) -> Self {
        let positions = self.positions[records.start..=records.end].to_vec();
        let errors =
            self.errors.range(records.clone()).map(|(at, error)| (at - records.start, error.clone()));
        Self { errors: errors.collect(), rows: self.rows.slice(records), positions, scratch: Vec::new() }
    }

    #[inline]
    fn emit(&self, index: usize, out: Emitter) -> Result<()> {
        if let Some(error) = self.errors.get(&index) {
            bail!("{error}");
        }
        out.emit(self.rows.at(index));
        Ok(())
    }

    fn emit_dead_letter(&self, index: usize, partition: &dyn Display, error: &str, out: Emitter) {
        out.emit((partition.to_string(), &self.positions[index], Value::List(self.rows.at(index)), error));
    }
}
