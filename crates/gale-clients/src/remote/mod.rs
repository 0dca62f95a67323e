//! Files in S3 and HDFS, behind one blocking interface.
//!
//! Every call has a time limit, reconnects by itself and leaves retries to its caller. None is for async code.
//! Paths start at the root of the bucket or file system.

#[cfg(feature = "hdfs")]
pub mod hdfs;
#[cfg(any(feature = "hdfs", feature = "s3"))]
mod limit;
mod location;
mod options;
#[cfg(feature = "s3")]
pub mod s3;
#[cfg(feature = "s3")]
mod s3_keys;
#[cfg(feature = "hdfs")]
mod umask;

use std::sync::Arc;

pub use self::location::{Location, check_slashes, is_url};
pub use self::options::RemoteOptions;
use gale_kit::Fault;

/// A file or folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// It has no `/` at either end.
    pub path: String,
    /// Its length.
    pub bytes: u64,
    /// When it last changed, in Unix time.
    pub modified_ms: i64,
    /// Whether it is a folder.
    pub is_folder: bool,
}

/// What each kind of storage does for [`Remote`].
#[allow(missing_docs, reason = "`Remote` documents each call")]
pub trait Storage: Send + Sync {
    fn stat(&self, path: &str) -> Result<Option<Entry>, Fault>;
    fn list(&self, folder: &str, is_deep: bool) -> Result<Vec<Entry>, Fault>;
    fn read(&self, path: &str, offset: u64, most: usize) -> Result<Option<Vec<u8>>, Fault>;
    fn create(&self, path: &str) -> Result<Box<dyn NewFile>, Fault>;
    fn rename(&self, from: &str, to: &str) -> Result<bool, Fault>;
    fn remove(&self, path: &str) -> Result<(), Fault>;
}

/// What each kind of storage does for [`Upload`].
#[allow(missing_docs, reason = "`Upload` documents each call")]
pub trait NewFile: Send {
    fn write(&mut self, bytes: Vec<u8>) -> Result<(), Fault>;
    fn finish(&mut self) -> Result<(), Fault>;
}

/// One bucket or file system. Clones share their connections.
#[derive(Clone)]
pub struct Remote {
    location: Location,
    storage: Arc<dyn Storage>,
}

impl Remote {
    /// Reaches the bucket or file system of this location, whatever its path. It connects at the first call.
    pub fn open(location: &Location, options: &RemoteOptions) -> Result<Self, Fault> {
        let open = || -> anyhow::Result<Arc<dyn Storage>> {
            options.check(location)?;
            if location.is_s3() {
                cfg_select! {
                    feature = "s3" => Ok(Arc::new(s3::Bucket::open(location, options)?)),
                    _ => anyhow::bail!("build this program with gale's feature `s3`"),
                }
            } else {
                cfg_select! {
                    feature = "hdfs" => Ok(Arc::new(hdfs::Hdfs::open(location, options)?)),
                    _ => anyhow::bail!("build this program with gale's feature `hdfs`"),
                }
            }
        };
        let storage =
            open().map_err(|error| Fault::setup(error).context(format_args!("cannot use {location}")))?;
        Ok(Self { location: location.clone(), storage })
    }

    /// What is at a path. S3 has only files.
    pub fn stat(&self, path: &str) -> Result<Option<Entry>, Fault> {
        self.at("find", path, |path| self.storage.stat(path))
    }

    /// The files and folders in a folder. A missing one is empty.
    pub fn list(&self, folder: &str) -> Result<Vec<Entry>, Fault> {
        self.at("list", folder, |folder| self.storage.list(folder, false))
    }

    /// The files below a folder, at any depth.
    pub fn walk(&self, folder: &str) -> Result<Vec<Entry>, Fault> {
        let entries = self.at("list", folder, |folder| self.storage.list(folder, true))?;
        Ok(entries.into_iter().filter(|entry| !entry.is_folder).collect())
    }

    /// `most` bytes from an offset, or fewer at the file's end, or `None` if there is no such file.
    pub fn read(&self, path: &str, offset: u64, most: usize) -> Result<Option<Vec<u8>>, Fault> {
        self.at("read", path, |path| self.storage.read(path, offset, most))
    }

    /// Starts a file, which replaces any of that name. Missing folders are made.
    pub fn create(&self, path: &str) -> Result<Upload, Fault> {
        let file = self.at("write", path, |path| self.storage.create(path))?;
        Ok(Upload { file, location: self.location.with_path(path) })
    }

    /// Moves a file, and says whether it was there. It appears whole at `to`, in place of any other. S3 copies and
    /// then removes it, so after an error it may be in both places, and the call can be repeated.
    pub fn rename(&self, from: &str, to: &str) -> Result<bool, Fault> {
        self.at("rename", from, |from| self.storage.rename(from, to.trim_matches('/')))
    }

    /// Removes a file, if it is there.
    pub fn remove(&self, path: &str) -> Result<(), Fault> {
        self.at("remove", path, |path| self.storage.remove(path))
    }

    fn at<T>(&self, verb: &str, path: &str, work: impl FnOnce(&str) -> Result<T, Fault>) -> Result<T, Fault> {
        work(path.trim_matches('/'))
            .map_err(|fault| fault.context(format_args!("cannot {verb} {}", self.location.with_path(path))))
    }
}

/// A file that is being written. S3 shows it once it is finished, and HDFS from the start. After an error, start
/// the file again.
pub struct Upload {
    file: Box<dyn NewFile>,
    location: Location,
}

impl Upload {
    /// Appends bytes, best 64 KiB or more at a time.
    pub fn write(&mut self, bytes: Vec<u8>) -> Result<(), Fault> {
        self.file.write(bytes).map_err(|fault| self.explain(fault))
    }

    /// Makes the file complete and durable.
    pub fn finish(mut self) -> Result<(), Fault> {
        self.file.finish().map_err(|fault| self.explain(fault))
    }

    fn explain(&self, fault: Fault) -> Fault {
        fault.context(format_args!("cannot write {}", self.location))
    }
}
