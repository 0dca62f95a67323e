//! Turns tuples into records.

use anyhow::{Context as _, Result, bail, ensure};
use gale_engine::{Field, Tuple, Wiring};
use gale_kit::write_text;
use gale_model::graph::Input;
use gale_model::value::Value;

use super::KafkaBoltOptions;
use crate::record::{Content, HeaderBuffer};

pub struct Mapping {
    options: KafkaBoltOptions,
    /// Room for a key and a value that have to be written as JSON.
    json: [Vec<u8>; 2],
    headers: HeaderBuffer,
}

impl Mapping {
    pub fn new(options: KafkaBoltOptions) -> Self {
        Self { options, json: Default::default(), headers: HeaderBuffer::default() }
    }

    /// Fails if an input lacks a field.
    pub fn check(options: &KafkaBoltOptions, wiring: &Wiring) -> Result<()> {
        let topic_field = options.topic_field.as_ref().filter(|_| options.topic.is_none());
        let named =
            [&options.key_field, &options.value_field, &options.timestamp_field, &options.headers_field];
        let named = named.into_iter().flatten().chain(topic_field);
        wiring.require(&Vec::from_iter(named.cloned()))?;
        for (Input { component, stream, .. }, fields) in wiring.inputs() {
            ensure!(
                options.value_field.is_some() || fields.is_empty() || default_value(fields).is_some(),
                "stream `{stream}` of `{component}` has no field `message` or `value`; set `value_field`"
            );
        }
        Ok(())
    }

    /// A tuple's topic and record.
    #[inline]
    pub fn record<'a>(&'a mut self, input: &Tuple<'a>) -> Result<(&'a str, Content<'a>)> {
        let (options, [key_json, value_json], fields) = (&self.options, &mut self.json, input.fields());
        let named_topic = match options.topic_field.as_ref().filter(|field| fields.contains(field)) {
            Some(field) => input.get::<Option<&str>>(field)?,
            None => None,
        };
        let topic = named_topic
            .or(options.topic.as_deref())
            .context("the tuple names no topic, and `topic` is not set")?;
        let key = match &options.key_field {
            Some(field) => input.value(field)?,
            None => "key".position(fields).map_or(Ok(Value::Null), |position| input.value(position))?,
        };
        let value = match (&options.value_field, default_value(fields)) {
            (Some(field), _) => input.value(field)?,
            (None, Some(position)) => input.value(position)?,
            (None, None) => input.value("value")?,
        };
        let timestamp =
            options.timestamp_field.as_ref().map_or(Ok(None), |field| input.get::<Option<i64>>(field))?;
        // librdkafka takes 0 to mean now, and Kafka has no earlier times.
        ensure!(timestamp.is_none_or(|time| time > 0), "a record's time must be after the start of 1970");
        if let Some(field) = &options.headers_field {
            fill_headers(&mut self.headers, input.value(field)?)
                .with_context(|| format!("field `{field}`"))?;
        }
        let (key, value) = (encode(key, key_json)?, encode(value, value_json)?);
        Ok((topic, Content { timestamp, key, value, headers: self.headers.headers() }))
    }
}

/// Storm's bolt reads `message`, though its spout emits `value`.
#[inline]
fn default_value(fields: &[String]) -> Option<usize> {
    "message".position(fields).or_else(|| "value".position(fields))
}

#[inline]
fn encode<'a>(value: Value<'a>, json: &'a mut Vec<u8>) -> Result<Option<&'a [u8]>> {
    Ok(match value {
        Value::Null => None,
        Value::Text(text) => Some(text.as_bytes()),
        Value::Bytes(bytes) => Some(bytes),
        other => {
            json.clear();
            write_text(other, json).context("cannot write a field as JSON")?;
            Some(json)
        }
    })
}

fn fill_headers(buffer: &mut HeaderBuffer, headers: Value) -> Result<()> {
    buffer.clear();
    match headers {
        Value::Null => {}
        Value::Map(entries) => {
            let mut json = Vec::new();
            for (name, value) in entries.pairs() {
                buffer.push(name.read()?, encode(value, &mut json)?);
            }
        }
        _ => bail!("headers must be a map"),
    }
    Ok(())
}
