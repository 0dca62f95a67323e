//! A state store on any file system that renames atomically.
//!
//! A scope's files are in `<scope>/<fence>/`, and taking over renames that folder. So an earlier owner's paths lead
//! nowhere, and no lock is needed, which a frozen process could hold for ever.
//!
//! NFS caches lookups, so another host may still reach the folder by its old name. Every change is therefore a rename
//! out of or into the owner's own folder of drafts, which the next owner removes.

use std::io::{self, ErrorKind};

use anyhow::{Context, Result, bail};
use gale_engine::state::{Fenced, StateStore};
use gale_kit::unless_missing;

const DRAFT: &str = ".draft";
const DRAFTS: &str = ".drafts";

/// Paths start at the store's root. Whatever is missing, a file or its folder, is [`ErrorKind::NotFound`].
pub trait FileSystem: Send {
    /// A path as its users know it.
    fn describe(&self, path: &str) -> String;
    fn names(&self, folder: &str) -> io::Result<Vec<String>>;
    fn read(&self, path: &str) -> io::Result<Vec<u8>>;
    /// Writes a file durably, and makes no folder.
    fn write(&self, path: &str, bytes: &[u8]) -> io::Result<()>;
    /// Makes a folder unless it exists, for its owner alone.
    fn make_folder(&self, path: &str, with_parents: bool) -> io::Result<()>;
    /// Replaces a file or an empty folder, and makes no folder.
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    fn remove_file(&self, path: &str) -> io::Result<()>;
    fn remove_folder(&self, path: &str) -> io::Result<()>;
    /// Makes the changes to a folder's names durable.
    fn sync(&self, folder: &str) -> io::Result<()>;
}

/// The state store on a file system.
pub struct Folders<F> {
    files: F,
    /// The draft of a write that failed. Its rename may still arrive, and must not replace a later write.
    abandoned: Option<String>,
}

impl<F: FileSystem> Folders<F> {
    pub(super) fn on(files: F) -> Self {
        Self { files, abandoned: None }
    }

    /// What a folder holds, apart from drafts.
    fn names(&self, folder: &str) -> io::Result<Vec<String>> {
        Ok(self.files.names(folder)?.into_iter().filter(|name| !name.contains('.')).collect())
    }

    fn fence(&self, scope: &str) -> io::Result<u64> {
        let fence = self.names(scope)?.iter().filter_map(|name| name.parse().ok()).max();
        fence.ok_or_else(|| io::Error::new(ErrorKind::InvalidData, "the folder has no numbered folder in it"))
    }

    /// Reads from a scope's folder, which a new owner may rename meanwhile. `None` says that it is truly not there.
    fn look<T>(&self, scope: &str, read: impl Fn(&str) -> io::Result<T>) -> Result<Option<T>> {
        let look = || {
            let Some(mut fence) = unless_missing(self.fence(scope))? else { return io::Result::Ok(None) };
            loop {
                let seen = unless_missing(read(&format!("{scope}/{fence}")))?;
                if seen.is_some() || std::mem::replace(&mut fence, self.fence(scope)?) == fence {
                    return Ok(seen);
                }
            }
        };
        look().with_context(|| self.describe(scope))
    }

    /// A scope appears with its first folder in it, so two that start together cannot each make one.
    fn create(&self, scope: &str) -> io::Result<()> {
        let draft = draft_name();
        self.files.make_folder(&format!("{draft}/0"), true)?;
        self.files.rename(&draft, scope).or_else(|_| self.files.remove_folder(&draft))?;
        self.files.sync("")
    }

    fn raise_fence(&self, scope: &str) -> io::Result<u64> {
        let earlier = match unless_missing(self.fence(scope))? {
            Some(fence) => fence,
            None => self.create(scope).and_then(|()| self.fence(scope))?,
        };
        let fence = earlier + 1;
        // Made after the rename, it might come after a later owner has cleared the folder.
        self.files.make_folder(&format!("{scope}/{earlier}/{fence}{DRAFTS}"), false)?;
        let folder = format!("{scope}/{fence}");
        self.files.rename(&format!("{scope}/{earlier}"), &folder)?;
        // An earlier owner's rename may be under way, and must not land after the new owner has read.
        for name in self.files.names(&folder)? {
            let path = format!("{folder}/{name}");
            if name.ends_with(DRAFT) {
                unless_missing(self.files.remove_file(&path))?;
            }
            if owner_of_drafts(&name).is_some_and(|owner| owner < fence) {
                self.remove_drafts(&path)?;
            }
        }
        self.files.sync(scope).map(|()| fence)
    }

