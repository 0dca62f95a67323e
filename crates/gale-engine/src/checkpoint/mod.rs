//! Checkpoints: barriers cut all channels at one point of the input, and any fault rolls everything back there.
//!
//! The time from one start or rollback to the next is an *incarnation*. Frames carry its number, and those of a void
//! incarnation are never sent or executed. A worker voids its incarnation when a task fails or a connection breaks,
//! before anything crosses the next connection. So a channel delivers a prefix of what was sent in an incarnation,
//! and a barrier that arrives has had all of its tuples before it.

pub(crate) mod alignment;
pub(crate) mod coordinator;
pub(crate) mod incarnation;
pub(crate) mod messages;
pub(crate) mod parts;
mod round;
pub mod stored;

use anyhow::Context as _;
use serde::Serialize;

use crate::Result;

/// One task's part in a checkpoint.
#[derive(Default)]
pub struct Checkpoint {
    pub(crate) saved: Option<serde_json::Value>,
}

impl Checkpoint {
    /// Keeps a small value, such as a position, for [`Context::restored`](crate::Context::restored). It is stored
    /// as JSON, whole, in each checkpoint.
    pub fn save(&mut self, value: &impl Serialize) -> Result<()> {
        self.saved =
            Some(serde_json::to_value(value).context("a checkpoint keeps only what JSON can express")?);
        Ok(())
    }
}
