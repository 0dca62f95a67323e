//! A state store in a directory, which hosts may share.
//!
//! A scope's files are in `<scope>/<fence>/`, and taking over renames that folder. So an earlier owner's paths lead
//! nowhere, and no lock is needed, which a frozen process could hold for ever.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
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
        let names = fs::read_dir(self.0.join(scope))?.map(|entry| Ok(entry?.file_name()));
        let names = names.collect::<io::Result<Vec<_>>>()?;
        let fence = names.iter().filter_map(|name| name.to_str()?.parse().ok()).max();
        fence.ok_or_else(|| io::Error::other("the folder has no numbered folder in it"))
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
                fs::remove_file(path)?;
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
        let read = || {
            if !fs::exists(self.0.join(scope))? {
                return Ok(None);
            }
            let mut fence = self.fence(scope)?;
            loop {
                match fs::read(self.folder(scope, fence).join(key)) {
                    // A new owner may just have renamed the folder, with the key in it.
                    Err(error) if error.kind() == ErrorKind::NotFound => {
                        if std::mem::replace(&mut fence, self.fence(scope)?) == fence {
                            return io::Result::Ok(None);
                        }
                    }
                    read => return read.map(Some),
                }
            }
        };
        read().with_context(|| self.describe(scope))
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
        match write() {
            Err(error) if error.kind() == ErrorKind::NotFound => bail!(Fenced),
            written => written.with_context(|| self.describe(scope)),
        }
    }
}

fn sync(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}
