//! Storm's encoding: a JSON value, and then a line that says `end`.
//!
//! Messages are taken apart here. serde_json would round long integers and the last digit of some floats, and
//! its raw values cost a tenth of what Python spends on a message.

use std::fmt;

use anyhow::{Context, Result, anyhow, bail, ensure};
use gale_model::value::Value;
use serde::Serialize;
use serde::de::{Deserializer, Visitor};

use super::Scan;
use super::raw::{Shape, replace_surrogates};

const END: &[u8] = b"\nend\n";

pub fn write(message: &(impl Serialize + ?Sized), out: &mut Vec<u8>) -> Result<()> {
    serde_json::to_writer(&mut *out, message)?;
    out.extend_from_slice(END);
    Ok(())
}

pub fn write_command(command: &str, id: Option<&[u8]>, out: &mut Vec<u8>) {
    for part in [br#"{"command":""#, command.as_bytes(), br#"","id":"#, id.unwrap_or(br#""""#), b"}", END] {
        out.extend_from_slice(part);
    }
}

pub fn split<'a>(bytes: &'a [u8], scan: &mut Scan) -> Result<Option<&'a [u8]>> {
    // Stray output has no `end`, so waiting for one would take it for a hang.
    ensure!(bytes.trim_ascii_start().first().is_none_or(|&first| first == b'{'), "it is not a JSON object");
    let from = scan.position;
    for newline in memchr::memchr_iter(b'\n', &bytes[from..]).map(|offset| from + offset) {
        let line = bytes[..newline].strip_suffix(b"\r").unwrap_or(&bytes[..newline]);
        if let Some(body) = line.strip_suffix(b"\nend") {
            scan.position = newline + 1;
            return Ok(Some(body.trim_ascii()));
        }
    }
    scan.position = bytes.len();
    Ok(None)
}

/// The bytes between a string's quotes.
#[inline]
pub fn word(bytes: &[u8]) -> Option<&[u8]> {
    bytes.strip_prefix(b"\"")?.strip_suffix(b"\"")
}

#[inline]
pub fn shape(bytes: &[u8]) -> Result<Shape<'_>> {
    Ok(Shape::Scalar(match bytes {
        [b'[', ..] => return Ok(Shape::List),
        [b'{', ..] => return Ok(Shape::Map),
        [b'"', text @ .., b'"'] if !text.contains(&b'\\') => return Ok(Shape::of_text(text)),
        [b'"', ..] => return Ok(Shape::Unescaped(unescape(bytes)?)),
        b"null" => Value::Null,
        b"true" => Value::Bool(true),
        b"false" => Value::Bool(false),
        _ => number(str::from_utf8(bytes)?)?,
    }))
}

fn unescape(quoted: &[u8]) -> Result<String> {
    struct Lossy;

    impl Visitor<'_> for Lossy {
        type Value = String;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("a string")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
            Ok(replace_surrogates(bytes))
        }
    }

    // Only when it is asked for bytes does serde_json accept half a surrogate pair.
    Ok(serde_json::Deserializer::from_slice(quoted).deserialize_bytes(Lossy)?)
}

/// Python also writes `NaN` and `Infinity`.
fn number(text: &str) -> Result<Value<'static>> {
    if !text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit()) {
        return text.parse().map(Value::Float).ok().with_context(|| format!("`{text:.40}` is not a value"));
    }
    let integer = text.parse().map(Value::Integer).or_else(|_| text.parse().map(Value::BigInteger));
    integer.ok().with_context(|| format!("the integer {text:.40} does not fit in 64 bits"))
}

/// Visits what a list or map holds. Each item's own syntax is checked when it is read.
#[inline]
pub fn each<'a>(bytes: &'a [u8], mut visit: impl FnMut(&'a [u8])) -> Result<()> {
    let (mut rest, separators) = match bytes {
        [b'[', items @ .., b']'] => (items.trim_ascii(), [b',', b',']),
        [b'{', entries @ .., b'}'] => (entries.trim_ascii(), [b':', b',']),
        _ => bail!("a list or map is not closed"),
    };
    let mut count = 0;
    while !rest.is_empty() {
        if count > 0 {
            let after = rest.strip_prefix(&[separators[(count - 1) % 2]]).ok_or_else(|| malformed(rest))?;
            rest = after.trim_ascii_start();
        }
        let (item, after) = rest.split_at(value_length(rest).ok_or_else(|| malformed(rest))?);
        visit(item);
        (rest, count) = (after.trim_ascii_start(), count + 1);
    }
    ensure!(separators[0] == b',' || count % 2 == 0, "a map has a key without a value");
    Ok(())
}

#[cold]
fn malformed(rest: &[u8]) -> anyhow::Error {
    anyhow!("the JSON is malformed at `{}`", String::from_utf8_lossy(&rest[..rest.len().min(40)]))
}

#[inline]
fn value_length(bytes: &[u8]) -> Option<usize> {
    match bytes.first()? {
        b'"' => string_end(bytes, 1),
        b'[' | b'{' => container_length(bytes),
        _ => {
            let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'+' | b'.');
            Some(bytes.iter().take_while(is_part).count()).filter(|&length| length > 0)
        }
    }
}

/// The position after the quote that closes the string in which `position` lies.
#[inline]
fn string_end(bytes: &[u8], mut position: usize) -> Option<usize> {
    loop {
        position += memchr::memchr2(b'"', b'\\', bytes.get(position..)?)? + 1;
        if bytes[position - 1] == b'"' {
            return Some(position);
        }
        position += 1;
    }
}

fn container_length(bytes: &[u8]) -> Option<usize> {
    let (mut position, mut depth) = (1, 1_usize);
    while depth > 0 {
        position += 1;
        match bytes.get(position - 1)? {
            b'"' => position = string_end(bytes, position)?,
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth -= 1,
            _ => {}
        }
    }
    Some(position)
}
