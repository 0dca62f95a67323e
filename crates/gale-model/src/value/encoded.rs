//! Values that are ready to be copied into a batch.

use super::hash::{any_key_hash, blob_key_hash};
use super::{MAX_ROW_BYTES, Row, Value, tag};
use crate::time::TimeReader;

/// A tuple's values, whose encoding is known.
pub trait Encoded: Copy {
    /// How many values there are.
    fn value_count(self) -> usize;

    /// The length of their encoding.
    fn size(self) -> usize;

    /// Writes the encoding to `out`, which is [`size`](Self::size) long.
    fn copy_to(self, out: &mut [u8]);

    /// Hashes the values at `positions`, in that order. Equal keys hash alike whatever their integer width,
    /// and whatever the order of a map's entries.
    fn key_hash(self, positions: &[usize]) -> u64;

    /// The time at a position, in milliseconds.
    fn time_at(self, position: usize, reader: &TimeReader) -> Option<i64>;
}

impl Encoded for Row<'_> {
    #[inline(always)]
    fn value_count(self) -> usize {
        self.len()
    }

    #[inline(always)]
    fn size(self) -> usize {
        self.as_bytes().len()
    }

    #[inline(always)]
    fn copy_to(self, out: &mut [u8]) {
        out.copy_from_slice(self.as_bytes());
    }

    #[inline(always)]
    fn key_hash(self, positions: &[usize]) -> u64 {
        match *positions {
            [position] if let Some(blob) = self.short_blob(position) => blob_key_hash(blob),
            _ => any_key_hash(self, positions),
        }
    }

    #[inline]
    fn time_at(self, position: usize, reader: &TimeReader) -> Option<i64> {
        reader.millis(self.get(position)?).ok()
    }
}

/// A tuple of one string or run of bytes, such as a word, a line or a message, still where its sender keeps
/// it. It needs no detour through an encoding buffer.
#[derive(Clone, Copy)]
pub struct LoneBlob<'a> {
    tag: u8,
    bytes: &'a [u8],
}

impl<'a> LoneBlob<'a> {
    /// `value` as a blob, if it is of a type that holds one.
    #[inline(always)]
    #[allow(unsafe_code, reason = "Rust has no specialisation")]
    pub(super) fn of<T>(value: &'a T) -> Option<Self> {
        macro_rules! try_types {
            ($short_tags:expr, $long_tag:expr => $($kind:ty),*) => {$(
                if typeid::of::<T>() == typeid::of::<$kind>() {
                    // SAFETY: `T` is this type but for its lifetime, which outlives the borrow of `value`.
                    let bytes: &'a [u8] = unsafe { &*std::ptr::from_ref(value).cast::<$kind>() }.as_ref();
                    let blob = Self { tag: tag::for_blob($short_tags, $long_tag, bytes.len()), bytes };
                    return (blob.size() <= MAX_ROW_BYTES).then_some(blob);
                }
            )*};
        }
        try_types!(0..=tag::LAST_SHORT_TEXT, tag::TEXT => &str, &String, String);
        try_types!(tag::SHORT_BYTES..=tag::LAST_SHORT_BYTES, tag::BYTES => &[u8], &Vec<u8>, Vec<u8>);
        None
    }

    #[inline(always)]
    fn is_long(self) -> bool {
        self.tag > tag::LAST_SHORT_BYTES
    }
}

impl Encoded for LoneBlob<'_> {
    #[inline(always)]
    fn value_count(self) -> usize {
        1
    }

    #[inline(always)]
    fn size(self) -> usize {
        self.bytes.len() + if self.is_long() { 5 } else { 1 }
    }

    #[inline(always)]
    fn copy_to(self, out: &mut [u8]) {
        let (tag, out) = out[..self.size()].split_at_mut(1);
        tag[0] = self.tag;
        // Two fixed-size moves that overlap are quicker than a call that must first look at the length.
        match self.bytes.len() {
            0 => {}
            length @ 1..=3 => [0, length / 2, length - 1].into_iter().for_each(|at| out[at] = self.bytes[at]),
            4..=8 => copy_ends::<4>(self.bytes, out),
            9..=16 => copy_ends::<8>(self.bytes, out),
            length if self.is_long() => {
                out[..4].copy_from_slice(&(length as u32).to_le_bytes());
                out[4..].copy_from_slice(self.bytes);
            }
            _ => out.copy_from_slice(self.bytes),
        }
    }

    #[inline(always)]
    fn key_hash(self, _: &[usize]) -> u64 {
        blob_key_hash(self.bytes)
    }

    #[cold]
    fn time_at(self, _: usize, reader: &TimeReader) -> Option<i64> {
        reader.millis(Value::Bytes(self.bytes)).ok()
    }
}

#[inline(always)]
fn copy_ends<const N: usize>(from: &[u8], to: &mut [u8]) {
    let last = from.len() - N;
    to[..N].copy_from_slice(&from[..N]);
    to[last..][..N].copy_from_slice(&from[last..]);
}
