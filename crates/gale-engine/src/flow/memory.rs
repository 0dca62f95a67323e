//! What [`super::buffer`] is made of. The model check swaps this module for one that detects races.

use std::cell::UnsafeCell;
use std::ops::Range;
pub use std::sync::Arc;
pub use std::sync::atomic::AtomicUsize;

/// Bytes that one thread may write while others read a different part.
pub struct Memory(Box<[UnsafeCell<u8>]>);

impl Memory {
    pub fn zeroed(capacity: usize) -> Self {
        Self((0..capacity).map(|_| UnsafeCell::new(0)).collect())
    }

    #[inline]
    pub fn capacity(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    pub fn for_reading(&self, range: Range<usize>) -> *const [u8] {
        self.for_writing(range)
    }

    #[inline(always)]
    pub fn for_writing(&self, range: Range<usize>) -> *mut [u8] {
        let cells = &self.0[range];
        std::ptr::slice_from_raw_parts_mut(UnsafeCell::raw_get(cells.as_ptr()), cells.len())
    }
}
