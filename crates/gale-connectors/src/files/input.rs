//! A file that is open for reading, on a disk or in a remote store.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use gale_clients::remote::Entry;
use serde::{Deserialize, Serialize};

use super::compressed::{Codec, Compressed};
use super::remote_pattern::RemoteFile;

/// A file's identity, which a rename keeps. It has no device number, since those differ between hosts and boots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct FileId {
    /// For a remote file, a hash of its URL.
    inode: u64,
    /// Tells a new file from a deleted one whose inode it has. It is 0 where the file system does not say.
    born_nanos: u64,
}

impl FileId {
    /// When the file was made, or 1970 if that is not known.
    pub(super) fn born(self) -> SystemTime {
        UNIX_EPOCH + Duration::from_nanos(self.born_nanos)
    }
}

/// Changes whenever a file does.
#[derive(Clone, Copy, PartialEq, Hash, Serialize, Deserialize)]
pub(super) struct Stamp(u64, i64, i64);

impl Stamp {
    /// The file's length, as it is stored.
    pub(super) fn length(&self) -> u64 {
        self.0
    }
}

/// What a file was like at one moment.
#[derive(Clone, Copy)]
pub struct FileMetadata {
    /// In bytes.
    pub length: u64,
    pub(super) id: FileId,
    pub(super) stamp: Stamp,
    pub(super) modified: SystemTime,
    /// Whether it still has a name.
    pub(super) is_linked: bool,
}

impl FileMetadata {
    pub(super) fn local(metadata: &Metadata) -> Self {
        let born = metadata.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Self {
            length: metadata.len(),
            id: FileId { inode: metadata.ino(), born_nanos: born.unwrap_or_default().as_nanos() as u64 },
            stamp: Stamp(metadata.len(), metadata.ctime(), metadata.ctime_nsec()),
            modified: metadata.modified().unwrap_or(UNIX_EPOCH),
            is_linked: metadata.nlink() > 0,
        }
    }

    /// Without an entry, the file has gone.
    pub(super) fn remote(url: &str, entry: Option<&Entry>) -> Self {
        let (length, modified_ms) = entry.map_or((0, 0), |entry| (entry.bytes, entry.modified_ms));
        Self {
            length,
            id: FileId { inode: super::lasting_hash(url), born_nanos: 0 },
            stamp: Stamp(length, modified_ms, 0),
            modified: UNIX_EPOCH + Duration::from_millis(modified_ms.max(0) as u64),
            is_linked: entry.is_some(),
        }
    }
}

/// An open file, from [`Patterns::open`](super::patterns::Patterns::open).
pub enum Input {
    Local(File),
    Remote(RemoteFile),
    Compressed(Box<Compressed>),
}

impl Input {
    /// The text of a file in gzip or Zstandard, and any other file as it is.
    pub(super) fn decompressed(self) -> io::Result<Self> {
        let mut start = [0; 4];
        self.read_at(&mut start, 0)?;
        Ok(match Codec::of(&start) {
            Some(codec) => Self::Compressed(Box::new(Compressed::new(self, codec))),
            None => self,
        })
    }

    pub(super) fn is_compressed(&self) -> bool {
        matches!(self, Self::Compressed(_))
    }

    /// Why a compressed file's text ends early, once that end has been reached.
    pub(super) fn damage(&self) -> Option<String> {
        if let Self::Compressed(file) = self { file.damage() } else { None }
    }

    /// What it is like now. A remote file is as it was last listed or opened.
    pub fn metadata(&self) -> io::Result<FileMetadata> {
        match self {
            Self::Local(file) => Ok(FileMetadata::local(&file.metadata()?)),
            Self::Remote(file) => Ok(file.metadata()),
            Self::Compressed(file) => file.metadata(),
        }
    }

    pub(super) fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        match self {
            Self::Local(file) => file.read_at(buffer, offset),
            Self::Remote(file) => file.read_at(buffer, offset),
            Self::Compressed(file) => file.read_at(buffer, offset),
        }
    }

    /// Says whether the file is long enough to fill the buffer.
    pub(super) fn fill_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<bool> {
        match self {
            Self::Local(file) => match file.read_exact_at(buffer, offset) {
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(false),
                read => read.map(|()| true),
            },
            _ => Ok(self.read_at(buffer, offset)? == buffer.len()),
        }
    }

    /// Where a hole at its start ends.
    pub(super) fn first_data(&self) -> u64 {
        match self {
            Self::Local(file) => rustix::fs::seek(file, rustix::fs::SeekFrom::Data(0)).unwrap_or(0),
            _ => 0,
        }
    }
}
