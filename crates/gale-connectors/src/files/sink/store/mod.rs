//! Where the sink's files go. Each is written as a draft, and gets its name only when it is whole.
//!
//! Paths start at the sink's folder. Every call blocks, and none is for async code.

#[cfg(feature = "hdfs")]
mod hdfs;
mod local;
mod s3;

use std::io::{self, ErrorKind};
use std::path::Path;
use std::thread;

use gale_clients::remote::{Location, Remote, RemoteOptions, Upload, is_url};
use gale_kit::{Fault, FaultKind};
use serde::{Deserialize, Serialize};

use super::FileFormat;
use crate::files::io_error;

/// Without checkpoints, a draft's name ends with this.
pub const OPEN_SUFFIX: &str = ".gale-open";
/// Without checkpoints, it holds the drafts that are not beside their final names.
pub const OPEN_FOLDER: &str = ".gale-open";
/// How many files a task works on at the same time.
pub const MAX_AT_ONCE: usize = 8;

/// A draft, as far as it is durable.
#[derive(Clone, Serialize, Deserialize)]
pub struct Written {
    pub draft: String,
    /// The path that it is to get.
    pub name: String,
    pub length: u64,
}

pub trait Store: Send + Sync {
    /// Makes sure that the folder can be used.
    fn check(&self) -> io::Result<()>;

    fn create(&self, draft: &str) -> io::Result<Box<dyn Draft>>;

    /// Whether a draft can be appended to more than once.
    fn can_append(&self) -> bool {
        true
    }

    /// Whether publishing a closed draft would have to wait for the store to finish closing it.
    fn is_closing(&self, _draft: &str) -> bool {
        false
    }

    /// Gives a draft its name, without what follows its length, even if a replaced worker is still writing it.
    /// It may be repeated, and says `false` if it finds neither the draft nor the file.
    fn publish(&self, file: &Written) -> io::Result<bool>;

    /// Publishes the whole records that writers without checkpoints have left. Where there are no locks to
    /// tell the dead from the living, it takes the drafts in those folders of [`OPEN_FOLDER`] that are its own.
    fn finish_abandoned(&self, is_own: &dyn Fn(&str) -> bool) -> io::Result<()>;

    /// Every file below a folder.
    fn walk(&self, folder: &str) -> io::Result<Vec<String>>;

    fn remove(&self, path: &str) -> io::Result<()>;

    /// Removes a folder if it is empty, and says whether it did.
    fn remove_folder(&self, folder: &str) -> bool;
}

pub trait Draft: Send {
    /// Writes these bytes durably at the draft's end, which is at `offset`. After an error it is closed.
    fn append(&mut self, bytes: [&[u8]; 2], offset: u64) -> io::Result<()>;

    /// All is durable already, so a failure does no harm.
    fn close(self: Box<Self>) {}
}

/// Opens a folder, which may be a URL. It makes no request yet.
pub fn open(folder: &Path, options: &RemoteOptions, is_checkpointed: bool) -> io::Result<Box<dyn Store>> {
    let Some(url) = folder.to_str().filter(|text| is_url(text)) else {
        return Ok(Box::new(local::Disk(folder.to_owned())));
    };
    let location = Location::parse(url).map_err(|error| io_error(Fault::setup(error)))?;
    let base =
        location.path.split('/').filter(|name| !name.is_empty()).flat_map(|name| [name, "/"]).collect();
    let folder = RemoteFolder { remote: Remote::open(&location, options).map_err(io_error)?, base };
    #[cfg(feature = "hdfs")]
    if !location.is_s3() {
        return Ok(Box::new(hdfs::HdfsFolder::open(folder, &location, options)?));
    }
    Ok(Box::new(s3::S3Folder { folder, has_pieces: is_checkpointed }))
}

/// Says whose fault an error of the store at this folder is.
pub fn fault(folder: &Path, error: io::Error) -> Fault {
    use ErrorKind::{InvalidFilename, InvalidInput, NotADirectory, PermissionDenied};
    let kind = match error.kind() {
        PermissionDenied | NotADirectory | InvalidFilename | InvalidInput => FaultKind::Setup,
        _ => FaultKind::Outage,
    };
    Fault::new(kind, error).context(format_args!("cannot write in {}", folder.display()))
}

