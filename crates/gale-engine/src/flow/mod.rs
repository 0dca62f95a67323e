//! How bytes get from one executor to another.
//!
//! An executor appends [`record`]s to a [`buffer`] for each lane of its [`output`]. What is written leaves
//! as [`mail`] when the buffer is full, when the executor runs out of input, or when the [`flusher`] finds
//! it waiting. A receiver's [`window`] decides how far ahead the [`sender`] may write.

pub mod buffer;
pub mod flusher;
pub mod mail;
pub mod mailbox;
mod memory;
#[cfg(test)]
mod model_check;
pub mod output;
pub mod pool;
pub mod record;
pub mod router;
pub mod sender;
pub mod window;
