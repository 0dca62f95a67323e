//! What Trident's functions, aggregators and spouts emit through.

use anyhow::ensure;
use gale_engine::{Error, Result};
use gale_model::value::{Row, RowWriter, Rows, Values};

use crate::BatchId;
use crate::batch::CommitTime;

/// Passes tuples on to the next operation. An emit with the wrong number of values fails the batch.
pub struct Emitter<'a> {
    next: &'a mut dyn FnMut(Row) -> Result<()>,
    scratch: &'a mut [Vec<u8>; 2],
    /// The values that go before the emitted ones.
    prefix: Row<'a>,
    error: Option<Error>,
    pub(crate) info: BatchInfo<'a>,
}

#[derive(Clone, Copy)]
pub(crate) struct BatchInfo<'a> {
    pub batch: BatchId,
    /// The fields of the whole output tuple, with those of the prefix.
    pub fields: &'a [String],
    /// Whether a partitioning by batch sends this batch to this task. It is only known while finishing.
    pub is_chosen: bool,
    pub commit_time: CommitTime,
}

impl<'a> Emitter<'a> {
    /// Makes a call with an emitter. Its result is the call's, or else that of the first emit that failed.
    #[inline]
    pub(crate) fn run(
        info: BatchInfo,
        scratch: &mut [Vec<u8>; 2],
        next: &mut dyn FnMut(Row) -> Result<()>,
        call: impl FnOnce(&mut Emitter) -> Result<()>,
    ) -> Result<()> {
        let mut emitter = Emitter { next, scratch, prefix: Row::default(), error: None, info };
        call(&mut emitter).and(emitter.error.map_or(Ok(()), Err))
    }

    /// Makes a call with an emitter, and returns the rows that it emitted.
    pub(crate) fn collect(info: BatchInfo, call: impl FnOnce(&mut Emitter) -> Result<()>) -> Result<Rows> {
        let mut rows = Rows::default();
        let mut keep = |row: Row| {
            rows.push(row);
            Ok(())
        };
        Emitter::run(info, &mut Default::default(), &mut keep, call)?;
        Ok(rows)
    }

    /// Makes a call in which each emitted tuple is prefixed with these values.
    #[inline]
    pub(crate) fn after(&mut self, prefix: Row, call: impl FnOnce(&mut Emitter) -> Result<()>) -> Result<()> {
        let mut emitter =
            Emitter { next: self.next, scratch: self.scratch, prefix, error: None, info: self.info };
        call(&mut emitter).and(emitter.error.map_or(Ok(()), Err))
    }

    /// The batch that the call is about.
    pub fn batch(&self) -> BatchId {
        self.info.batch
    }

    /// Emits one tuple: `out.emit((word,))`.
    #[inline]
    pub fn emit(&mut self, values: impl Values) {
        if self.error.is_none() {
            self.error = self.try_emit(values).err();
        }
    }

    #[inline]
    pub(crate) fn try_emit(&mut self, values: impl Values) -> Result<()> {
        let [own, whole] = &mut *self.scratch;
        let (row, wanted) = (values.to_row(own)?, &self.info.fields[self.prefix.len()..]);
        ensure!(row.len() == wanted.len(), "emit of {} values for the fields {wanted:?}", row.len());
        if self.prefix.len() == 0 {
            return (self.next)(row);
        }
        (self.next)(RowWriter::new(whole).extend(self.prefix).extend(row).finish()?)
    }
}
