//! What users implement and read. What they emit through is in [`crate::emit`].

pub mod builder;
mod closures;
pub mod component;
pub mod context;
pub mod tuple;
pub mod wiring;
