//! A task's files: which there are, and which is read next.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Error, anyhow};
use foldhash::{HashMap, HashSet};
use gale_clients::remote::is_url;
use gale_kit::source::Restored;

use super::FileSource;
use super::downtime::Start;
use super::file::TrackedFile;
use super::nearby::{Nearby, metadata_of, real_path};
use super::positions::Position;
use super::rotation::COMPRESSED_ENDS;
use crate::files::compressed::UNKNOWN_LENGTH;
use crate::files::head::key_of;
use crate::files::input::{FileId, Stamp};
use crate::files::lines::Block;
use crate::files::patterns::{Listed, Patterns};

/// The newest files stay open, so that they can be read out after a deletion or a move to another folder.
const MAX_OPEN_FILES: usize = 64;
/// How long a rotation may take, from the copy to the truncation or from the rename to the last write.
pub const ROTATION_TIME: Duration = Duration::from_secs(5);
/// How long a file that the patterns no longer name is watched after its last change.
const UNLISTED_TIME: Duration = Duration::from_secs(60);
/// How long a last line or a compressed file may lack its end before that is reported.
pub const PATIENCE: Duration = Duration::from_secs(10);
/// Without scans, a file that goes missing is looked for in a listing that is no older than this.
const LISTING_AGE: Duration = Duration::from_secs(1);

/// Which files are one task's.
#[derive(Clone, Copy)]
pub struct Share {
    pub index: usize,
    pub tasks: usize,
    pub follows: bool,
}

impl Share {
    /// A file goes by its first line, which a rename keeps. Remote files that are read once go by their URL, so that
    /// the other tasks need not fetch their heads.
    pub fn goes_by_url(self, path: &str) -> bool {
        !self.follows && is_url(path)
    }

    pub fn has(self, path: &str, key: u32) -> bool {
        let key = if self.goes_by_url(path) { key_of(path.as_bytes()) } else { key };
        key as usize % self.tasks == self.index
    }
}

/// What the task has yet to report.
#[derive(Default)]
pub struct Problems {
    /// Errors that recur at each scan until someone puts them right.
    pub outages: Vec<Error>,
    /// Errors that occur only once.
    pub errors: Vec<Error>,
    pub losses: Vec<String>,
}

pub struct FileSet {
    pub(super) options: FileSource,
    pub(super) patterns: Rc<Patterns>,
    pub(super) share: Share,
    /// Numbered in the order of reading.
    pub tracked: BTreeMap<u64, TrackedFile>,
    pub(super) next_number: u64,
    /// Files that need no second look while they stay as they are.
    pub(super) passed: HashMap<FileId, Stamp>,
    /// When each file was first seen that may be a copy of one about to be truncated or removed.
    pub(super) copies: HashMap<FileId, Instant>,
    /// Files to read, each up to a length, so that a busy one starves no other.
    turns: VecDeque<(u64, u64)>,
    /// What is known at the start, until a listing has succeeded.
    start: Option<Start>,
    /// Where files that go missing are looked for, if there are no scans.
    nearby: Option<Nearby>,
    pub problems: Problems,
}

impl FileSet {
    pub fn open(options: &FileSource, patterns: Patterns, share: Share, stored: Restored<Position>) -> Self {
        let (listed, errors) = patterns.list(!(options.follow && patterns.has_remote()));
        let start = Start::new(&stored);
        let ids = HashSet::from_iter(listed.iter().map(|file| file.metadata.id));
        let own = stored.own.into_iter().filter(|at| ids.contains(&at.id) || patterns.matches(&at.path));
        let tracked = BTreeMap::from_iter((0..).zip(own.map(TrackedFile::new)));
        let mut set = Self {
            options: options.clone(),
            patterns: Rc::new(patterns),
            share,
            next_number: tracked.len() as u64,
            tracked,
            passed: HashMap::default(),
            copies: HashMap::default(),
            turns: VecDeque::new(),
            start: Some(start),
            nearby: None,
            problems: Problems { errors, ..Problems::default() },
        };
        if set.problems.errors.is_empty() || !set.patterns.has_remote() {
            set.reconcile(listed, &|_| true);
        }
        set
    }

