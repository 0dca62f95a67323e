//! A state store on any file system that renames atomically.
//!
//! A scope's files are in `<scope>/<fence>/`, and taking over renames that folder. So an earlier owner's paths lead
//! nowhere, and no lock is needed, which a frozen process could hold for ever.

use std::io::{self, ErrorKind};

use anyhow::{Context, Result, bail};
use gale_engine::state::{Fenced, StateStore};
use gale_kit::unless_missing;

const DRAFT: &str = ".draft";

/// Paths start at the store's root. Whatever is missing, a file or its folder, is [`ErrorKind::NotFound`].
pub trait FileSystem: Send {
    /// A path as its users know it.
    fn describe(&self, path: &str) -> String;
    fn names(&self, folder: &str) -> io::Result<Vec<String>>;
    fn read(&self, path: &str) -> io::Result<Vec<u8>>;
    /// Writes a file durably, and makes no folder.
    fn write(&self, path: &str, bytes: &[u8]) -> io::Result<()>;
    /// Makes a folder and those above it, for their owner alone.
    fn make_folders(&self, path: &str) -> io::Result<()>;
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
        self.files.make_folders(&format!("{draft}/0"))?;
        self.files.rename(&draft, scope).or_else(|_| self.files.remove_folder(&draft))?;
        self.files.sync("")
    }

    fn raise_fence(&self, scope: &str) -> io::Result<u64> {
        let earlier = match unless_missing(self.fence(scope))? {
            Some(fence) => fence,
            None => self.create(scope).and_then(|()| self.fence(scope))?,
        };
        let folder = format!("{scope}/{}", earlier + 1);
        self.files.rename(&format!("{scope}/{earlier}"), &folder)?;
        // An earlier owner's rename may be under way, and must not land after the new owner has read.
        for draft in self.files.names(&folder)?.iter().filter(|name| name.ends_with(DRAFT)) {
            unless_missing(self.files.remove_file(&format!("{folder}/{draft}")))?;
        }
        self.files.sync(scope).map(|()| earlier + 1)
    }

    /// Tells whether a change failed because its folder has a new owner.
    fn explain_failure(&self, scope: &str, fence: u64, change: io::Result<()>) -> Result<()> {
        match change {
            Err(error)
                if error.kind() == ErrorKind::NotFound || self.fence(scope).is_ok_and(|now| now != fence) =>
            {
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
        let (Self { files, abandoned }, folder) = (&mut *self, format!("{scope}/{fence}"));
        let mut write = || {
            abandoned.iter().try_for_each(|draft| unless_missing(files.remove_file(draft)).map(drop))?;
            let draft = abandoned.insert(format!("{folder}/{}", draft_name()));
            files.write(draft, value)?;
            files.rename(draft, &format!("{folder}/{key}"))?;
            *abandoned = None;
            files.sync(&folder)
        };
        let written = write();
        self.explain_failure(scope, fence, written)
    }

    fn keys(&mut self, scope: &str) -> Result<Vec<String>> {
        Ok(self.look(scope, |folder| self.names(folder))?.unwrap_or_default())
    }

    fn remove(&mut self, scope: &str, fence: u64, keys: &[String]) -> Result<()> {
        let folder = format!("{scope}/{fence}");
        let remove = || {
            keys.iter().try_for_each(|key| {
                unless_missing(self.files.remove_file(&format!("{folder}/{key}"))).map(drop)
            })?;
            self.files.sync(&folder)?;
            if self.fence(scope)? == fence { Ok(()) } else { Err(ErrorKind::NotFound.into()) }
        };
        self.explain_failure(scope, fence, remove())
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
