//! One file's contents, followed from name to name and from the original to its copy.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::time::Instant;

use super::positions::Position;
use super::search::{Found, Search};
use crate::files::input::{Input, Stamp};
use crate::files::lines::{Block, Mark};
use crate::files::patterns::Patterns;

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
        let search = Search::new(&self.at, &self.earlier, skip_lines);
        let Some(Found { file, facts, is_copy, age }) = search.run(self.file.take(), patterns)? else {
            return Ok(false);
        };
        if let Some(age) = age {
            // Lines that came between a copy and the truncation were read, but are not in the copy.
            let (mut mark, is_read) = (self.earlier[age], is_copy && facts.length < self.at.mark.offset);
            while is_read
                && let Some(block) = Block::read(&file, &mark, facts.length, true)?.filter(Block::advances)
            {
                mark = block.end();
            }
            self.at.mark = mark;
            self.earlier.drain(..=age);
        }
        if self.stamp.replace(facts.stamp) != Some(facts.stamp) {
            self.changed = Instant::now();
        }
        (self.at.id, self.at.length, self.file) = (facts.id, facts.length, Some(file));
        Ok(true)
    }
}
