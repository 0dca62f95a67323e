//! A log file that is renamed when it is full.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const OLDER_FILES: u16 = 3;

/// A log that rotates itself, between lines unless one is very long.
pub struct RotatingLog {
    path: PathBuf,
    file: File,
    pub(super) file_bytes: u64,
    is_at_line_start: bool,
}

impl RotatingLog {
    /// Appends to this file until it has about so many bytes.
    pub fn open(path: PathBuf, file_bytes: u64) -> io::Result<Self> {
        Ok(Self { file: append(&path)?, path, file_bytes, is_at_line_start: true })
    }

    fn rotate(&mut self) -> io::Result<()> {
        let of_age = |age: u16| {
            if age == 0 { self.path.clone() } else { self.path.with_added_extension(age.to_string()) }
        };
        // Another writer may have rotated it already.
        if fs::metadata(&self.path)
            .is_ok_and(|named| self.file.metadata().is_ok_and(|own| own.ino() == named.ino()))
        {
            (0..OLDER_FILES).rev().for_each(|age| _ = fs::rename(of_age(age), of_age(age + 1)));
        }
        self.file = append(&self.path)?;
        Ok(())
    }
}

pub(super) fn append(path: &Path) -> io::Result<File> {
    File::options().create(true).append(true).open(path)
}

impl Write for RotatingLog {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let grace = if self.is_at_line_start { 0 } else { self.file_bytes / 16 };
        if self.file.metadata()?.len() >= self.file_bytes + grace {
            self.rotate()?;
        }
        let lines = memchr::memrchr(b'\n', bytes).map_or(bytes, |end| &bytes[..=end]);
        self.is_at_line_start = lines.ends_with(b"\n");
        self.file.write_all(lines).map(|()| lines.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
