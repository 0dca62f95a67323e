//! A folder on a disk. A writer holds a lock on its draft, so one that is not locked was left by a crash.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::{Draft, OPEN_FOLDER, Store, Written, abandoned, copy_path, prune, too_short};
use crate::files::unless_missing;

/// Another task may remove a folder that is still empty.
const TRIES_TO_CREATE: usize = 5;

pub struct Disk(pub PathBuf);

struct LockedFile {
    file: File,
    path: PathBuf,
}

impl Draft for LockedFile {
    fn append(&mut self, [header, records]: [&[u8]; 2], offset: u64) -> io::Result<()> {
        self.file.write_all_at(header, offset)?;
        self.file.write_all_at(records, offset + header.len() as u64)?;
        self.file.sync_data()?;
        // Writes to a file that was removed succeed, but nobody could read them.
        fs::metadata(&self.path).map(drop)
    }
}

impl Store for Disk {
    fn check(&self) -> io::Result<()> {
        if self.0.is_file() {
            let why = "`path` must be a folder, but this is a file";
            return Err(io::Error::new(ErrorKind::NotADirectory, why));
        }
        make_folder(&self.0)?;
        Ok(rustix::fs::access(&self.0, rustix::fs::Access::WRITE_OK)?)
    }

    fn create(&self, draft: &str) -> io::Result<Box<dyn Draft>> {
        let path = self.0.join(draft);
        let create = || make_folder(folder_of(&path)).and_then(|()| File::create_new(&path));
        let early = (1..TRIES_TO_CREATE).find_map(|_| unless_missing(create()).transpose());
        let file = early.unwrap_or_else(create)?;
        file.lock()?;
        sync_folder_of(&path)?;
        Ok(Box::new(LockedFile { file, path }))
    }

    fn publish(&self, written: &Written) -> io::Result<bool> {
        let (draft, name) = (self.0.join(&written.draft), self.0.join(&written.name));
        // In a folder that has been taken away, a draft only seems to be gone.
        let is_published = || fs::metadata(&self.0).and_then(|_| fs::exists(&name));
        let Some((file, is_free)) = open_and_lock(&draft)? else { return is_published() };
        if written.length == 0 || fs::exists(&name)? {
            return self.remove(&written.draft).map(|()| true);
        }
        let length = file.metadata()?.len();
        if length < written.length {
            return Err(too_short(written, length));
        }
        if !is_free {
            let path = self.0.join(copy_path(&written.draft));
            let copy = || {
                let mut copy = File::create_new(&path)?;
                io::copy(&mut (&file).take(written.length), &mut copy)?;
                copy.sync_data()?;
                fs::rename(&path, &draft)
            };
            copy().inspect_err(|_| drop(fs::remove_file(&path)))?;
        } else if length > written.length {
            file.set_len(written.length)?;
            file.sync_data()?;
        }
        unless_missing(rename(&draft, &name))?.map_or_else(is_published, |()| Ok(true))
    }

    fn finish_abandoned(&self, _: &dyn Fn(&str) -> bool) -> io::Result<()> {
        let mut drafts = self.walk(OPEN_FOLDER)?;
        self.find_files("", false, &mut drafts)?;
        for draft in drafts {
            if let Err(error) = unless_missing(self.finish_if_abandoned(&draft)) {
                tracing::warn!("cannot finish {}: {error}", self.0.join(draft).display());
            }
        }
        Ok(())
    }

    fn walk(&self, folder: &str) -> io::Result<Vec<String>> {
        let mut files = Vec::new();
        self.find_files(&format!("{folder}/"), true, &mut files).map(|()| files)
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        unless_missing(fs::remove_file(self.0.join(path))).map(drop)
    }

    fn remove_folder(&self, folder: &str) -> bool {
        fs::remove_dir(self.0.join(folder)).is_ok()
    }
}

impl Disk {
    fn find_files(&self, folder: &str, is_deep: bool, files: &mut Vec<String>) -> io::Result<()> {
        for entry in unless_missing(fs::read_dir(self.0.join(folder)))?.into_iter().flatten() {
            let entry = entry?;
            let (path, kind) = (format!("{folder}{}", entry.file_name().display()), entry.file_type()?);
            if kind.is_file() {
                files.push(path);
            } else if kind.is_dir() && is_deep {
                self.find_files(&format!("{path}/"), true, files)?;
            }
        }
        Ok(())
    }

    fn finish_if_abandoned(&self, draft: &str) -> io::Result<()> {
        let (Some((name, format)), path) = (abandoned(draft), self.0.join(draft)) else { return Ok(()) };
        let Some((file, true)) = open_and_lock(&path)? else { return Ok(()) };
        // Another task may have finished it in the meantime.
        if !fs::exists(&path)? {
            return Ok(());
        }
        let length = format.whole_length(file.metadata()?.len(), |offset, count| {
            let mut bytes = vec![0; count];
            file.read_exact_at(&mut bytes, offset).map(|()| bytes)
        })?;
        if length == 0 {
            fs::remove_file(path)?;
        } else if fs::exists(self.0.join(name))? {
            return Err(io::Error::new(ErrorKind::AlreadyExists, "another file has its name"));
        } else {
            file.set_len(length)?;
            file.sync_data()?;
            rename(&path, &self.0.join(name))?;
        }
        prune(self, draft);
        Ok(())
    }
}

/// Also says whether it has got the lock.
fn open_and_lock(path: &Path) -> io::Result<Option<(File, bool)>> {
    let Some(file) = unless_missing(File::options().read(true).write(true).open(path))? else {
        return Ok(None);
    };
    match file.try_lock() {
        Err(TryLockError::Error(error)) => Err(error),
        locked => Ok(Some((file, locked.is_ok()))),
    }
}

fn rename(from: &Path, to: &Path) -> io::Result<()> {
    make_folder(folder_of(to))?;
    fs::rename(from, to)?;
    sync_folder_of(to)
}

/// Unlike `create_dir_all`, it makes the new folders durable.
fn make_folder(folder: &Path) -> io::Result<()> {
    if fs::symlink_metadata(folder).is_ok() {
        return Ok(());
    }
    make_folder(folder_of(folder))?;
    match fs::create_dir(folder) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => sync_folder_of(folder),
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref())
}

fn sync_folder_of(path: &Path) -> io::Result<()> {
    File::open(folder_of(path))?.sync_all()
}
