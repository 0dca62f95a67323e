//! What became of the logs while the spout was down.
//!
//! A log's position is its anchor: the rotated copies after that file are unread. For a log without one, the copies that
//! were written since the positions were stored are.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use foldhash::{HashMap, HashSet};
use gale_clients::remote::is_url;
use gale_kit::source::{Restored, content_hash};

use super::file_set::FileSet;
use super::nearby::{Nearby, metadata_of};
use super::positions::Position;
use super::rotation::{has_compressed_name, is_rotated_name, original_stems};
use super::search::{family_of, folder_of, origins, origins_of};
use crate::files::patterns::Listed;

/// What a task knows of all tasks' positions when it starts.
pub struct Start {
    /// Each key, and the furthest offset in a file with it that was seen to be rotated.
    keys: HashMap<u32, Option<u64>>,
    /// The hashes of their paths.
    anchored: HashSet<u64>,
    saved: Option<SystemTime>,
    /// If version 0.1.0 stored them: by series, the time of the newest compressed log that has a position. That version
    /// dropped a log's position once it was compressed.
    newest_known_archives: Option<HashMap<u64, SystemTime>>,
}

fn series_of(path: &str) -> u64 {
    content_hash(&(folder_of(path), original_stems(path).next()))
}

impl Start {
    pub fn new(stored: &Restored<Position>) -> Self {
        let (mut keys, mut anchored) = (HashMap::<_, Option<u64>>::default(), HashSet::default());
        for at in stored.own.iter().chain(&stored.others) {
            let furthest = keys.entry(at.key).or_default();
            *furthest = at.is_superseded.then_some(at.mark.offset).max(*furthest);
            anchored.insert(content_hash(&at.path));
        }
        let saved = stored.saved_unix_ms.map(|unix_ms| UNIX_EPOCH + Duration::from_millis(unix_ms));
        Self {
            keys,
            anchored,
            saved,
            newest_known_archives: stored.is_from_first_release.then(HashMap::default),
        }
    }

    pub fn has_key(&self, key: u32) -> bool {
        self.keys.contains_key(&key)
    }

    pub fn find_newest_known_archives(&mut self, nearby: &Nearby) {
        let Some(newest) = &mut self.newest_known_archives else { return };
        for Listed { path, metadata } in nearby.listed.iter().filter(|file| has_compressed_name(&file.path)) {
            if matches!(nearby.key_of(path), Ok(Some(key)) if self.keys.contains_key(&key)) {
                let time = newest.entry(series_of(path)).or_insert(UNIX_EPOCH);
                *time = metadata.modified.max(*time);
            }
        }
    }

    /// Whether a compressed file without a position was there while version 0.1.0 ran.
    pub fn has_passed(&self, Listed { path, metadata }: &Listed) -> bool {
        let newest = self.newest_known_archives.as_ref().map(|newest| newest.get(&series_of(path)));
        newest.is_some_and(|newest| newest.is_none_or(|&time| metadata.modified <= time))
    }

    /// Whether a file that cannot be found was rotated away, and so may have had more lines.
    pub fn was_rotated_away(&self, at: &Position, nearby: &mut Nearby, follows: bool) -> bool {
        let has_archives =
            |origin: &String| nearby.copies(&family_of(origin)).is_ok_and(|it| !it.unreadable.is_empty());
        // A task that comes back after a rebalance finds its old positions, from which others have read on.
        let is_stale = self.keys.get(&at.key).is_some_and(|&furthest| furthest >= Some(at.mark.offset));
        at.length > 0
            && !is_stale
            && metadata_of(&at.path).is_some()
            && (follows || origins(at).iter().any(has_archives))
            // An old log's name passes to the next oldest.
            && nearby.key_of(&at.path).is_ok_and(|key| key.is_none_or(|key| key == at.key || !self.has_key(key)))
    }

    /// Rotation makes or empties the log, so one that has not changed since has no new copies.
    fn has_changed(&self, log: &str) -> bool {
        metadata_of(log).is_some_and(|it| Some(it.modified) > self.saved)
    }

    /// Those of some files that are a log's rotated copies, and were written since, oldest first.
    fn written_since<'a>(&self, log: &str, paths: impl Iterator<Item = &'a String>) -> Vec<String> {
        let copies = paths.filter(|path| is_rotated_name(path, log));
        let mut copies =
            Vec::from_iter(copies.filter_map(|path| Some((metadata_of(path)?.modified, path.clone()))));
        copies.retain(|&(modified, _)| self.saved.is_some_and(|saved| modified > saved));
        copies.sort();
        copies.into_iter().map(|(_, path)| path).collect()
    }
}

impl FileSet {
    /// Takes on the copies that no anchor leads to, and reports those that cannot be read.
    pub(super) fn take_unanchored(&mut self, nearby: &mut Nearby, start: &Start) {
        if start.saved.is_none() {
            return;
        }
        // A position just after a fixed header fits the log's successor too.
        let short = self.tracked.values().filter(|it| !it.is_rotated() && !it.at.mark.is_telling());
        let short = short.filter(|it| !is_url(&it.at.path) && start.has_changed(&it.at.path));
        for (log, own) in Vec::from_iter(short.map(|it| (it.at.path.clone(), it.at.key))) {
            self.take_written_since(&log, nearby, start, &|key| key == own);
        }
        let (listed, share) = (nearby.listed.clone(), self.share);
        for Listed { path, .. } in listed.iter().filter(|file| !is_url(&file.path)) {
            if !start.has_changed(path) {
                continue;
            }
            // The task that is about to anchor the log takes all its copies, since the others may see that anchor.
            if !start.anchored.contains(&content_hash(path))
                && share.has(path, nearby.key_of(path).ok().flatten().unwrap_or(0))
            {
                self.take_written_since(path, nearby, start, &|key| !start.has_key(key));
            }
            for origin in origins_of(path).iter().filter(|_| share.index == 0) {
                let copies = nearby.copies(&family_of(origin)).unwrap_or_default();
                let lost = start.written_since(origin, copies.unreadable.iter()).into_iter();
                self.problems.losses.extend(
                    lost.map(|it| format!("{it} was rotated while the spout was down, and cannot be read")),
                );
            }
        }
    }

    pub(super) fn take_written_since(
        &mut self,
        log: &str,
        nearby: &mut Nearby,
        start: &Start,
        is_wanted: &dyn Fn(u32) -> bool,
    ) {
        for origin in origins_of(log).iter().filter(|_| start.saved.is_some() && !is_url(log)) {
            let taken = nearby.copies(&family_of(origin)).and_then(|copies| {
                let wanted =
                    copies.untracked.iter().filter(|(key, _)| is_wanted(**key)).flat_map(|(_, paths)| paths);
                self.take_copies(log, &start.written_since(origin, wanted), nearby)
            });
            self.problems.losses.extend(
                taken.err().map(|error| format!("cannot look for the rotated copies of {log}: {error}")),
            );
        }
    }
}
