//! The threads that call spouts and bolts.

pub mod bolt;
mod inputs;
mod markers;
mod pacing;
mod run;
pub mod spout;
mod station;
mod stopwatch;
mod task;
mod timeouts;

pub use pacing::never_preempt;
pub use station::Station;
pub use task::panic_error;
