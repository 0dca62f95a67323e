//! A run of encoded values that is known to be well formed, so that reading it checks nothing again.
#![allow(unsafe_code, reason = "text is validated once, where it is encoded or arrives from a socket")]

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{MAX_DEPTH, Value, ValueError, tag};

/// The values of a tuple, or the contents of a list or map. It iterates over them.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Row<'a> {
    bytes: &'a [u8],
    count: usize,
}

impl<'a> Row<'a> {
    /// Checks that untrusted `bytes` are exactly `count` well-formed values.
    #[inline]
    pub fn parse(bytes: &'a [u8], count: usize) -> Result<Self, ValueError> {
        if is_well_formed(bytes, count, 0) {
            Ok(Self { bytes, count })
        } else {
            Err(ValueError::new(format_args!("the bytes are not {count} well-formed values")))
        }
    }

    /// As [`parse`](Self::parse), for however many values there are.
    #[inline]
    pub fn parse_all(bytes: &'a [u8]) -> Result<Self, ValueError> {
        let rests = std::iter::successors(Some(bytes), |rest| Some(split_first(rest)?.1));
        Self::parse(bytes, rests.count() - 1)
    }

    /// Wraps bytes without checking them.
    ///
    /// # Safety
    /// `bytes` must be a copy of [`Row::as_bytes`] of a row of `count` values.
    #[inline]
    pub unsafe fn from_copy(bytes: &'a [u8], count: usize) -> Self {
        Self { bytes, count }
    }

    /// For the encoder, whose output is well formed by construction.
    #[inline]
    pub(super) fn encoded(bytes: &'a [u8], count: usize) -> Self {
        Self { bytes, count }
    }

    /// The encoding.
    #[inline]
    pub fn as_bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The value at a position.
    #[inline(always)]
    pub fn get(self, position: usize) -> Option<Value<'a>> {
        self.starting_at(position)?.next()
    }

    /// The values from a position on.
    #[inline]
    pub fn after(self, position: usize) -> Self {
        self.starting_at(position).unwrap_or_default()
    }

    /// The value at a position, as a row by itself.
    #[inline]
    pub fn only(self, position: usize) -> Option<Self> {
        let from = self.starting_at(position)?;
        let length = from.bytes.len() - from.starting_at(1)?.bytes.len();
        Some(Self { bytes: &from.bytes[..length], count: 1 })
    }

    /// The short text or bytes at a position, which is what most keys are.
    #[inline(always)]
    pub(super) fn short_blob(self, position: usize) -> Option<&'a [u8]> {
        let (&tag, rest) = self.starting_at(position)?.bytes.split_first()?;
        rest.get(..usize::from(tag & tag::LAST_SHORT_TEXT)).filter(|_| tag <= tag::LAST_SHORT_BYTES)
    }

    /// Steps over values without decoding them.
    #[inline(always)]
    fn starting_at(self, position: usize) -> Option<Self> {
        let count = self.count.checked_sub(position)?;
        let mut start = 0;
        for _ in 0..position {
            let length = |at: usize| Some(split_length(self.bytes.get(at..)?)?.0);
            start += match *self.bytes.get(start)? {
                tag @ ..=tag::LAST_SHORT_BYTES => 1 + usize::from(tag & tag::LAST_SHORT_TEXT),
                tag::NULL..=tag::TRUE => 1,
                tag::INTEGER..=tag::FLOAT => 9,
                tag::TEXT | tag::BYTES => 5 + length(start + 1)?,
                _ => 9 + length(start + 1)?,
            };
        }
        Some(Self { bytes: self.bytes.get(start..)?, count })
    }

    /// A map's keys with their values.
    pub fn pairs(mut self) -> impl Iterator<Item = (Value<'a>, Value<'a>)> {
        std::iter::from_fn(move || Some((self.next()?, self.next()?)))
    }
}

#[allow(clippy::copy_iterator, reason = "a row is a view, as cheap to copy as a slice")]
impl<'a> Iterator for Row<'a> {
    type Item = Value<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Value<'a>> {
        let (raw, rest) = split_first(self.bytes)?;
        *self = Self { bytes: rest, count: self.count - 1 };
        Some(match raw {
            // SAFETY: a row only ever holds what the encoder wrote from a `str` or `parse` validated.
            Raw::Text(text) => Value::Text(unsafe { str::from_utf8_unchecked(text) }),
            Raw::Other(value) => value,
        })
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.count, Some(self.count))
    }
}

impl ExactSizeIterator for Row<'_> {}

impl fmt::Debug for Row<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(*self).finish()
    }
}

/// As many as keep an [`OwnedRow`] to 48 bytes.
const SHORT_ROW_BYTES: usize = 45;

/// A row that owns its bytes.
#[derive(Clone, PartialEq)]
pub struct OwnedRow(Owned);

/// Rows wait in windows and joins by the million, and most are short enough to need no allocation.
#[derive(Clone, PartialEq)]
enum Owned {
    Short { bytes: [u8; SHORT_ROW_BYTES], length: u8, count: u8 },
    Long { bytes: Box<[u8]>, count: usize },
}

