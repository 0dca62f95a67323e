//! A bolt's input.

use std::fmt;
use std::sync::{Arc, LazyLock};

use anyhow::anyhow;
use gale_model::assignment::TaskId;
use gale_model::graph::Grouping;
use gale_model::validate::listed;
use gale_model::value::{Row, RowWriter, Value, ValueError};
use serde::Deserialize;

use crate::{Error, Key, Result};

/// What all tuples of one stream have in common.
#[derive(Clone, Debug)]
pub(crate) struct Schema {
    pub component: String,
    pub stream: String,
    pub fields: Vec<String>,
    /// The positions of the key, as one subscriber groups the stream.
    pub key: Option<Vec<usize>>,
}

impl Schema {
    pub fn positions(&self, names: &[String]) -> Vec<usize> {
        names.iter().filter_map(|name| name.position(&self.fields)).collect()
    }

    /// The stream as a subscriber with this grouping sees it.
    pub fn grouped(&self, grouping: &Grouping) -> Arc<Self> {
        let key = match grouping {
            Grouping::Fields(names) => Some(self.positions(names)),
            Grouping::Global => Some(Vec::new()),
            _ => None,
        };
        Arc::new(Self { key, ..self.clone() })
    }
}

pub(crate) static TICK: LazyLock<Arc<Schema>> = LazyLock::new(|| {
    Arc::new(Schema {
        component: "__system".into(),
        stream: "__tick".into(),
        fields: vec!["rate_secs".into()],
        key: None,
    })
});

/// No task has this id, so it marks what the engine itself sends.
pub(crate) const SYSTEM_TASK: TaskId = 0;

/// One tuple, borrowed from the batch in which it arrived.
#[derive(Clone, Copy)]
pub struct Tuple<'a> {
    pub(crate) row: Row<'a>,
    pub(crate) schema: &'a Arc<Schema>,
    pub(crate) source_task: TaskId,
}

/// Field names, with which a library can show rows of its own as tuples.
#[derive(Clone, Debug)]
pub struct Shape(Arc<Schema>);

impl Shape {
    /// The shape of a stream. The component and the stream appear in errors.
    pub fn new(component: &str, stream: &str, fields: impl IntoIterator<Item: Into<String>>) -> Self {
        let fields = fields.into_iter().map(Into::into).collect();
        Self(Arc::new(Schema {
            component: component.to_owned(),
            stream: stream.to_owned(),
            fields,
            key: None,
        }))
    }

    /// The names.
    #[inline]
    pub fn fields(&self) -> &[String] {
        &self.0.fields
    }

    /// These values as a tuple from this task, whose id must not be 0.
    #[inline]
    pub fn tuple<'a>(&'a self, row: Row<'a>, source_task: TaskId) -> Tuple<'a> {
        Tuple { row, schema: &self.0, source_task }
    }
}

/// A field's name, or its position from 0.
pub trait Field: Copy + fmt::Display {
    /// The position that this names among `fields`.
    fn position(self, fields: &[String]) -> Option<usize>;
}

impl Field for usize {
    #[inline]
    fn position(self, _: &[String]) -> Option<usize> {
        Some(self)
    }
}

impl Field for &str {
    #[inline(always)]
    fn position(self, fields: &[String]) -> Option<usize> {
        fields.iter().position(|field| field == self)
    }
}

impl Field for &String {
    #[inline]
    fn position(self, fields: &[String]) -> Option<usize> {
        self.as_str().position(fields)
    }
}

impl<'a> Tuple<'a> {
    /// A field as any serde type. `&str` and `&[u8]` borrow, and copy nothing.
    #[inline(always)]
    pub fn get<T: Deserialize<'a>>(&self, field: impl Field) -> Result<T> {
        self.value(field)?.read().map_err(|error| self.unreadable(&field, error))
    }

    /// A field, whatever its type.
    #[inline(always)]
    pub fn value(&self, field: impl Field) -> Result<Value<'a>> {
        let position = field.position(&self.schema.fields);
        position.and_then(|position| self.row.get(position)).ok_or_else(|| self.missing(&field))
    }

    /// The values by which it was grouped, under which a bolt files its state. With a global grouping there are
    /// none, and with any but a fields grouping it is an error.
    #[inline(always)]
    pub fn key(&self) -> Result<Key<'a>> {
        Key::of(self.row, self.schema.key.as_deref().ok_or_else(|| self.keyless())?)
    }

    /// All values in order. Emitting them passes the tuple on without decoding it.
    #[inline]
    pub fn values(&self) -> Row<'a> {
        self.row
    }

    /// Starts a row in `scratch` with the values of these fields, which are copied without being decoded.
    #[inline]
    pub fn select<'s>(&self, fields: &[String], scratch: &'s mut Vec<u8>) -> Result<RowWriter<'s>> {
        let mut row = RowWriter::new(scratch);
        if fields == self.fields() {
            return Ok(row.extend(self.row));
        }
        for field in fields {
            let value = field.position(self.fields()).and_then(|position| self.row.only(position));
            row = row.extend(value.ok_or_else(|| self.missing(field))?);
        }
        Ok(row)
    }

    /// The names of the values.
    pub fn fields(&self) -> &'a [String] {
        &self.schema.fields
    }

    /// The component that emitted this tuple; `__system` for a tick.
    pub fn source_component(&self) -> &'a str {
        &self.schema.component
    }

    /// The stream on which it came; `__tick` for a tick.
    pub fn source_stream(&self) -> &'a str {
        &self.schema.stream
    }

    /// The task that emitted it; 0 for a tick.
    pub fn source_task(&self) -> TaskId {
        self.source_task
    }

    /// Whether this is a tick, asked for with [`tick_every`](crate::BoltDeclarer::tick_every).
    #[inline]
    pub fn is_tick(&self) -> bool {
        self.source_task == SYSTEM_TASK
    }

    #[cold]
    fn missing(&self, field: &dyn fmt::Display) -> Error {
        anyhow!("{} has no field `{field}` (fields: {})", self.schema, listed(self.fields()))
    }

    #[cold]
    fn keyless(&self) -> Error {
        anyhow!("{} has no key here, because it does not come by a fields or global grouping", self.schema)
    }

    #[cold]
    fn unreadable(&self, field: &dyn fmt::Display, error: ValueError) -> Error {
        anyhow!("field `{field}` of {}: {error}", self.schema)
    }
}

impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "stream `{}` of `{}`", self.stream, self.component)
    }
}

impl fmt::Debug for Tuple<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{} {} {:?}", self.source_component(), self.source_task, self.source_stream(), self.row)
    }
}
