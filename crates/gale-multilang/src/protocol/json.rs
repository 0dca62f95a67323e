//! Storm's encoding: a JSON value, and then a line that says `end`.

use std::fmt;

use anyhow::{Context, Result, ensure};
use gale_model::value::Value;
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserializer, Serialize};
use serde_json::value::RawValue;

use super::Scan;
use super::raw::Shape;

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

/// Numbers are parsed here, because serde_json rounds long integers and the last digit of some floats.
pub fn shape(bytes: &[u8]) -> Result<Shape<'_>> {
    Ok(Shape::Scalar(match bytes {
        [b'[', ..] => return Ok(Shape::List),
        [b'{', ..] => return Ok(Shape::Map),
        [b'"', text @ .., b'"'] if !text.contains(&b'\\') => Value::Text(str::from_utf8(text)?),
        [b'"', ..] => return Ok(Shape::Unescaped(serde_json::from_slice(bytes)?)),
        b"null" => Value::Null,
        b"true" => Value::Bool(true),
        b"false" => Value::Bool(false),
        _ => number(str::from_utf8(bytes)?)?,
    }))
}

fn number(text: &str) -> Result<Value<'static>> {
    if text.contains(['.', 'e', 'E']) {
        return Ok(Value::Float(text.parse()?));
    }
    let integer = text.parse().map(Value::Integer).or_else(|_| text.parse().map(Value::BigInteger));
    integer.ok().with_context(|| format!("the integer {text:.40} does not fit in 64 bits"))
}

/// Checks the syntax of a list or map, and visits what it holds.
pub fn each<'a>(bytes: &'a [u8], visit: impl FnMut(&'a [u8])) -> Result<()> {
    let mut parser = serde_json::Deserializer::from_str(str::from_utf8(bytes)?);
    parser.deserialize_any(Contents(visit))?;
    Ok(parser.end()?)
}

struct Contents<F>(F);

impl<'a, F: FnMut(&'a [u8])> Visitor<'a> for Contents<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list or map")
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element::<&RawValue>()? {
            self.0(item.get().as_bytes());
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut entries: A) -> Result<(), A::Error> {
        while let Some((key, value)) = entries.next_entry::<&RawValue, &RawValue>()? {
            self.0(key.get().as_bytes());
            self.0(value.get().as_bytes());
        }
        Ok(())
    }
}
