//! Which files a task takes on: the new ones that are listed, and those that were rotated before it could see them.

use std::io::{self, ErrorKind};
use std::time::Instant;

use foldhash::{HashMap, HashSet};
use gale_clients::remote::is_url;
use gale_kit::source::content_hash;

use super::downtime::Start;
use super::file::TrackedFile;
use super::file_set::{FileSet, PATIENCE, ROTATION_TIME, unreadable, warn_of_open_line};
use super::nearby::{Nearby, metadata_of, real_path};
use super::positions::Position;
use super::rotation::{are_of_one_series, has_compressed_name, original_stems, stem_of};
use super::search::{family_of, folder_of, origins_of};
use crate::files::compressed::UNKNOWN_LENGTH;
use crate::files::head::Head;
use crate::files::input::{FileId, FileMetadata, Input};
use crate::files::lines::Block;
use crate::files::patterns::Listed;

/// A compressed file that starts with so many of another's bytes is taken for its copy.
const COMPARED_BYTES: usize = 16 << 10;

/// The tracked files that a new one may be a copy of, by a hash of their key and their stem, or if remote their length.
#[derive(Default)]
struct Originals(HashMap<u64, Vec<u64>>);

impl Originals {
    fn add(&mut self, number: u64, at: &Position) {
        let hashes = match &at.compressed {
            Some(stamp) if is_url(&at.path) => [content_hash(&(at.key, stamp.length())); 2],
            None if is_url(&at.path) => [content_hash(&(at.key, at.length)); 2],
            _ => [&at.path, at.location()].map(|path| content_hash(&(at.key, stem_of(path)))),
        };
        for hash in hashes {
            let numbers = self.0.entry(hash).or_default();
            numbers.extend((numbers.last() != Some(&number)).then_some(number));
        }
    }

    fn of(&self, file: &Listed, key: u32) -> Vec<u64> {
        let hashes = match is_url(&file.path) {
            true => vec![content_hash(&(key, file.metadata.length))],
            false => original_stems(&file.path).map(|stem| content_hash(&(key, stem))).collect(),
        };
        hashes
            .iter()
            .filter_map(|hash| self.0.get(hash))
            .flat_map(|it| it.iter().rev().take(8))
            .copied()
            .collect()
    }
}

