//! The one reader of times, for windows, joins, timers, file partitions and SQL columns.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use jiff::civil::{Date, DateTime};
use jiff::fmt::{rfc2822, strtime};
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, fmt::temporal::Pieces};
use serde::{Deserialize, Serialize};

use crate::value::Value;

/// The years 2001 to 2099, in seconds. No number is in this range in two units.
const RECENT_SECS: Range<i64> = 1_000_000_000..4_102_444_800;
/// The years 1970 to 2099, as 20300131120000 is. As milliseconds these are some 600 years away.
const PACKED_DATES: Range<i64> = 19_700_101_000_000..21_000_000_000_000;
/// The older dates of HTTP, which are in GMT.
const HTTP_PATTERNS: [&str; 2] = ["%A, %d-%b-%y %H:%M:%S GMT", "%a %b %e %H:%M:%S %Y"];
/// ISO 8601's week and ordinal dates.
const DATE_PATTERNS: [&str; 4] = ["%G-W%V-%u", "%GW%V%u", "%Y-%j", "%Y%j"];
const NANOS_PER_MILLI: i128 = 1_000_000;

/// What a number counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TimeUnit {
    /// Seconds since 1970.
    #[serde(alias = "s")]
    Seconds,
    /// Milliseconds since 1970.
    #[default]
    #[serde(alias = "ms")]
    Milliseconds,
    /// Microseconds since 1970.
    #[serde(alias = "us")]
    Microseconds,
    /// Nanoseconds since 1970.
    #[serde(alias = "ns")]
    Nanoseconds,
    /// Milliseconds since any start, as in a simulation. No number is refused.
    Elapsed,
}

impl TimeUnit {
    const SINCE_1970: [(Self, &str); 4] = [
        (Self::Seconds, "seconds"),
        (Self::Milliseconds, "milliseconds"),
        (Self::Microseconds, "microseconds"),
        (Self::Nanoseconds, "nanoseconds"),
    ];

    #[inline]
    const fn nanos(self) -> i64 {
        match self {
            Self::Seconds => 1_000_000_000,
            Self::Milliseconds | Self::Elapsed => 1_000_000,
            Self::Microseconds => 1_000,
            Self::Nanoseconds => 1,
        }
    }

    #[inline]
    fn is_recent(self, number: i64) -> bool {
        let per_second = 1_000_000_000 / self.nanos();
        (RECENT_SECS.start * per_second..RECENT_SECS.end * per_second).contains(&number)
    }
}

/// How a field's times are written. The default reads milliseconds since 1970, and text that has an offset.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TimeFormat {
    /// What numbers count. A number that is a recent date only in another unit is refused.
    pub unit: TimeUnit,
    /// A pattern as for `strptime`, such as `%d/%b/%Y:%H:%M:%S %z`.
    pub format: Option<String>,
    /// The zone of text without an offset: `UTC`, `Europe/Oslo` or `+05:30`.
    pub zone: Option<String>,
}

/// A [`TimeFormat`] that has been checked.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TimeReader {
    unit: TimeUnit,
    format: Option<String>,
    zone: Option<TimeZone>,
    /// Whether an integer can be anything but checked milliseconds.
    needs_conversion: bool,
}

impl TimeFormat {
    /// The reader, unless the pattern or the zone is wrong.
    pub fn reader(&self) -> Result<TimeReader> {
        let Self { unit, format, zone } = self.clone();
        if let Some(format) = &format {
            ensure!(
                format.contains('%'),
                "`format` is a pattern such as `%Y-%m-%d %H:%M:%S`, not `{format}`"
            );
            strtime::format(format, &Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC))
                .context("`format`")?;
            ensure!(unit == TimeUnit::default(), "give `unit` for numbers or `format` for text, not both");
        }
        let zone = zone.as_deref().map(zone_named).transpose()?;
        let needs_conversion = format.is_some() || unit != TimeUnit::Milliseconds;
        Ok(TimeReader { unit, format, zone, needs_conversion })
    }
}

