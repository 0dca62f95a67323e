//! Bolts that parse and write JSON.
//!
//! A record that they cannot convert would fail in the same way at each replay. So it is acked, and goes to the
//! stream [`ERRORS_STREAM`]. If no bolt takes that, it is set aside as a dead letter.

mod parse;
mod select;
mod write;

use anyhow::{Error, Result};
use gale_engine::{BadRecord, Collector, Context, Counter, Streams};
use gale_model::value::Value;

pub use parse::{JsonParse, JsonParseBolt};
pub(crate) use write::ObjectWriter;
pub use write::{JsonWrite, JsonWriteBolt};

/// The stream for bad records, with the fields `record` and `error`.
pub const ERRORS_STREAM: &str = "errors";

/// Where bad records go.
#[derive(Default)]
struct Rejects {
    has_reader: bool,
    count: Option<Counter>,
}

impl Rejects {
    fn declare(streams: &mut Streams) {
        streams.stateless().declare_stream(ERRORS_STREAM, ["record", "error"]);
    }

    fn new(context: &Context) -> Self {
        Self {
            has_reader: context.graph().has_reader(context.component_id(), ERRORS_STREAM),
            count: Some(context.counter("connector_bad_records")),
        }
    }

    #[cold]
    fn take(&self, record: Value, error: Error, out: &mut Collector) -> Result<()> {
        self.count.iter().for_each(|count| count.add(1));
        let from = out.origin().map(|origin| format!(" (from {origin})")).unwrap_or_default();
        let cause = format!("{error:#}{from}");
        if !self.has_reader || out.stream(ERRORS_STREAM).try_emit((record, &cause)).is_err() {
            return Err(BadRecord::because(error));
        }
        out.report_error(BadRecord::because(Error::msg(cause)));
        Ok(())
    }
}
