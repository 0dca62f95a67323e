//! A file while it is written. It gets its final name only when it has nothing but whole records.
//!
//! Its writer holds a lock on it, so one that is not locked was left by a crash.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::FileFormat;

const OPEN_EXTENSION: &str = "gale-open";

/// Dropping it finishes it, as far as that can be done.
pub struct Part {
    file: File,
    path: PathBuf,
    /// Of what has been synced.
    length: u64,
    due: Instant,
    is_finished: bool,
}

impl Part {
    pub fn create(final_path: &Path, due: Instant) -> io::Result<Self> {
        let path = final_path.with_added_extension(OPEN_EXTENSION);
        let part = Self { file: File::create_new(&path)?, path, length: 0, due, is_finished: false };
        part.file.lock()?;
        sync_folder_of(&part.path).map(|()| part)
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn is_due(&self) -> bool {
        Instant::now() >= self.due
    }

    /// Writes whole records, durably.
    pub fn append(&mut self, records: &[u8]) -> io::Result<()> {
        self.file.write_all_at(records, self.length)?;
        self.file.sync_data()?;
        // Writes to a file that was removed succeed, but nobody could read them.
        fs::metadata(&self.path)?;
        self.length += records.len() as u64;
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.is_finished = true;
        finish(&self.file, &self.path, self.length)
    }
}

impl Drop for Part {
    fn drop(&mut self) {
        if !self.is_finished {
            warn_if_failed(&self.path, finish(&self.file, &self.path, self.length));
        }
    }
}

/// Cuts off what follows `length`, which was never acked, and gives the file its name.
fn finish(file: &File, path: &Path, length: u64) -> io::Result<()> {
    if file.metadata()?.len() > length {
        file.set_len(length)?;
        file.sync_data()?;
    }
    let final_path = path.with_extension("");
    if length == 0 {
        return fs::remove_file(path);
    }
    if fs::exists(&final_path)? {
        return Err(io::Error::new(ErrorKind::AlreadyExists, "another file has its name"));
    }
    fs::rename(path, final_path)?;
    sync_folder_of(path)
}

/// Finishes the files whose writers have died.
pub fn finish_abandoned(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name();
        let is_open = |format: &FileFormat| {
            name.to_string_lossy().ends_with(&format!(".{}.{OPEN_EXTENSION}", format.extension()))
        };
        if let Some(format) = FileFormat::ALL.into_iter().find(is_open)
            && entry.file_type()?.is_file()
        {
            warn_if_failed(&entry.path(), finish_if_abandoned(&entry.path(), format));
        }
    }
    Ok(())
}

fn finish_if_abandoned(path: &Path, format: FileFormat) -> io::Result<()> {
    let file = File::options().read(true).write(true).open(path)?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Ok(()),
        Err(TryLockError::Error(error)) => Err(error),
        // Another task may have finished it in the meantime.
        Ok(()) if !fs::exists(path)? => Ok(()),
        Ok(()) => finish(&file, path, whole_length(&file, format)?),
    }
}

/// Where the last whole record ends. In CSV, a line end within quotes ends none.
fn whole_length(file: &File, format: FileFormat) -> io::Result<u64> {
    let mut reader = BufReader::with_capacity(1 << 20, file);
    let (mut offset, mut whole, mut is_quoted) = (0, 0, false);
    loop {
        let bytes = reader.fill_buf()?;
        for place in memchr::memchr2_iter(b'\n', b'"', bytes) {
            match bytes[place] {
                b'"' => is_quoted ^= format == FileFormat::Csv,
                _ if is_quoted => {}
                _ => whole = offset + place as u64 + 1,
            }
        }
        let count = bytes.len();
        if count == 0 {
            return Ok(whole);
        }
        offset += count as u64;
        reader.consume(count);
    }
}

fn sync_folder_of(path: &Path) -> io::Result<()> {
    File::open(path.with_file_name("."))?.sync_all()
}

fn warn_if_failed(path: &Path, result: io::Result<()>) {
    if let Some(error) = result.err().filter(|error| error.kind() != ErrorKind::NotFound) {
        tracing::warn!("cannot finish {}: {error}", path.display());
    }
}