fn zone_named(name: &str) -> Result<TimeZone> {
    let parsed = jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(name.trim());
    parsed.ok().with_context(|| format!("`zone` is `{name}`, and not one such as UTC, Europe/Oslo or +05:30"))
}

/// A value as milliseconds since 1970, as the default [`TimeFormat`] reads it.
#[inline]
pub fn millis(value: Value) -> Option<i64> {
    TimeReader::default().millis(value).ok()
}

impl TimeReader {
    /// A value as milliseconds since 1970, rounded down.
    #[inline(always)]
    pub fn millis(&self, value: Value) -> Result<i64> {
        match value {
            Value::Integer(number)
                if !self.needs_conversion
                    && (number < RECENT_SECS.start || TimeUnit::Milliseconds.is_recent(number)) =>
            {
                Ok(number)
            }
            _ => self.converted_millis(value),
        }
    }

    #[inline(never)]
    fn converted_millis(&self, value: Value) -> Result<i64> {
        self.nanos(value)?.div_euclid(NANOS_PER_MILLI).try_into().ok().context("it is too far from 1970")
    }

    /// A value as an instant, to the nanosecond.
    pub fn timestamp(&self, value: Value) -> Result<Timestamp> {
        let nanos = self.nanos(value)?;
        let range = Timestamp::MIN.as_nanosecond()..=Timestamp::MAX.as_nanosecond();
        ensure!(range.contains(&nanos), "it is outside the years -9999 to 9999");
        Ok(Timestamp::from_nanosecond(nanos)?)
    }

    /// The zone that was named, or else UTC.
    pub fn zone(&self) -> TimeZone {
        self.zone.clone().unwrap_or(TimeZone::UTC)
    }

    /// Whether it was told how to read text.
    pub fn has_text_options(&self) -> bool {
        self.format.is_some() || self.zone.is_some()
    }

    fn nanos(&self, value: Value) -> Result<i128> {
        let text: Cow<str> = match value {
            Value::Integer(number) if self.format.is_none() => return self.scaled(number, 0.0),
            Value::Float(number) if self.format.is_none() => return self.scaled_float(number),
            Value::Integer(number) => number.to_string().into(),
            Value::Text(text) => text.into(),
            Value::Bytes(bytes) => String::from_utf8_lossy(bytes),
            Value::Null => bail!("it is null or missing"),
            _ => bail!("it is neither text nor a number that a time can be"),
        };
        match (text.trim(), &self.format) {
            (text, Some(format)) => Ok(self.by_pattern(format, text)?.as_nanosecond()),
            (text, None) if let Ok(number) = text.parse() => self.scaled(number, 0.0),
            (text, None) if let Ok(time) = text.parse::<Timestamp>() => Ok(time.as_nanosecond()),
            (text, None) if let Ok(number) = text.parse() => self.scaled_float(number),
            (text, None) => Ok(self.by_standards(text)?.as_nanosecond()),
        }
    }

    fn scaled_float(&self, number: f64) -> Result<i128> {
        ensure!(number.abs() < i64::MAX as f64, "it is too far from 1970");
        self.scaled(number.floor() as i64, number - number.floor())
    }

    fn scaled(&self, whole: i64, fraction: f64) -> Result<i128> {
        if self.unit != TimeUnit::Elapsed
            && !self.unit.is_recent(whole)
            && let Some((_, name)) = TimeUnit::SINCE_1970.iter().find(|(unit, _)| unit.is_recent(whole))
        {
            bail!("it is a recent date only in {name}; if that is what it counts, set `unit: {name}`");
        }
        if self.unit != TimeUnit::Elapsed && PACKED_DATES.contains(&whole) {
            bail!("it looks like a date and time in digits; if it is, set `format: '%Y%m%d%H%M%S'`");
        }
        // A float holds a recent date to about a quarter of a microsecond, so .123 must not become .122999.
        let step = if self.unit == TimeUnit::Seconds { 1000 } else { 1 };
        let rest = (fraction * (self.unit.nanos() / step) as f64).round() as i64 * step;
        Ok(i128::from(whole) * i128::from(self.unit.nanos()) + i128::from(rest))
    }

