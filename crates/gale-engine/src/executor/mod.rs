//! The threads that call spouts and bolts.

pub mod bolt;
mod environment;
mod inputs;
mod markers;
mod pacing;
mod policy;
pub mod spout;
mod stopwatch;
mod task;
mod timeouts;

pub use environment::TaskEnvironment;
pub use policy::{never_preempt, with_prompt_threads};
pub use task::panic_error;
