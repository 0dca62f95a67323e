//! Workers' log files. A worker writes straight to its file, so it needs no supervisor to go on logging.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

const TAIL_BYTES: u64 = 1024;
const TAIL_LINES: usize = 5;

/// Finds a wrong or read-only log folder at start, and not at the first submit.
pub fn create_root(artifacts: &Path) -> Result<()> {
    let create = || fs::create_dir_all(artifacts).and_then(|()| tempfile::tempfile_in(artifacts));
    create().map(drop).with_context(|| format!("cannot write to {} (see storm.log.dir)", artifacts.display()))
}

/// The log of one process.
pub struct WorkerLog {
    pub path: PathBuf,
    /// Where this process's output starts.
    start: u64,
}

impl WorkerLog {
    pub fn new(artifacts: &Path, topology_id: &str, port: u16) -> Self {
        let path = artifacts.join(topology_id).join(port.to_string()).join("worker.log");
        Self { start: fs::metadata(&path).map_or(0, |metadata| metadata.len()), path }
    }

    pub fn open(&self) -> Result<File> {
        let open = || {
            self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
            OpenOptions::new().create(true).append(true).open(&self.path)
        };
        open().with_context(|| format!("cannot open {}", self.path.display()))
    }

    /// The process's last lines, which usually say why it exited.
    pub fn tail(&self) -> io::Result<String> {
        let (mut file, mut bytes) = (File::open(&self.path)?, Vec::new());
        let length = file.metadata()?.len();
        let start = if self.start <= length { self.start } else { 0 };
        file.seek(SeekFrom::Start(start.max(length.saturating_sub(TAIL_BYTES))))?;
        file.take(TAIL_BYTES).read_to_end(&mut bytes)?;
        let text = String::from_utf8_lossy(&bytes);
        let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
        Ok(lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n"))
    }
}
