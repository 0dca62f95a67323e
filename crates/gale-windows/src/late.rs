//! What becomes of a tuple that comes too late.

use anyhow::anyhow;
use gale_engine::{BadRecord, Collector, Context, Counter, LATE_TUPLES, Streams, Tuple};
use serde::{Serialize, Serializer};

/// The stream of late tuples. Its one field, `late_tuple`, is a map of the input's fields to their values.
pub const LATE_STREAM: &str = "late";

const DAY_MS: i64 = 86_400_000;
const RESET_ADVICE: &str =
    "if its time is right and the watermark is wrong, see `gale state reset-watermark`";

/// Counts late tuples, reports them, and sends them on or sets them aside.
pub struct LateTuples {
    stream: String,
    has_reader: bool,
    counter: Counter,
    sent: u64,
}

struct AsMap<'a>(&'a Tuple<'a>);

impl Serialize for AsMap<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.fields().iter().zip(self.0.values()))
    }
}

impl LateTuples {
    pub fn declare(streams: &mut Streams, id: &str) {
        streams.declare_stream(id, ["late_tuple"]);
    }

    pub fn new(context: &Context, id: &str) -> Self {
        let has_reader = context.graph().has_reader(context.component_id(), id);
        Self { stream: id.to_owned(), has_reader, counter: context.counter(LATE_TUPLES), sent: 0 }
    }

    #[cold]
    pub fn send(&mut self, input: &Tuple, time: i64, out: &mut Collector) {
        self.counter.add(1);
        self.sent += 1;
        let (source, behind) = (input.source_component(), out.watermark().saturating_sub(time));
        let cause = || format!("a tuple of `{source}` came {behind} ms behind the watermark");
        let is_emitted = out.stream(&self.stream).try_emit((AsMap(input),)).is_ok() && self.has_reader;
        if !is_emitted {
            out.keep_late(input, &cause());
        }
        // The counter has every late tuple, so report only the 1st, 2nd, 4th and so on.
        if self.sent.is_power_of_two() {
            let fate = if is_emitted {
                format!("went to the stream `{}`", self.stream)
            } else {
                "was set aside".into()
            };
            let advice = if behind < DAY_MS { "a longer lag would wait for it" } else { RESET_ADVICE };
            let error = anyhow!("{}, and {fate} ({} so far); {advice}", cause(), self.sent);
            out.report_error(BadRecord::because(error));
        }
    }
}
