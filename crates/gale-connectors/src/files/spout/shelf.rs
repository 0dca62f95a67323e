//! A task's files: which there are, and which is read next.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use anyhow::{Error, anyhow};
use foldhash::{HashMap, HashSet};

use super::FileSource;
use super::positions::{Position, Share};
use super::search::may_be_copy;
use super::source::Source;
use crate::files::head::Head;
use crate::files::input::{Facts, FileId, Stamp};
use crate::files::lines::Block;
use crate::files::patterns::{Listed, Patterns};
use crate::remote::is_url;

/// The newest files stay open, so that they can be read out after a deletion or a move to another folder.
const MAX_OPEN_FILES: usize = 64;
/// How long a rotation may take, from the copy to the truncation or from the rename to the last write.
const ROTATION_TIME: Duration = Duration::from_secs(5);
/// How long a file that the patterns no longer name is watched after its last change.
const FAREWELL_TIME: Duration = Duration::from_secs(60);
/// How long a last line may lack its end before the log says so.
const PATIENCE: Duration = Duration::from_secs(10);

/// What the task has yet to report.
#[derive(Default)]
pub struct Trouble {
    /// These last until someone puts them right, and are met again.
    pub outages: Vec<Error>,
    /// These are met once.
    pub errors: Vec<Error>,
    pub losses: Vec<String>,
}

pub struct Shelf {
    options: FileSource,
    patterns: Patterns,
    share: Share,
    /// Numbered in the order of reading.
    pub sources: BTreeMap<u64, Source>,
    next_number: u64,
    /// Files that need no second look while they stay as they are.
    passed: HashMap<FileId, Stamp>,
    /// When each file was first seen that may be a copy of one about to be truncated.
    twins: HashMap<FileId, Instant>,
    /// Sources to read, each up to a length, so that a busy one starves no other.
    turns: VecDeque<(u64, u64)>,
    pub trouble: Trouble,
}

impl Shelf {
    pub fn open(options: &FileSource, patterns: Patterns, share: Share, stored: Vec<Position>) -> Self {
        let (listed, errors) = patterns.list(!(options.follow && patterns.has_remote()));
        let ids = HashSet::from_iter(listed.iter().map(|file| file.facts.id));
        let stored = stored.into_iter().filter(|at| ids.contains(&at.id) || patterns.matches(&at.path));
        let sources = BTreeMap::from_iter((0..).zip(stored.map(Source::new)));
        let mut shelf = Self {
            options: options.clone(),
            patterns,
            share,
            next_number: sources.len() as u64,
            sources,
            passed: HashMap::default(),
            twins: HashMap::default(),
            turns: VecDeque::new(),
            trouble: Trouble { errors, ..Trouble::default() },
        };
        // A restart may come between a copy and the truncation.
        if shelf.trouble.errors.is_empty() || !shelf.patterns.has_remote() {
            shelf.take_stock(listed, options.follow && !shelf.sources.is_empty());
        }
        shelf
    }

    /// Looks for new files and lines.
    pub fn scan(&mut self) {
        let (listed, errors) = self.patterns.list(false);
        // Remote files that could not be listed have not gone.
        if errors.is_empty() || !self.patterns.has_remote() {
            self.take_stock(listed, true);
        }
        self.trouble.outages.extend(errors);
    }

