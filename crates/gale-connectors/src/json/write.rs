//! The bolt that makes a JSON object of some fields.

use anyhow::{Context as _, Result};
use gale_engine::{Bolt, Collector, Context, Streams, Tuple};
use gale_kit::{check_distinct, input_fields};
use gale_model::value::{Row, Value};
use serde::ser::Error as _;
use serde::{Deserialize, Serialize, Serializer};

use super::Rejects;

/// What a [`JsonWriteBolt`] puts into each object.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JsonWrite {
    /// The input fields that become its keys, in order. Unset, all of them.
    pub fields: Option<Vec<String>>,
    /// The field in which the text is emitted.
    pub output_field: String,
    /// Input fields to emit before that.
    pub keep: Vec<String>,
}

impl Default for JsonWrite {
    fn default() -> Self {
        Self { fields: None, output_field: "value".to_owned(), keep: Vec::new() }
    }
}

impl JsonWrite {
    /// Refuses options that make no sense.
    pub fn check(&self) -> Result<()> {
        check_distinct("`fields`", self.fields.iter().flatten())?;
        check_distinct("`keep` and `output_field`", self.keep.iter().chain([&self.output_field]))
    }

    /// A bolt with these options.
    pub fn bolt(&self) -> JsonWriteBolt {
        JsonWriteBolt { options: self.clone(), ..JsonWriteBolt::default() }
    }
}

/// Emits each tuple as the text of a JSON object.
#[derive(Default)]
pub struct JsonWriteBolt {
    options: JsonWrite,
    object: ObjectWriter,
    text: Vec<u8>,
    scratch: Vec<u8>,
    rejects: Rejects,
}

impl Bolt for JsonWriteBolt {
    fn declare(&self, streams: &mut Streams) {
        streams.reads(self.options.fields.iter().flatten().chain(&self.options.keep));
        Rejects::declare(streams.declare(self.options.keep.iter().chain([&self.options.output_field])));
    }

    fn prepare(&mut self, context: &Context, _: &mut Collector) -> Result<()> {
        self.options.check()?;
        let fields = self.options.fields.clone().map_or_else(|| input_fields(context), Ok)?;
        context.wiring().require(&[&fields[..], &self.options.keep].concat())?;
        (self.object, self.rejects) = (ObjectWriter::new(&fields), Rejects::new(context));
        Ok(())
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        if !input.is_tick() {
            match self.write(input) {
                Ok(row) => out.emit(row),
                Err(error) => self.rejects.take(Value::List(input.values()), error, out)?,
            }
        }
        Ok(())
    }
}

impl JsonWriteBolt {
    fn write(&mut self, input: &Tuple) -> Result<Row<'_>> {
        self.text.clear();
        // The fields were checked at the start.
        let values = self.object.keys.iter().map(|(field, _)| input.value(field).unwrap_or(Value::Null));
        self.object.write(values, &mut self.text)?;
        let row = input.select(&self.options.keep, &mut self.scratch)?;
        Ok(row.push(str::from_utf8(&self.text)?)?.finish()?)
    }
}

/// Writes objects that all have the same keys.
#[derive(Default)]
pub struct ObjectWriter {
    /// Each with the text that comes before its value.
    keys: Vec<(String, String)>,
}

impl ObjectWriter {
    pub fn new(fields: &[String]) -> Self {
        let key = |(index, field): (usize, &String)| {
            let comma = if index == 0 { "" } else { "," };
            (field.clone(), format!("{comma}{}:", serde_json::Value::from(field.as_str())))
        };
        Self { keys: fields.iter().enumerate().map(key).collect() }
    }

    #[inline]
    pub fn write<'a>(&self, values: impl Iterator<Item = Value<'a>>, out: &mut Vec<u8>) -> Result<()> {
        out.push(b'{');
        for ((field, key), value) in self.keys.iter().zip(values) {
            out.extend_from_slice(key.as_bytes());
            match value {
                Value::Text(text) if !needs_escapes(text) => {
                    [b"\"", text.as_bytes(), b"\""].into_iter().for_each(|part| out.extend_from_slice(part));
                }
                _ => serde_json::to_writer(&mut *out, &Exact(value))
                    .with_context(|| format!("cannot write field `{field}` as JSON"))?,
            }
        }
        out.push(b'}');
        Ok(())
    }
}

/// Without an early exit the compiler tests many bytes at once, where serde_json looks each one up.
#[inline]
fn needs_escapes(text: &str) -> bool {
    text.bytes().fold(false, |found, byte| found | (byte < b' ') | (byte == b'"') | (byte == b'\\'))
}

/// A value that is refused where JSON would change it.
struct Exact<'a>(Value<'a>);

impl Serialize for Exact<'_> {
    #[inline]
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Float(number) if !number.is_finite() => Err(S::Error::custom(format!("it has {number}"))),
            Value::Bytes(bytes) => match str::from_utf8(bytes) {
                Ok(text) => out.serialize_str(text),
                Err(_) => Err(S::Error::custom("it has bytes that are not UTF-8")),
            },
            Value::List(items) => out.collect_seq(items.map(Exact)),
            Value::Map(entries) => {
                out.collect_map(entries.pairs().map(|(key, value)| (Exact(key), Exact(value))))
            }
            plain => plain.serialize(out),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_escaped_as_serde_json_does() {
        let writer = ObjectWriter::new(&["a".to_owned()]);
        for special in ('\0'..='\u{100}').chain(['\u{2028}', '\u{1F32C}']) {
            for before in [0, 15, 70] {
                let (text, mut out) = (format!("{}{special}y", "x".repeat(before)), Vec::new());
                writer.write([Value::Text(&text)].into_iter(), &mut out).unwrap();
                assert_eq!(out, serde_json::json!({"a": text}).to_string().as_bytes());
            }
        }
    }
}