    /// Looks for new files and lines. It forgets no file that has unsettled lines.
    pub fn scan(&mut self, is_settled: &dyn Fn(u64) -> bool) {
        let (listed, errors) = self.patterns.list(false);
        // Remote files that could not be listed have not gone.
        if errors.is_empty() || !self.patterns.has_remote() {
            self.reconcile(listed, is_settled);
        }
        self.problems.outages.extend(errors);
    }

    fn nearby(&self, listed: Vec<Listed>) -> Nearby {
        let tracked = self.tracked.values().map(|tracked| tracked.at.id).collect();
        Nearby::new(&self.patterns, self.options.skip_lines, listed, tracked)
    }

    fn reconcile(&mut self, listed: Vec<Listed>, is_settled: &dyn Fn(u64) -> bool) {
        let (mut nearby, mut start) = (self.nearby(listed), self.start.take());
        let listed = Rc::clone(&nearby.listed);
        let by_id = HashMap::from_iter(listed.iter().rev().map(|file| (file.metadata.id, file)));
        for number in Vec::from_iter(self.tracked.keys().copied()) {
            self.check(number, &by_id, &mut nearby, start.as_ref());
            self.review(number, &mut nearby, start.as_ref(), is_settled);
        }
        if let Some(start) = &mut start {
            start.find_newest_known_archives(&nearby);
            self.take_unanchored(&mut nearby, start);
        }
        self.passed.retain(|id, _| by_id.contains_key(id));
        self.copies.retain(|id, _| by_id.contains_key(id));
        drop((by_id, nearby));
        let known = self.drop_doubles();
        self.take_new(&listed, known, start.as_ref());
        if self.turns.is_empty() {
            let unread = self.tracked.iter().filter(|(_, tracked)| self.has_more(tracked));
            self.turns = unread.map(|(&number, tracked)| (number, tracked.at.length)).collect();
        }
    }

    /// Brings what is known of a tracked file up to date, and forgets one that has gone.
    fn check(
        &mut self,
        number: u64,
        listed: &HashMap<FileId, &Listed>,
        nearby: &mut Nearby,
        start: Option<&Start>,
    ) {
        let follow_name = |tracked: &mut TrackedFile| {
            let file = listed.get(&tracked.at.id);
            tracked.is_listed = file.is_some();
            if let Some(Listed { path, .. }) = file.filter(|file| file.path != tracked.at.path) {
                (tracked.at.path, tracked.at.found_at) = (path.clone(), real_path(path));
                tracked.at.is_superseded = true;
            }
            file.map(|file| file.metadata.stamp)
        };
        let Some(tracked) = self.tracked.get_mut(&number) else { return };
        let of_unlisted = |tracked: &TrackedFile| match &tracked.file {
            Some(file) => Some(file.metadata().ok()?.stamp),
            None => Some(metadata_of(tracked.at.location()).filter(|it| it.id == tracked.at.id)?.stamp),
        };
        let stamp = follow_name(tracked).or_else(|| of_unlisted(tracked));
        if stamp.is_some() && stamp == tracked.stamp {
            return;
        }
        match self.locate(number, nearby) {
            Some(false) => self.forget_missing(number, nearby, start),
            _ => _ = self.tracked.get_mut(&number).map(follow_name),
        }
    }

    /// Acts on what has become of a tracked file: it was rotated, lacks its end, or need no longer be watched.
    fn review(
        &mut self,
        number: u64,
        nearby: &mut Nearby,
        start: Option<&Start>,
        is_settled: &dyn Fn(u64) -> bool,
    ) {
        let Some(tracked) = self.tracked.get_mut(&number) else { return };
        let Position { path, length, .. } = &tracked.at;
        if tracked.exhausted.is_some() && tracked.changed.elapsed() > PATIENCE {
            self.problems.losses.extend(tracked.damage.take().map(|damage| damaged(path, &damage)));
            if tracked.exhausted == Some((*length, false))
                && std::mem::replace(&mut tracked.warned_at, *length) != *length
            {
                warn_of_open_line(path);
            }
        }
        if !tracked.is_listed {
            let successor = metadata_of(path).map(|successor| successor.length);
            if !tracked.at.is_superseded && (start.is_some() || successor > Some(0)) {
                tracked.at.is_superseded = successor > Some(0);
                let at = tracked.at.clone();
                if let Err(error) = self.take_missed(&at, nearby, start) {
                    self.problems
                        .losses
                        .push(format!("cannot look for the rotated copies of {}: {error}", at.path));
                }
            }
            // While its successor is empty, only this file shows where the log had got to.
            let tracked = &self.tracked[&number];
            let is_over = tracked.changed.elapsed() > UNLISTED_TIME && successor != Some(0);
            if is_over && is_settled(number) && !self.has_more(tracked) && !self.will_be_listed(tracked) {
                self.tracked.remove(&number);
            }
        }
        self.close_if_old(number);
    }

