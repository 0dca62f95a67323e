//! The file to which a daemon logs.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

const FILE_BYTES: u64 = 16 << 20;
const OLDER_FILES: u16 = 3;
const MAX_DAEMONS: u16 = 1000;

/// A process has one log, whichever daemons it runs.
static OWN_NAME: OnceLock<String> = OnceLock::new();

pub(super) fn own_name() -> &'static str {
    OWN_NAME.get().map_or("", String::as_str)
}

/// A log that rotates itself. Each write should be whole lines.
pub struct DaemonLog {
    path: PathBuf,
    file: File,
    pub(super) file_bytes: u64,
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
                let file = append(&path)?;
                OWN_NAME.get_or_init(|| name);
                return Ok(Self { path, file, file_bytes: FILE_BYTES, _claim: claim });
            }
        }
        Err(io::Error::other("every name is taken, or the folder has no locks"))
    }

    fn rotate(&mut self) -> io::Result<()> {
        let of_age = |age: u16| {
            if age == 0 { self.path.clone() } else { self.path.with_added_extension(age.to_string()) }
        };
        for age in (0..OLDER_FILES).rev() {
            let _ = fs::rename(of_age(age), of_age(age + 1));
        }
        self.file = append(&self.path)?;
        Ok(())
    }
}

fn append(path: &Path) -> io::Result<File> {
    File::options().create(true).append(true).open(path)
}

impl Write for DaemonLog {
    fn write(&mut self, lines: &[u8]) -> io::Result<usize> {
        if self.file.metadata()?.len() >= self.file_bytes {
            self.rotate()?;
        }
        self.file.write_all(lines).map(|()| lines.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
