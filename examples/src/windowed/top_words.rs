//! The most frequent words of a sliding window.

use std::time::Duration;

use anyhow::Context as _;
use gale::connectors::files::{Encoding, FileSource};
use gale::prelude::*;
use gale::state::EventTime;
use gale::windows::{Count, LATE_STREAM, TopN, Window};

use super::write_json;

/// How far out of order the lines may be.
const LAG: Duration = Duration::from_secs(5);

/// Emits each word of a line in lower case, with the time that the line starts with.
fn split(input: &Tuple, out: &mut Collector) -> Result<()> {
    let mut parts = input.get::<&str>("line")?.split_whitespace();
    let Some(time) = parts.next() else { return Ok(()) };
    let time: jiff::Timestamp =
        time.parse().context("a line starts with a time such as 2030-01-31T12:00:00Z")?;
    let words = parts.map(|part| part.trim_matches(|letter: char| !letter.is_alphanumeric()));
    words
        .filter(|word| !word.is_empty())
        .for_each(|word| out.emit((word.to_lowercase(), time.as_millisecond())));
    Ok(())
}

/// Ranks the words of each window, and writes the folders `top`, `late` and `rejected` in `out`.
pub fn rolling_top_words(source: FileSource, window: Window, places: usize, out: &str) -> TopologyBuilder {
    let source = FileSource { encoding: Encoding::Utf8Lossy, ..source };
    let window = window.event_time(EventTime::field("time").lag(LAG)).per_key(["word"]);

    let mut topology = TopologyBuilder::new("rolling-top-words");
    topology.spout("lines", move || source.spout());
    topology.bolt_fn("split", ["word", "time"], split).shuffle_grouping("lines").dead_letters();
    topology
        .bolt("count", move || window.clone().aggregate(Count))
        .parallelism(2)
        .fields_grouping("split", ["word"]);
    topology.bolt("rank", move || TopN::new(places, ["word"], "count")).global_grouping("count");
    write_json(&mut topology, out, "top", ("rank", "default"));
    write_json(&mut topology, out, "late", ("count", LATE_STREAM));
    write_json(&mut topology, out, "rejected", ("split", "dead_letter"));
    topology
}
