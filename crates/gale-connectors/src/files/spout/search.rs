//! Finds the file that has a tracked file's contents, after a rename, a copy, a replacement or a compression.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::path::Path;

use gale_clients::remote::is_url;

use super::nearby::{Family, Nearby, metadata_of, real_path};
use super::positions::Position;
use super::rotation::{name_of, stem_of};
use crate::files::head::Head;
use crate::files::input::{FileId, FileMetadata, Input};
use crate::files::lines::Mark;

pub struct Found {
    pub file: Input,
    /// From before the check, so that the next scan notices a rotation that came after it.
    pub metadata: FileMetadata,
    /// Where it was opened, unless it was open already.
    pub path: Option<String>,
    /// Whether it is another file under another name.
    pub is_copy: bool,
    /// If the tracked file's mark does not fit it, the place among the earlier marks of the newest that does.
    pub age: Option<usize>,
}

/// It checks each file once.
pub struct Search<'a> {
    at: &'a Position,
    earlier: &'a VecDeque<Mark>,
    nearby: &'a mut Nearby,
    checked: Vec<FileId>,
    /// The first file that only an earlier mark fits.
    shorter: Option<Found>,
}

/// The paths beside which a local file's rotated copies may be: its own, and those that its links lead or led to.
pub fn origins(at: &Position) -> Vec<String> {
    let mut paths = origins_of(&at.path);
    paths.retain(|path| path != at.location());
    paths.insert(0, at.location().to_owned());
    paths
}

/// The same for a file of which nothing is known but its path.
pub fn origins_of(path: &str) -> Vec<String> {
    real_path(path).map(String::from).into_iter().chain([path.to_owned()]).collect()
}

pub fn family_of(origin: &str) -> Family {
    Family::Named(folder_of(origin).to_owned(), stem_of(origin).to_owned())
}

pub fn folder_of(path: &str) -> &Path {
    Path::new(path).parent().unwrap_or("".as_ref())
}

impl<'a> Search<'a> {
    pub fn new(at: &'a Position, earlier: &'a VecDeque<Mark>, nearby: &'a mut Nearby) -> Self {
        Self { at, earlier, nearby, checked: Vec::new(), shorter: None }
    }

    /// Starts with the file that the tracked file has open.
    pub fn run(mut self, open: Option<Input>) -> io::Result<Option<Found>> {
        let deleted = match self.check(open, None, false)? {
            Some(own) if own.metadata.is_linked => return Ok(Some(own)),
            deleted => deleted,
        };
        if !self.nearby.lists_folders {
            return Ok(self.open(self.at.location(), true, false)?.or(deleted));
        }
        let named = if is_url(&self.at.path) { self.look_in_store()? } else { self.look_on_disk()? };
        // Editors and rsync replace a file with a longer copy. Otherwise the deleted one is read out.
        Ok(named.or(deleted).or(self.shorter))
    }

    /// A remote file that was renamed has its length, and nothing else to know it by but its contents.
    fn look_in_store(&mut self) -> io::Result<Option<Found>> {
        // What was open is a version that the listed one has replaced.
        self.shorter = None;
        let (path, patterns) = (self.at.location(), &self.nearby.patterns);
        if let Some(found) = self.check(patterns.open_text(path)?, Some(path), false)? {
            return Ok(Some(found));
        }
        let length = self.at.compressed.as_ref().map_or(self.at.length, |stamp| stamp.length());
        self.look_in(&Family::Remote(length), |_| true)
    }

    /// Looks at the last known path, then for the same file under another name, and then for a copy.
    fn look_on_disk(&mut self) -> io::Result<Option<Found>> {
        let at = self.at;
        if let Some(found) = self.open(at.location(), true, false)? {
            return Ok(Some(found));
        }
        let origins = origins(at);
        for origin in &origins {
            if let Some(path) = self.nearby.path_of(at.id, folder_of(origin))?
                && let Some(found) = self.open(&path, true, false)?
            {
                return Ok(Some(found));
            }
        }
        if let Some(found) = self.open(&at.path, false, false)? {
            return Ok(Some(found));
        }
        for origin in &origins {
            // Files of one name in several folders, as each pod has, may well begin with the same few lines.
            let may_be_copy = |path: &str| name_of(path) != name_of(origin) || at.mark.is_telling();
            for family in [family_of(origin), Family::Listed(stem_of(origin).to_owned())] {
                if let Some(found) = self.look_in(&family, may_be_copy)? {
                    return Ok(Some(found));
                }
            }
        }
        Ok(None)
    }

    fn look_in(&mut self, family: &Family, may_be_copy: impl Fn(&str) -> bool) -> io::Result<Option<Found>> {
        let (at, copies) = (self.at, self.nearby.copies(family)?);
        // A copy that is tracked is being read anyway. It matters only as proof that nothing unread was lost.
        let tracked = copies.tracked.iter().filter(|path| at.length > at.mark.offset && !is_url(path));
        for path in copies.untracked.get(&at.key).into_iter().flatten().chain(tracked) {
            match may_be_copy(path).then(|| self.open(path, false, true)) {
                Some(Ok(Some(found))) => return Ok(Some(found)),
                Some(Err(error)) if is_url(path) => return Err(error),
                _ => {}
            }
        }
        Ok(None)
    }

    fn open(&mut self, path: &str, must_be_original: bool, is_copy: bool) -> io::Result<Option<Found>> {
        let is_wanted =
            |it: FileMetadata| !self.checked.contains(&it.id) && (!must_be_original || it.id == self.at.id);
        if !is_url(path) && !metadata_of(path).is_some_and(is_wanted) {
            return Ok(None);
        }
        let file = self.nearby.patterns.open_text(path)?;
        // One that was replaced while it was opened makes way for its replacement.
        Ok(self.check(file, Some(path), is_copy)?.filter(|found| found.metadata.is_linked))
    }

    /// Returns the file if it has the tracked file's head, and its mark fits.
    fn check(&mut self, file: Option<Input>, path: Option<&str>, is_copy: bool) -> io::Result<Option<Found>> {
        let Some(file) = file else { return Ok(None) };
        let metadata = file.metadata()?;
        // A deleted file's inode may be that of the next.
        self.checked.extend(metadata.is_linked.then_some(metadata.id));
        // The head comes last, since a truncation after it would go unnoticed. A compressed file is not truncated.
        if file.is_compressed() && !self.has_head(&file)? {
            return Ok(None);
        }
        let fits = self.at.mark.fits(&file)?;
        if !file.is_compressed() && !self.has_head(&file)? {
            return Ok(None);
        }
        let mut found = Found { file, metadata, path: path.map(str::to_owned), is_copy, age: None };
        if fits {
            return Ok(Some(found));
        }
        if metadata.is_linked && self.shorter.is_none() {
            found.age =
                self.earlier.iter().position(|it| it.is_telling() && it.fits(&found.file).unwrap_or(false));
            self.shorter = found.age.is_some().then_some(found);
        }
        Ok(None)
    }

    fn has_head(&self, file: &Input) -> io::Result<bool> {
        match Head::read(file, self.nearby.skip_lines, true) {
            Err(error) if error.kind() == ErrorKind::InvalidData => Ok(false),
            head => head.map(|head| head.is_some_and(|head| head.key == self.at.key)),
        }
    }
}
