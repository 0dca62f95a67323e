//! The options by which windows and joins find their tuples' times.

use anyhow::{Context, Result, bail, ensure};
use gale_engine::EventTime;
use gale_model::duration::parse_duration;
use gale_model::time::{TimeFormat, TimeUnit};
use gale_windows::Extent;

use crate::calls::Calls;
use crate::reader::folded;

pub struct TimeOptions<'a> {
    pub time: &'a Option<String>,
    pub lag: &'a Option<String>,
    pub unit: Option<TimeUnit>,
    pub format: &'a Option<String>,
    pub zone: &'a Option<String>,
    pub processing_time: bool,
}

impl TimeOptions<'_> {
    pub fn event_time(&self) -> Result<Option<EventTime>> {
        let (format, zone) = (self.format.clone(), self.zone.clone());
        let Some(field) = self.time else {
            let given = [self.lag.is_some(), self.unit.is_some(), format.is_some(), zone.is_some()];
            if let Some((name, _)) = ["lag", "unit", "format", "zone"].iter().zip(given).find(|it| it.1) {
                bail!("`{name}` needs `time`, the field with the event time");
            }
            return Ok(None);
        };
        ensure!(!self.processing_time, "give `time` or `processing_time`, not both");
        let mut time = EventTime::field(field);
        time.format = TimeFormat { unit: self.unit.unwrap_or_default(), format, zone };
        time.format.reader()?;
        let lag = self.lag.as_deref().map(parse_duration).transpose().context("`lag`")?;
        Ok(Some(lag.into_iter().fold(time, EventTime::lag)))
    }
}

/// Has a new topology refused if its options give a span of time and do not say which time. Storm's own methods mean
/// the clock, as they do there.
pub fn require_kind_of_time(calls: &mut Calls) {
    let methods = calls.methods.iter().map(|(name, _)| folded(name));
    let given = calls.properties.iter().filter(|(_, value)| !value.is_null() && *value != false);
    let has_kind = (given.clone().map(|(name, _)| folded(name)).chain(methods))
        .any(|name| name.ends_with("time") || name.ends_with("timestampfield"));
    let has_span = given.clone().any(|(name, value)| {
        let is_time = value.as_str().is_some_and(|text| matches!(text.parse(), Ok(Extent::Time(_))));
        is_time && ["length", "slide", "gap", "before", "after"].contains(&&*folded(name))
    });
    if has_span && !has_kind {
        calls.refusal_if_new = Some(
            "say which time it goes by: `time: FIELD` for the records' own, or `processing_time: true` for the clock's",
        );
    }
}
