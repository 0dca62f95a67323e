//! A task's files: which there are, and which is read next.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use anyhow::{Error, anyhow};
use foldhash::{HashMap, HashSet};
use gale_clients::remote::is_url;

use super::FileSource;
use super::file::TrackedFile;
use super::positions::{Position, task_of};
use super::search::may_be_copy;
use crate::files::head::Head;
use crate::files::input::{FileId, FileMetadata, Stamp};
use crate::files::lines::Block;
use crate::files::patterns::{Listed, Patterns};

/// The newest files stay open, so that they can be read out after a deletion or a move to another folder.
const MAX_OPEN_FILES: usize = 64;
/// How long a rotation may take, from the copy to the truncation or from the rename to the last write.
const ROTATION_TIME: Duration = Duration::from_secs(5);
/// How long a file that the patterns no longer name is watched after its last change.
const UNLISTED_TIME: Duration = Duration::from_secs(60);
/// How long a last line may lack its end before the log says so.
const PATIENCE: Duration = Duration::from_secs(10);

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
    options: FileSource,
    patterns: Patterns,
    /// This task's index, and how many there are.
    task: (usize, usize),
    /// Numbered in the order of reading.
    pub tracked: BTreeMap<u64, TrackedFile>,
    next_number: u64,
    /// Files that need no second look while they stay as they are.
    passed: HashMap<FileId, Stamp>,
    /// When each file was first seen that may be a copy of one about to be truncated.
    copies: HashMap<FileId, Instant>,
    /// Files to read, each up to a length, so that a busy one starves no other.
    turns: VecDeque<(u64, u64)>,
    pub problems: Problems,
}

impl FileSet {
    pub fn open(
        options: &FileSource,
        patterns: Patterns,
        task: (usize, usize),
        stored: Vec<Position>,
    ) -> Self {
        let (listed, errors) = patterns.list(!(options.follow && patterns.has_remote()));
        let ids = HashSet::from_iter(listed.iter().map(|file| file.metadata.id));
        let stored = stored.into_iter().filter(|at| ids.contains(&at.id) || patterns.matches(&at.path));
        let tracked = BTreeMap::from_iter((0..).zip(stored.map(TrackedFile::new)));
        let mut set = Self {
            options: options.clone(),
            patterns,
            task,
            next_number: tracked.len() as u64,
            tracked,
            passed: HashMap::default(),
            copies: HashMap::default(),
            turns: VecDeque::new(),
            problems: Problems { errors, ..Problems::default() },
        };
        // A restart may come between a copy and the truncation.
        if set.problems.errors.is_empty() || !set.patterns.has_remote() {
            set.reconcile(listed, options.follow && !set.tracked.is_empty(), &|_| true);
        }
        set
    }

    /// Looks for new files and lines. It forgets no file that has unsettled lines.
    pub fn scan(&mut self, is_settled: &dyn Fn(u64) -> bool) {
        let (listed, errors) = self.patterns.list(false);
        // Remote files that could not be listed have not gone.
        if errors.is_empty() || !self.patterns.has_remote() {
            self.reconcile(listed, true, is_settled);
        }
        self.problems.outages.extend(errors);
    }

    fn reconcile(
        &mut self,
        mut listed: Vec<Listed>,
        awaits_rotation: bool,
        is_settled: &dyn Fn(u64) -> bool,
    ) {
        let by_id = HashMap::from_iter(listed.iter().rev().map(|file| (file.metadata.id, file)));
        for number in Vec::from_iter(self.tracked.keys().copied()) {
            self.check(number, &by_id, is_settled);
        }
        self.passed.retain(|id, _| by_id.contains_key(id));
        self.copies.retain(|id, _| by_id.contains_key(id));
        let mut known = self.drop_doubles();
        listed.retain(|file| known.insert(file.metadata.id));
        if self.options.follow {
            listed.sort_by_key(|file| file.metadata.modified);
        }
        for file in listed {
            let (id, stamp) = (file.metadata.id, file.metadata.stamp);
            if self.passed.get(&id) == Some(&stamp) {
                continue;
            }
            let Err(error) = self.consider(&file, awaits_rotation) else { continue };
            match error.kind() {
                ErrorKind::InvalidData => {
                    self.passed.insert(id, stamp);
                    self.problems.errors.push(unreadable(&file.path, error));
                }
                ErrorKind::WouldBlock if self.options.follow => {}
                kind => {
                    self.problems.outages.push(unreadable(&file.path, error));
                    // The remote store is away, so every other file would take as long to fail.
                    if is_url(&file.path) && kind == ErrorKind::Other {
                        break;
                    }
                }
            }
        }
        if self.turns.is_empty() {
            let unread = self.tracked.iter().filter(|(_, tracked)| self.has_more(tracked));
            self.turns = unread.map(|(&number, tracked)| (number, tracked.at.length)).collect();
        }
    }

