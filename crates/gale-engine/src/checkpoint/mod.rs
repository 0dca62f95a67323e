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
use foldhash::HashMap;
use serde::Serialize;

use self::stored::Blob;
use crate::Result;

/// One task's part in a checkpoint.
#[derive(Default)]
pub struct Checkpoint {
    pub(crate) saved: Option<serde_json::Value>,
    pub(crate) pages: Pages,
}

/// The pages that a spout's task has saved.
#[derive(Default)]
pub(crate) struct Pages {
    /// How the keys of the new ones start.
    pub key_prefix: String,
    /// Those of the checkpoint before, by the hash of their contents.
    pub earlier: HashMap<u64, Blob>,
    pub all: Vec<(u64, Blob)>,
    pub unstored: Vec<(Blob, Vec<u8>)>,
}

impl Checkpoint {
    /// Keeps a small value, such as a position, for [`Context::restored`](crate::Context::restored). It is stored
    /// as JSON, whole, in each checkpoint.
    pub fn save(&mut self, value: &impl Serialize) -> Result<()> {
        self.saved =
            Some(serde_json::to_value(value).context("a checkpoint keeps only what JSON can express")?);
        Ok(())
    }

    /// For a spout with too much to save whole each time: keeps up to 4 MiB, for
    /// [`Context::restored_pages`](crate::Context::restored_pages). A page whose contents have the same hash as one in
    /// the checkpoint before is neither encoded nor stored again.
    #[doc(hidden)]
    pub fn save_page(&mut self, hash: u64, encode: impl FnOnce() -> Vec<u8>) {
        let Pages { key_prefix, earlier, all, unstored } = &mut self.pages;
        let blob = earlier.remove(&hash).unwrap_or_else(|| {
            let bytes = encode();
            let blob = Blob::of(format!("{key_prefix}{}", all.len()), &bytes);
            unstored.push((blob.clone(), bytes));
            blob
        });
        all.push((hash, blob));
    }
}
