//! An append-only buffer whose written part can be sent while its writer is still busy, or asleep.
//!
//! One [`Appender`] writes past the published length and then raises it with a release store. A [`Cursor`]
//! on any thread cuts what is published into [`Chunk`]s. Published bytes never change until every chunk is
//! gone, so no byte is ever read and written at once.
#![allow(unsafe_code, reason = "a lock per tuple would halve throughput")]

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::memory::{Arc, AtomicUsize, Memory};

pub struct Buffer {
    memory: Memory,
    published: AtomicUsize,
}

// SAFETY: only the one appender writes, only above `published`, and all others read only below it.
unsafe impl Sync for Buffer {}

impl Buffer {
    #[inline]
    pub fn capacity(&self) -> usize {
        self.memory.capacity()
    }
}

/// The only writer of a buffer.
pub struct Appender {
    buffer: Arc<Buffer>,
    length: usize,
}

impl Appender {
    pub fn with_capacity(capacity: usize) -> Self {
        let buffer = Buffer { memory: Memory::zeroed(capacity), published: AtomicUsize::new(0) };
        Self { buffer: Arc::new(buffer), length: 0 }
    }

    /// Empties a used buffer, unless someone still refers to it.
    pub fn reusing(mut buffer: Arc<Buffer>) -> Option<Self> {
        Arc::get_mut(&mut buffer)?.published.store(0, Relaxed);
        Some(Self { buffer, length: 0 })
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.length
    }

    #[inline]
    pub fn capacity(&self) -> usize {
        self.buffer.capacity()
    }

    /// Lets `fill` write the next `size` bytes, which must fit, and publishes them.
    #[inline(always)]
    pub fn append<R>(&mut self, size: usize, fill: impl FnOnce(&mut [u8]) -> R) -> R {
        self.append_if(true, size, fill)
    }

    /// As [`append`](Self::append), but unless they are to be kept, the bytes stay unpublished.
    #[inline(always)]
    pub fn append_if<R>(&mut self, keep: bool, size: usize, fill: impl FnOnce(&mut [u8]) -> R) -> R {
        let start = self.length;
        // SAFETY: these bytes are not published, so no chunk covers them, and `self` is the only writer.
        let result = fill(unsafe { &mut *self.buffer.memory.for_writing(start..start + size) });
        self.length = start + usize::from(keep) * size;
        self.buffer.published.store(self.length, Release);
        result
    }

    /// A cursor at the start of the buffer.
    pub fn cursor(&self) -> Cursor {
        Cursor { buffer: Arc::clone(&self.buffer), taken: 0 }
    }

    /// Everything written.
    pub fn into_chunk(self) -> Chunk {
        Chunk { buffer: self.buffer, range: 0..self.length }
    }
}

/// Follows an appender, from any thread.
pub struct Cursor {
    buffer: Arc<Buffer>,
    taken: usize,
}

impl Cursor {
    /// What was published since the last call.
    pub fn take(&mut self) -> Option<Chunk> {
        let range = self.taken..self.buffer.published.load(Acquire);
        self.taken = range.end;
        (!range.is_empty()).then(|| Chunk { buffer: Arc::clone(&self.buffer), range })
    }
}

/// A published part of a buffer.
pub struct Chunk {
    buffer: Arc<Buffer>,
    range: Range<usize>,
}

impl Chunk {
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the range was published, and `reusing` refuses the buffer while this chunk holds it.
        unsafe { &*self.buffer.memory.for_reading(self.range.clone()) }
    }

    /// The buffer, if this was the last that referred to it.
    pub fn into_spare(self) -> Option<Arc<Buffer>> {
        (Arc::strong_count(&self.buffer) == 1).then_some(self.buffer)
    }
}