    /// Their owner may add one meanwhile.
    fn remove_drafts(&self, path: &str) -> io::Result<()> {
        loop {
            match unless_missing(self.files.remove_folder(path)) {
                Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {}
                removed => return removed.map(drop),
            }
        }
    }

    /// Makes a change. Version 0.1.0 takes over without making a folder of drafts, and may have done so on another host.
    fn change(
        &mut self,
        scope: &str,
        fence: u64,
        change: impl Fn(&mut Self, &str, &str) -> io::Result<()>,
    ) -> Result<()> {
        let (folder, drafts) = (format!("{scope}/{fence}"), format!("{scope}/{fence}/{fence}{DRAFTS}"));
        let mut changed = change(self, &folder, &drafts);
        let has_none = |names: Vec<String>| names.iter().all(|name| owner_of_drafts(name) < Some(fence));
        if changed.is_err() && self.files.names(&folder).is_ok_and(has_none) {
            changed = self.files.make_folder(&drafts, false).and_then(|()| change(self, &folder, &drafts));
        }
        self.explain_failure(scope, fence, changed)
    }

    /// Tells whether a change failed because its folder has a new owner.
    fn explain_failure(&self, scope: &str, fence: u64, change: io::Result<()>) -> Result<()> {
        match change {
            Err(error) if is_gone(&error) || self.fence(scope).is_ok_and(|now| now != fence) => {
                bail!(Fenced)
            }
            changed => changed.with_context(|| self.describe(scope)),
        }
    }

    fn describe(&self, scope: &str) -> String {
        format!("cannot use the state in {}", self.files.describe(scope))
    }
}

impl<F: FileSystem> StateStore for Folders<F> {
    fn take_over(&mut self, scope: &str) -> Result<u64> {
        self.raise_fence(scope).with_context(|| self.describe(scope))
    }

    fn read(&mut self, scope: &str, key: &str) -> Result<Option<Vec<u8>>> {
        self.look(scope, |folder| self.files.read(&format!("{folder}/{key}")))
    }

    fn write(&mut self, scope: &str, fence: u64, key: &str, value: &[u8]) -> Result<()> {
        self.change(scope, fence, |Self { files, abandoned }, folder, drafts| {
            if let Some(draft) = abandoned {
                files
                    .remove_file(draft)
                    .or_else(|error| if is_gone(&error) { Ok(()) } else { Err(error) })?;
            }
            let draft = abandoned.insert(format!("{drafts}/{}", draft_name()));
            files.write(draft, value)?;
            files.rename(draft, &format!("{folder}/{key}"))?;
            *abandoned = None;
            files.sync(folder)
        })
    }

    fn keys(&mut self, scope: &str) -> Result<Vec<String>> {
        Ok(self.look(scope, |folder| self.names(folder))?.unwrap_or_default())
    }

    fn remove(&mut self, scope: &str, fence: u64, keys: &[String]) -> Result<()> {
        self.change(scope, fence, |Self { files, .. }, folder, drafts| {
            for key in keys {
                let removed = format!("{drafts}/{}", draft_name());
                if unless_missing(files.rename(&format!("{folder}/{key}"), &removed))?.is_some() {
                    files.remove_file(&removed)?;
                }
            }
            // This tells a missing key from a missing folder of drafts.
            files.names(drafts)?;
            files.sync(folder)
        })
    }

    fn scopes(&mut self) -> Result<Vec<String>> {
        let mut scopes = Vec::new();
        for name in unless_missing(self.names("")).with_context(|| self.describe(""))?.unwrap_or_default() {
            match self.fence(&name) {
                Ok(_) => scopes.push(name),
                // Other things may lie there too.
                Err(error) if matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::NotADirectory) => {}
                Err(_) if name == "lost+found" => {}
                Err(error) => return Err(error).with_context(|| self.describe(&name)),
            }
        }
        Ok(scopes)
    }
}

fn draft_name() -> String {
    format!("{:016x}{DRAFT}", fastrand::u64(..))
}

fn owner_of_drafts(name: &str) -> Option<u64> {
    name.strip_suffix(DRAFTS)?.parse().ok()
}

fn is_gone(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::StaleNetworkFileHandle)
}
