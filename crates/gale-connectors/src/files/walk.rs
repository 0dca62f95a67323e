//! Finds the local files that a glob names.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use foldhash::HashSet;
use glob::{MatchOptions, Pattern};

use super::input::FileMetadata;
use super::patterns::Listed;

/// A wildcard passes over hidden files and folders, such as a sink's drafts.
const OPTIONS: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

enum Step {
    Name(PathBuf),
    Matching(Pattern),
    AnyDepth,
}

#[derive(Default)]
struct Walk {
    /// Paths, each with the index of its next step. Links come last, so that a folder is known by its own name.
    queue: VecDeque<(PathBuf, usize)>,
    /// The folders that `**` has entered, by step, device and inode. Links can lead to one again and again.
    entered: HashSet<(usize, u64, u64)>,
    found: Vec<Result<Listed>>,
}

/// The regular files that match, in any order, and what could not be read.
pub fn files(glob: &str) -> Vec<Result<Listed>> {
    let step = |name: &OsStr| match name.to_string_lossy() {
        name if name == "**" => Step::AnyDepth,
        name if let Some(pattern) =
            name.contains(['*', '?', '[']).then(|| Pattern::new(&name).ok()).flatten() =>
        {
            Step::Matching(pattern)
        }
        name => Step::Name(name.as_ref().into()),
    };
    let mut steps = Vec::from_iter(Path::new(glob).iter().map(step));
    if matches!(steps.last(), Some(Step::AnyDepth)) {
        steps.push(step("*".as_ref()));
    }
    let mut walk = Walk { queue: [(PathBuf::new(), 0)].into(), ..Walk::default() };
    while let Some((path, index)) = walk.queue.pop_front() {
        let outcome = walk.visit(&path, &steps, index);
        walk.note(&path, outcome);
    }
    walk.found
}

impl Walk {
    fn visit(&mut self, path: &Path, steps: &[Step], index: usize) -> io::Result<()> {
        let folder = if path.as_os_str().is_empty() { Path::new(".") } else { path };
        match steps.get(index) {
            None => self.add(path.to_owned(), &fs::metadata(path)?),
            Some(Step::Name(name)) => self.queue.push_front((path.join(name), index + 1)),
            Some(Step::Matching(pattern)) => {
                for entry in fs::read_dir(folder)? {
                    let entry = entry?;
                    let name = entry.file_name();
                    if !pattern.matches_with(&name.to_string_lossy(), OPTIONS) {
                        continue;
                    }
                    // Asking by the entry is quicker than by the path, but does not follow a link.
                    let is_file = index + 1 == steps.len() && entry.file_type().is_ok_and(|it| it.is_file());
                    match is_file.then(|| entry.metadata()) {
                        Some(Ok(metadata)) => self.add(path.join(name), &metadata),
                        _ => self.queue.push_front((path.join(name), index + 1)),
                    }
                }
            }
            Some(Step::AnyDepth) => {
                let metadata = fs::metadata(folder)?;
                if !metadata.is_dir() || !self.entered.insert((index, metadata.dev(), metadata.ino())) {
                    return Ok(());
                }
                self.queue.push_front((path.to_owned(), index + 1));
                for entry in fs::read_dir(folder)? {
                    let entry = entry?;
                    match (entry.file_name(), entry.file_type()?) {
                        (name, _) if name.as_encoded_bytes().starts_with(b".") => {}
                        (name, kind) if kind.is_dir() => self.queue.push_front((path.join(name), index)),
                        (name, kind) if kind.is_symlink() => self.queue.push_back((path.join(name), index)),
                        _ => {}
                    }
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, path: PathBuf, metadata: &Metadata) {
        if metadata.is_file() {
            let listed = |path| Listed { path, metadata: FileMetadata::local(metadata) };
            let refusal = |path| anyhow!("cannot read {path:?}: its name is not UTF-8; rename it");
            self.found.push(path.into_os_string().into_string().map(listed).map_err(refusal));
        }
    }

    /// A path that leads nowhere names no file, and is no error.
    fn note(&mut self, path: &Path, outcome: io::Result<()>) {
        let Err(error) = outcome else { return };
        let is_loop = error.raw_os_error() == Some(rustix::io::Errno::LOOP.raw_os_error());
        if !is_loop && !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) {
            self.found.push(Err(anyhow!("cannot read {}: {error}", path.display())));
        }
    }
}
