//! What a batch bolt emits through.

use anyhow::{Context as _, anyhow, bail, ensure};
use gale_engine::{Collector, Error, Result, Tuple};
use gale_model::graph::DEFAULT_STREAM;
use gale_model::validate::listed;
use gale_model::value::{Row, RowWriter, Value, Values};

use super::wiring::{BatchGroup, Output, reply_stream};
use super::{BatchId, CommitTime};
use crate::emitter::BatchInfo;

pub const HIDDEN_FIELDS: [&str; 2] = ["$txid", "$attempt"];

#[inline]
pub fn split_hidden<'a>(tuple: &Tuple<'a>) -> Result<(BatchId, Row<'a>)> {
    let mut row = tuple.values();
    match (row.next(), row.next()) {
        (Some(Value::Integer(txid)), Some(Value::Integer(attempt))) => {
            Ok((BatchId { txid: txid as u64, attempt: attempt as u64 }, row))
        }
        _ => bail!("a tuple of `{}` belongs to no batch", tuple.source_component()),
    }
}

/// What one task has sent in one attempt.
#[derive(Default)]
pub struct Sent {
    /// How many tuples went to each task, by task id.
    pub counts: Vec<u64>,
    /// Where the answer to a request goes.
    pub return_info: String,
    /// Set when the commit is ordered, and only in a batch group that has windows.
    pub commit_time: CommitTime,
}

/// What a batch bolt emits through. An emit that does not match the declared streams fails the batch.
pub struct BatchCollector<'a> {
    pub(super) out: &'a mut Collector,
    pub(super) outputs: &'a [Output],
    pub(super) scratch: &'a mut [Vec<u8>; 2],
    pub(super) sent: &'a mut Sent,
    pub(super) id: BatchId,
    pub(super) error: Option<Error>,
    pub(crate) group: BatchGroup,
    /// The position of the current tuple's stream among the bolt's inputs; `None` for the one that starts a batch.
    pub(crate) input: Option<usize>,
    /// Whether a partitioning by batch sends this batch to this task.
    pub(crate) is_chosen: bool,
}

impl BatchCollector<'_> {
    /// The batch that the call is about.
    pub fn batch(&self) -> BatchId {
        self.id
    }

    /// What an operation that emits these fields is told of the current call.
    #[inline]
    pub(crate) fn info<'f>(&self, fields: &'f [String]) -> BatchInfo<'f> {
        BatchInfo { batch: self.id, fields, is_chosen: self.is_chosen, commit_time: self.sent.commit_time }
    }

    /// Emits on the default stream, in this batch.
    pub fn emit(&mut self, values: impl Values) {
        self.emit_on(DEFAULT_STREAM, values);
    }

    /// Emits on a named stream, in this batch.
    pub fn emit_on(&mut self, stream: &str, values: impl Values) {
        let mut scratch = std::mem::take(&mut self.scratch[1]);
        let sent = self.find(stream).and_then(|output| self.send(output, values.to_row(&mut scratch)?));
        self.scratch[1] = scratch;
        if let Err(error) = sent {
            self.error.get_or_insert(error);
        }
    }

    /// Records an error of this component without failing the batch.
    pub fn report_error(&self, error: impl Into<Error>) {
        self.out.report_error(error);
    }

    fn find(&self, stream: &str) -> Result<usize> {
        self.outputs.iter().position(|output| output.stream == stream).ok_or_else(|| {
            let declared = listed(self.outputs.iter().map(|output| &output.stream));
            anyhow!("emit on stream `{stream}`, which is not declared (declared: {declared})")
        })
    }

    pub(crate) fn send(&mut self, output: usize, row: Row) -> Result<()> {
        let Output { stream, fields, .. } = &self.outputs[output];
        ensure!(
            row.len() == fields.len(),
            "emit of {} values on `{stream}`, whose fields are {fields:?}",
            row.len()
        );
        let whole =
            RowWriter::new(&mut self.scratch[0]).push(&self.id.txid)?.push(&self.id.attempt)?.extend(row);
        for &task in self.out.unanchored().stream(stream).try_emit(whole.finish()?)? {
            let counts = &mut self.sent.counts;
            counts.resize(counts.len().max(task as usize + 1), 0);
            counts[task as usize] += 1;
        }
        Ok(())
    }

    /// Answers the request. It must be called while finishing, so that the answer joins the request's tree.
    pub(crate) fn reply(&mut self, result: &str) -> Result<()> {
        let answer = (result, &self.sent.return_info);
        let stream = reply_stream(self.group);
        self.out.stream(&stream).try_emit(answer).map(drop).context("cannot send the answer")
    }
}
