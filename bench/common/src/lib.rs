//! What the driver and the Rust engines share: the job, its two ends, and the work between them.
//!
//! An engine only moves tuples. It takes records from a [`Source`], applies the functions in
//! [`work`], and hands the results to a [`Sink`]. The Java engines have the same parts in
//! `java/common`.

mod commits;
pub mod job;
pub mod probe;
pub mod records;
pub mod report;
mod sink;
mod source;
pub mod state;
pub mod work;

pub use commits::Commits;
pub use job::{Job, Schedule, Shape, Style};
pub use sink::{Sink, Tally};
pub use source::{Poll, Source};
