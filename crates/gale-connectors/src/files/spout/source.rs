//! One file's contents, followed from name to name and from the original to its copy.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Instant;

use super::positions::Position;
use crate::files::head::Head;
use crate::files::input::{Facts, Input, Stamp};
use crate::files::lines::{Block, Mark};
use crate::files::patterns::{Patterns, open_local};
use crate::files::unless_missing;
use crate::remote::is_url;

const REMEMBERED_MARKS: usize = 256;

pub struct Source {
    /// Its mark is where reading goes on.
    pub at: Position,
    pub file: Option<Input>,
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
    pub fn new(mut at: Position) -> Self {
        Self {
            earlier: at.earlier.take().into_iter().collect(),
            at,
            file: None,
            stamp: None,
            changed: Instant::now(),
            is_listed: true,
            is_rotated: false,
            exhausted: None,
            warned_at: 0,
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

    /// Where to go on after a rollback, given the mark in the block that is being emitted, if that is its own.
    pub fn emitted(&self, within_block: Option<Mark>) -> Position {
        let mark = within_block.filter(|mark| mark.offset < self.at.mark.offset).unwrap_or(self.at.mark);
        let oldest = self.earlier.iter().rev().find(|it| it.is_telling() && it.offset < mark.offset);
        Position { mark, earlier: oldest.copied(), ..self.at.clone() }
    }

    /// Opens the file that now has these contents, and says whether there is one.
    pub fn locate(&mut self, patterns: &Patterns, skip_lines: u32) -> io::Result<bool> {
        let has_head = |file: &Input| match Head::read(file, skip_lines, true) {
            Err(error) if error.kind() == ErrorKind::InvalidData => Ok(false),
            head => head.map(|head| head.is_some_and(|head| head.key == self.at.key)),
        };
        let is_same = |file: &Input| Ok(self.at.mark.fits(file)? && has_head(file)?);
        let mut found = match Found::check(self.file.take(), is_same)? {
            Some(own) if own.facts.is_linked => Some(own),
            // Editors and rsync replace a file with a longer copy. Otherwise the deleted one is read out.
            deleted => search(&self.at, patterns, is_same)?.or(deleted),
        };
        // Lines that came between a copy and the truncation were read, but are not in the copy.
        let last_fit = |file: &Input| {
            self.earlier.iter().position(|mark| mark.is_telling() && mark.fits(file).unwrap_or(false))
        };
        if found.is_none() {
            found = search(&self.at, patterns, |file| Ok(has_head(file)? && last_fit(file).is_some()))?;
            let Some(Found { file, facts, is_copy }) = &found else { return Ok(false) };
            let Some(age) = last_fit(file) else { return Ok(false) };
            let (mut mark, is_read) = (self.earlier[age], *is_copy && facts.length < self.at.mark.offset);
            while is_read
                && let Some(block) = Block::read(file, &mark, facts.length, true)?.filter(Block::advances)
            {
                mark = block.end();
            }
            self.at.mark = mark;
            self.earlier.drain(..=age);
        }
        let Some(Found { file, facts, .. }) = found else { return Ok(false) };
        if self.stamp.replace(facts.stamp) != Some(facts.stamp) {
            self.changed = Instant::now();
        }
        (self.at.id, self.at.length, self.file) = (facts.id, facts.length, Some(file));
        Ok(true)
    }
}

struct Found {
    file: Input,
    /// From before the check, so that the next scan notices a rotation that came after it.
    facts: Facts,
    /// Whether it is another file under another name.
    is_copy: bool,
}

impl Found {
    fn check(file: Option<Input>, is_same: impl Fn(&Input) -> io::Result<bool>) -> io::Result<Option<Self>> {
        let Some(file) = file else { return Ok(None) };
        let facts = file.facts()?;
        Ok(is_same(&file)?.then_some(Self { file, facts, is_copy: false }))
    }
}

/// Looks at the last known path, then for the same file under another name, and then for a copy.
fn search(
    at: &Position,
    patterns: &Patterns,
    is_same: impl Fn(&Input) -> io::Result<bool>,
) -> io::Result<Option<Found>> {
    if is_url(&at.path) {
        return Found::check(patterns.open_listed(&at.path)?, is_same);
    }
    let open = |path: &Path, must_be_original: bool| -> io::Result<Option<Found>> {
        let metadata = unless_missing(fs::metadata(path))?.filter(Metadata::is_file);
        if metadata.is_none_or(|metadata| must_be_original && Facts::local(&metadata).id != at.id) {
            return Ok(None);
        }
        // One that was replaced while it was opened makes way for its replacement.
        Ok(Found::check(open_local(path)?, &is_same)?.filter(|found| found.facts.is_linked))
    };
    let path = Path::new(&at.path);
    if let Some(found) = open(path, true)? {
        return Ok(Some(found));
    }
    let entries = unless_missing(fs::read_dir(path.with_file_name(".")))?.into_iter().flatten();
    let siblings = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    // Strangers that cannot be read are no concern of this spout.
    if let Some(found) = siblings.iter().find_map(|sibling| open(sibling, true).ok()?) {
        return Ok(Some(found));
    }
    if let Some(found) = open(path, false)? {
        return Ok(Some(found));
    }
    let mut copies = siblings.iter().filter(|sibling| may_be_copy(sibling, path));
    Ok(copies.find_map(|copy| Some(Found { is_copy: copy != path, ..open(copy, false).ok()?? })))
}

/// Whether a name is one that rotation gives, such as `app.log.1` or `app-20270102.log` for `app.log`.
pub fn may_be_copy(copy: &Path, original: &Path) -> bool {
    let (Some(name), Some(stem)) = (copy.file_name(), original.file_stem()) else { return false };
    let rest = name.as_encoded_bytes().strip_prefix(stem.as_encoded_bytes());
    rest.is_some_and(|rest| !rest.first().is_some_and(u8::is_ascii_alphanumeric))
}
