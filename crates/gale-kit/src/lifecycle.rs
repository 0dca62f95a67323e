//! The state that a component has only once it has started.

use anyhow::{Context as _, Result};

/// The state that a spout makes in `open`.
#[inline]
pub fn opened<T>(state: &mut Option<T>) -> Result<&mut T> {
    state.as_mut().context("the spout has not been opened")
}

/// The state that a bolt makes in `prepare`.
#[inline]
pub fn prepared<T>(state: &mut Option<T>) -> Result<&mut T> {
    state.as_mut().context("the bolt has not been prepared")
}
