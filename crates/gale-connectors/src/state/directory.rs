//! A state store in a directory, which hosts may share.
//!
//! A scope's files are in `<scope>/<fence>/`, and taking over renames that folder. So an earlier owner's paths lead
//! nowhere, and no lock is needed, which a frozen process could hold for ever.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use gale_engine::state::{Fenced, StateStore};

const DRAFT: &str = "draft";

/// A state store in a directory.
pub struct Directory(PathBuf);

impl Directory {
    /// The directory is made when it is first needed, for its owner alone.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    fn folder(&self, scope: &str, fence: u64) -> PathBuf {
        self.0.join(scope).join(fence.to_string())
    }

    fn fence(&self, scope: &str) -> io::Result<u64> {
        let fence = names(&self.0.join(scope))?.iter().filter_map(|name| name.parse().ok()).max();
        fence.ok_or_else(|| io::Error::other("the folder has no numbered folder in it"))
    }

    /// Reads from a scope's folder, which a new owner may rename meanwhile. `None` says that it is truly not there.
    fn look<T>(&self, scope: &str, read: impl Fn(&Path) -> io::Result<T>) -> io::Result<Option<T>> {
        let Some(mut fence) = found(self.fence(scope))? else { return Ok(None) };
        loop {
            let seen = found(read(&self.folder(scope, fence)))?;
            if seen.is_some() || std::mem::replace(&mut fence, self.fence(scope)?) == fence {
                return Ok(seen);
            }
        }
    }

    /// A scope appears with its first folder in it, so two that start together cannot each make one.
    fn create(&self, scope: &str) -> io::Result<()> {
        let draft = self.0.join(format!("{:016x}.{DRAFT}", fastrand::u64(..)));
        fs::DirBuilder::new().recursive(true).mode(0o700).create(draft.join("0"))?;
        fs::rename(&draft, self.0.join(scope)).or_else(|_| fs::remove_dir_all(&draft))?;
        sync(&self.0)
    }

    fn raise_fence(&self, scope: &str) -> io::Result<u64> {
        if !fs::exists(self.0.join(scope))? {
            self.create(scope)?;
        }
        let fence = self.fence(scope)? + 1;
        fs::rename(self.folder(scope, fence - 1), self.folder(scope, fence))?;
        // An earlier owner's rename may be under way, and must not land after the new owner has read.
        for entry in fs::read_dir(self.folder(scope, fence))? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == DRAFT) {
                found(fs::remove_file(path))?;
            }
        }
        sync(&self.0.join(scope)).map(|()| fence)
    }

    fn describe(&self, scope: &str) -> String {
        format!("cannot use the state in {}", self.0.join(scope).display())
    }
}

impl StateStore for Directory {
    fn take_over(&mut self, scope: &str) -> Result<u64> {
        self.raise_fence(scope).with_context(|| self.describe(scope))
    }

    fn read(&mut self, scope: &str, key: &str) -> Result<Option<Vec<u8>>> {
        self.look(scope, |folder| fs::read(folder.join(key))).with_context(|| self.describe(scope))
    }

    fn write(&mut self, scope: &str, fence: u64, key: &str, value: &[u8]) -> Result<()> {
        let folder = self.folder(scope, fence);
        let write = || {
            let draft = folder.join(format!("{key}.{fence}.{DRAFT}"));
            let mut file = File::create(&draft)?;
            file.write_all(value)?;
            file.sync_data()?;
            fs::rename(draft, folder.join(key))?;
            sync(&folder)
        };
        Ok(found(write()).with_context(|| self.describe(scope))?.ok_or(Fenced)?)
    }

    fn keys(&mut self, scope: &str) -> Result<Vec<String>> {
        Ok(self.look(scope, names).with_context(|| self.describe(scope))?.unwrap_or_default())
    }

    fn remove(&mut self, scope: &str, fence: u64, keys: &[String]) -> Result<()> {
        let folder = self.folder(scope, fence);
        let remove = || {
            keys.iter().try_for_each(|key| found(fs::remove_file(folder.join(key))).map(drop))?;
            sync(&folder)
        };
        Ok(found(remove()).with_context(|| self.describe(scope))?.ok_or(Fenced)?)
    }

    fn scopes(&mut self) -> Result<Vec<String>> {
        let mut scopes = found(names(&self.0)).with_context(|| self.describe(""))?.unwrap_or_default();
        // Other things may lie there too, such as `lost+found`.
        scopes.retain(|scope| self.fence(scope).is_ok());
        Ok(scopes)
    }
}

/// What a folder holds, apart from drafts.
fn names(folder: &Path) -> io::Result<Vec<String>> {
    let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    Ok(names
        .into_iter()
        .filter_map(|name| name.into_string().ok())
        .filter(|name| !name.contains('.'))
        .collect())
}

fn found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

fn sync(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}
