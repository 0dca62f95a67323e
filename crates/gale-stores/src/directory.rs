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

    fn make_folder(&self, path: &str, with_parents: bool) -> io::Result<()> {
        match fs::DirBuilder::new().recursive(with_parents).mode(0o700).create(self.0.join(path)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists && !with_parents => Ok(()),
            made => made,
        }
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

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use gale_engine::state::{Fenced, StateStore};

    use super::*;

    #[test]
    fn an_owner_whose_lookups_are_cached_is_shut_out() {
        let [share, cache] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let (mut here, mut there) = (Directory::new(share.path()), Directory::new(cache.path()));
        let fence = here.take_over("scope").unwrap();
        // As on NFS, the other host goes on seeing the folder under its old name.
        let folder = File::open(share.path().join("scope/1")).unwrap();
        fs::create_dir(cache.path().join("scope")).unwrap();
        let handle = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&folder));
        symlink(handle, cache.path().join("scope/1")).unwrap();
        there.write("scope", fence, "key", b"old").unwrap();

        let next = here.take_over("scope").unwrap();
        here.write("scope", next, "key", b"new").unwrap();
        assert!(there.write("scope", fence, "key", b"stale").unwrap_err().is::<Fenced>());
        assert!(there.remove("scope", fence, &["key".into()]).unwrap_err().is::<Fenced>());
        assert_eq!(here.read("scope", "key").unwrap().unwrap(), b"new");
    }

    #[test]
    fn a_fence_that_the_first_release_raised_is_written_under() {
        let share = tempfile::tempdir().unwrap();
        fs::create_dir_all(share.path().join("scope/4/3.drafts")).unwrap();
        let mut store = Directory::new(share.path());
        store.write("scope", 4, "key", b"value").unwrap();
        assert_eq!(store.keys("scope").unwrap(), ["key"]);
    }
}
