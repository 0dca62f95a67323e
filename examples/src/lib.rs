//! What the examples share.

mod lines;
#[cfg(feature = "libraries")]
mod windowed;

pub use lines::Lines;
#[cfg(feature = "libraries")]
pub use windowed::{log_sessions, orders_payments, rolling_top_words};
