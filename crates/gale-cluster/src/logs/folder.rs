//! Which files are logs. Nothing else is ever opened.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use gale_proto::v1::LogFile;
use rustix::fs::{Mode, OFlags, openat};
use rustix::io::Errno;
use tonic::Status;

use super::own::own_name;
use crate::records::topology_name;

/// The log folder may be one that other programs use, such as /var/log.
const DAEMONS: [&str; 6] = ["dev", "drpc", "logviewer", "nimbus", "supervisor", "ui"];

/// Where a host keeps its logs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogFolder {
    /// `storm.log.dir`, made absolute.
    pub daemons: PathBuf,
    /// `storm.workers.artifacts.dir` under it.
    pub workers: PathBuf,
}

/// The parts of a log's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogName<'a> {
    /// The topology's id and the slot, unless it is a daemon's.
    pub worker: Option<(&'a str, u16)>,
    /// The name of the file that is being written, of which this may be an older one.
    pub live: &'a str,
    /// How often it has been rotated.
    pub age: u16,
}

impl<'a> LogName<'a> {
    /// `None` for a name that no log has.
    pub fn parse(name: &'a str) -> Option<Self> {
        let number = |text: &str| text.parse::<u16>().ok().filter(|number| number.to_string() == text);
        let older = name.rsplit_once('.').and_then(|(live, age)| Some((live, number(age)?)));
        let (live, age) = older.unwrap_or((name, 0));
        let worker = match Vec::from_iter(live.strip_suffix(".log")?.splitn(3, '/'))[..] {
            [topology, port, "worker"] if !topology.is_empty() && !topology.contains(['.', '\0']) => {
                Some((topology, number(port)?))
            }
            [daemon] => {
                let numbered = daemon.split_once('-').filter(|(_, count)| number(count).is_some());
                DAEMONS.contains(&numbered.map_or(daemon, |(role, _)| role)).then_some(None)?
            }
            _ => return None,
        };
        Some(Self { worker, live, age })
    }
}

impl LogFolder {
    /// The logs of the topology with this id or name, or all logs if that is empty.
    pub(super) fn list(&self, topology: &str) -> Vec<LogFile> {
        let is_wanted =
            |id: &String| topology.is_empty() || id == topology || topology_name(id) == Some(topology);
        let below =
            |folder: String| names(&self.workers.join(&folder)).map(move |name| format!("{folder}/{name}"));
        let of_workers = names(&self.workers).filter(is_wanted).flat_map(below).flat_map(below);
        let of_daemons = names(&self.daemons).filter(|_| topology.is_empty());
        let mut files = Vec::from_iter(of_daemons.chain(of_workers).filter_map(|name| {
            let (_, metadata) = self.open(&name).ok()?;
            let modified = metadata.modified().ok()?.duration_since(UNIX_EPOCH).unwrap_or_default();
            let modified_unix_ms = modified.as_millis() as u64;
            Some(LogFile { name, bytes: metadata.len(), modified_unix_ms, inode: metadata.ino() })
        }));
        files.sort_by_cached_key(|file| (file.name != own_name(), file.name.clone()));
        files
    }

    pub(super) fn open(&self, name: &str) -> Result<(File, Metadata), Status> {
        let missing = || Status::not_found(format!("there is no log {name:?}"));
        let is_workers = LogName::parse(name).ok_or_else(missing)?.worker.is_some();
        let root = if is_workers { &self.workers } else { &self.daemons };
        match open_below(root, name).and_then(|file| Ok((file.metadata()?, file))) {
            // A second name may lie anywhere on the disk.
            Ok((metadata, file)) if metadata.is_file() && metadata.nlink() == 1 => Ok((file, metadata)),
            Ok(_) => Err(missing()),
            Err(error) => match Errno::from_io_error(&error) {
                Some(Errno::NOENT | Errno::LOOP | Errno::NOTDIR | Errno::NAMETOOLONG) => Err(missing()),
                _ => Err(Status::internal(format!("cannot open the log {name:?}: {error}"))),
            },
        }
    }
}

/// Opens one part at a time and follows no link, so that none can be swapped in after a check. A pipe does not
/// make it wait.
fn open_below(root: &Path, name: &str) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    name.split('/')
        .try_fold(File::open(root)?, |folder, part| Ok(openat(&folder, part, flags, Mode::empty())?.into()))
}

fn names(folder: &Path) -> impl Iterator<Item = String> + use<> {
    fs::read_dir(folder).into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().into_string().ok())
}
