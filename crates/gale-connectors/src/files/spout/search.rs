//! Finds the file that has a tracked file's contents, after a rename, a copy or a replacement.

use std::collections::VecDeque;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::path::Path;

use super::positions::Position;
use crate::files::head::Head;
use crate::files::input::{FileId, FileMetadata, Input};
use crate::files::lines::Mark;
use crate::files::patterns::{Patterns, open_local};
use crate::files::unless_missing;
use gale_clients::remote::is_url;

pub struct Found {
    pub file: Input,
    /// From before the check, so that the next scan notices a rotation that came after it.
    pub metadata: FileMetadata,
    /// Whether it is another file under another name.
    pub is_copy: bool,
    /// If the tracked file's mark does not fit it, the place among the earlier marks of the newest that does.
    pub age: Option<usize>,
}

/// It checks each file once.
pub struct Search<'a> {
    at: &'a Position,
    earlier: &'a VecDeque<Mark>,
    skip_lines: u32,
    checked: Vec<FileId>,
    /// The first file that only an earlier mark fits.
    shorter: Option<Found>,
}

impl<'a> Search<'a> {
    pub fn new(at: &'a Position, earlier: &'a VecDeque<Mark>, skip_lines: u32) -> Self {
        Self { at, earlier, skip_lines, checked: Vec::new(), shorter: None }
    }

    /// Starts with the file that the tracked file has open.
    pub fn run(mut self, open: Option<Input>, patterns: &Patterns) -> io::Result<Option<Found>> {
        let deleted = match self.check(open, false)? {
            Some(own) if own.metadata.is_linked => return Ok(Some(own)),
            deleted => deleted,
        };
        let named = if is_url(&self.at.path) {
            // What was open is a version that the listed one has replaced.
            self.shorter = None;
            self.check(patterns.open_listed(&self.at.path)?, false)?
        } else {
            self.look_in_folder()?
        };
        // Editors and rsync replace a file with a longer copy. Otherwise the deleted one is read out.
        Ok(named.or(deleted).or(self.shorter))
    }

    /// Looks at the last known path, then for the same file under another name, and then for a copy.
    fn look_in_folder(&mut self) -> io::Result<Option<Found>> {
        let path = Path::new(&self.at.path);
        if let Some(found) = self.open(path, true)? {
            return Ok(Some(found));
        }
        let entries = unless_missing(fs::read_dir(path.with_file_name(".")))?.into_iter().flatten();
        let siblings = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        // Strangers that cannot be read are no concern of this spout.
        if let Some(found) = siblings.iter().find_map(|sibling| self.open(sibling, true).ok()?) {
            return Ok(Some(found));
        }
        if let Some(found) = self.open(path, false)? {
            return Ok(Some(found));
        }
        let mut copies = siblings.iter().filter(|sibling| may_be_copy(sibling, path));
        Ok(copies.find_map(|copy| self.open(copy, false).ok()?))
    }

    fn open(&mut self, path: &Path, must_be_original: bool) -> io::Result<Option<Found>> {
        let id = unless_missing(fs::metadata(path))?
            .filter(Metadata::is_file)
            .map(|it| FileMetadata::local(&it).id);
        if id.is_none_or(|id| self.checked.contains(&id) || must_be_original && id != self.at.id) {
            return Ok(None);
        }
        let is_copy = !must_be_original && path != Path::new(&self.at.path);
        // One that was replaced while it was opened makes way for its replacement.
        Ok(self.check(open_local(path)?, is_copy)?.filter(|found| found.metadata.is_linked))
    }

    /// Returns the file if it has the tracked file's head, and its mark fits.
    fn check(&mut self, file: Option<Input>, is_copy: bool) -> io::Result<Option<Found>> {
        let Some(file) = file else { return Ok(None) };
        let (metadata, fits, has_head) = (file.metadata()?, self.at.mark.fits(&file)?, self.has_head(&file)?);
        // A deleted file's inode may be that of the next.
        self.checked.extend(metadata.is_linked.then_some(metadata.id));
        if has_head && fits {
            return Ok(Some(Found { file, metadata, is_copy, age: None }));
        }
        if has_head && metadata.is_linked && self.shorter.is_none() {
            let age = self.earlier.iter().position(|it| it.is_telling() && it.fits(&file).unwrap_or(false));
            self.shorter = age.is_some().then_some(Found { file, metadata, is_copy, age });
        }
        Ok(None)
    }

    fn has_head(&self, file: &Input) -> io::Result<bool> {
        match Head::read(file, self.skip_lines, true) {
            Err(error) if error.kind() == ErrorKind::InvalidData => Ok(false),
            head => head.map(|head| head.is_some_and(|head| head.key == self.at.key)),
        }
    }
}

/// Whether a name is one that rotation gives, such as `app.log.1` or `app-20270102.log` for `app.log`.
pub fn may_be_copy(copy: &Path, original: &Path) -> bool {
    let (Some(name), Some(stem)) = (copy.file_name(), original.file_stem()) else { return false };
    let rest = name.as_encoded_bytes().strip_prefix(stem.as_encoded_bytes());
    rest.is_some_and(|rest| !rest.first().is_some_and(u8::is_ascii_alphanumeric))
}
