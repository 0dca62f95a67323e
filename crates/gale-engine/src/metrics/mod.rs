//! What an executor measures.

pub mod own;
