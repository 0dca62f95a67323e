//! A spout that reads or follows the lines of files, and a bolt that writes rolling files.
//!
//! ```
//! use gale_connectors::files::{FileFormat, FileSink, FileSource};
//!
//! let logs = FileSource { follow: true, ..FileSource::new(["/var/log/app.log*"]) };
//! let archive = FileSink { format: FileFormat::JsonLines, ..FileSink::new("archive") };
//! # let mut topology = gale_engine::TopologyBuilder::new("archive");
//! topology.spout("logs", move || logs.spout());
//! topology.bolt("archive", move || archive.bolt()).shuffle_grouping("logs");
//! ```

mod encoding;
mod head;
mod lines;
mod patterns;
mod sink;
mod spout;

pub use encoding::Encoding;
pub use sink::{FileBolt, FileConnector, FileFormat, FileSink};
pub use spout::{DEAD_LETTER_STREAM, FileSource, FileSpout, LineField, LineId};

/// The parts from which other sources of lines are built.
pub mod reading {
    pub use super::head::Head;
    pub use super::lines::{Block, Mark};
    pub use super::patterns::{Listed, Patterns};
}
