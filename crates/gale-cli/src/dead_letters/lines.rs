//! A dead letter as a line of output.

use gale_engine::dead_letters::{DeadLetter, Kind};
use gale_model::value::Value;
use serde::{Serialize, Serializer};

/// The fields in which Gale's spouts put what they have read.
const RAW_FIELDS: [&str; 2] = ["line", "value"];

#[derive(Serialize)]
struct Whole<'a> {
    time: String,
    kind: &'a str,
    component: &'a str,
    error: &'a str,
    source: Option<&'a str>,
    offset: Option<u64>,
    record: Fields<'a>,
}

/// A JSON object with the cause, the position and the record.
pub fn whole(kind: Kind, letter: &DeadLetter) -> Vec<u8> {
    to_json(&Whole {
        time: jiff::Timestamp::from_millisecond(letter.unix_ms).unwrap_or_default().to_string(),
        kind: kind.name(),
        component: &letter.component,
        error: &letter.error,
        source: letter.origin.as_ref().map(|origin| &*origin.source),
        offset: letter.origin.as_ref().map(|origin| origin.offset),
        record: Fields(letter),
    })
}

/// What the spout read, with spaces for line breaks, or else a JSON object of the fields.
pub fn record(letter: &DeadLetter) -> Vec<u8> {
    let on_one_line = |raw: &[u8]| raw.iter().map(|&byte| if byte == b'\n' { b' ' } else { byte }).collect();
    raw(letter).map_or_else(|| to_json(&Fields(letter)), on_one_line)
}

/// What the spout read, if the letter has that.
pub fn raw(letter: &DeadLetter) -> Option<&[u8]> {
    let mut fields = letter.fields.iter().zip(letter.values.as_row());
    match fields.find(|(name, _)| letter.is_raw && RAW_FIELDS.contains(&name.as_str()))? {
        (_, Value::Text(text)) => Some(text.as_bytes()),
        (_, Value::Bytes(bytes)) => Some(bytes),
        _ => None,
    }
}

fn to_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("every key is text")
}

struct Fields<'a>(&'a DeadLetter);

impl Serialize for Fields<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.fields.iter().zip(self.0.values.as_row().map(AsJson)))
    }
}

/// Writes as text what JSON has no form for: a key that is not text, and a number that is not finite.
struct AsJson<'a>(Value<'a>);

impl Serialize for AsJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let name = |key: Value| key.read().unwrap_or_else(|_| format!("{key:?}"));
        match self.0 {
            Value::Float(number) if !number.is_finite() => serializer.collect_str(&number),
            Value::List(items) => serializer.collect_seq(items.map(AsJson)),
            Value::Map(entries) => {
                serializer.collect_map(entries.pairs().map(|(key, value)| (name(key), AsJson(value))))
            }
            other => other.serialize(serializer),
        }
    }
}
