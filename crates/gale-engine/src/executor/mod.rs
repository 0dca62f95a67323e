//! The threads that call spouts and bolts.

pub mod bolt;
mod inputs;
mod markers;
pub mod spout;
mod station;
mod task;
mod timeouts;

pub use station::Station;
pub use task::panic_error;