    /// Whether the patterns will name a file again once it is compressed.
    fn will_be_listed(&self, tracked: &TrackedFile) -> bool {
        let is_listed = |end| self.patterns.matches(&format!("{}.1{end}", tracked.at.path));
        let is_there = tracked.file.as_ref().is_none_or(|file| file.metadata().is_ok_and(|it| it.is_linked));
        is_there && COMPRESSED_ENDS[..2].iter().any(is_listed) && !is_listed(&"")
    }

    /// Says whether the tracked file was found, and is now open. It is `None` if that cannot be told now.
    fn locate(&mut self, number: u64, nearby: &mut Nearby) -> Option<bool> {
        let tracked = self.tracked.get_mut(&number)?;
        let located = tracked.locate(nearby);
        if !matches!(located, Ok(true)) {
            tracked.stamp = None;
        }
        located.map_err(|error| self.problems.outages.push(unreadable(&tracked.at.path, error))).ok()
    }

    fn forget_missing(&mut self, number: u64, nearby: &mut Nearby, start: Option<&Start>) {
        let Some(TrackedFile { at, .. }) = self.tracked.remove(&number) else { return };
        let (path, read) = (&at.path, at.mark.offset);
        if let Some(start) = start.filter(|_| !at.is_superseded) {
            self.take_written_since(path, nearby, start, &|key| !start.has_key(key));
        }
        self.problems.losses.extend(match at.length {
            UNKNOWN_LENGTH => Some(format!("{path} was replaced or removed before its end was read")),
            length if length > read => Some(format!("{path} was cut, replaced or removed with {} bytes unread", length - read)),
            _ => start.filter(|start| start.was_rotated_away(&at, nearby, self.options.follow)).map(|_| {
                format!(
                    "{path} was rotated or replaced while the spout was down, and no copy of it can be read, so any \
                     lines after its first {read} bytes are lost"
                )
            }),
        });
    }

    /// Opens a file for reading. With scans, the next of them looks for one that is not where it was.
    fn reopen(&mut self, number: u64) -> bool {
        let located = self.locate(number, &mut Nearby::nothing(&self.patterns, self.options.skip_lines));
        if self.options.follow || located != Some(false) {
            return located == Some(true);
        }
        let recent = self.nearby.take().filter(|nearby| nearby.listed_at.elapsed() < LISTING_AGE);
        let mut nearby = recent.unwrap_or_else(|| self.nearby(self.patterns.list(false).0));
        let located = self.locate(number, &mut nearby);
        if located == Some(false) {
            self.forget_missing(number, &mut nearby, None);
        }
        self.nearby = Some(nearby);
        located == Some(true)
    }

    pub(super) fn track(&mut self, tracked: TrackedFile) {
        self.tracked.insert(self.next_number, tracked);
        self.next_number += 1;
        if let Some(&oldest_open) = self.tracked.keys().nth_back(MAX_OPEN_FILES) {
            self.close_if_old(oldest_open);
        }
    }

    /// The file that is being read stays open, since a compressed one would have to start again.
    fn close_if_old(&mut self, number: u64) {
        let is_open = self.tracked.get(&number).is_some_and(|tracked| tracked.file.is_some());
        if is_open
            && self.turns.front().is_none_or(|&(read, _)| read != number)
            && self.tracked.range(number..).nth(MAX_OPEN_FILES).is_some()
        {
            self.tracked.entry(number).and_modify(|tracked| tracked.file = None);
        }
    }

    fn end_turn(&mut self) {
        self.turns.pop_front().into_iter().for_each(|(number, _)| self.close_if_old(number));
    }