impl FileSet {
    /// Takes on the listed files that are this task's, and not yet `known`.
    pub(super) fn take_new(&mut self, listed: &[Listed], mut known: HashSet<FileId>, start: Option<&Start>) {
        let is_new = |file: &&Listed| {
            let FileMetadata { id, stamp, .. } = file.metadata;
            self.passed.get(&id) != Some(&stamp) && known.insert(id)
        };
        let mut new = Vec::from_iter(listed.iter().filter(is_new));
        if self.options.follow {
            new.sort_by_key(|file| file.metadata.modified);
        }
        // A restart may come between a copy and the truncation.
        let awaits_rotation = self.options.follow && (start.is_none() || !self.tracked.is_empty());
        let mut originals = None;
        for file in new {
            let Err(error) = self.consider(file, &mut originals, awaits_rotation, start) else { continue };
            match error.kind() {
                ErrorKind::InvalidData => {
                    self.passed.insert(file.metadata.id, file.metadata.stamp);
                    let error = unreadable(&file.path, error);
                    if self.options.follow && !is_archive_of_listed(&file.path, listed) {
                        self.problems.losses.push(error.to_string());
                    } else {
                        self.problems.errors.push(error);
                    }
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
    }

    fn consider(
        &mut self,
        listed @ Listed { path, metadata }: &Listed,
        originals: &mut Option<Originals>,
        awaits_rotation: bool,
        start: Option<&Start>,
    ) -> io::Result<()> {
        if self.share.goes_by_url(path) && !self.share.has(path, 0) {
            return Ok(());
        }
        let Some(file) = self.patterns.open_text(path)? else { return Ok(()) };
        if file.metadata()?.id != metadata.id {
            return Ok(());
        }
        let still_for = metadata.modified.elapsed().unwrap_or_default();
        let is_complete = self.is_complete(path, still_for, false);
        let head = Head::read(&file, self.options.skip_lines, is_complete)?;
        if let Some(damage) = file.damage().filter(|_| head.is_none()) {
            let is_being_written = self.options.follow && still_for <= PATIENCE;
            return if is_being_written {
                Ok(())
            } else {
                Err(io::Error::new(ErrorKind::InvalidData, damage))
            };
        }
        if head.is_none() && Head::read(&file, self.options.skip_lines, true)?.is_some() {
            if self.options.last_line_secs.is_some() || still_for <= PATIENCE {
                return Ok(());
            }
            warn_of_open_line(path);
        }
        let Some(head) = head.filter(|head| self.share.has(path, head.key)) else {
            self.passed.insert(metadata.id, metadata.stamp);
            return Ok(());
        };
        if awaits_rotation || self.options.follow && file.is_compressed() {
            let numbers = originals.get_or_insert_with(|| self.originals()).of(listed, head.key);
            let is_copy = if file.is_compressed() && !is_url(path) {
                numbers.iter().any(|number| self.is_being_compressed(&self.tracked[number], &file))
            } else {
                !numbers.is_empty()
                    && self.copies.entry(metadata.id).or_insert_with(Instant::now).elapsed() < ROTATION_TIME
            };
            if is_copy {
                return Ok(());
            }
        }
        let mut tracked = new_file(path, real_path(path), *metadata, head, file);
        if tracked.at.compressed.is_some() && start.is_some_and(|start| start.has_passed(listed)) {
            tracing::warn!("{path} is passed over, since it was compressed before the spout read such files");
            skip_to_end(&mut tracked)?;
        }
        originals.iter_mut().for_each(|originals| originals.add(self.next_number, &tracked.at));
        self.track(tracked);
        Ok(())
    }

    fn originals(&self) -> Originals {
        let mut originals = Originals::default();
        self.tracked.iter().for_each(|(&number, tracked)| originals.add(number, &tracked.at));
        originals
    }

    /// Whether a compressed file may be the copy of a tracked one, which moves to it at the scan after its removal.
    fn is_being_compressed(&self, original: &TrackedFile, copy: &Input) -> bool {
        let start_of = |file: &Input| {
            let mut bytes = vec![0; COMPARED_BYTES];
            file.read_at(&mut bytes, 0).ok().map(|count| bytes[..count].to_vec())
        };
        if original.at.compressed.is_some() {
            return false;
        }
        let is_original = |file: &Input| file.metadata().is_ok_and(|it| it.id == original.at.id);
        let plain = match &original.file {
            Some(open) => start_of(open),
            None => self
                .patterns
                .open_text(original.at.location())
                .ok()
                .flatten()
                .filter(is_original)
                .as_ref()
                .and_then(start_of),
        };
        plain.zip(start_of(copy)).is_none_or(|(plain, copy)| plain.starts_with(&copy))
    }

    /// Takes on the files that had a rotated file's path after it, and were rotated in their turn unseen. Only at the
    /// `start` is it known that no other task has seen them.
    pub(super) fn take_missed(
        &mut self,
        at: &Position,
        nearby: &mut Nearby,
        start: Option<&Start>,
    ) -> io::Result<()> {
        let mut missed = Vec::new();
        for origin in origins_of(&at.path) {
            let found = nearby.path_of(at.id, folder_of(&origin))?;
            let rotated = found.as_deref().unwrap_or(at.location());
            // Old logs are compressed first. That may give them a later time than a newer log has.
            let age = |path: &str| metadata_of(path).map(|it| (!has_compressed_name(path), it.modified));
            for (&key, paths) in &nearby.copies(&family_of(&origin))?.untracked {
                let is_free =
                    start.map_or(self.share.has(&at.path, key), |it| key == at.key || !it.has_key(key));
                let is_missed = |path: &&String| {
                    are_of_one_series([path, rotated], stem_of(&origin))
                        && age(rotated).is_some_and(|it| age(path) > Some(it))
                };
                missed.extend(
                    paths.iter().filter(|_| is_free).filter(is_missed).map(|path| (age(path), path.clone())),
                );
            }
        }
        missed.sort();
        let is_old = |path: &str| {
            at.compressed.is_none() && metadata_of(path).is_some_and(|it| it.modified < at.id.born())
        };
        let paths = Vec::from_iter(missed.into_iter().map(|(_, path)| path).filter(|path| !is_old(path)));
        self.take_copies(&at.path, &paths, nearby)
    }

    /// Takes on rotated copies of a log, oldest first, unless they are listed or tracked.
    pub(super) fn take_copies(&mut self, log: &str, paths: &[String], nearby: &Nearby) -> io::Result<()> {
        for path in paths {
            let Some(file) = self.patterns.open_text(path)? else { continue };
            let metadata = file.metadata()?;
            let is_known = nearby.listed.iter().any(|it| it.metadata.id == metadata.id)
                || self.tracked.values().any(|it| it.at.id == metadata.id);
            let is_half_written =
                paths.iter().any(|other| path.rsplit_once('.').is_some_and(|it| it.0 == other));
            if let Some(head) = Head::read(&file, self.options.skip_lines, true)?
                && !(is_known || is_half_written)
            {
                let mut tracked = new_file(log, Some(path.as_str().into()), metadata, head, file);
                (tracked.is_listed, tracked.at.is_superseded) = (false, true);
                self.track(tracked);
            }
        }
        Ok(())
    }
}

fn new_file(
    path: &str,
    found_at: Option<Box<str>>,
    FileMetadata { id, stamp, length, .. }: FileMetadata,
    Head { start, key }: Head,
    file: Input,
) -> TrackedFile {
    let compressed = file.is_compressed().then(|| stamp.into());
    let length = if file.is_compressed() { UNKNOWN_LENGTH } else { length };
    let (path, is_superseded) = (path.to_owned(), false);
    let at =
        Position { path, found_at, id, key, mark: start, length, earlier: None, is_superseded, compressed };
    let mut tracked = TrackedFile::new(at);
    (tracked.file, tracked.stamp) = (Some(file.into()), Some(stamp));
    tracked
}

fn skip_to_end(TrackedFile { at, file, .. }: &mut TrackedFile) -> io::Result<()> {
    while let Some(file) = file
        && let Some(block) = Block::read(file, &at.mark, at.length, true)?.filter(Block::advances)
    {
        at.mark = block.end();
    }
    at.length = at.mark.offset;
    Ok(())
}

/// Whether a file is named as an old copy of a log that is followed. Its lines were read under that log's name.
fn is_archive_of_listed(path: &str, listed: &[Listed]) -> bool {
    let is_its_log = |log: &Listed| {
        !has_compressed_name(&log.path) && original_stems(path).any(|it| it == stem_of(&log.path))
    };
    has_compressed_name(path) && listed.iter().any(is_its_log)
}
