//! What the examples share.

mod lines;

pub use lines::Lines;
