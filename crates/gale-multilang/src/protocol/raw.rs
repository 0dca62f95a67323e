//! A value as a child wrote it, which is decoded only when and where it is needed.

use std::borrow::Cow;
use std::fmt::{self, Display};

use anyhow::{Context, Result, bail};
use gale_model::value::{Row, RowWriter, Value, ValueError, Values};
use serde::ser::{self, SerializeMap, SerializeSeq};
use serde::{Serialize, Serializer};

use super::{Codec, json, msgpack};

const QUOTED_BYTES: usize = 300;

#[derive(Clone, Copy)]
pub struct Raw<'a> {
    pub codec: Codec,
    pub bytes: &'a [u8],
}

pub enum Shape<'a> {
    Scalar(Value<'a>),
    Unescaped(String),
    List,
    Map,
}

impl<'a> Shape<'a> {
    #[inline]
    pub fn of_text(bytes: &'a [u8]) -> Self {
        match str::from_utf8(bytes) {
            Ok(text) => Self::Scalar(Value::Text(text)),
            Err(_) => Self::Unescaped(replace_surrogates(bytes)),
        }
    }
}

/// Puts one replacement character for each half of a surrogate pair, as JavaScript's `slice` leaves them, and for
/// anything else that is not UTF-8.
pub fn replace_surrogates(bytes: &[u8]) -> String {
    let (mut text, mut rest) = (String::with_capacity(bytes.len()), bytes);
    while let Some(at) = rest.windows(3).position(|three| matches!(three, [0xED, 0xA0..=0xBF, 0x80..=0xBF])) {
        text.extend([&*String::from_utf8_lossy(&rest[..at]), "\u{FFFD}"]);
        rest = &rest[at + 3..];
    }
    text + &String::from_utf8_lossy(rest)
}

impl<'a> Raw<'a> {
    #[inline]
    fn shape(self) -> Result<Shape<'a>> {
        match self.codec {
            Codec::Json => json::shape(self.bytes),
            Codec::MessagePack => msgpack::shape(self.bytes),
        }
    }

    /// The value, unless it is a list, a map or text with escapes.
    pub fn scalar(self) -> Option<Value<'a>> {
        if let Ok(Shape::Scalar(value)) = self.shape() { Some(value) } else { None }
    }

    /// The bytes of text that needs no escapes, such as a key or a command.
    #[inline]
    pub fn word(self) -> Option<&'a [u8]> {
        match self.codec {
            Codec::Json => json::word(self.bytes),
            Codec::MessagePack => msgpack::word(self.bytes),
        }
    }

    pub fn is_null(self) -> bool {
        matches!((self.codec, self.bytes), (Codec::Json, b"null") | (Codec::MessagePack, [0xc0]))
    }

    pub fn is_list(self) -> bool {
        matches!(self.shape(), Ok(Shape::List))
    }

    pub fn is_map(self) -> bool {
        matches!(self.shape(), Ok(Shape::Map))
    }

    pub fn text(self) -> Result<Cow<'a, str>> {
        match self.shape()? {
            Shape::Scalar(Value::Text(text)) => Ok(text.into()),
            Shape::Unescaped(text) => Ok(text.into()),
            _ => bail!("{self} is not text"),
        }
    }

    /// Text for people to read, whatever the value is.
    pub fn readable(self) -> Cow<'a, str> {
        self.text().unwrap_or_else(|_| String::from_utf8_lossy(self.bytes))
    }

    /// Visits the items of a list, or the keys and values of a map in turn, up to the first error.
    pub fn each<E>(
        self,
        mut visit: impl FnMut(Self) -> Result<(), E>,
        malformed: impl FnOnce(anyhow::Error) -> E,
    ) -> Result<(), E> {
        let mut outcome = Ok(());
        let visit = |bytes| {
            if outcome.is_ok() {
                outcome = visit(Self { bytes, ..self });
            }
        };
        match self.codec {
            Codec::Json => json::each(self.bytes, visit),
            Codec::MessagePack => msgpack::each(self.bytes, visit),
        }
        .map_err(malformed)?;
        outcome
    }

    /// Visits the entries of a map whose keys are words.
    pub fn each_entry(self, mut visit: impl FnMut(&[u8], Self)) -> Result<()> {
        let mut waiting_key = None;
        let pair_up = |item: Self| {
            match waiting_key.take() {
                Some(key) => visit(key, item),
                None => waiting_key = Some(item.word().context("a key is not text")?),
            }
            Ok(())
        };
        self.each(pair_up, |error| error)
    }
}

impl Serialize for Raw<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.shape().map_err(ser::Error::custom)? {
            Shape::Scalar(value) => value.serialize(serializer),
            Shape::Unescaped(text) => serializer.serialize_str(&text),
            Shape::List => {
                let mut list = serializer.serialize_seq(None)?;
                self.each(|item| list.serialize_element(&item), ser::Error::custom)?;
                list.end()
            }
            Shape::Map => {
                let (mut map, mut is_key) = (serializer.serialize_map(None)?, false);
                let add = |item| {
                    is_key = !is_key;
                    if is_key { map.serialize_key(&item) } else { map.serialize_value(&item) }
                };
                self.each(add, ser::Error::custom)?;
                map.end()
            }
        }
    }
}

/// A list is emitted straight from the child's bytes.
impl Values for Raw<'_> {
    fn to_row<'a>(&'a self, scratch: &'a mut Vec<u8>) -> Result<Row<'a>, ValueError> {
        let mut row = Some(RowWriter::new(scratch));
        let push = |item| {
            row = row.take().map(|row| row.push(&item)).transpose()?;
            Ok(())
        };
        self.each(push, ser::Error::custom)?;
        row.expect("only an error takes the row").finish()
    }
}

/// Its first bytes, in quotes.
impl Display for Raw<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (shown, rest) = self.bytes.split_at(self.bytes.len().min(QUOTED_BYTES));
        let more = if rest.is_empty() { "" } else { "..." };
        match self.codec {
            Codec::Json => write!(f, "`{}{more}`", String::from_utf8_lossy(shown).trim()),
            Codec::MessagePack => write!(f, "`{}{more}`", shown.escape_ascii()),
        }
    }
}
