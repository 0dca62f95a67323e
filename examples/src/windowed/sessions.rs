//! Visitors' sessions, from a web server's access log.

use std::time::Duration;

use anyhow::Context as _;
use gale::connectors::files::{Encoding, FileSource};
use gale::prelude::*;
use gale::state::EventTime;
use gale::windows::{Aggregate, Count, LATE_STREAM, Max, Sum, Window};

use super::write_json;

/// A server may log a request when it ends, under the time at which it began.
const LAG: Duration = Duration::from_secs(5 * 60);
const VISITOR: [&str; 2] = ["host", "agent"];

/// Reads the Common Log Format, and the Combined one, which adds the referrer and the user agent.
fn parse(input: &Tuple, out: &mut Collector) -> Result<()> {
    let line = input.get::<&str>("line")?.trim();
    if !line.is_empty() {
        out.emit(request(line).context("the line is not in the Common or Combined Log Format")?);
    }
    Ok(())
}

/// Reads `host ident user [time] "request" status bytes`, perhaps followed by `"referrer" "agent"`.
fn request(line: &str) -> Option<(&str, Option<&str>, i64, u64)> {
    let (host, rest) = line.split_once(' ')?;
    let (before, rest) = rest.split_at(rest.find("] \"")?);
    let time = jiff::Timestamp::strptime("%d/%b/%Y:%H:%M:%S %z", before.rsplit_once('[')?.1).ok()?;
    let (_, rest) = quoted(rest)?;
    let bytes = match rest.split_whitespace().nth(1)? {
        "-" => 0,
        bytes => bytes.parse().ok()?,
    };
    let agent = quoted(rest).and_then(|(_, rest)| quoted(rest)).map(|(agent, _)| agent);
    Some((host, agent, time.as_millisecond(), bytes))
}

/// The next text in quotes, with its escapes as they were logged, and what follows it.
fn quoted(text: &str) -> Option<(&str, &str)> {
    let (_, text) = text.split_once('"')?;
    let mut is_escaped = false;
    text.split_once(|letter| {
        let is_end = letter == '"' && !is_escaped;
        is_escaped = letter == '\\' && !is_escaped;
        is_end
    })
}

/// Ends a visitor's session after a gap, and writes the folders `sessions`, `late` and `rejected` in `out`.
pub fn log_sessions(source: FileSource, gap: Duration, out: &str) -> TopologyBuilder {
    let source = FileSource { encoding: Encoding::Utf8Lossy, ..source };
    let visits = move || {
        let totals =
            (Count.named("requests"), Sum::of("bytes").named("bytes"), Max::of("time").named("last_request"));
        Window::session(gap).event_time(EventTime::field("time").lag(LAG)).per_key(VISITOR).aggregate(totals)
    };

    let mut topology = TopologyBuilder::new("log-sessions");
    topology.spout("lines", move || source.spout());
    topology
        .bolt_fn("parse", ["host", "agent", "time", "bytes"], parse)
        .shuffle_grouping("lines")
        .dead_letters();
    topology.bolt("visits", visits).parallelism(2).fields_grouping("parse", VISITOR);
    write_json(&mut topology, out, "sessions", ("visits", "default"));
    write_json(&mut topology, out, "late", ("visits", LATE_STREAM));
    write_json(&mut topology, out, "rejected", ("parse", "dead_letter"));
    topology
}
