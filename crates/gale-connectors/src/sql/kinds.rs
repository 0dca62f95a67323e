//! Tuple values as the text that a column's type reads, and back. No I/O.

use std::io::Write;

use anyhow::{Context as _, Result, ensure};
use gale_kit::write_text;
use gale_model::time::TimeReader;
use gale_model::value::Value;
use jiff::Timestamp;
use jiff::tz::Offset;
use serde::{Serialize, Serializer};

/// What Gale must know of a column's type. The server parses the text, so most types are `Other`.
#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Integer,
    /// MySQL's `BIT`, which takes text for its bytes and so is bound as a number.
    Bit,
    Float,
    Bool,
    Timestamp(Precision),
    Time(Precision),
    Date,
    Json,
    Uuid,
    /// A `CHAR` or `VARCHAR` column of MySQL.
    Text,
    /// Bytes, sent as they are.
    Binary,
    /// Bytes, sent in PostgreSQL's hexadecimal form.
    Bytea,
    Array(Box<Kind>),
    /// A parameter of a MySQL statement, whose type the server does not tell.
    Unknown,
    Other,
}

/// How much of a second a column keeps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Precision {
    digits: usize,
    /// Whether it is in an upsert's key, where times that are cut short would share a row.
    pub is_key: bool,
}

impl Precision {
    /// Neither server keeps more than microseconds.
    pub fn of(digits: Option<usize>) -> Self {
        Self { digits: digits.unwrap_or(6), is_key: false }
    }

    /// Cuts short the time that starts at `start`. The server would round it, perhaps into the next day.
    fn cut(self, out: &mut [u8], start: usize) -> Result<()> {
        let is_point = |it: &[u8]| matches!(it, [b':', _, _, b'.']);
        let Some(first) = out[start..].windows(4).position(is_point).map(|at| start + at + 4) else {
            return Ok(());
        };
        let end = first + out[first..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let surplus = &mut out[end.min(first + self.digits)..end];
        let is_exact = surplus.iter().all(|&digit| digit == b'0');
        ensure!(
            is_exact || !self.is_key,
            "the key keeps {} digits of a second, and this time has more",
            self.digits
        );
        surplus.fill(b'0');
        Ok(())
    }
}

impl Kind {
    /// Appends a value that is not null. A time is cut to the column's precision. Anything else that the server would
    /// round or cut without a word is refused.
    pub fn write(&self, value: Value, times: &TimeReader, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        match (self, value) {
            (Self::Integer | Self::Bit | Self::Unknown, Value::Bool(flag)) => out.push(b'0' + u8::from(flag)),
            (Self::Integer | Self::Bit, Value::Float(_) | Value::Text(_) | Value::Bytes(_)) => {
                write_text(value, out)?;
                let number =
                    str::from_utf8(&out[start..]).ok().and_then(|text| text.trim().parse::<i128>().ok());
                out.truncate(start);
                write!(out, "{}", number.context("it is not a whole number")?)?;
            }
            (Self::Timestamp(_) | Self::Date, value) if self.is_for_reader(value, times) => {
                let time = times.timestamp(value).with_context(|| format!("{value:?} is no time"))?;
                // Both servers would refuse or ignore an offset in a column without a time zone.
                let utc = Offset::UTC.to_datetime(time);
                match self {
                    Self::Date => write!(out, "{}", times.zone().to_datetime(time).date())?,
                    _ => write!(out, "{} {}", utc.date(), utc.time())?,
                }
            }
            (Self::Uuid, Value::Bytes(bytes)) if bytes.len() == 16 => write_hex(bytes, out),
            (Self::Binary | Self::Unknown, value) => write_text(value, out)?,
            (Self::Bytea, value) => {
                write_text(value, out)?;
                let bytes = out.split_off(start);
                out.extend_from_slice(b"\\x");
                write_hex(&bytes, out);
            }
            (Self::Array(element), Value::List(items)) => {
                out.push(b'{');
                for (index, item) in items.enumerate() {
                    out.extend((index > 0).then_some(b','));
                    match item {
                        Value::Null => out.extend_from_slice(b"NULL"),
                        Value::List(_) if **element != Self::Json => self.write(item, times, out)?,
                        _ => element.write_element(item, times, out)?,
                    }
                }
                out.push(b'}');
            }
            (_, Value::Bytes(bytes)) => {
                out.extend_from_slice(str::from_utf8(bytes).context("its bytes are not UTF-8")?.as_bytes());
            }
            (_, value) => write_text(value, out)?,
        }
        match self {
            Self::Timestamp(precision) | Self::Time(precision) => precision.cut(out, start),
            Self::Date => Precision::of(Some(0)).cut(out, start),
            _ => Ok(()),
        }
    }

    /// Other text, such as a time without a zone or `infinity`, is for the server to read.
    fn is_for_reader(&self, value: Value, times: &TimeReader) -> bool {
        match value {
            Value::Text(_) | Value::Bytes(_) if !times.has_text_options() => {
                matches!(self, Self::Timestamp(_)) && times.timestamp(value).is_ok()
            }
            _ => true,
        }
    }

    fn write_element(&self, value: Value, times: &TimeReader, out: &mut Vec<u8>) -> Result<()> {
        let mut plain = Vec::new();
        self.write(value, times, &mut plain)?;
        out.push(b'"');
        for byte in plain {
            out.extend(matches!(byte, b'"' | b'\\').then_some(b'\\'));
            out.push(byte);
        }
        out.push(b'"');
        Ok(())
    }

    /// A column of a result, which the query has turned into text unless it is bytes.
    pub fn read(&self, column: Option<&[u8]>) -> Found {
        let Some(bytes) = column else { return Found::NULL };
        let (Ok(text), false) = (str::from_utf8(bytes), matches!(self, Self::Binary | Self::Bytea)) else {
            return Found::Bytes(bytes.to_vec());
        };
        let typed = match self {
            Self::Float => text.parse().ok().map(Found::Float),
            Self::Integer | Self::Bit | Self::Bool | Self::Json | Self::Array(_) => {
                serde_json::from_str(text).ok().map(Found::Json)
            }
            Self::Timestamp(_) => {
                let time = text.parse::<Timestamp>().or_else(|_| format!("{text}Z").parse());
                time.ok().map(|time| Found::Json(time.to_string().into()))
            }
            _ => None,
        };
        typed.unwrap_or_else(|| Found::Json(text.into()))
    }
}

fn write_hex(bytes: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + 2 * bytes.len(), 0);
    hex::encode_to_slice(bytes, &mut out[start..]).expect("each byte has room for two digits");
}

/// A row that a lookup found: the index of the input row that it matches, and its values.
pub type Match = (usize, Vec<Found>);

/// The values of a lookup's result row. They start at column 1, after the input row's index.
pub fn read_columns<'a>(
    kinds: &[Kind],
    get: impl Fn(usize) -> sqlx::Result<Option<&'a [u8]>>,
) -> sqlx::Result<Vec<Found>> {
    kinds.iter().zip(1..).map(|(kind, column)| Ok(kind.read(get(column)?))).collect()
}

/// A value that a query found.
#[derive(Clone)]
pub enum Found {
    Json(serde_json::Value),
    Float(f64),
    Bytes(Vec<u8>),
}

impl Found {
    pub const NULL: Self = Self::Json(serde_json::Value::Null);
}

impl Serialize for Found {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Json(value) => value.serialize(serializer),
            Self::Float(number) => serializer.serialize_f64(*number),
            Self::Bytes(bytes) => serializer.serialize_bytes(bytes),
        }
    }
}