/// Publishes files and takes them off the list. Those that were nowhere to be found go to `missing`.
pub fn publish_all(
    store: &dyn Store,
    files: &mut Vec<Written>,
    missing: &mut Vec<Written>,
) -> io::Result<()> {
    let mut jobs = Vec::from_iter(files.drain(..).map(|file| (file, None)));
    let outcome = each_at_once(&mut jobs, |(file, is_there)| {
        *is_there = Some(store.publish(file)? || file.length == 0);
        prune(store, &file.draft);
        Ok(())
    });
    for (file, is_there) in jobs {
        match is_there {
            None => files.push(file),
            Some(false) => missing.push(file),
            Some(true) => {}
        }
    }
    outcome
}

/// Removes the folders that a draft has left empty.
pub fn prune(store: &dyn Store, draft: &str) {
    _ = draft.rmatch_indices('/').all(|(end, _)| store.remove_folder(&draft[..end]));
}

/// Works on several items at a time, since a disk or server takes no longer for those than for one.
pub fn each_at_once<T: Send>(
    items: &mut [T],
    work: impl Fn(&mut T) -> io::Result<()> + Sync,
) -> io::Result<()> {
    items.chunks_mut(MAX_AT_ONCE).try_for_each(|group| {
        let (first, others) = group.split_first_mut().expect("no chunk is empty");
        thread::scope(|scope| {
            let others = Vec::from_iter(others.iter_mut().map(|item| scope.spawn(|| work(item))));
            others.into_iter().map(join).fold(work(first), Result::and)
        })
    })
}

pub fn join<T>(thread: thread::ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// The final name and the format of what a writer without checkpoints has left at this path.
fn abandoned(draft: &str) -> Option<(&str, FileFormat)> {
    let name = draft.strip_suffix(OPEN_SUFFIX)?;
    let (_, extension) = name.rsplit_once('.')?;
    let format = FileFormat::ALL.into_iter().find(|format| format.extension() == extension)?;
    Some((name.splitn(3, '/').last()?, format))
}

/// Where the start of a draft is copied, before it takes the draft's place.
fn copy_path(draft: &str) -> String {
    format!("{draft}.cut-{:08x}", fastrand::u32(..))
}

fn too_short(file: &Written, length: u64) -> io::Error {
    let why = format!("{} has {length} of the {} bytes that were written to it", file.draft, file.length);
    io::Error::new(ErrorKind::InvalidData, why)
}

/// A folder of HDFS or S3.
#[derive(Clone)]
struct RemoteFolder {
    remote: Remote,
    /// It is empty, or ends with `/`.
    base: String,
}

impl RemoteFolder {
    fn path(&self, path: &str) -> String {
        format!("{}{path}", self.base)
    }

    fn length(&self, path: &str) -> io::Result<Option<u64>> {
        Ok(self.remote.stat(&self.path(path)).map_err(io_error)?.map(|entry| entry.bytes))
    }

    /// Each file's path and length.
    fn walk(&self, folder: &str) -> io::Result<Vec<(String, u64)>> {
        let entries = self.remote.walk(&self.path(folder)).map_err(io_error)?.into_iter();
        Ok(entries.filter_map(|it| Some((it.path.strip_prefix(&self.base)?.to_owned(), it.bytes))).collect())
    }

    /// Reads exactly so many bytes.
    fn read(&self, path: &str, offset: u64, count: usize) -> io::Result<Vec<u8>> {
        let bytes = self.remote.read(&self.path(path), offset, count).map_err(io_error)?;
        bytes.filter(|it| it.len() == count).ok_or_else(|| io::Error::other(format!("{path} has changed")))
    }

    fn create(&self, path: &str) -> io::Result<Upload> {
        self.remote.create(&self.path(path)).map_err(io_error)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<bool> {
        self.remote.rename(&self.path(from), &self.path(to)).map_err(io_error)
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        self.remote.remove(&self.path(path)).map_err(io_error)
    }
}
