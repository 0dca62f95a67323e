//! A Kafka record, borrowed, and the flat form in which one is kept until it is acked.

use anyhow::{Context as _, Result};
use gale_model::value::Value;
use serde::{Serialize, Serializer};

/// Stands for a length where there is no value.
const ABSENT: u32 = u32::MAX;

/// A record that a spout has read.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub(crate) topic: &'a str,
    pub(crate) partition: i32,
    pub(crate) offset: i64,
    pub(crate) content: Content<'a>,
}

impl<'a> Record<'a> {
    /// Its topic.
    pub fn topic(&self) -> &'a str {
        self.topic
    }

    /// Its partition.
    pub fn partition(&self) -> i32 {
        self.partition
    }

    /// Its offset.
    pub fn offset(&self) -> i64 {
        self.offset
    }

    /// Its time, in milliseconds since 1970.
    pub fn timestamp(&self) -> Option<i64> {
        self.content.timestamp
    }

    /// Its key.
    pub fn key(&self) -> Option<&'a [u8]> {
        self.content.key
    }

    /// Its value, which a tombstone lacks.
    pub fn value(&self) -> Option<&'a [u8]> {
        self.content.value
    }

    /// Its key, which must be UTF-8.
    pub fn key_text(&self) -> Result<Option<&'a str>> {
        self.key().map(str::from_utf8).transpose().context("its key is not UTF-8")
    }

    /// Its value, which must be UTF-8.
    pub fn value_text(&self) -> Result<Option<&'a str>> {
        self.value().map(str::from_utf8).transpose().context("its value is not UTF-8")
    }

    /// Its headers.
    pub fn headers(&self) -> Headers<'a> {
        self.content.headers
    }
}

/// What a record holds, wherever it is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Content<'a> {
    pub timestamp: Option<i64>,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub headers: Headers<'a>,
}

impl<'a> Content<'a> {
    /// Gives the flat form, piece by piece.
    #[inline]
    pub fn store(&self, mut write: impl FnMut(&[u8])) {
        let mut head = [0; 16];
        head[..8].copy_from_slice(&self.timestamp.unwrap_or(-1).to_le_bytes());
        head[8..12].copy_from_slice(&length_of(self.key));
        head[12..].copy_from_slice(&length_of(self.value));
        write(&head);
        for piece in [self.key.unwrap_or_default(), self.value.unwrap_or_default(), self.headers.0] {
            if !piece.is_empty() {
                write(piece);
            }
        }
    }

    pub fn to_stored(self) -> Box<[u8]> {
        let mut stored = Vec::new();
        self.store(|piece| stored.extend_from_slice(piece));
        stored.into()
    }

    /// Reads what [`store`](Self::store) wrote.
    pub fn load(mut stored: &'a [u8]) -> Self {
        let timestamp = Some(i64::from_le_bytes(take(&mut stored))).filter(|&time| time != -1);
        let lengths = [take(&mut stored), take(&mut stored)];
        let [key, value] = lengths.map(|length| take_piece(&mut stored, length));
        Self { timestamp, key, value, headers: Headers(stored) }
    }
}

/// A record's headers in order, each a name and a value. A name may come more than once.
///
/// In a tuple they are a map, whose values are text where they are UTF-8 and bytes otherwise.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Headers<'a>(&'a [u8]);

impl<'a> Headers<'a> {
    /// The last value with this name.
    pub fn get(self, name: &str) -> Option<&'a [u8]> {
        self.iter().filter(|&(known, _)| known == name).last()?.1
    }

    /// Each name and value.
    pub fn iter(self) -> impl Iterator<Item = (&'a str, Option<&'a [u8]>)> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let lengths = (!rest.is_empty()).then(|| [take(&mut rest), take(&mut rest)])?;
            let [name, value] = lengths.map(|length| take_piece(&mut rest, length));
            Some((str::from_utf8(name?).ok()?, value))
        })
    }
}

impl Serialize for Headers<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(name, value)| (name, text_if_possible(value))))
    }
}

/// Room in which headers are put together.
#[derive(Default)]
pub(crate) struct HeaderBuffer(Vec<u8>);

impl HeaderBuffer {
    #[inline]
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn push(&mut self, name: &str, value: Option<&[u8]>) {
        let name = name.as_bytes();
        for piece in [&length_of(Some(name)), &length_of(value), name, value.unwrap_or_default()] {
            self.0.extend_from_slice(piece);
        }
    }

    #[inline]
    pub fn headers(&self) -> Headers<'_> {
        Headers(&self.0)
    }
}

pub(crate) fn text_if_possible(bytes: Option<&[u8]>) -> Value<'_> {
    bytes.map_or(Value::Null, |bytes| str::from_utf8(bytes).map_or(Value::Bytes(bytes), Value::Text))
}

#[inline]
fn length_of(piece: Option<&[u8]>) -> [u8; 4] {
    piece.map_or(ABSENT, |piece| piece.len() as u32).to_le_bytes()
}

fn take<const N: usize>(bytes: &mut &[u8]) -> [u8; N] {
    let (&first, rest) = bytes.split_first_chunk().expect("this module wrote the bytes");
    *bytes = rest;
    first
}

fn take_piece<'a>(bytes: &mut &'a [u8], length: [u8; 4]) -> Option<&'a [u8]> {
    let length = Some(u32::from_le_bytes(length)).filter(|&length| length != ABSENT)?;
    bytes.split_off(..length as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn absent_and_empty_pieces_stay_apart() {
        let headers = [("a", Some(&b"1"[..])), ("", None), ("a", Some(b""))];
        let mut buffer = HeaderBuffer::default();
        headers.iter().for_each(|&(name, value)| buffer.push(name, value));
        let pieces = [None, Some(&b""[..]), Some(b"\xff")];
        for (key, value) in pieces.into_iter().flat_map(|key| pieces.map(|value| (key, value))) {
            let content = Content { timestamp: key.map(|_| 0), key, value, headers: buffer.headers() };
            assert_eq!(Content::load(&content.to_stored()), content);
        }
        assert_eq!(Vec::from_iter(buffer.headers().iter()), headers);
        assert_eq!(buffer.headers().get("a"), Some(&b""[..]));
    }
}
