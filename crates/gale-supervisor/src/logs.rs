//! Workers' log files.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use gale_cluster::settings::LogLimits;

const TAIL_BYTES: u64 = 32 << 10;
const TAIL_LINE_CHARS: usize = 300;
const TAIL_LINES: usize = 5;
/// The live file, then the older ones.
const FILES: [&str; 4] = ["worker.log", "worker.log.1", "worker.log.2", "worker.log.3"];

/// One supervisor's part of the artifacts folder, which other supervisors and Storm may share.
#[derive(Clone)]
pub struct Logs {
    root: PathBuf,
    /// The name of the empty file that marks a folder as this supervisor's.
    mark: String,
    limits: LogLimits,
}

/// The log of one process.
#[derive(Clone)]
pub struct WorkerLog {
    folder: PathBuf,
    mark: PathBuf,
    pub file_bytes: u64,
    /// Where this process's output starts.
    start: u64,
}

impl Logs {
    /// Finds a wrong or read-only folder now, and not at the first submit.
    pub fn new(root: &Path, supervisor_id: &str, limits: LogLimits) -> Result<Self> {
        let writable = fs::create_dir_all(root).and_then(|()| tempfile::tempfile_in(root));
        writable.with_context(|| format!("cannot write to {} (see storm.log.dir)", root.display()))?;
        Ok(Self { root: root.to_owned(), mark: format!(".gale-{supervisor_id}"), limits })
    }

    pub fn folder(&self, topology_id: &str, port: u16) -> PathBuf {
        self.root.join(topology_id).join(port.to_string())
    }

    pub fn of_worker(&self, topology_id: &str, port: u16) -> WorkerLog {
        let folder = self.folder(topology_id, port);
        WorkerLog {
            start: size(&folder.join(FILES[0])),
            mark: folder.join(&self.mark),
            // One share is spare, since a file is rotated only when it is over its own.
            file_bytes: self.limits.worker_bytes / (FILES.len() as u64 + 1),
            folder,
        }
    }

    /// Deletes the logs of ended workers that are past the age, and then the oldest until all fit the cap.
    /// Files that a topology or anyone else has put beside them stay.
    pub fn clean(&self, in_use: &[PathBuf], now: SystemTime) {
        let children =
            |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let folders = children(&self.root).flat_map(|topology| children(&topology));
        let modified =
            |folder: &Path| fs::metadata(folder.join(FILES[0])).and_then(|file| file.modified()).ok();
        let bytes = |folder: &Path| FILES.iter().map(|file| size(&folder.join(file))).sum::<u64>();
        let mut ours: Vec<_> = folders.filter(|folder| folder.join(&self.mark).exists()).collect();
        ours.sort_by_cached_key(|folder| modified(folder));
        let mut total: u64 = ours.iter().map(|folder| bytes(folder)).sum();
        for folder in ours.iter().filter(|folder| !in_use.contains(folder)) {
            let recent = modified(folder).is_some_and(|time| time + self.limits.age > now);
            if recent && total <= self.limits.total_bytes {
                return;
            }
            total = total.saturating_sub(bytes(folder));
            FILES.iter().chain([&&*self.mark]).for_each(|file| drop(fs::remove_file(folder.join(file))));
            folder.ancestors().take(2).for_each(|empty| drop(fs::remove_dir(empty)));
        }
    }
}

fn size(file: &Path) -> u64 {
    fs::metadata(file).map_or(0, |metadata| metadata.len())
}

impl WorkerLog {
    pub fn path(&self) -> PathBuf {
        self.folder.join(FILES[0])
    }

    pub fn open(&self) -> Result<File> {
        let append = |path| OpenOptions::new().create(true).append(true).open(path);
        let opened = fs::create_dir_all(&self.folder)
            .and_then(|()| append(self.mark.clone()))
            .and_then(|_| append(self.path()));
        opened.with_context(|| format!("cannot open {}", self.path().display()))
    }

    pub fn is_full(&self) -> bool {
        size(&self.path()) > self.file_bytes
    }

