//! Where the examples' results go.

use gale::TopologyBuilder;
use gale::connectors::files::{FileFormat, FileSink};

/// Adds a bolt that writes a stream as JSON lines, in the folder of this name in `out`.
pub fn write_json(topology: &mut TopologyBuilder, out: &str, name: &str, stream: (&str, &str)) {
    let sink = FileSink { format: FileFormat::JsonLines, ..FileSink::new(format!("{out}/{name}")) };
    topology.bolt(name, move || sink.bolt()).shuffle_grouping(stream);
}