impl OwnedRow {
    /// A view of the values.
    #[inline]
    pub fn as_row(&self) -> Row<'_> {
        match &self.0 {
            Owned::Short { bytes, length, count } => {
                Row { bytes: &bytes[..usize::from(*length)], count: usize::from(*count) }
            }
            Owned::Long { bytes, count } => Row { bytes, count: *count },
        }
    }
}

impl From<Row<'_>> for OwnedRow {
    #[inline]
    fn from(Row { bytes, count }: Row<'_>) -> Self {
        let mut short = [0; SHORT_ROW_BYTES];
        let Some(start) = short.get_mut(..bytes.len()) else {
            return Self(Owned::Long { bytes: bytes.into(), count });
        };
        start.copy_from_slice(bytes);
        Self(Owned::Short { bytes: short, length: bytes.len() as u8, count: count as u8 })
    }
}

/// It is kept as its encoding, so that no value changes its type.
impl Serialize for OwnedRow {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.as_row().bytes)
    }
}

impl<'de> Deserialize<'de> for OwnedRow {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Bytes;

        impl<'de> de::Visitor<'de> for Bytes {
            type Value = OwnedRow;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("the bytes of a row")
            }

            fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<OwnedRow, E> {
                Row::parse_all(bytes).map(OwnedRow::from).map_err(E::custom)
            }

            /// JSON has no bytes, and writes them as a list.
            fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<OwnedRow, A::Error> {
                self.visit_bytes(&Vec::deserialize(de::value::SeqAccessDeserializer::new(list))?)
            }
        }

        deserializer.deserialize_bytes(Bytes)
    }
}

impl fmt::Debug for OwnedRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_row().fmt(f)
    }
}

/// A value whose text or contents have not been looked at.
enum Raw<'a> {
    Text(&'a [u8]),
    Other(Value<'a>),
}

#[inline(always)]
fn split_first(bytes: &[u8]) -> Option<(Raw<'_>, &[u8])> {
    let (&tag, rest) = bytes.split_first()?;
    if tag <= tag::LAST_SHORT_TEXT {
        let (text, rest) = rest.split_at_checked(tag.into())?;
        return Some((Raw::Text(text), rest));
    }
    if tag <= tag::LAST_SHORT_BYTES {
        let (bytes, rest) = rest.split_at_checked((tag - tag::SHORT_BYTES).into())?;
        return Some((Raw::Other(Value::Bytes(bytes)), rest));
    }
    let (value, rest) = match tag {
        tag::NULL => (Value::Null, rest),
        tag::FALSE | tag::TRUE => (Value::Bool(tag == tag::TRUE), rest),
        tag::INTEGER | tag::BIG_INTEGER | tag::FLOAT => {
            let (&word, rest) = rest.split_first_chunk()?;
            match tag {
                tag::INTEGER => (Value::Integer(i64::from_le_bytes(word)), rest),
                tag::BIG_INTEGER => (Value::BigInteger(u64::from_le_bytes(word)), rest),
                _ => (Value::Float(f64::from_le_bytes(word)), rest),
            }
        }
        tag::TEXT | tag::BYTES => {
            let (length, rest) = split_length(rest)?;
            let (bytes, rest) = rest.split_at_checked(length)?;
            return Some((
                if tag == tag::TEXT { Raw::Text(bytes) } else { Raw::Other(Value::Bytes(bytes)) },
                rest,
            ));
        }
        tag::LIST | tag::MAP => {
            let (length, rest) = split_length(rest)?;
            let (count, rest) = split_length(rest)?;
            let (bytes, rest) = rest.split_at_checked(length)?;
            let contents = Row { bytes, count };
            (if tag == tag::LIST { Value::List(contents) } else { Value::Map(contents) }, rest)
        }
        _ => return None,
    };
    Some((Raw::Other(value), rest))
}

#[inline(always)]
fn split_length(bytes: &[u8]) -> Option<(usize, &[u8])> {
    let (&length, rest) = bytes.split_first_chunk()?;
    Some((u32::from_le_bytes(length) as usize, rest))
}

#[inline(always)]
fn is_well_formed(mut bytes: &[u8], count: usize, depth: usize) -> bool {
    for _ in 0..count {
        let Some((raw, rest)) = split_first(bytes) else { return false };
        let valid = match raw {
            Raw::Text(text) => text.is_ascii() || str::from_utf8(text).is_ok(),
            Raw::Other(Value::List(items)) => contents_are_well_formed(items, depth),
            Raw::Other(Value::Map(entries)) => {
                entries.count % 2 == 0 && contents_are_well_formed(entries, depth)
            }
            Raw::Other(_) => true,
        };
        if !valid {
            return false;
        }
        bytes = rest;
    }
    bytes.is_empty()
}

fn contents_are_well_formed(contents: Row<'_>, depth: usize) -> bool {
    depth < MAX_DEPTH && is_well_formed(contents.bytes, contents.count, depth + 1)
}
