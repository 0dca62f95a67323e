//! The file that holds one checkpoint.
//!
//! After the line `gale-saved-state 1` come keys and values, each behind its length in 4 little-endian bytes: first the
//! blobs and last the record, as a store has them. The record has the checksums.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow, ensure};
use gale_engine::checkpoint::stored::{BLOB_BYTES, Blob, RECORD, Record};
use tempfile::NamedTempFile;

const KIND: &str = "gale-saved-state ";
const VERSION: &str = "1\n";
const MAX_KEY_BYTES: usize = 128;
const MAX_RECORD_BYTES: usize = 256 << 20;

/// A file that only its owner may read, and that has its name only once it is whole.
pub struct NewFile {
    draft: NamedTempFile,
    path: PathBuf,
}

impl NewFile {
    pub fn create(path: &Path) -> Result<Self> {
        let create = || {
            let mut draft = NamedTempFile::with_prefix_in(".gale-state-", folder_of(path)?)?;
            write!(draft, "{KIND}{VERSION}").map(|()| draft)
        };
        Ok(Self { draft: create().with_context(|| cannot_write(path))?, path: path.into() })
    }

    pub fn add(&mut self, key: &str, value: &[u8]) -> Result<()> {
        for part in [key.as_bytes(), value] {
            let length = u32::try_from(part.len())?.to_le_bytes();
            let written = self.draft.write_all(&length).and_then(|()| self.draft.write_all(part));
            written.with_context(|| cannot_write(&self.path))?;
        }
        Ok(())
    }

    pub fn draft(&self) -> &Path {
        self.draft.path()
    }

    pub fn keep(self, may_replace: bool) -> Result<()> {
        let Self { draft, path } = self;
        let keep = || {
            draft.as_file().sync_all()?;
            if may_replace { draft.persist(&path) } else { draft.persist_noclobber(&path) }?;
            File::open(folder_of(&path)?)?.sync_all()
        };
        keep().with_context(|| cannot_write(&path))
    }
}

fn folder_of(path: &Path) -> io::Result<PathBuf> {
    Ok(std::path::absolute(path)?.with_file_name(""))
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// A file that has been checked from end to end.
pub struct SavedFile {
    pub record: Record,
    file: File,
    /// Where each blob's bytes are.
    offsets: HashMap<String, u64>,
}

impl SavedFile {
    pub fn open(path: &Path) -> Result<Self> {
        let mut reader = BufReader::new(File::open(path)?);
        let mut says = |text: &str| -> io::Result<bool> {
            let mut found = Vec::new();
            reader.by_ref().take(text.len() as u64).read_to_end(&mut found).map(|_| found == text.as_bytes())
        };
        ensure!(says(KIND)?, "`gale state save` did not write this file");
        ensure!(says(VERSION)?, "a later Gale wrote this file; upgrade Gale");
        let (mut blobs, mut offsets) = (HashMap::new(), HashMap::new());
        let record = loop {
            let key = String::from_utf8_lossy(&part(&mut reader, MAX_KEY_BYTES)?).into_owned();
            if key == RECORD {
                break Record::decode(&part(&mut reader, MAX_RECORD_BYTES)?)?;
            }
            let bytes = part(&mut reader, BLOB_BYTES)?;
            offsets.insert(key.clone(), reader.stream_position()? - bytes.len() as u64);
            blobs.insert(key.clone(), Blob::of(key, &bytes));
        };
        ensure!(reader.read(&mut [0])? == 0, "the file is damaged: it goes on after its end");
        for blob in record.blobs() {
            let key = &blob.key;
            ensure!(blobs.get(key) == Some(blob), "the file is damaged: {key:?} does not match its checksum");
        }
        Ok(Self { record, file: reader.into_inner(), offsets })
    }

    /// One of the record's blobs.
    pub fn read(&self, blob: &Blob) -> Result<Vec<u8>> {
        let mut bytes = vec![0; blob.bytes as usize];
        self.file.read_exact_at(&mut bytes, self.offsets[&blob.key])?;
        blob.check(&bytes).map(|()| bytes)
    }
}

fn part(reader: &mut impl Read, most: usize) -> Result<Vec<u8>> {
    let mut fill = |bytes: &mut [u8]| {
        reader.read_exact(bytes).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => anyhow!("the file is damaged: it is cut short"),
            _ => error.into(),
        })
    };
    let mut length = [0; 4];
    fill(&mut length)?;
    let length = u32::from_le_bytes(length) as usize;
    ensure!(length <= most, "the file is damaged: it has a part of {length} bytes");
    let mut bytes = vec![0; length];
    fill(&mut bytes).map(|()| bytes)
}
