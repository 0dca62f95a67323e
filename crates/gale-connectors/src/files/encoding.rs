//! From a line's bytes to its value.

use anyhow::{Context, Result, ensure};
use gale_model::value::Value;
use serde::{Deserialize, Serialize};

/// Longer lines are bad records.
pub(super) const MAX_LINE_BYTES: usize = 16 << 20;

/// How a file's bytes are read. A byte order mark of UTF-8 or UTF-16 is followed, unless this is `Bytes`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Encoding {
    /// A line that is not UTF-8 is a bad record.
    #[default]
    Utf8,
    /// What is not UTF-8 becomes U+FFFD.
    Utf8Lossy,
    /// ISO 8859-1.
    Latin1,
    /// Lines are emitted as bytes.
    Bytes,
}

/// What a file's byte order mark says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Units {
    #[default]
    Unmarked,
    Utf8,
    Utf16Le,
    Utf16Be,
}

impl Units {
    /// The units of a file that starts so, and the length of its mark. Zeros between ASCII show UTF-16 too.
    pub fn of(start: &[u8]) -> (Self, usize) {
        let is_typed = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
        match start {
            [0xEF, 0xBB, 0xBF, ..] => (Self::Utf8, 3),
            [0xFF, 0xFE, ..] => (Self::Utf16Le, 2),
            [0xFE, 0xFF, ..] => (Self::Utf16Be, 2),
            [a, 0, b, 0, ..] if is_typed(a) && is_typed(b) => (Self::Utf16Le, 0),
            [0, a, 0, b, ..] if is_typed(a) && is_typed(b) => (Self::Utf16Be, 0),
            _ => (Self::Unmarked, 0),
        }
    }

    /// An ASCII character in UTF-16, if these are its units.
    #[inline]
    fn wide(self, character: u8) -> Option<[u8; 2]> {
        match self {
            Self::Unmarked | Self::Utf8 => None,
            Self::Utf16Le => Some([character, 0]),
            Self::Utf16Be => Some([0, character]),
        }
    }

    /// Where the first line feed ends.
    #[inline]
    pub fn first_end(self, bytes: &[u8]) -> Option<usize> {
        match self.wide(b'\n') {
            None => memchr::memchr(b'\n', bytes).map(|at| at + 1),
            Some(feed) => bytes.as_chunks().0.iter().position(|unit| *unit == feed).map(|at| 2 * at + 2),
        }
    }

    /// Where the last line feed ends.
    pub fn last_end(self, bytes: &[u8]) -> Option<usize> {
        match self.wide(b'\n') {
            None => memchr::memrchr(b'\n', bytes).map(|at| at + 1),
            Some(feed) => bytes.as_chunks().0.iter().rposition(|unit| *unit == feed).map(|at| 2 * at + 2),
        }
    }

    /// Whether a trimmed line has a carriage return in it.
    pub fn has_return(self, line: &[u8]) -> bool {
        match self.wide(b'\r') {
            None => memchr::memchr(b'\r', line).is_some(),
            Some(unit) => line.as_chunks().0.contains(&unit),
        }
    }

    /// A line without its LF or CRLF.
    #[inline]
    pub fn trim(self, line: &[u8]) -> &[u8] {
        [b'\n', b'\r'].into_iter().fold(line, |line, end| match self.wide(end) {
            None => line.strip_suffix(&[end]).unwrap_or(line),
            Some(end) => line.strip_suffix(&end).unwrap_or(line),
        })
    }

    /// A line as a value, which borrows from `scratch` if it had to be converted.
    #[inline]
    pub fn decode<'a>(
        self,
        line: &'a [u8],
        encoding: Encoding,
        scratch: &'a mut String,
    ) -> Result<Value<'a>> {
        ensure!(line.len() <= MAX_LINE_BYTES, "the line is longer than 16 MiB");
        let unit = match (self, encoding) {
            (_, Encoding::Bytes) => return Ok(Value::Bytes(line)),
            (Self::Utf16Le, _) => u16::from_le_bytes,
            (Self::Utf16Be, _) => u16::from_be_bytes,
            (Self::Unmarked, Encoding::Latin1) => {
                scratch.clear();
                scratch.extend(line.iter().copied().map(char::from));
                return Ok(Value::Text(scratch));
            }
            _ => match str::from_utf8(line) {
                Err(_) if encoding == Encoding::Utf8Lossy => {
                    *scratch = String::from_utf8_lossy(line).into_owned();
                    return Ok(without_mark(scratch));
                }
                text => {
                    let advice = "the line is not UTF-8; set `encoding` to latin1, utf8_lossy or bytes";
                    return text.ok().map(without_mark).context(advice);
                }
            },
        };
        let (units, half) = line.as_chunks();
        let characters = char::decode_utf16(units.iter().copied().map(unit)).map(Result::ok);
        let replacement = (encoding == Encoding::Utf8Lossy).then_some(char::REPLACEMENT_CHARACTER);
        scratch.clear();
        for character in characters.chain(half.iter().map(|_| None)) {
            scratch.push(character.or(replacement).context("the line is not UTF-16, as its file says")?);
        }
        Ok(without_mark(scratch))
    }
}

/// Files that were joined keep each one's byte order mark.
#[inline]
fn without_mark(line: &str) -> Value<'_> {
    Value::Text(line.strip_prefix('\u{FEFF}').unwrap_or(line))
}
