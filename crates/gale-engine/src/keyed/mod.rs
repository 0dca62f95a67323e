//! Keyed state and timers. Values live in memory as the bolt's own types, and only those that changed are
//! encoded, at a checkpoint.

mod backlog;
mod collections;
mod contents;
pub(crate) mod encoding;
mod key;
pub(crate) mod key_check;
pub(crate) mod prefetch;
pub(crate) mod snapshot;
mod table;
#[cfg(test)]
mod tests;
pub(crate) mod timers;

pub use self::backlog::{Backlog, BacklogRow, RowBucket};
pub use self::collections::{List, Map};
pub use self::contents::Contents;
pub use self::key::Key;
pub use self::snapshot::States;
pub use self::table::Keyed;
pub use self::timers::{Clock, Timer};
