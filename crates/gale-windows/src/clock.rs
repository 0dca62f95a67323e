//! Reads tuples' event times.

use anyhow::{Error, Result, anyhow};
use gale_engine::{BadRecord, Context, Tuple};
use gale_model::time::TimeReader;

use crate::aggregate::number::brief;

/// Times beyond this would overflow when a length is added.
pub const MAX_TIME: i64 = 1 << 62;

/// Which field has the time, for each source of a bolt.
pub struct EventTimes {
    context: Context,
    /// The field, if all sources have the same.
    common: Option<String>,
    reader: TimeReader,
}

impl EventTimes {
    pub fn new(context: &Context) -> Self {
        let inputs =
            context.graph().component(context.component_id()).into_iter().flat_map(|own| &own.inputs);
        let mut fields = inputs.map(|input| context.event_time_field(&input.component));
        let common = fields.next().flatten().filter(|&first| fields.all(|other| other == Some(first)));
        Self { context: context.clone(), common: common.map(str::to_owned), reader: context.time_reader() }
    }

    #[inline(always)]
    pub fn of(&self, input: &Tuple) -> Result<i64> {
        let field =
            self.common.as_deref().or_else(|| self.context.event_time_field(input.source_component()));
        let field = field.unwrap_or_default();
        match self.reader.millis(input.value(field)?) {
            Ok(time) if (-MAX_TIME..=MAX_TIME).contains(&time) => Ok(time),
            other => Err(not_a_time(input, field, other.err())),
        }
    }
}

#[cold]
fn not_a_time(input: &Tuple, field: &str, cause: Option<Error>) -> Error {
    let (source, value) = (input.source_component(), input.value(field).map(brief).unwrap_or_default());
    let cause = cause.unwrap_or_else(|| anyhow!("it is too far from 1970"));
    BadRecord::because(anyhow!("field `{field}` of `{source}` is not a time: {value}: {cause:#}"))
}
