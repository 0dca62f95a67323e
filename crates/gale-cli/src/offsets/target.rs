//! The arguments that say where offsets are moved to.

use anyhow::{Context as _, Result, bail};
use clap::{Args, value_parser};
use gale_kafka::Target;
use jiff::{Span, SpanRelativeTo, Timestamp};

#[derive(Args)]
#[group(multiple = false)]
pub struct Destination {
    /// Move to `earliest`, to `latest`, or to an offset in one partition
    #[arg(long, value_name = "OFFSET", value_parser = offset, help_heading = "Moves")]
    to: Option<Target>,
    /// Move to the first record from a time on: `2026-03-01T09:00Z`, or `90m ago`
    #[arg(long, value_name = "TIME", value_parser = |text: &str| time(text, Timestamp::now()), help_heading = "Moves")]
    to_time: Option<Target>,
    /// Pass up to this many records that keep failing, and no others
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(i64).range(1..), help_heading = "Moves")]
    pub skip: Option<i64>,
    /// Move back from the committed offset
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(i64).range(1..), help_heading = "Moves")]
    rewind: Option<i64>,
}

impl Destination {
    pub fn target(&self) -> Option<Target> {
        self.to.or(self.to_time).or(self.rewind.map(|count| Target::Shift(-count)))
    }
}

fn offset(text: &str) -> Result<Target> {
    Ok(match &*text.to_lowercase() {
        "earliest" => Target::Earliest,
        "latest" => Target::Latest,
        number => Target::Offset(number.parse().ok().context("expected `earliest`, `latest` or an offset")?),
    })
}

fn time(text: &str, now: Timestamp) -> Result<Target> {
    let time = match (text.parse::<Timestamp>(), text.parse::<Span>()) {
        (Ok(time), _) => time,
        // `90m` can only mean `90m ago`.
        (_, Ok(span)) => now.checked_sub(span.abs().to_duration(SpanRelativeTo::days_are_24_hours())?)?,
        _ => bail!("expected a time with its zone, such as `2026-03-01T09:00Z`, or one such as `90m ago`"),
    };
    Ok(Target::Time(time.as_millisecond()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_absolute_with_a_zone_or_in_the_past() {
        let now = "1970-01-03T00:00Z".parse().unwrap();
        for text in ["1970-01-02T00:00Z", "1970-01-02 01:00:00+01:00", "1d ago", "24h", "1440m ago"] {
            assert_eq!(time(text, now).unwrap(), Target::Time(86_400_000), "{text}");
        }
        for text in ["1970-01-02T00:00", "1970-01-02", "86400", "1 month ago"] {
            assert!(time(text, now).is_err(), "{text}");
        }
    }
}
