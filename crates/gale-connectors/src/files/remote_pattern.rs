//! The files that one URL names in HDFS or S3. A remote file is known by its URL, as it was last listed.

use std::cell::RefCell;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use anyhow::{Result, ensure};
use foldhash::HashMap;
use gale_clients::remote::{Entry, Location, Remote, RemoteOptions};
use glob::{MatchOptions, Pattern};
use parking_lot::Mutex;

use super::input::{FileMetadata, Input, Stamp};
use super::io_error;
use super::patterns::Listed;

/// Enough for a file's head. Reads that follow on grow to the largest.
const SMALLEST_READ: usize = 128 << 10;
const LARGEST_READ: usize = 8 << 20;
const GLOB_CHARACTERS: [char; 3] = ['*', '?', '['];

pub(super) struct RemotePattern {
    remote: Remote,
    /// The URL up to the path, with its `/`.
    root: String,
    /// The part of the path before the first name with a glob.
    base: String,
    /// The rest of the path, if it has a glob.
    glob: Option<Pattern>,
    /// The files of the last listing, by URL.
    known: Mutex<HashMap<String, Entry>>,
}

impl RemotePattern {
    pub fn new(location: &Location, options: &RemoteOptions) -> Result<Arc<Self>> {
        let path = location.path.trim_end_matches('/');
        let (base, glob) = match path.find(GLOB_CHARACTERS).map(|first| path[..first].rfind('/')) {
            None => (path, None),
            Some(None) => ("", Some(path)),
            Some(Some(end)) => (&path[..end], Some(&path[end + 1..])),
        };
        Ok(Arc::new(Self {
            remote: Remote::open(location, options)?,
            root: format!("{}://{}/", location.scheme, location.authority),
            base: base.to_owned(),
            glob: glob.map(Pattern::new).transpose()?,
            known: Mutex::default(),
        }))
    }

    pub fn list(&self, must_match: bool) -> Result<Vec<Listed>> {
        let is_plain = self.glob.is_none() && !self.base.is_empty();
        let named = if is_plain { self.remote.stat(&self.base).map_err(io_error)? } else { None };
        let entries = match (&named, self.glob.as_ref().map(Pattern::as_str)) {
            (Some(entry), _) if !entry.is_folder => Ok(vec![entry.clone()]),
            (_, Some(glob)) if glob.contains('/') || glob == "**" => self.remote.walk(&self.base),
            _ => self.remote.list(&self.base),
        };
        let (folders, files): (Vec<_>, Vec<_>) =
            entries.map_err(io_error)?.into_iter().partition(|entry| entry.is_folder);
        let files = files.into_iter().map(|entry| (format!("{}{}", self.root, entry.path), entry));
        let known = HashMap::from_iter(files.filter(|(url, _)| self.matches(url)));
        let (root, base, glob) = (&self.root, &self.base, self.glob.as_ref().map_or("*", Pattern::as_str));
        if must_match && is_plain && known.is_empty() && !folders.is_empty() {
            tracing::warn!("{}", super::patterns::only_folders(format_args!("{root}{base}")));
        }
        let has_matched = named.is_some() || !known.is_empty();
        ensure!(has_matched || !must_match, "no file matches `{glob}` in {root}{base}");
        let listed =
            |url: &String, entry| Listed { path: url.clone(), metadata: FileMetadata::remote(url, entry) };
        let files = known.iter().map(|(url, entry)| listed(url, Some(entry))).collect();
        *self.known.lock() = known;
        Ok(files)
    }

    /// Whether a file at this URL would be listed.
    pub fn matches(&self, url: &str) -> bool {
        let Some(rest) = url.strip_prefix(&self.root).and_then(|path| path.strip_prefix(&self.base)) else {
            return false;
        };
        let Some(rest) = rest.strip_prefix('/').or(self.base.is_empty().then_some(rest)) else {
            return rest.is_empty() && self.glob.is_none();
        };
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        match &self.glob {
            None => !rest.contains('/') && !is_hidden(rest),
            Some(glob) => glob.matches_with(rest, options) && (!is_hidden(rest) || is_hidden(glob.as_str())),
        }
    }

    /// The file, if the last listing had it. This makes no request.
    pub fn open_listed(self: &Arc<Self>, url: &str) -> Option<Input> {
        let file =
            || RemoteFile { pattern: Arc::clone(self), url: url.to_owned(), ahead: RefCell::default() };
        self.known.lock().contains_key(url).then(|| Input::Remote(file()))
    }

    /// The file as it is now, at a URL that [matches](Self::matches).
    pub fn open(self: &Arc<Self>, url: &str) -> io::Result<Option<Input>> {
        let Some(entry) = self.remote.stat(&url[self.root.len()..]).map_err(io_error)? else {
            return Ok(None);
        };
        self.known.lock().insert(url.to_owned(), entry);
        Ok(self.open_listed(url))
    }
}

/// As Hadoop has it: `_SUCCESS`, `_temporary/`, and what `hdfs dfs -put` has yet to finish.
fn is_hidden(path: &str) -> bool {
    path.split('/').any(|name| name.starts_with(['.', '_'])) || path.ends_with("._COPYING_")
}

pub struct RemoteFile {
    pattern: Arc<RemotePattern>,
    url: String,
    ahead: RefCell<ReadAhead>,
}

#[derive(Default)]
struct ReadAhead {
    stamp: Option<Stamp>,
    offset: u64,
    bytes: Vec<u8>,
}

impl RemoteFile {
    pub fn metadata(&self) -> FileMetadata {
        FileMetadata::remote(&self.url, self.pattern.known.lock().get(&self.url))
    }

    /// It reads less than was asked for only at the file's end.
    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let (FileMetadata { length, stamp, .. }, mut ahead) = (self.metadata(), self.ahead.borrow_mut());
        let rest = length.saturating_sub(offset) as usize;
        let wanted = buffer.len().min(rest);
        if wanted == 0 {
            return Ok(0);
        }
        let end = ahead.offset + ahead.bytes.len() as u64;
        let follows_on = ahead.stamp == Some(stamp) && (ahead.offset..=end).contains(&offset);
        if !follows_on || offset + wanted as u64 > end {
            let grown = if follows_on { ahead.bytes.len() * 4 } else { 0 };
            let size = grown.clamp(SMALLEST_READ, LARGEST_READ).max(wanted).min(rest);
            let read = self.pattern.remote.read(self.path(), offset, size);
            *ahead =
                ReadAhead { stamp: Some(stamp), offset, bytes: read.map_err(io_error)?.unwrap_or_default() };
        }
        let start = (offset - ahead.offset) as usize;
        let count = wanted.min(ahead.bytes.len() - start);
        if count < wanted {
            self.check_end(offset + count as u64).inspect_err(|_| ahead.stamp = None)?;
        }
        buffer[..count].copy_from_slice(&ahead.bytes[start..][..count]);
        // A file stays open after its end was read, so free a large buffer now.
        if count == rest && ahead.bytes.len() > SMALLEST_READ {
            *ahead = ReadAhead::default();
        }
        Ok(count)
    }

    /// Fails if a read came up short though the file is longer. The HDFS client cannot read the last block of a file
    /// that is being written, and that must not be taken for a truncation.
    fn check_end(&self, end: u64) -> io::Result<()> {
        match self.pattern.remote.stat(self.path()).map_err(io_error)? {
            Some(entry) if entry.bytes > end => {
                Err(io::Error::new(ErrorKind::WouldBlock, "it is still being written"))
            }
            _ => Ok(()),
        }
    }

    fn path(&self) -> &str {
        &self.url[self.pattern.root.len()..]
    }
}
