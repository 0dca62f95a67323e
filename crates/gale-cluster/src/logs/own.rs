//! The file to which a daemon logs.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::OnceLock;

use super::rotating::{RotatingLog, append};

const FILE_BYTES: u64 = 16 << 20;
const MAX_DAEMONS: u16 = 1000;

/// A process has one log, whichever daemons it runs.
static OWN_NAME: OnceLock<String> = OnceLock::new();

pub(super) fn own_name() -> &'static str {
    OWN_NAME.get().map_or("", String::as_str)
}

/// A daemon's log, which rotates itself.
pub struct DaemonLog {
    pub(super) log: RotatingLog,
    _claim: File,
}

impl DaemonLog {
    /// Opens `<role>.log`. If another daemon or Storm has that, it takes `<role>-2.log`, and so on.
    pub fn open(folder: &Path, role: &str) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let numbered = (2..=MAX_DAEMONS).map(|count| format!("{role}-{count}.log"));
        for name in [format!("{role}.log")].into_iter().chain(numbered) {
            let (path, claim) = (folder.join(&name), folder.join(format!(".gale-{name}")));
            if path.exists() && !claim.exists() {
                continue;
            }
            let claim = append(&claim)?;
            if claim.try_lock().is_ok() {
                let log = RotatingLog::open(path, FILE_BYTES)?;
                OWN_NAME.get_or_init(|| name);
                return Ok(Self { log, _claim: claim });
            }
        }
        Err(io::Error::other("every name is taken, or the folder has no locks"))
    }
}

impl Write for DaemonLog {
    fn write(&mut self, lines: &[u8]) -> io::Result<usize> {
        self.log.write(lines)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
