//! The threads that call spouts and bolts.

pub mod bolt;
mod inputs;
mod markers;
mod pacing;
mod policy;
pub mod spout;
mod station;
mod stopwatch;
mod task;
mod timeouts;

pub use policy::{never_preempt, with_prompt_threads};
pub use station::Station;
pub use task::panic_error;
