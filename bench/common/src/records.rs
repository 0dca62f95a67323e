//! Input files: UTF-8 records, each behind a big-endian 32-bit length.
//!
//! They are streamed, not loaded, so that input counts towards neither an engine's memory nor its
//! start-up time.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result};

const BUFFER_BYTES: usize = 64 * 1024;

/// Appends one record.
pub fn write(out: &mut impl Write, record: &str) -> Result<()> {
    out.write_all(&u32::try_from(record.len())?.to_be_bytes())?;
    Ok(out.write_all(record.as_bytes())?)
}

/// Reads a file of records round and round.
pub struct Records {
    file: BufReader<File>,
    record: Vec<u8>,
}

impl Records {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        Ok(Self { file: BufReader::with_capacity(BUFFER_BYTES, file), record: Vec::new() })
    }

    /// Whether the next read starts the file again.
    #[inline]
    pub fn at_end(&mut self) -> Result<bool> {
        Ok(self.file.fill_buf()?.is_empty())
    }

    #[inline]
    pub fn read(&mut self) -> Result<&str> {
        if self.at_end()? {
            self.file.rewind()?;
        }
        let mut length = [0; 4];
        self.file.read_exact(&mut length)?;
        self.record.resize(u32::from_be_bytes(length) as usize, 0);
        self.file.read_exact(&mut self.record)?;
        Ok(str::from_utf8(&self.record)?)
    }
}
