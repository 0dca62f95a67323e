//! A state store in a directory, which hosts may share.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use super::folders::{FileSystem, Folders};

/// A state store in a directory.
pub type Directory = Folders<Disk>;

/// The files below a directory.
pub struct Disk(PathBuf);

impl Directory {
    /// The directory is made when it is first needed, for its owner alone.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self::on(Disk(path.into()))
    }
}

impl FileSystem for Disk {
    fn describe(&self, path: &str) -> String {
        self.0.join(path).display().to_string()
    }

    fn names(&self, folder: &str) -> io::Result<Vec<String>> {
        fs::read_dir(self.0.join(folder))?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect()
    }

    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        fs::read(self.0.join(path))
    }

    fn write(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        let mut file = File::create(self.0.join(path))?;
        file.write_all(bytes)?;
        file.sync_data()
    }

    fn make_folders(&self, path: &str) -> io::Result<()> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(self.0.join(path))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.0.join(from), self.0.join(to))
    }

    fn remove_file(&self, path: &str) -> io::Result<()> {
        fs::remove_file(self.0.join(path))
    }

    fn remove_folder(&self, path: &str) -> io::Result<()> {
        fs::remove_dir_all(self.0.join(path))
    }

    fn sync(&self, folder: &str) -> io::Result<()> {
        File::open(self.0.join(folder))?.sync_all()
    }
}
