//! Which of a stream's fields make a record.

use anyhow::{Context as _, Result, bail, ensure};
use gale_engine::Tuple;
use gale_kit::write_text;
use gale_model::validate::listed;
use gale_model::value::Value;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::BaseRecord;

use crate::KafkaBoltOptions;
use crate::topics::check_topic_name;

/// Each field is a position.
pub struct Layout {
    pub topic: String,
    topic_field: Option<usize>,
    key: Option<usize>,
    value: usize,
    timestamp: Option<usize>,
    headers: Option<usize>,
}

impl Layout {
    pub fn new(options: &KafkaBoltOptions, fields: Vec<String>) -> Result<Self> {
        let find = |name: &str| fields.iter().position(|field| field == name);
        let named = |name: &Option<String>| {
            let lacks = |name| format!("its stream has no field `{name}` (fields: {})", listed(&fields));
            name.as_ref().map(|name| find(name).with_context(|| lacks(name))).transpose()
        };
        let value = named(&options.value_field)?.or(find("message")).or(find("value"));
        Ok(Self {
            topic: options.topic.clone().context("set `topic`, under which the last txid is kept")?,
            topic_field: named(&options.topic_field)?,
            key: named(&options.key_field)?.or(find("key")),
            value: value.context("its stream has no field `message` or `value`; set `value_field`")?,
            timestamp: named(&options.timestamp_field)?,
            headers: named(&options.headers_field)?,
        })
    }

    /// `room` is for a key and a value that have to be written as JSON.
    #[inline]
    pub fn record<'a>(
        &'a self,
        tuple: &Tuple<'a>,
        room: &'a mut [Vec<u8>; 2],
    ) -> Result<BaseRecord<'a, [u8], [u8]>> {
        let value_at =
            |position: Option<usize>| position.map_or(Ok(Value::Null), |position| tuple.value(position));
        let topic = value_at(self.topic_field)?.read::<Option<&str>>()?;
        topic.map(check_topic_name).transpose()?;
        let timestamp = value_at(self.timestamp)?.read::<Option<i64>>()?;
        // librdkafka takes 0 to mean now.
        ensure!(timestamp.is_none_or(|time| time > 0), "a record's time must be after the start of 1970");
        let [key_room, value_room] = room;
        let headers = match value_at(self.headers)? {
            Value::Null => None,
            Value::Map(entries) => {
                let mut headers = OwnedHeaders::new();
                for (name, value) in entries.pairs() {
                    headers = headers.insert(Header { key: name.read()?, value: bytes_of(value, key_room)? });
                }
                Some(headers)
            }
            _ => bail!("headers must be a map"),
        };
        let (key, payload) =
            (bytes_of(value_at(self.key)?, key_room)?, bytes_of(tuple.value(self.value)?, value_room)?);
        Ok(BaseRecord { key, payload, timestamp, headers, ..BaseRecord::to(topic.unwrap_or(&self.topic)) })
    }
}

#[inline]
fn bytes_of<'a>(value: Value, room: &'a mut Vec<u8>) -> Result<Option<&'a [u8]>> {
    room.clear();
    if value == Value::Null { Ok(None) } else { write_text(value, room).map(|()| Some(&room[..])) }
}
