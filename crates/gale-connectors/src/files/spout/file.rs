//! One file's contents, followed from name to name and from the original to its copy.

use std::collections::VecDeque;
use std::io;
use std::time::Instant;

use gale_clients::remote::is_url;

use super::nearby::{Nearby, real_path};
use super::positions::Position;
use super::search::{Found, Search};
use crate::files::compressed::UNKNOWN_LENGTH;
use crate::files::input::{Input, Stamp};
use crate::files::lines::{Block, Mark};

const REMEMBERED_MARKS: usize = 256;

pub struct TrackedFile {
    /// Its mark is where reading goes on.
    pub at: Position,
    pub file: Option<Box<Input>>,
    /// The file's stamp when it was last checked.
    pub stamp: Option<Stamp>,
    pub changed: Instant,
    /// Whether the patterns still name it.
    pub is_listed: bool,
    /// The length at which the last whole line had been read, and whether the file then counted as complete.
    pub exhausted: Option<(u64, bool)>,
    /// The length at which its last line was said to have no end.
    pub warned_at: u64,
    /// Why a compressed file's text ended early, until that is reported.
    pub damage: Option<Box<str>>,
    /// The marks of the latest blocks, the newest first.
    earlier: VecDeque<Mark>,
}

impl TrackedFile {
    pub fn new(mut at: Position) -> Self {
        Self {
            earlier: at.earlier.take().into_iter().collect(),
            stamp: at.compressed.as_deref().copied(),
            at,
            file: None,
            damage: None,
            changed: Instant::now(),
            is_listed: true,
            exhausted: None,
            warned_at: 0,
        }
    }

    /// Whether it has been renamed or copied away, so that its writer is about to leave it.
    pub fn is_rotated(&self) -> bool {
        !self.is_listed || self.at.is_superseded
    }

    /// Notes that a block has been read.
    pub fn advance(&mut self, block: &Block) {
        let passed = std::mem::replace(&mut self.at.mark, block.end());
        if passed.is_telling() {
            self.earlier.truncate(REMEMBERED_MARKS - 1);
            self.earlier.push_front(passed);
        }
    }

    /// Where to go on after a restart, given the mark of its first unsettled line. A truncation may have put its
    /// own mark before that.
    pub fn resumed_at(&self, unsettled: Option<Mark>) -> Position {
        let mark = unsettled.filter(|mark| mark.offset < self.at.mark.offset).unwrap_or(self.at.mark);
        let oldest = self.earlier.iter().rev().find(|it| it.is_telling() && it.offset < mark.offset);
        Position { mark, earlier: oldest.copied(), ..self.at.clone() }
    }

    /// Opens the file that now has these contents, and says whether there is one.
    pub fn locate(&mut self, nearby: &mut Nearby) -> io::Result<bool> {
        let search = Search::new(&self.at, &self.earlier, nearby);
        let Some(Found { file, metadata, path, is_copy, age }) =
            search.run(self.file.take().map(|it| *it))?
        else {
            return Ok(false);
        };
        if let Some(age) = age {
            // Lines that came between a copy and the truncation were read, but are not in the copy.
            let (mut mark, length) = (self.earlier[age], file.metadata()?.length);
            let is_read = is_copy && length < self.at.mark.offset;
            while is_read
                && let Some(block) = Block::read(&file, &mark, length, true)?.filter(Block::advances)
            {
                mark = block.end();
            }
            self.at.mark = mark;
            self.earlier.drain(..=age);
        }
        if self.stamp.replace(metadata.stamp) != Some(metadata.stamp) {
            self.changed = Instant::now();
            if file.is_compressed() {
                (self.exhausted, self.damage) = (None, None);
            }
        }
        match path {
            Some(url) if is_url(&url) => self.at.path = url,
            Some(path) => {
                self.at.found_at = real_path(&path).or(Some(path.into())).filter(|it| **it != self.at.path);
            }
            None => {}
        }
        self.at.compressed = file.is_compressed().then(|| metadata.stamp.into());
        let length = if file.damage().is_some() { UNKNOWN_LENGTH } else { metadata.length };
        (self.at.id, self.at.length, self.file) = (metadata.id, length, Some(file.into()));
        Ok(true)
    }
}