    /// Two tracked files can arrive at one file, as after a rebalance. The one that has got further stays.
    fn drop_doubles(&mut self) -> HashSet<FileId> {
        let mut best = HashMap::default();
        for (&number, tracked) in &self.tracked {
            let own = (tracked.at.mark.offset, number);
            best.entry(tracked.at.id).and_modify(|best| *best = own.max(*best)).or_insert(own);
        }
        self.tracked.retain(|number, tracked| best[&tracked.at.id].1 == *number);
        best.into_keys().collect()
    }

    /// Whether a last line without a line end counts as whole.
    pub(super) fn is_complete(&self, path: &str, still_for: Duration, is_rotated: bool) -> bool {
        let is_written_at_once = is_url(path) && path.starts_with("s3");
        !self.options.follow
            || is_written_at_once
            || (is_rotated && still_for >= ROTATION_TIME)
            || self.options.last_line_secs.is_some_and(|secs| still_for.as_secs() >= secs.into())
    }

    fn extent(&self, tracked: &TrackedFile) -> (u64, bool) {
        let is_complete = self.is_complete(&tracked.at.path, tracked.changed.elapsed(), tracked.is_rotated());
        (tracked.at.length, is_complete || tracked.at.compressed.is_some())
    }

    fn has_more(&self, tracked: &TrackedFile) -> bool {
        tracked.at.mark.offset < tracked.at.length && tracked.exhausted != Some(self.extent(tracked))
    }

    /// Whether there is such a tracked file, with more to read.
    pub fn is_behind(&self, number: u64) -> bool {
        self.tracked.get(&number).is_some_and(|tracked| self.has_more(tracked))
    }

    /// The file to read next.
    pub fn next_turn(&mut self) -> Option<u64> {
        while let Some(&(number, until)) = self.turns.front() {
            if self.tracked.get(&number).is_some_and(|tracked| tracked.at.mark.offset < until) {
                return Some(number);
            }
            self.end_turn();
        }
        None
    }

    /// The next lines of the file whose turn it is.
    pub fn read(&mut self, number: u64) -> Option<Block> {
        let outages = self.problems.outages.len();
        let block = self.read_block(number);
        // With no scans to give it another turn, a file that cannot be read keeps this one.
        if block.is_none() && (self.options.follow || self.problems.outages.len() == outages) {
            self.end_turn();
        }
        block
    }

    fn read_block(&mut self, number: u64) -> Option<Block> {
        let tracked = self.tracked.get(&number)?;
        let mut is_open = tracked.file.is_some() && tracked.at.mark.is_telling();
        loop {
            if !is_open && !self.reopen(number) {
                return None;
            }
            let (length, is_complete) = self.extent(self.tracked.get(&number)?);
            let tracked = self.tracked.get_mut(&number)?;
            let file = tracked.file.as_ref()?;
            let read = Block::read(file, &tracked.at.mark, length, is_complete);
            // The end of a damaged file's text must not pass for its end.
            if length == UNKNOWN_LENGTH && file.damage().is_none() {
                tracked.at.length = file.metadata().map_or(length, |metadata| metadata.length);
            }
            match read {
                Ok(Some(block)) if block.advances() => {
                    tracked.advance(&block);
                    return Some(block);
                }
                Ok(Some(_)) => {
                    (tracked.exhausted, tracked.damage) =
                        (Some((tracked.at.length, is_complete)), file.damage().map(Into::into));
                    let damage = tracked.damage.take_if(|_| !self.options.follow);
                    self.problems.losses.extend(damage.map(|damage| damaged(&tracked.at.path, &damage)));
                }
                Ok(None) if std::mem::take(&mut is_open) => continue,
                Ok(None) => {
                    self.problems.outages.push(anyhow!("{} is shorter than it says", tracked.at.path))
                }
                Err(error) => {
                    tracked.file = None;
                    self.problems.outages.push(unreadable(&tracked.at.path, error));
                }
            }
            return None;
        }
    }
}

pub fn warn_of_open_line(path: &str) {
    tracing::warn!("the last line of {path} waits for its line end; set `last_line_secs` to take it without");
}

fn damaged(path: &str, damage: &str) -> String {
    format!("the rest of {path} is lost, since {damage}")
}

pub fn unreadable(path: &str, error: io::Error) -> Error {
    anyhow!("cannot read {path}: {error}")
}