    fn by_pattern(&self, format: &str, text: &str) -> Result<Timestamp> {
        let parts =
            strtime::parse(format, text).map_err(|error| anyhow!("it does not fit `format`: {error}"))?;
        if let Some(name) = parts.iana_time_zone().filter(|_| parts.offset().is_none()) {
            return in_zone(parts.to_datetime()?, &zone_named(name)?);
        }
        parts.to_timestamp().or_else(|_| self.local(parts.to_datetime()?))
    }

    /// The rarer forms of ISO 8601 and RFC 3339, and those of mail and HTTP.
    fn by_standards(&self, text: &str) -> Result<Timestamp> {
        let text = with_calendar_date(without_excess_digits(text));
        let in_utc = [" UTC", " GMT", " Z"].iter().find_map(|zone| text.strip_suffix(zone));
        // Git and Ruby put a space before the offset.
        let joined = text.replace(" +", "+").replace(" -", "-");
        let Ok(pieces) = Pieces::parse(in_utc.unwrap_or(&joined)) else {
            match HTTP_PATTERNS.map(|pattern| DateTime::strptime(pattern, &text)) {
                [Ok(time), _] => return Ok(Offset::UTC.to_timestamp(time)?),
                // C's `asctime` writes local times in the same form.
                [_, Ok(time)] => return self.local(time),
                _ => {}
            }
            return rfc2822::parse(&text).map(|time| time.timestamp()).ok().context(
                "it is neither a number nor a time such as 2030-01-31T12:00:00Z; for other text, set `format`",
            );
        };
        let time = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        match (pieces.to_numeric_offset().or(in_utc.map(|_| Offset::UTC)), pieces.to_time_zone()?) {
            (Some(offset), _) => Ok(offset.to_timestamp(time)?),
            (None, Some(zone)) => in_zone(time, &zone),
            (None, None) => self.local(time),
        }
    }

    fn local(&self, time: DateTime) -> Result<Timestamp> {
        in_zone(time, self.zone.as_ref().context("it has no offset; set `zone`, such as UTC or Europe/Oslo")?)
    }
}

fn in_zone(time: DateTime, zone: &TimeZone) -> Result<Timestamp> {
    let instant = zone.to_ambiguous_timestamp(time).unambiguous();
    instant.ok().context("the clocks changed then, so that time came twice or never; it needs its offset")
}

/// Rewrites a week or ordinal date, and 24:00 as the start of the next day.
fn with_calendar_date(text: String) -> String {
    let Some((date, time)) = text.split_once('T').filter(|_| text.starts_with(char::is_numeric)) else {
        return text;
    };
    let other = || DATE_PATTERNS.iter().find_map(|pattern| Date::strptime(pattern, date).ok());
    let Some(date): Option<Date> = date.parse().ok().or_else(other) else { return text };
    match (time.strip_prefix("24:00:00"), date.tomorrow()) {
        (Some(rest), Ok(next)) => format!("{next}T00:00:00{rest}"),
        _ => format!("{date}T{time}"),
    }
}

