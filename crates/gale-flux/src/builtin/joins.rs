//! The join of two streams.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use gale_engine::EventTime;
use gale_model::time::TimeUnit;
use gale_windows::{Join, JoinBolt, parse_duration};
use serde::Deserialize;
use serde_json::json;

use super::time::{TimeOptions, require_kind_of_time};
use crate::Registry;
use crate::calls::Calls;
use crate::definition::{GroupingKind, Stream};
use crate::reader::{folded, read};

pub fn register(registry: &mut Registry) {
    let make = |options: Options| options.bolt().expect("the options were checked");
    registry.bolt("join", make).check(|options| options.bolt()?.check()).adapt(resolve_sides);
}

#[derive(Clone, Deserialize)]
struct Options {
    left: Input,
    right: Input,
    #[serde(default, rename = "type")]
    kind: Kind,
    select: Fields,
    length: Option<String>,
    slide: Option<String>,
    before: Option<String>,
    after: Option<String>,
    time: Option<String>,
    right_time: Option<String>,
    lag: Option<String>,
    unit: Option<TimeUnit>,
    format: Option<String>,
    zone: Option<String>,
    #[serde(default)]
    processing_time: bool,
    late_stream: Option<String>,
}

#[derive(Clone, Deserialize)]
struct Input {
    from: String,
    stream: String,
    key: Vec<String>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    #[default]
    Inner,
    Left,
    Outer,
}

#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "expected a list of fields, or text with commas between them")]
enum Fields {
    List(Vec<String>),
    Text(String),
}

/// Replaces the names in `left` and `right` with the streams that they mean, whose groupings give the key.
fn resolve_sides(calls: &mut Calls, inputs: &[&Stream]) -> Result<()> {
    require_kind_of_time(calls);
    let [first, second] = inputs else { bail!("it joins two streams, but is fed by {}", inputs.len()) };
    let name_of =
        |input: &Stream| if first.from == second.from { input.id() } else { &input.from }.to_owned();
    for (option, value) in &mut calls.properties {
        if !matches!(&*folded(option), "left" | "right") {
            continue;
        }
        let name: String = read(value).with_context(|| format!("`{option}`"))?;
        let input = inputs.iter().find(|input| name_of(input) == name).with_context(|| {
            format!("`{option}` is `{name}`, but it is fed by `{}` and `{}`", name_of(first), name_of(second))
        })?;
        ensure!(
            input.grouping.kind == GroupingKind::Fields,
            "`{name}` must come by a FIELDS grouping on its key"
        );
        *value = json!({"from": input.from, "stream": input.id(), "key": input.grouping.args});
    }
    Ok(())
}

fn duration(option: &str, text: Option<&String>) -> Result<Option<Duration>> {
    text.map(|text| parse_duration(text).with_context(|| format!("`{option}`"))).transpose()
}

impl Options {
    fn bolt(&self) -> Result<JoinBolt> {
        let (left, right) = (&self.left, (&self.right.from, &self.right.stream));
        let join = Join::new((&left.from, &left.stream), &left.key);
        let join = match self.kind {
            Kind::Inner => join.join(right, &self.right.key),
            Kind::Left => join.left_join(right, &self.right.key),
            Kind::Outer => join.outer_join(right, &self.right.key),
        };
        let window = (duration("length", self.length.as_ref())?, duration("slide", self.slide.as_ref())?);
        let interval = (duration("before", self.before.as_ref())?, duration("after", self.after.as_ref())?);
        let mut join = match (window, interval) {
            ((Some(length), slide), (None, None)) => join.sliding(length, slide.unwrap_or(length)),
            ((None, None), (before, after)) if before.or(after).is_some() => {
                join.interval(before.unwrap_or_default(), after.unwrap_or_default())
            }
            _ => bail!(
                "give either a window, as `length` and perhaps `slide`, or an interval, as `before` or `after`"
            ),
        };
        if let Some(event_time) = self.event_time()? {
            join = join.event_time(event_time);
        }
        if let Some(id) = &self.late_stream {
            join = join.late_stream(id);
        }
        Ok(match &self.select {
            Fields::List(fields) => join.select(&fields.join(",")),
            Fields::Text(fields) => join.select(fields),
        })
    }

    fn event_time(&self) -> Result<Option<EventTime>> {
        let Self { time, lag, unit, format, zone, processing_time, .. } = self;
        let times = TimeOptions { time, lag, unit: *unit, format, zone, processing_time: *processing_time };
        let (Some(event_time), Some(left)) = (times.event_time()?, time) else {
            let needs_time = self.right_time.is_some() || self.late_stream.is_some();
            ensure!(!needs_time, "`right_time` and `late_stream` need `time`, the field with the event time");
            return Ok(None);
        };
        let right = self.right_time.as_ref().unwrap_or(left);
        ensure!(
            left == right || self.left.from != self.right.from,
            "two streams of one component must share `time`"
        );
        Ok(Some(event_time.field_of(&self.right.from, right)))
    }
}
