//! A topology's code as one file.
//!
//! It starts with a zstd skippable frame that holds `gale-package` and the format's version. A compressed
//! tar follows: the manifest, then `bin/<program>`, a YAML topology's definition or a Java topology's files, then
//! `resources/`. So `tar --zstd -tf` lists one.

mod holds;
mod library;
mod platform;
mod read;
#[cfg(test)]
mod tests;
mod transfer;
mod write;

use std::io;

pub use library::{FetchError, Library};
pub use platform::{HEAD_BYTES, executable_platform, is_jar, this_platform};
pub use read::{inspect, unpack};
pub use transfer::{Digest, Receiver, chunks};
pub use write::{program_entry, write, write_entries};

/// Most bytes in a package.
pub const MAX_PACKAGE_BYTES: u64 = 1 << 30;
/// Most bytes in a package's files together.
pub const MAX_UNPACKED_BYTES: u64 = 4 << 30;
/// Most files and folders in a package.
pub const MAX_ENTRIES: usize = 100_000;
/// Most bytes in a manifest.
pub const MAX_MANIFEST_BYTES: u64 = 1 << 20;
/// Most bytes in the path of an entry.
pub const MAX_PATH_BYTES: usize = 1024;

/// Where a package without a program has the definition that `gale-worker` runs.
pub const DEFINITION_ENTRY: &str = "gale-flux";

/// Where the package of a Java topology has the document that names its other files.
pub const JAVA_ENTRY: &str = "gale-java";

const MANIFEST_ENTRY: &str = "gale-manifest";
/// A skippable frame's magic number, the length of its contents, and all of those but the version.
const MAGIC: &[u8; 20] = b"\x5a\x2a\x4d\x18\x10\0\0\0gale-package";
const VERSION: u32 = 1;

/// Why a package could not be made or read.
#[derive(Debug, thiserror::Error)]
pub enum PackageError {
    /// It is cut off or corrupt.
    #[error("the package is cut off or damaged ({0}); make it again with `gale package`")]
    Damaged(String),
    /// It breaks a rule or a limit.
    #[error("{0}")]
    Refused(String),
    /// This host's files failed, not the package.
    #[error("{0}: {1}")]
    Local(String, io::Error),
}

/// Whether a file that starts with these bytes is, or was meant to be, a package.
pub fn is_package(head: &[u8]) -> bool {
    head.starts_with(&MAGIC[..4])
}

/// Refuses a package of this many bytes if it is over the limit.
pub fn check_size(bytes: u64) -> Result<(), PackageError> {
    if bytes > MAX_PACKAGE_BYTES {
        return Err(PackageError::Refused(format!(
            "the package has {bytes} bytes, over the limit of {MAX_PACKAGE_BYTES}"
        )));
    }
    Ok(())
}

/// Counts entries against the limits, for the writer and the reader alike.
#[derive(Default)]
struct Tally {
    entries: usize,
    bytes: u64,
}

impl Tally {
    fn add(&mut self, path: &std::path::Path, bytes: u64) -> Result<(), PackageError> {
        self.entries += 1;
        self.bytes = self.bytes.saturating_add(bytes);
        let excess = if self.entries > MAX_ENTRIES {
            format!("holds more than {MAX_ENTRIES} files and folders")
        } else if self.bytes > MAX_UNPACKED_BYTES {
            format!("unpacks to more than {MAX_UNPACKED_BYTES} bytes")
        } else if self.entries == 1 && bytes > MAX_MANIFEST_BYTES {
            format!("has a graph and settings of more than {MAX_MANIFEST_BYTES} bytes")
        } else if path.as_os_str().len() > MAX_PATH_BYTES {
            format!("has a path of more than {MAX_PATH_BYTES} bytes")
        } else {
            return Ok(());
        };
        Err(PackageError::Refused(format!("the package {excess}, which is the limit")))
    }
}
