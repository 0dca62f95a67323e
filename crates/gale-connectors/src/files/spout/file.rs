//! One file's contents, followed from name to name and from the original to its copy.

use std::collections::VecDeque;
use std::io;
use std::time::Instant;

use super::positions::Position;
use super::search::{Found, Search};
use crate::files::input::{Input, Stamp};
use crate::files::lines::{Block, Mark};
use crate::files::patterns::Patterns;

const REMEMBERED_MARKS: usize = 256;

pub struct TrackedFile {
    /// Its mark is where reading goes on.
    pub at: Position,
    pub file: Option<Input>,
    /// The file's stamp when it was last checked.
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
    /// The marks of the latest blocks, the newest first.
    earlier: VecDeque<Mark>,
}

impl TrackedFile {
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
        }
    }

    /// Notes that a block has been read.
    pub fn advance(&mut self, block: &Block) {
        self.earlier.truncate(REMEMBERED_MARKS - 1);
        self.earlier.push_front(std::mem::replace(&mut self.at.mark, block.end()));
    }

    /// Where to go on after a restart, given the mark of its first unsettled line. A truncation may have put its
    /// own mark before that.
    pub fn resumed_at(&self, unsettled: Option<Mark>) -> Position {
        let mark = unsettled.filter(|mark| mark.offset < self.at.mark.offset).unwrap_or(self.at.mark);
        let oldest = self.earlier.iter().rev().find(|it| it.is_telling() && it.offset < mark.offset);
        Position { mark, earlier: oldest.copied(), ..self.at.clone() }
    }

    /// Opens the file that now has these contents, and says whether there is one.
    pub fn locate(&mut self, patterns: &Patterns, skip_lines: u32) -> io::Result<bool> {
        let search = Search::new(&self.at, &self.earlier, skip_lines);
        let Some(Found { file, metadata, is_copy, age }) = search.run(self.file.take(), patterns)? else {
            return Ok(false);
        };
        if let Some(age) = age {
            // Lines that came between a copy and the truncation were read, but are not in the copy.
            let (mut mark, is_read) = (self.earlier[age], is_copy && metadata.length < self.at.mark.offset);
            while is_read
                && let Some(block) = Block::read(&file, &mark, metadata.length, true)?.filter(Block::advances)
            {
                mark = block.end();
            }
            self.at.mark = mark;
            self.earlier.drain(..=age);
        }
        if self.stamp.replace(metadata.stamp) != Some(metadata.stamp) {
            self.changed = Instant::now();
        }
        (self.at.id, self.at.length, self.file) = (metadata.id, metadata.length, Some(file));
        Ok(true)
    }
}
