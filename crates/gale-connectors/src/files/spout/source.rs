//! One file's contents, followed from name to name and from the original to its copy.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Instant;

use super::positions::{FileId, Position};
use crate::files::head::Head;
use crate::files::lines::{Block, Mark};

const REMEMBERED_MARKS: usize = 256;

/// Changes whenever a file does.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp(u64, i64, i64);

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self(metadata.len(), metadata.ctime(), metadata.ctime_nsec())
    }
}

pub struct Source {
    /// Its mark is where reading goes on.
    pub at: Position,
    pub file: Option<File>,
    /// The file's when it was last checked.
    pub stamp: Option<Stamp>,
    pub changed: Instant,
    /// Whether the patterns still name it.
    pub is_listed: bool,
    /// Whether it has been renamed or copied away, so that its writer is about to leave it.
    pub is_rotated: bool,
    /// The length at which the last whole line had been read, and whether the file then counted as complete.
    pub exhausted: Option<(u64, bool)>,
    /// The length at which its last line was said to have no end.
    pub warned_at: u64,
    /// Those of the latest blocks, the newest first.
    earlier: VecDeque<Mark>,
    /// By offset, the marks of blocks that have unacked lines, and how many holds each has.
    holds: BTreeMap<u64, (Mark, usize)>,
}

impl Source {
    pub fn new(at: Position) -> Self {
        Self {
            at,
            file: None,
            stamp: None,
            changed: Instant::now(),
            is_listed: true,
            is_rotated: false,
            exhausted: None,
            warned_at: 0,
            earlier: VecDeque::new(),
            holds: BTreeMap::new(),
        }
    }

    /// Keeps the stored position from passing this mark.
    pub fn hold(&mut self, mark: &Mark) {
        self.holds.entry(mark.offset).or_insert((*mark, 0)).1 += 1;
    }

    pub fn release(&mut self, mark: &Mark) {
        if let Some((_, count)) = self.holds.get_mut(&mark.offset) {
            *count -= 1;
            if *count == 0 {
                self.holds.remove(&mark.offset);
            }
        }
    }

    pub fn is_settled(&self) -> bool {
        self.holds.is_empty()
    }

    pub fn has_one_hold(&self) -> bool {
        self.holds.values().map(|&(_, count)| count).eq([1])
    }

    /// Notes that a block has been read, and holds its start.
    pub fn advance(&mut self, block: &Block) {
        self.hold(block.start());
        self.earlier.truncate(REMEMBERED_MARKS - 1);
        self.earlier.push_front(std::mem::replace(&mut self.at.mark, block.end()));
    }

    /// Where to go on after a restart.
    pub fn acked(&self) -> Position {
        let held = self.holds.values().next().map(|&(mark, _)| mark);
        let mark = held.filter(|held| held.offset < self.at.mark.offset).unwrap_or(self.at.mark);
        Position { mark, ..self.at.clone() }
    }

    /// Opens the file that now has these contents, and says whether there is one.
    pub fn locate(&mut self, skip_lines: u32) -> io::Result<bool> {
        let has_head = |file: &File| match Head::read(file, skip_lines, true) {
            Err(error) if error.kind() == ErrorKind::InvalidData => Ok(false),
            head => head.map(|head| head.is_some_and(|head| head.key == self.at.key)),
        };
        let is_same = |file: &File| Ok(self.at.mark.fits(file)? && has_head(file)?);
        let mut was_linked = true;
        let mut found = match self.file.take() {
            Some(file) if is_same(&file)? => match file.metadata()?.nlink() {
                // Editors and rsync replace a file with a longer copy. Otherwise the deleted one is read out.
                0 => {
                    was_linked = false;
                    search(&self.at, is_same)?.or(Some(file))
                }
                _ => Some(file),
            },
            _ => search(&self.at, is_same)?,
        };
        // Lines that came between a copy and the truncation were read, but are not in the copy.
        let last_fit = |file: &File| {
            self.earlier.iter().position(|mark| mark.is_telling() && mark.fits(file).unwrap_or(false))
        };
        if found.is_none() {
            found = search(&self.at, |file| Ok(has_head(file)? && last_fit(file).is_some()))?;
            let Some(age) = found.as_ref().and_then(last_fit) else { return Ok(false) };
            self.at.mark = self.earlier[age];
            self.earlier.drain(..=age);
        }
        let Some(file) = found else { return Ok(false) };
        let metadata = file.metadata()?;
        // A rotation since the checks above is part of this stamp, so no later scan would notice it.
        let is_just_deleted = metadata.nlink() == 0 && was_linked;
        if is_just_deleted || !(self.at.mark.fits(&file)? && has_head(&file)?) {
            self.file = Some(file);
            return self.locate(skip_lines);
        }
        if self.stamp.replace(Stamp::of(&metadata)) != Some(Stamp::of(&metadata)) {
            self.changed = Instant::now();
        }
        (self.at.id, self.at.length, self.file) = (FileId::of(&metadata), metadata.len(), Some(file));
        Ok(true)
    }
}

/// Looks at the last known path, then for the same file under another name, and then for a copy.
fn search(at: &Position, is_same: impl Fn(&File) -> io::Result<bool>) -> io::Result<Option<File>> {
    let open = |path: &Path, must_be_original: bool| -> io::Result<Option<File>> {
        let metadata = unless_missing(fs::metadata(path))?.filter(Metadata::is_file);
        if metadata.is_none_or(|metadata| must_be_original && FileId::of(&metadata) != at.id) {
            return Ok(None);
        }
        let Some(file) = unless_missing(File::open(path))? else { return Ok(None) };
        Ok(is_same(&file)?.then_some(file))
    };
    let path = Path::new(&at.path);
    if let Some(file) = open(path, true)? {
        return Ok(Some(file));
    }
    let entries = unless_missing(fs::read_dir(path.with_file_name(".")))?.into_iter().flatten();
    let siblings = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    // Strangers that cannot be read are no concern of this spout.
    if let Some(file) = siblings.iter().find_map(|sibling| open(sibling, true).ok()?) {
        return Ok(Some(file));
    }
    let mut copies = siblings.iter().filter(|sibling| may_be_copy(sibling, path));
    Ok(open(path, false)?.or_else(|| copies.find_map(|copy| open(copy, false).ok()?)))
}

/// Whether a name is one that rotation gives, such as `app.log.1` or `app-20270102.log` for `app.log`.
pub fn may_be_copy(copy: &Path, original: &Path) -> bool {
    let (Some(name), Some(stem)) = (copy.file_name(), original.file_stem()) else { return false };
    let rest = name.as_encoded_bytes().strip_prefix(stem.as_encoded_bytes());
    rest.is_some_and(|rest| !rest.first().is_some_and(u8::is_ascii_alphanumeric))
}

pub fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
