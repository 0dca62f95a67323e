//! A tuple that a bolt keeps past the call that delivered it.

use std::fmt;
use std::sync::Arc;

use gale_model::assignment::TaskId;
use gale_model::value::OwnedRow;
use serde::Deserialize;

use crate::api::tuple::Schema;
use crate::{Field, Receipt, Result, Tuple};

/// A copy of an input together with its [`Receipt`], so its trees stay open until it is acked or failed.
/// Dropping it fails it. It may be sent to another thread.
#[must_use = "dropping a held tuple fails it"]
pub struct Held {
    input: OwnedTuple,
    receipt: Receipt,
}

pub(super) struct OwnedTuple {
    row: OwnedRow,
    schema: Arc<Schema>,
    source_task: TaskId,
}

impl OwnedTuple {
    pub fn new(tuple: &Tuple) -> Self {
        Self { row: tuple.row.into(), schema: Arc::clone(tuple.schema), source_task: tuple.source_task }
    }

    pub fn tuple(&self) -> Tuple<'_> {
        Tuple { row: self.row.as_row(), schema: &self.schema, source_task: self.source_task }
    }
}

impl Held {
    pub(super) fn new(tuple: &Tuple, receipt: Receipt) -> Self {
        Self { input: OwnedTuple::new(tuple), receipt }
    }

    pub(super) fn into_parts(self) -> (OwnedTuple, Receipt) {
        (self.input, self.receipt)
    }

    /// The tuple.
    pub fn tuple(&self) -> Tuple<'_> {
        self.input.tuple()
    }

    /// A field, as from [`Tuple::get`].
    pub fn get<'a, T: Deserialize<'a>>(&'a self, field: impl Field) -> Result<T> {
        self.tuple().get(field)
    }

    /// Acks the tuple, from any thread.
    pub fn ack(self) {
        self.receipt.ack();
    }

    /// Fails the tuple, from any thread.
    pub fn fail(self) {
        self.receipt.fail();
    }

    /// Starts the message timeout of the tuple's trees again.
    pub fn reset_timeout(&self) {
        self.receipt.reset_timeout();
    }
}

impl AsRef<Receipt> for Held {
    fn as_ref(&self) -> &Receipt {
        &self.receipt
    }
}

impl From<Held> for Receipt {
    fn from(held: Held) -> Self {
        held.receipt
    }
}

impl fmt::Debug for Held {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tuple().fmt(f)
    }
}
