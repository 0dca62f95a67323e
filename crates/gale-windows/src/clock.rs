//! Reads tuples' event times.

use std::cell::Cell;
use std::ops::Range;

use anyhow::{Error, Result, anyhow};
use gale_engine::{Context, Tuple};
use gale_model::time::millis;

use crate::aggregate::number::brief;

/// Times beyond this would overflow when a length is added.
pub const MAX_TIME: i64 = 1 << 62;
/// As seconds these are the years 2001 to 2128, and as milliseconds a few weeks of 1970.
const LIKE_SECONDS: Range<i64> = 1_000_000_000..5_000_000_000;

/// Which field has the time, for each source of a bolt.
pub struct EventTimes {
    context: Context,
    /// The field, if all sources have the same.
    common: Option<String>,
    has_read: Cell<bool>,
}

impl EventTimes {
    pub fn new(context: &Context) -> Self {
        let inputs =
            context.graph().component(context.component_id()).into_iter().flat_map(|own| &own.inputs);
        let mut fields = inputs.map(|input| context.event_time_field(&input.component));
        let common = fields.next().flatten().filter(|&first| fields.all(|other| other == Some(first)));
        Self { context: context.clone(), common: common.map(str::to_owned), has_read: Cell::new(false) }
    }

    #[inline(always)]
    pub fn of(&self, input: &Tuple) -> Result<i64> {
        let field =
            self.common.as_deref().or_else(|| self.context.event_time_field(input.source_component()));
        let field = field.unwrap_or_default();
        let time = millis(input.value(field)?).filter(|time| (-MAX_TIME..=MAX_TIME).contains(time));
        if !self.has_read.replace(true) && time.is_some_and(|time| LIKE_SECONDS.contains(&time)) {
            warn_of_seconds(input, field);
        }
        time.ok_or_else(|| not_a_time(input, field))
    }
}

#[cold]
fn warn_of_seconds(input: &Tuple, field: &str) {
    let source = input.source_component();
    tracing::warn!(
        "field `{field}` of `{source}` looks like seconds since 1970, but is read as milliseconds"
    );
}

#[cold]
fn not_a_time(input: &Tuple, field: &str) -> Error {
    anyhow!(
        "field `{field}` of `{}` is not a time in milliseconds since 1970, or as 2030-01-31T12:00:00Z: {}",
        input.source_component(),
        input.value(field).map(brief).unwrap_or_default()
    )
}