    /// For a worker that version 0.1.0 started, which appends straight to the live file: copies the end of that to the
    /// first older one, and empties it.
    pub fn rotate(&self) -> io::Result<()> {
        for pair in FILES[1..].windows(2).rev() {
            let _ = fs::rename(self.folder.join(pair[0]), self.folder.join(pair[1]));
        }
        let mut live = OpenOptions::new().read(true).write(true).open(self.path())?;
        // A little over its share is kept whole. Of a flood, only the end fits.
        let most = self.file_bytes + self.file_bytes / 4;
        live.seek(SeekFrom::Start(live.metadata()?.len().saturating_sub(most)))?;
        let older = File::create(self.folder.join(FILES[1]));
        let copied = older.and_then(|mut older| io::copy(&mut (&live).take(most), &mut older));
        // Even if the copy failed: on a full disk, this is what makes room.
        live.set_len(0).and(copied.map(drop))
    }

    /// The process's last lines, which usually say why it exited.
    pub fn tail(&self) -> io::Result<String> {
        let (mut file, mut bytes) = (File::open(self.path())?, Vec::new());
        let length = file.metadata()?.len();
        let start = if self.start <= length { self.start } else { 0 };
        file.seek(SeekFrom::Start(start.max(length.saturating_sub(TAIL_BYTES))))?;
        file.take(TAIL_BYTES).read_to_end(&mut bytes)?;
        Ok(last_lines(&String::from_utf8_lossy(&bytes)))
    }
}

/// The last lines, without the frames of a backtrace, which would push its message out.
fn last_lines(text: &str) -> String {
    let mut in_backtrace = false;
    let lines = text.lines().filter(|line| {
        in_backtrace =
            line.eq_ignore_ascii_case("stack backtrace:") || (in_backtrace && line.starts_with(' '));
        !in_backtrace && !line.trim().is_empty() && !line.contains("RUST_BACKTRACE")
    });
    let lines = Vec::from_iter(lines);
    let last = lines[lines.len().saturating_sub(TAIL_LINES)..].iter();
    Vec::from_iter(last.map(|line| String::from_iter(line.chars().take(TAIL_LINE_CHARS)))).join("\n")
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::time::Duration;

    use super::*;

    const LIMITS: LogLimits =
        LogLimits { worker_bytes: 500, total_bytes: 250, age: Duration::from_secs(1000) };

    #[test]
    fn a_backtrace_does_not_hide_its_message() {
        let frames = "   0: frame\n             at file.rs:1\n".repeat(9);
        let log =
            format!("panicked:\nno cheese\nstack backtrace:\n{frames}note: run with `RUST_BACKTRACE=full`\n");
        assert_eq!(last_lines(&log), "panicked:\nno cheese");
    }

    #[test]
    fn rotation_keeps_the_latest_output_within_the_cap() {
        let root = tempfile::tempdir().unwrap();
        let log = Logs::new(root.path(), "s", LIMITS).unwrap().of_worker("t", 1);
        let mut output = log.open().unwrap();
        for (byte, count) in [(b'a', 110), (b'b', 110), (b'c', 5000), (b'd', 110), (b'e', 10)] {
            output.write_all(&vec![byte; count]).unwrap();
            if log.is_full() {
                log.rotate().unwrap();
            }
        }
        let kept = FILES.map(|file| fs::read(log.folder.join(file)).unwrap());
        assert_eq!(kept, [vec![b'e'; 10], vec![b'd'; 110], vec![b'c'; 125], vec![b'b'; 110]]);
    }

    #[test]
    fn cleaning_takes_the_oldest_ended_logs_and_nothing_of_anyone_else() {
        let (root, now) = (tempfile::tempdir().unwrap(), SystemTime::now());
        let [ours, theirs] = ["s", "other"].map(|id| Logs::new(root.path(), id, LIMITS).unwrap());
        let all = [(&theirs, "theirs", 5000), (&ours, "live", 4000), (&ours, "old", 20), (&ours, "new", 10)];
        for (logs, topology, age) in all {
            let mut file = logs.of_worker(topology, 1).open().unwrap();
            file.write_all(&[0; 100])
                .and_then(|()| file.set_modified(now - Duration::from_secs(age)))
                .unwrap();
        }
        let (in_use, dump) = ([ours.folder("live", 1)], ours.folder("new", 1).join("dump"));
        fs::write(&dump, "a user's").unwrap();
        let left = || all.map(|(logs, topology, _)| logs.of_worker(topology, 1).path().exists());

        ours.clean(&in_use, now);
        assert_eq!(left(), [true, true, false, true]);
        ours.clean(&in_use, now + LIMITS.age);
        assert_eq!(left(), [true, true, false, false]);
        assert!(dump.exists() && !root.path().join("old").exists());
    }
}
