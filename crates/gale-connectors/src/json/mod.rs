//! Bolts that parse and write JSON.
//!
//! A record that they cannot convert would fail in the same way at each replay. So it is acked, and goes to the
//! stream [`ERRORS_STREAM`]. If no bolt takes that, it is dropped and reported as a loss.

mod parse;
mod select;
mod write;

use anyhow::Error;
use gale_engine::{Collector, Context, Counter, Streams};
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
        streams.declare_stream(ERRORS_STREAM, ["record", "error"]);
    }

    fn new(context: &Context) -> Self {
        Self {
            has_reader: context.graph().has_reader(context.component_id(), ERRORS_STREAM),
            count: Some(context.counter("connector_bad_records")),
        }
    }

    #[cold]
    fn take(&self, record: Value, error: Error, out: &mut Collector) {
        self.count.iter().for_each(|count| count.add(1));
        if self.has_reader {
            out.stream(ERRORS_STREAM).emit((record, format!("{error:#}")));
        } else {
            out.report_loss(format_args!(
                "a record was dropped, as no bolt takes `{ERRORS_STREAM}`: {error:#}"
            ));
        }
        out.report_error(error);
    }
}