    fn take_stock(&mut self, mut listed: Vec<Listed>, awaits_rotation: bool) {
        let by_id = HashMap::from_iter(listed.iter().rev().map(|file| (file.facts.id, file)));
        for number in Vec::from_iter(self.sources.keys().copied()) {
            self.check(number, &by_id);
        }
        self.passed.retain(|id, _| by_id.contains_key(id));
        self.twins.retain(|id, _| by_id.contains_key(id));
        let mut known = self.drop_doubles();
        listed.retain(|file| known.insert(file.facts.id));
        if self.options.follow {
            listed.sort_by_key(|file| file.facts.modified);
        }
        for file in listed {
            let (id, stamp) = (file.facts.id, file.facts.stamp);
            if self.passed.get(&id) == Some(&stamp) {
                continue;
            }
            match self.consider(&file, awaits_rotation) {
                Err(error) if error.kind() == ErrorKind::InvalidData => {
                    self.passed.insert(id, stamp);
                    self.trouble.errors.push(unreadable(&file.path, error));
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock && self.options.follow => {}
                Err(error) => {
                    let is_away = is_store_away(&file.path, &error);
                    self.trouble.outages.push(unreadable(&file.path, error));
                    if is_away {
                        break;
                    }
                }
                Ok(()) => {}
            }
        }
        if self.turns.is_empty() {
            let unread = self.sources.iter().filter(|(_, source)| self.has_more(source));
            self.turns = unread.map(|(&number, source)| (number, source.at.length)).collect();
        }
    }

    /// Brings what is known of a source up to date.
    fn check(&mut self, number: u64, listed: &HashMap<FileId, &Listed>) {
        let follow_name = |source: &mut Source| {
            let file = listed.get(&source.at.id);
            source.is_listed = file.is_some();
            if let Some(file) = file.filter(|file| file.path != source.at.path) {
                (source.at.path, source.is_rotated) = (file.path.clone(), true);
            }
            file.map(|file| file.facts.stamp)
        };
        let Some(source) = self.sources.get_mut(&number) else { return };
        let of_open_file = |source: &Source| Some(source.file.as_ref()?.facts().ok()?.stamp);
        let stamp = follow_name(source).or_else(|| of_open_file(source));
        if stamp.is_none() || stamp != source.stamp {
            self.locate(number);
            self.sources.get_mut(&number).map(follow_name);
        }
        let Some(source) = self.sources.get_mut(&number) else { return };
        let Position { path, length, .. } = &source.at;
        let is_stuck = source.exhausted == Some((*length, false)) && source.changed.elapsed() > PATIENCE;
        if is_stuck && std::mem::replace(&mut source.warned_at, *length) != *length {
            warn_of_open_line(path);
        }
        let source = &self.sources[&number];
        let is_over = !source.is_listed && source.changed.elapsed() > FAREWELL_TIME;
        if is_over && source.is_settled() && !self.has_more(source) {
            self.sources.remove(&number);
        }
        self.close_if_old(number);
    }

    /// Says whether the source is open. One that has gone is forgotten.
    fn locate(&mut self, number: u64) -> bool {
        let Some(source) = self.sources.get_mut(&number) else { return false };
        match source.locate(&self.patterns, self.options.skip_lines) {
            Ok(true) => return true,
            Ok(false) => {
                let Position { path, mark, length, .. } = &source.at;
                if *length > mark.offset {
                    let unread = length - mark.offset;
                    let loss = format!("{path} was cut, replaced or removed with {unread} bytes unread");
                    self.trouble.losses.push(loss);
                }
                self.sources.remove(&number);
            }
            Err(error) => {
                source.stamp = None;
                self.trouble.outages.push(unreadable(&source.at.path, error));
            }
        }
        false
    }

    fn close_if_old(&mut self, number: u64) {
        let is_old = self.sources.range(number..).nth(MAX_OPEN_FILES).is_some();
        if let Some(source) = self.sources.get_mut(&number).filter(|_| is_old) {
            source.file = None;
        }
    }

    /// Two sources can arrive at one file, as after a rebalance. The one that has got further stays.
    fn drop_doubles(&mut self) -> HashSet<FileId> {
        let mut best = HashMap::default();
        for (&number, source) in &self.sources {
            let own = (source.at.mark.offset, number);
            best.entry(source.at.id).and_modify(|best| *best = own.max(*best)).or_insert(own);
        }
        self.sources.retain(|number, source| best[&source.at.id].1 == *number);
        best.into_keys().collect()
    }

    /// Takes on a file that no source has, if it is this task's.
    fn consider(&mut self, Listed { path, facts }: &Listed, awaits_rotation: bool) -> io::Result<()> {
        let Facts { id, length, stamp, modified, .. } = *facts;
        if is_url(path) && !self.share.has(path, 0) {
            return Ok(());
        }
        let Some(file) = self.patterns.open_listed(path)? else { return Ok(()) };
        if file.facts()?.id != id {
            return Ok(());
        }
        let still_for = modified.elapsed().unwrap_or_default();
        let is_complete = self.is_complete(path, still_for, false);
        let head = Head::read(&file, self.options.skip_lines, is_complete)?;
        if head.is_none() && Head::read(&file, self.options.skip_lines, true)?.is_some() {
            if self.options.last_line_secs.is_some() || still_for <= PATIENCE {
                return Ok(());
            }
            warn_of_open_line(path);
        }
        let Some(Head { start, key }) = head.filter(|head| self.share.has(path, head.key)) else {
            self.passed.insert(id, stamp);
            return Ok(());
        };
        let is_original = |it: &Source| it.at.key == key && may_be_copy(path.as_ref(), it.at.path.as_ref());
        if awaits_rotation
            && self.sources.values().any(is_original)
            && self.twins.entry(id).or_insert_with(Instant::now).elapsed() < ROTATION_TIME
        {
            return Ok(());
        }
        let mut source =
            Source::new(Position { path: path.clone(), id, key, mark: start, length, earlier: None });
        (source.file, source.stamp) = (Some(file), Some(stamp));
        self.sources.insert(self.next_number, source);
        self.next_number += 1;
        if let Some(&oldest_open) = self.sources.keys().nth_back(MAX_OPEN_FILES) {
            self.close_if_old(oldest_open);
        }
        Ok(())
    }

    /// Whether a last line without a line end counts as whole.
    fn is_complete(&self, path: &str, still_for: Duration, is_rotated: bool) -> bool {
        let is_written_at_once = is_url(path) && path.starts_with("s3");
        !self.options.follow
            || is_written_at_once
            || (is_rotated && still_for >= ROTATION_TIME)
            || self.options.last_line_secs.is_some_and(|secs| still_for.as_secs() >= secs.into())
    }

    fn extent(&self, source: &Source) -> (u64, bool) {
        let is_rotated = source.is_rotated || !source.is_listed;
        (source.at.length, self.is_complete(&source.at.path, source.changed.elapsed(), is_rotated))
    }

    fn has_more(&self, source: &Source) -> bool {
        source.at.mark.offset < source.at.length && source.exhausted != Some(self.extent(source))
    }

    /// Whether there is such a source, with more to read.
    pub fn is_behind(&self, number: u64) -> bool {
        self.sources.get(&number).is_some_and(|source| self.has_more(source))
    }

    pub fn has_turns(&self) -> bool {
        !self.turns.is_empty()
    }

    /// The next lines, with the number of their source, which holds the block's start.
    pub fn read(&mut self) -> Option<(u64, Block)> {
        while let Some(&(number, until)) = self.turns.front() {
            let is_due = self.sources.get(&number).is_some_and(|source| source.at.mark.offset < until);
            let outages = self.trouble.outages.len();
            let block = if is_due { self.read_source(number) } else { None };
            self.close_if_old(number);
            if let Some(block) = block {
                return Some((number, block));
            }
            // With no scans to give it another turn, a file that cannot be read keeps this one.
            let has_failed = self.trouble.outages.len() > outages;
            if !has_failed || self.options.follow {
                self.turns.pop_front();
            }
            if has_failed {
                break;
            }
        }
        None
    }

    fn read_source(&mut self, number: u64) -> Option<Block> {
        let source = self.sources.get(&number)?;
        let mut is_open = source.file.is_some() && source.at.mark.is_telling();
        loop {
            if !is_open && !self.locate(number) {
                return None;
            }
            let (length, is_complete) = self.extent(self.sources.get(&number)?);
            let source = self.sources.get_mut(&number)?;
            match Block::read(source.file.as_ref()?, &source.at.mark, length, is_complete) {
                Ok(Some(block)) if block.advances() => {
                    source.advance(&block);
                    return Some(block);
                }
                Ok(Some(_)) => source.exhausted = Some((length, is_complete)),
                Ok(None) if std::mem::take(&mut is_open) => continue,
                Ok(None) => self.trouble.outages.push(anyhow!("{} is shorter than it says", source.at.path)),
                Err(error) => {
                    source.file = None;
                    self.trouble.outages.push(unreadable(&source.at.path, error));
                }
            }
            return None;
        }
    }
}

/// Every other file would then take as long to fail.
fn is_store_away(path: &str, error: &io::Error) -> bool {
    is_url(path) && error.kind() == ErrorKind::Other
}

fn warn_of_open_line(path: &str) {
    tracing::warn!("the last line of {path} waits for its line end; set `last_line_secs` to take it without");
}

fn unreadable(path: &str, error: io::Error) -> Error {
    anyhow!("cannot read {path}: {error}")
}
