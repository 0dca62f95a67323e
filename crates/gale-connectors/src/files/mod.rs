//! A spout that reads or follows the lines of files, and a bolt that writes rolling files: on a disk, in
//! HDFS or in S3.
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

mod compressed;
mod encoding;
mod file_lines;
mod head;
mod input;
mod line_batch;
mod lines;
mod patterns;
mod remote_pattern;
mod sink;
mod spout;
mod walk;

use std::io::{self, ErrorKind};

pub use encoding::Encoding;
pub use file_lines::FileLines;
pub use gale_kit::source::DEAD_LETTER_STREAM;
pub use line_batch::{FilePosition, LineField};
pub use sink::{FileBolt, FileFormat, FileSink};
pub use spout::{FileSource, FileSpout};

use gale_kit::{Fault, FaultKind, unless_missing};

/// Lets a remote store's faults take the same way as a disk's.
fn io_error(fault: Fault) -> io::Error {
    let is_setup = fault.kind == FaultKind::Setup;
    io::Error::new(if is_setup { ErrorKind::PermissionDenied } else { ErrorKind::Other }, fault)
}

/// FNV-1a. It is stored, so it must never change.
fn lasting_hash(text: &str) -> u64 {
    text.bytes()
        .fold(0xCBF2_9CE4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3))
}
