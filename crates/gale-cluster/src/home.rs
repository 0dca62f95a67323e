//! A daemon's own folder, `<storm.local.dir>/gale/<name>`. Nothing outside it is ever deleted, so the local
//! directory can be shared with other daemons and with Storm.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use gale_model::format::Versioned;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Identity {
    id: String,
}

impl Versioned for Identity {
    const KIND: &'static str = "gale-identity";
    const VERSION: u32 = 1;
}

/// A folder that this process alone holds. Its lock proves that any earlier holder of the id is dead.
pub struct LockedDir {
    path: PathBuf,
    id: String,
    _lock: File,
}

impl LockedDir {
    /// Creates or reopens the folder, and drops what an earlier process left half written.
    pub fn open(local_dir: &Path, name: &str) -> Result<Self> {
        let path = local_dir.join("gale").join(name);
        Self::lock(&path).with_context(|| format!("cannot use {} (see storm.local.dir)", path.display()))
    }

    fn lock(path: &Path) -> Result<Self> {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        // Packages and launch files can hold a topology's secrets.
        fs::DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        let lock = File::create(path.join("lock"))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("another daemon is using it"),
            other => other?,
        }
        let id = match read_document::<Identity>(&path.join("identity"))? {
            Some(identity) => identity.id,
            None => {
                let identity = Identity { id: format!("{:016x}", fastrand::u64(..)) };
                write_document(&path.join("identity"), &identity)?.sync_all()?;
                identity.id
            }
        };
        let home = Self { path: path.to_owned(), id, _lock: lock };
        if home.scratch().exists() {
            fs::remove_dir_all(home.scratch())?;
        }
        fs::create_dir(home.scratch())?;
        Ok(home)
    }

    /// The daemon's id, made when the folder was.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The folder itself.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where files are built before they are renamed into place.
    pub fn scratch(&self) -> PathBuf {
        self.path.join("tmp")
    }

    /// A subfolder, created if need be.
    pub fn folder(&self, name: &str) -> Result<PathBuf> {
        let path = self.path.join(name);
        fs::create_dir_all(&path).with_context(|| format!("cannot create {}", path.display()))?;
        Ok(path)
    }
}

/// Reads a document, or `None` if there is no such file.
pub fn read_document<T: Versioned>(path: &Path) -> Result<Option<T>> {
    let read = || match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        bytes => anyhow::Ok(Some(T::decode(&bytes?)?)),
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Replaces a document in one step, so that no reader sees half of it.
pub fn write_document<T: Versioned>(path: &Path, document: &T) -> Result<File> {
    replace_file(path, &document.encode())
}

/// Replaces a file in one step.
pub fn replace_file(path: &Path, bytes: &[u8]) -> Result<File> {
    let write = || {
        let draft = path.with_added_extension("new");
        let mut file = File::create(&draft)?;
        file.write_all(bytes)?;
        fs::rename(draft, path).map(|()| file)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Deletes the entries of one of a home's folders whose names `keep` turns down. A failure is only logged,
/// since the next sweep tries again.
pub fn sweep(folder: &Path, keep: impl Fn(&str) -> bool) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_str().is_none_or(&keep) {
            continue;
        }
        let path = entry.path();
        let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
        if let Err(error) = if is_folder { fs::remove_dir_all(&path) } else { fs::remove_file(&path) } {
            tracing::warn!("cannot delete {}: {error}", path.display());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_home_has_one_holder_and_keeps_its_id() {
        let local = tempfile::tempdir().unwrap();
        let first = LockedDir::open(local.path(), "nimbus-1").unwrap();
        let (id, leftover) = (first.id().to_owned(), first.scratch().join("upload"));
        fs::write(&leftover, "half").unwrap();
        let refusal = LockedDir::open(local.path(), "nimbus-1").err().unwrap();
        assert!(format!("{refusal:#}").contains("another daemon is using it"));
        assert_ne!(LockedDir::open(local.path(), "nimbus-2").unwrap().id(), id);

        drop(first);
        assert_eq!(LockedDir::open(local.path(), "nimbus-1").unwrap().id(), id);
        assert!(!leftover.exists());
    }
}
