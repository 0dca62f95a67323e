//! A tuple's values, and the one encoding in which they cross queues and sockets.
//!
//! Each value is a tag byte and a little-endian payload. Any serde type maps onto them as it does onto
//! JSON, except that `&[u8]` and `Vec<u8>` are bytes and that a map's keys may be any value.
//!
//! ```
//! # use gale_model::value::{Value, Values};
//! let mut scratch = Vec::new();
//! let row = ("gale", 7u8).to_row(&mut scratch)?;
//! assert_eq!(row.get(0), Some(Value::Text("gale")));
//! assert_eq!(row.get(1).unwrap().read::<i64>()?, 7);
//! # Ok::<(), gale_model::value::ValueError>(())
//! ```

mod decode;
mod encode;
mod encoded;
mod hash;
mod row;
mod rows;
#[cfg(test)]
mod tests;
mod values;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use encoded::{Encoded, LoneBlob};
pub use hash::{KEY_GROUPS, key_group, key_owner};
pub use row::{OwnedRow, Row};
pub use rows::Rows;
pub use values::{RowWriter, Values};

/// Deepest nesting of lists and maps. It bounds the stack that reading a value needs.
pub const MAX_DEPTH: usize = 64;
/// Largest encoded tuple.
pub const MAX_ROW_BYTES: usize = 64 << 20;

mod tag {
    /// A tag up to this is the length of the text that follows.
    pub const LAST_SHORT_TEXT: u8 = 0x7F;
    /// A tag from here to the next is this plus the number of bytes that follow.
    pub const SHORT_BYTES: u8 = 0x80;
    pub const LAST_SHORT_BYTES: u8 = 0xEF;
    pub const NULL: u8 = 0xF0;
    pub const FALSE: u8 = 0xF1;
    pub const TRUE: u8 = 0xF2;
    pub const INTEGER: u8 = 0xF3;
    pub const BIG_INTEGER: u8 = 0xF4;
    pub const FLOAT: u8 = 0xF5;
    /// These two are followed by a 32-bit length.
    pub const TEXT: u8 = 0xF6;
    pub const BYTES: u8 = 0xF7;
    /// These two are followed by a 32-bit length and a 32-bit count of values.
    pub const LIST: u8 = 0xF8;
    pub const MAP: u8 = 0xF9;

    /// The tag for text or bytes of this length.
    #[inline(always)]
    pub fn for_blob(short_tags: std::ops::RangeInclusive<u8>, long_tag: u8, length: usize) -> u8 {
        let is_short = length <= usize::from(short_tags.end() - short_tags.start());
        if is_short { short_tags.start() + length as u8 } else { long_tag }
    }
}

/// The integer that `bytes` encode, if they encode nothing else.
#[inline(always)]
pub fn lone_integer(bytes: &[u8]) -> Option<i64> {
    let [tag::INTEGER, word @ ..] = bytes else { return None };
    word.try_into().ok().map(i64::from_le_bytes)
}

/// The encoding of an integer.
#[inline(always)]
pub fn integer_bytes(integer: i64) -> [u8; 9] {
    let mut bytes = [tag::INTEGER; 9];
    bytes[1..].copy_from_slice(&integer.to_le_bytes());
    bytes
}

/// One value, borrowed from its tuple.
#[derive(Clone, Copy, PartialEq)]
pub enum Value<'a> {
    /// `None` or `()`.
    Null,
    /// A boolean.
    Bool(bool),
    /// An integer of any width that fits.
    Integer(i64),
    /// An integer above `i64::MAX`.
    BigInteger(u64),
    /// A floating-point number.
    Float(f64),
    /// A string.
    Text(&'a str),
    /// Raw bytes.
    Bytes(&'a [u8]),
    /// A sequence.
    List(Row<'a>),
    /// A map or struct: keys and values in turn.
    Map(Row<'a>),
}

impl<'a> Value<'a> {
    /// The value as any serde type. `&str` and `&[u8]` borrow from the tuple.
    #[inline]
    pub fn read<T: Deserialize<'a>>(self) -> Result<T, ValueError> {
        T::deserialize(self)
    }
}

impl Serialize for Value<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(flag) => serializer.serialize_bool(flag),
            Self::Integer(number) => serializer.serialize_i64(number),
            Self::BigInteger(number) => serializer.serialize_u64(number),
            Self::Float(number) => serializer.serialize_f64(number),
            Self::Text(text) => serializer.serialize_str(text),
            Self::Bytes(bytes) => serializer.serialize_bytes(bytes),
            Self::List(items) => serializer.collect_seq(items),
            Self::Map(entries) => serializer.collect_map(entries.pairs()),
        }
    }
}

impl fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Null => f.write_str("null"),
            Self::Bool(flag) => flag.fmt(f),
            Self::Integer(number) => number.fmt(f),
            Self::BigInteger(number) => number.fmt(f),
            Self::Float(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
            Self::Bytes(bytes) => write!(f, "b\"{}\"", bytes.escape_ascii()),
            Self::List(items) => items.fmt(f),
            Self::Map(entries) => f.debug_map().entries(entries.pairs()).finish(),
        }
    }
}

/// A value that cannot be written, or read as the type asked for.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
#[allow(clippy::box_collection, reason = "a thin pointer keeps each result on the tuple path in registers")]
pub struct ValueError(Box<String>);

impl ValueError {
    #[cold]
    fn new(message: impl fmt::Display) -> Self {
        Self(Box::new(message.to_string()))
    }
}

impl serde::ser::Error for ValueError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(message)
    }
}

impl serde::de::Error for ValueError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(message)
    }
}