    /// Brings what is known of a tracked file up to date.
    fn check(&mut self, number: u64, listed: &HashMap<FileId, &Listed>, is_settled: &dyn Fn(u64) -> bool) {
        let follow_name = |tracked: &mut TrackedFile| {
            let file = listed.get(&tracked.at.id);
            tracked.is_listed = file.is_some();
            if let Some(file) = file.filter(|file| file.path != tracked.at.path) {
                (tracked.at.path, tracked.is_rotated) = (file.path.clone(), true);
            }
            file.map(|file| file.metadata.stamp)
        };
        let Some(tracked) = self.tracked.get_mut(&number) else { return };
        let of_open_file = |tracked: &TrackedFile| Some(tracked.file.as_ref()?.metadata().ok()?.stamp);
        let stamp = follow_name(tracked).or_else(|| of_open_file(tracked));
        if stamp.is_none() || stamp != tracked.stamp {
            self.locate(number);
            self.tracked.get_mut(&number).map(follow_name);
        }
        let Some(tracked) = self.tracked.get_mut(&number) else { return };
        let Position { path, length, .. } = &tracked.at;
        let is_stuck = tracked.exhausted == Some((*length, false)) && tracked.changed.elapsed() > PATIENCE;
        if is_stuck && std::mem::replace(&mut tracked.warned_at, *length) != *length {
            warn_of_open_line(path);
        }
        let tracked = &self.tracked[&number];
        let is_over = !tracked.is_listed && tracked.changed.elapsed() > UNLISTED_TIME;
        if is_over && is_settled(number) && !self.has_more(tracked) {
            self.tracked.remove(&number);
        }
        self.close_if_old(number);
    }

    /// Says whether the tracked file is open. One that has gone is forgotten.
    fn locate(&mut self, number: u64) -> bool {
        let Some(tracked) = self.tracked.get_mut(&number) else { return false };
        match tracked.locate(&self.patterns, self.options.skip_lines) {
            Ok(true) => return true,
            Ok(false) => {
                let Position { path, mark, length, .. } = &tracked.at;
                if *length > mark.offset {
                    let unread = length - mark.offset;
                    let loss = format!("{path} was cut, replaced or removed with {unread} bytes unread");
                    self.problems.losses.push(loss);
                }
                self.tracked.remove(&number);
            }
            Err(error) => {
                tracked.stamp = None;
                self.problems.outages.push(unreadable(&tracked.at.path, error));
            }
        }
        false
    }

    fn close_if_old(&mut self, number: u64) {
        let is_old = self.tracked.range(number..).nth(MAX_OPEN_FILES).is_some();
        if let Some(tracked) = self.tracked.get_mut(&number).filter(|_| is_old) {
            tracked.file = None;
        }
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

    /// Takes on a file that no tracked file has, if it is this task's.
    fn consider(&mut self, Listed { path, metadata }: &Listed, awaits_rotation: bool) -> io::Result<()> {
        let FileMetadata { id, length, stamp, modified, .. } = *metadata;
        if is_url(path) && !self.is_own(path, 0) {
            return Ok(());
        }
        let Some(file) = self.patterns.open_listed(path)? else { return Ok(()) };
        if file.metadata()?.id != id {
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
        let Some(Head { start, key }) = head.filter(|head| self.is_own(path, head.key)) else {
            self.passed.insert(id, stamp);
            return Ok(());
        };
        let is_original =
            |it: &TrackedFile| it.at.key == key && may_be_copy(path.as_ref(), it.at.path.as_ref());
        if awaits_rotation
            && self.tracked.values().any(is_original)
            && self.copies.entry(id).or_insert_with(Instant::now).elapsed() < ROTATION_TIME
        {
            return Ok(());
        }
        let mut tracked =
            TrackedFile::new(Position { path: path.clone(), id, key, mark: start, length, earlier: None });
        (tracked.file, tracked.stamp) = (Some(file), Some(stamp));
        self.tracked.insert(self.next_number, tracked);
        self.next_number += 1;
        if let Some(&oldest_open) = self.tracked.keys().nth_back(MAX_OPEN_FILES) {
            self.close_if_old(oldest_open);
        }
        Ok(())
    }

    fn is_own(&self, path: &str, key: u32) -> bool {
        task_of(path, key, self.task.1) == self.task.0
    }

    /// Whether a last line without a line end counts as whole.
    fn is_complete(&self, path: &str, still_for: Duration, is_rotated: bool) -> bool {
        let is_written_at_once = is_url(path) && path.starts_with("s3");
        !self.options.follow
            || is_written_at_once
            || (is_rotated && still_for >= ROTATION_TIME)
            || self.options.last_line_secs.is_some_and(|secs| still_for.as_secs() >= secs.into())
    }

    fn extent(&self, tracked: &TrackedFile) -> (u64, bool) {
        let is_rotated = tracked.is_rotated || !tracked.is_listed;
        (tracked.at.length, self.is_complete(&tracked.at.path, tracked.changed.elapsed(), is_rotated))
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
            self.close_if_old(number);
            self.turns.pop_front();
        }
        None
    }

    /// The next lines of the file whose turn it is.
    pub fn read(&mut self, number: u64) -> Option<Block> {
        let outages = self.problems.outages.len();
        let block = self.read_block(number);
        self.close_if_old(number);
        // With no scans to give it another turn, a file that cannot be read keeps this one.
        if block.is_none() && (self.options.follow || self.problems.outages.len() == outages) {
            self.turns.pop_front();
        }
        block
    }

    fn read_block(&mut self, number: u64) -> Option<Block> {
        let tracked = self.tracked.get(&number)?;
        let mut is_open = tracked.file.is_some() && tracked.at.mark.is_telling();
        loop {
            if !is_open && !self.locate(number) {
                return None;
            }
            let (length, is_complete) = self.extent(self.tracked.get(&number)?);
            let tracked = self.tracked.get_mut(&number)?;
            match Block::read(tracked.file.as_ref()?, &tracked.at.mark, length, is_complete) {
                Ok(Some(block)) if block.advances() => {
                    tracked.advance(&block);
                    return Some(block);
                }
                Ok(Some(_)) => tracked.exhausted = Some((length, is_complete)),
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

fn warn_of_open_line(path: &str) {
    tracing::warn!("the last line of {path} waits for its line end; set `last_line_secs` to take it without");
}

fn unreadable(path: &str, error: io::Error) -> Error {
    anyhow!("cannot read {path}: {error}")
}
