//! A value as the text that a store keeps.

use std::io::Write;

use anyhow::{Result, bail};
use gale_model::value::Value;

/// Appends text and bytes as they are, numbers in decimal, and lists and maps as JSON. Null is an error.
#[inline]
pub fn write_text(value: Value, out: &mut Vec<u8>) -> Result<()> {
    match value {
        Value::Null => bail!("it is null"),
        Value::Text(text) => out.extend_from_slice(text.as_bytes()),
        Value::Bytes(bytes) => out.extend_from_slice(bytes),
        // JSON has no infinity, and would give a whole number a fraction.
        Value::Float(number) => write!(out, "{number}")?,
        Value::Integer(number) => serde_json::to_writer(out, &number)?,
        other => serde_json::to_writer(out, &other)?,
    }
    Ok(())
}
