//! Runs [`super::buffer`] under every interleaving and memory ordering that loom can produce.

#[allow(clippy::duplicate_mod, dead_code, reason = "the same source, compiled over loom's primitives")]
#[path = "buffer.rs"]
mod buffer;

mod memory {
    use std::ops::Range;

    use loom::cell::UnsafeCell;
    pub use loom::sync::Arc;
    pub use loom::sync::atomic::AtomicUsize;

    /// The real memory, and for each byte a cell in which loom looks for races.
    pub struct Memory(crate::flow::memory::Memory, Vec<UnsafeCell<()>>);

    impl Memory {
        pub fn zeroed(capacity: usize) -> Self {
            let cells = (0..capacity).map(|_| UnsafeCell::new(())).collect();
            Self(crate::flow::memory::Memory::zeroed(capacity), cells)
        }

        pub fn capacity(&self) -> usize {
            self.0.capacity()
        }

        pub fn for_reading(&self, range: Range<usize>) -> *const [u8] {
            self.1[range.clone()].iter().for_each(|cell| cell.with(drop));
            self.0.for_reading(range)
        }

        pub fn for_writing(&self, range: Range<usize>) -> *mut [u8] {
            self.1[range.clone()].iter().for_each(|cell| cell.with_mut(drop));
            self.0.for_writing(range)
        }
    }
}

use buffer::Appender;

#[test]
fn a_cursor_sees_whole_records_in_order_while_they_are_written() {
    loom::model(|| {
        let mut appender = Appender::with_capacity(4);
        let mut cursor = appender.cursor();
        let reader = loom::thread::spawn(move || {
            let seen: Vec<u8> =
                (0..2).filter_map(|_| cursor.take()).flat_map(|c| c.bytes().to_vec()).collect();
            assert!([&[][..], &[1, 1], &[1, 1, 2, 2]].contains(&&seen[..]));
        });
        appender.append(2, |bytes| bytes.fill(1));
        appender.append(2, |bytes| bytes.fill(2));
        reader.join().unwrap();
    });
}

#[test]
fn a_buffer_is_written_again_only_after_its_last_reader() {
    loom::model(|| {
        let mut appender = Appender::with_capacity(1);
        appender.append(1, |bytes| bytes.fill(1));
        let chunk = appender.cursor().take().unwrap();
        let reader = loom::thread::spawn(move || assert_eq!(chunk.bytes(), [1]));
        if let Some(mut reused) = appender.into_chunk().into_spare().and_then(Appender::reusing) {
            reused.append(1, |bytes| bytes.fill(2));
        }
        reader.join().unwrap();
    });
}