/// RFC 3339 allows any number of digits after the second, and the parser takes nine.
fn without_excess_digits(text: &str) -> String {
    let Some((start, rest)) = text.split_once('.') else { return text.to_owned() };
    let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
    format!("{start}.{}{}", &rest[..digits.min(9)], &rest[digits..])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 2027-01-03T10:00:05.123Z
    const TIME: i64 = 1_798_970_405_123;

    fn read(options: &str, value: Value) -> Result<i64> {
        serde_json::from_str::<TimeFormat>(options)?.reader()?.millis(value)
    }

    #[test]
    fn every_usual_form_is_read() {
        for (options, text, dropped_ms) in [
            ("{}", " 1798970405123 ", 0),
            ("{}", "1798970405123.9", 0),
            ("{}", "2027-01-03t10:00:05.123z", 0),
            ("{}", "2027-01-03 11:00:05,123+01", 0),
            ("{}", "20270103T050005.123-0500", 0),
            ("{}", "2027-01-03T10:00:05.123999999999Z", 0),
            ("{}", "2027-01-03 10:00:05.123 UTC", 0),
            ("{}", "2027-01-03 15:30:05 +0530", 123),
            ("{}", "2027-01-03T11:00:05.123[Europe/Oslo]", 0),
            ("{}", "Sun, 03 Jan 2027 10:00:05 GMT", 123),
            ("{}", "Sunday, 03-Jan-27 10:00:05 GMT", 123),
            (r#"{"zone": "UTC"}"#, "Sun Jan  3 10:00:05 2027", 123),
            ("{}", "2026-W53-7T10:00:05.123Z", 0),
            ("{}", "2027-003T10:00:05.123Z", 0),
            ("{}", "2027-01-02T24:00:00-10:00", 5123),
            (r#"{"unit": "s"}"#, "1798970405.123", 0),
            (r#"{"unit": "nanoseconds"}"#, "1798970405123999999", 0),
            (r#"{"zone": "Europe/Oslo"}"#, "2027-01-03 11:00:05.123", 0),
            (r#"{"zone": "Europe/Oslo"}"#, "2027-01-03T10:00:05.123Z", 0),
            (r#"{"zone": "UTC"}"#, "2027-01-03", 36_005_123),
            (r#"{"format": "%d/%b/%Y:%H:%M:%S %z"}"#, "03/Jan/2027:11:00:05 +0100", 123),
            (r#"{"format": "%d.%m.%Y %H:%M", "zone": "+05:30"}"#, "03.01.2027 15:30", 5123),
        ] {
            assert_eq!(read(options, Value::Text(text)).expect(text), TIME - dropped_ms, "{text}");
        }
        let packed = read(r#"{"format": "%Y%m%d%H%M%S", "zone": "UTC"}"#, Value::Integer(20270103100005));
        assert_eq!(packed.unwrap(), TIME - 123);
        let before_1970 = [Value::Text("1969-12-31T23:59:59.9995Z"), Value::Float(-0.5), Value::Integer(-1)];
        assert_eq!(before_1970.map(millis), [Some(-1); 3]);
    }

    #[test]
    fn what_is_unclear_is_refused_with_the_option_that_settles_it() {
        for (options, text, advice) in [
            ("{}", "2027-01-03 10:00:05", "set `zone`"),
            ("{}", "03/01/2027", "set `format`"),
            ("{}", "20270103100005", "set `format: '%Y%m%d%H%M%S'`"),
            ("{}", "NaN", "too far"),
            (r#"{"zone": "Europe/Oslo"}"#, "2026-10-25 02:30", "came twice or never"),
            (r#"{"zone": "Mars/Olympus"}"#, "1", "`zone` is `Mars/Olympus`"),
            (r#"{"format": "yyyy-MM-dd"}"#, "1", "is a pattern such as"),
            (r#"{"format": "%Y-%m-%d"}"#, "noon", "does not fit `format`"),
        ] {
            let error = read(options, Value::Text(text)).unwrap_err().to_string();
            assert!(error.contains(advice), "{text}: {error}");
        }
    }

    #[test]
    fn a_recent_number_is_read_in_its_own_unit_and_refused_in_any_other() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let secs = random.i64(RECENT_SECS);
            for (actual, name) in TimeUnit::SINCE_1970 {
                let number = Value::Integer(secs * (1_000_000_000 / actual.nanos()));
                for (unit, _) in TimeUnit::SINCE_1970 {
                    match (TimeFormat { unit, ..TimeFormat::default() }).reader().unwrap().millis(number) {
                        Ok(time) => assert_eq!((time, unit), (secs * 1000, actual)),
                        Err(error) => assert!(unit != actual && error.to_string().contains(name)),
                    }
                }
            }
            assert_eq!(read(r#"{"unit": "elapsed"}"#, Value::Integer(secs)).unwrap(), secs);
            assert_eq!(millis(Value::Integer(secs / 5)), Some(secs / 5));
        }
    }
}
