//! Moving a package in chunks, and naming it by its contents.

use std::fmt::{self, Display};
use std::io::{self, Seek};
use std::path::Path;

use gale_proto::v1::PackageChunk;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use tempfile::NamedTempFile;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_stream::wrappers::ReceiverStream;

use super::{PackageError, check_size};

const CHUNK_BYTES: usize = 256 << 10;

/// A package's SHA-256 in lowercase hex, and so always a safe file name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Digest(String);

impl Digest {
    pub(super) fn of(hasher: Sha256) -> Self {
        Self(hex::encode(hasher.finalize()))
    }

    /// The hex digits.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Digest {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let valid = text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        if valid { Ok(Self(text)) } else { Err("a SHA-256 is 64 lowercase hex digits") }
    }
}

impl Display for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// The rest of a file as chunks, read only a little ahead of whoever takes them.
pub fn chunks(file: std::fs::File) -> ReceiverStream<io::Result<PackageChunk>> {
    let (sender, receiver) = tokio::sync::mpsc::channel(2);
    let mut file = tokio::fs::File::from_std(file);
    tokio::spawn(async move {
        loop {
            let mut data = Vec::with_capacity(CHUNK_BYTES);
            let chunk = match file.read_buf(&mut data).await {
                Ok(0) => return,
                read => read.map(|_| PackageChunk { data: data.into() }),
            };
            let failed = chunk.is_err();
            if sender.send(chunk).await.is_err() || failed {
                return;
            }
        }
    });
    ReceiverStream::new(receiver)
}

/// Collects chunks in a file that deletes itself unless it is given a name.
pub struct Receiver {
    file: NamedTempFile,
    writer: tokio::fs::File,
    hasher: Sha256,
    bytes: u64,
}

pub(super) fn cannot_store(error: io::Error) -> PackageError {
    PackageError::Local("cannot store the package".to_owned(), error)
}

impl Receiver {
    /// Starts an empty file in `folder`.
    pub fn new(folder: &Path) -> Result<Self, PackageError> {
        let file = NamedTempFile::new_in(folder).map_err(cannot_store)?;
        let writer = file.as_file().try_clone().map_err(cannot_store)?.into();
        Ok(Self { file, writer, hasher: Sha256::new(), bytes: 0 })
    }

    /// How many bytes have arrived.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Appends a chunk.
    pub async fn push(&mut self, chunk: &PackageChunk) -> Result<(), PackageError> {
        self.bytes += chunk.data.len() as u64;
        check_size(self.bytes)?;
        self.hasher.update(&chunk.data);
        self.writer.write_all(&chunk.data).await.map_err(cannot_store)
    }

    /// The whole file, ready to be read from its start, and its digest.
    pub async fn finish(mut self) -> Result<(NamedTempFile, Digest), PackageError> {
        self.writer.flush().await.and_then(|()| self.file.rewind()).map_err(cannot_store)?;
        Ok((self.file, Digest::of(self.hasher)))
    }
}
