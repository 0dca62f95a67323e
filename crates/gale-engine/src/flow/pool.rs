//! Spare buffers, so that a topology in steady state allocates none.

use std::sync::Arc;

use parking_lot::Mutex;

use super::buffer::{Appender, Buffer, Chunk};

pub const SMALLEST_BUFFER: usize = 1 << 10;
/// Sizes double from the smallest, up to 4 MiB. Larger buffers are not kept.
const CLASSES: usize = 13;
const SPARE_BYTES_PER_CLASS: usize = 8 << 20;

#[derive(Default)]
pub struct Pool {
    classes: [Mutex<Vec<Arc<Buffer>>>; CLASSES],
}

impl Pool {
    /// An empty buffer of at least `size` bytes.
    pub fn take(&self, size: usize) -> Appender {
        let capacity = size.max(SMALLEST_BUFFER).next_power_of_two();
        let Some(class) = self.class(capacity) else { return Appender::with_capacity(size) };
        // The buffer that was used last is the likeliest to be in the cache.
        let spare = class.lock().pop();
        spare.and_then(Appender::reusing).unwrap_or_else(|| Appender::with_capacity(capacity))
    }

    /// Drops a chunk, and keeps its buffer if no other chunk or writer has it.
    pub fn recycle(&self, chunk: Chunk) {
        let Some(buffer) = chunk.into_spare() else { return };
        let Some(class) = self.class(buffer.capacity()) else { return };
        let mut spares = class.lock();
        if spares.len() * buffer.capacity() < SPARE_BYTES_PER_CLASS {
            spares.push(buffer);
        }
    }

    fn class(&self, capacity: usize) -> Option<&Mutex<Vec<Arc<Buffer>>>> {
        let class = (capacity / SMALLEST_BUFFER).checked_ilog2().filter(|_| capacity.is_power_of_two())?;
        self.classes.get(class as usize)
    }
}
