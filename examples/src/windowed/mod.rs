//! The examples of windows and joins, and where their results go.

mod orders;
mod sessions;
mod top_words;

use gale::TopologyBuilder;
use gale::connectors::files::{FileFormat, FileSink};

pub use self::orders::orders_payments;
pub use self::sessions::log_sessions;
pub use self::top_words::rolling_top_words;

/// Adds a bolt that writes a stream as JSON lines, in the folder of this name in `out`.
fn write_json(topology: &mut TopologyBuilder, out: &str, name: &str, stream: (&str, &str)) {
    let sink = FileSink { format: FileFormat::JsonLines, ..FileSink::new(format!("{out}/{name}")) };
    topology.bolt(name, move || sink.bolt()).shuffle_grouping(stream);
}
