//! Records that are set aside with no stream to take them. They are kept in the state store.
//!
//! With acks, a worker's writer thread stores each before its ack. With checkpoints they are stored as part of the next
//! one, and the coordinator moves them to their own scope once it is complete, so each is kept exactly once.

mod letter;
pub(crate) mod limits;
mod store;
pub(crate) mod writer;

pub use self::letter::{DeadLetter, Kind, Letters};
pub use self::store::{BatchKey, DeadLetterStore};
