//! The files that a user's paths name.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Error, Result, anyhow, ensure};
use gale_clients::remote::{Location, RemoteOptions, check_slashes, is_url};
use glob::Pattern;

use super::input::{FileMetadata, Input};
use super::remote_pattern::RemotePattern;
use super::{unless_missing, walk};

/// Paths and URLs of files and folders, and globs.
pub struct Patterns {
    local: Vec<LocalPattern>,
    remote: Vec<Arc<RemotePattern>>,
}

struct LocalPattern {
    path: PathBuf,
    /// The path as a glob, with the submit directory escaped.
    glob: String,
}

/// A regular file that was found.
pub struct Listed {
    /// Its path or URL.
    pub path: String,
    /// Its metadata when it was listed.
    pub metadata: FileMetadata,
}

/// Where a path is, if it is remote. It refuses what is meant for a shell or another kind of storage.
pub(super) fn check_path(path: &str, remote: &RemoteOptions) -> Result<Option<Location>> {
    ensure!(!path.is_empty(), "a path is empty");
    ensure!(!path.starts_with("~/"), "only a shell knows `~`; write the whole path");
    check_slashes(path)?;
    match path.split_once("://") {
        None => Ok(None),
        Some((scheme, _)) => {
            ensure!(is_url(path), "a path must be local, or start with hdfs:// or s3://, not {scheme}://");
            // A `?` alone is a glob's. The error does not quote the URL, which may hold a key.
            let option = path.split_once('?').and_then(|(_, query)| query.split_once('='));
            let has_options = option.is_some_and(|(name, _)| !name.contains('/'));
            ensure!(!has_options, "a file's URL takes no options after `?`; give them in `remote`");
            let location = Location::parse(path)?;
            remote.check(&location).map(|()| Some(location))
        }
    }
}

impl Patterns {
    /// Finds mistakes, without I/O.
    pub fn check(paths: &[String], remote: &RemoteOptions) -> Result<()> {
        ensure!(!paths.is_empty(), "`paths` is empty");
        paths.iter().try_for_each(|path| {
            let glob = check_path(path, remote)?.map_or(path.clone(), |location| location.path);
            Pattern::new(&glob).map(drop).with_context(|| format!("`{path}` is not a valid glob"))
        })
    }

    /// A relative path starts at the submit directory, unless it is in the package's `resources/`.
    pub fn new(paths: &[String], submit_dir: &Path, remote: &RemoteOptions) -> Result<Self> {
        Self::check(paths, remote)?;
        let escaped = PathBuf::from(Pattern::escape(&submit_dir.to_string_lossy()));
        let pattern = |path: &String| {
            let path = Path::new(path).strip_prefix(".").unwrap_or(path.as_ref());
            let is_packaged = path.starts_with("resources") && Path::new("resources").is_dir();
            let under = |base: &Path| {
                PathBuf::from_iter(if is_packaged { path.to_owned() } else { base.join(path) }.components())
            };
            LocalPattern { path: under(submit_dir), glob: under(&escaped).to_string_lossy().into_owned() }
        };
        let (urls, paths): (Vec<_>, Vec<_>) = paths.iter().partition(|path| is_url(path));
        let remote = urls.into_iter().map(|url| RemotePattern::new(&Location::parse(url)?, remote));
        Ok(Self { local: paths.into_iter().map(pattern).collect(), remote: remote.collect::<Result<_>>()? })
    }

    /// The files, in order of path, and what went wrong. If `must_match`, a path that names no file is an error.
    pub fn list(&self, must_match: bool) -> (Vec<Listed>, Vec<Error>) {
        let (mut files, mut errors) = (Vec::new(), Vec::new());
        for pattern in &self.remote {
            match pattern.list(must_match) {
                Ok(listed) => files.extend(listed),
                Err(error) => errors.push(error),
            }
        }
        for pattern in &self.local {
            let mut has_matched = false;
            for found in walk::files(&pattern.pattern()) {
                match found {
                    Ok(file) => files.push(file),
                    Err(error) => errors.push(error),
                }
                has_matched = true;
            }
            if must_match && !has_matched && !pattern.path.is_dir() {
                errors.push(anyhow!("no regular file matches {}", pattern.path.display()));
            } else if must_match && !has_matched && pattern.has_folders() {
                tracing::warn!("{}", only_folders(pattern.path.display()));
            }
        }
        files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        files.dedup_by(|a, b| a.path == b.path);
        (files, errors)
    }

    /// Whether a file at this path would be listed.
    pub(super) fn matches(&self, path: &str) -> bool {
        let options = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
        let is_match = |pattern: &LocalPattern| {
            Pattern::new(&pattern.pattern()).is_ok_and(|it| it.matches_with(path, options))
        };
        self.local.iter().any(is_match) || self.remote.iter().any(|pattern| pattern.matches(path))
    }

    pub(super) fn has_remote(&self) -> bool {
        !self.remote.is_empty()
    }

    /// Opens a file as it is now.
    pub fn open(&self, path: &str) -> io::Result<Input> {
        let found = match self.remote.iter().find(|pattern| pattern.matches(path)) {
            Some(pattern) => pattern.open(path)?,
            None => self.open_listed(path)?,
        };
        found.ok_or_else(|| io::Error::new(ErrorKind::NotFound, "there is no such file"))
    }

    /// Opens a file's text, which may be compressed.
    pub(super) fn open_text(&self, path: &str) -> io::Result<Option<Input>> {
        self.open_listed(path)?.map(Input::decompressed).transpose()
    }

    /// Opens a file. For a remote one, it goes by the last listing.
    fn open_listed(&self, path: &str) -> io::Result<Option<Input>> {
        if is_url(path) {
            return Ok(self.remote.iter().find_map(|pattern| pattern.open_listed(path)));
        }
        Ok(unless_missing(File::open(path))?.map(Input::Local))
    }
}

/// The warning for a folder with only folders in it, such as a partitioned sink's. Folders are read one level deep.
pub(super) fn only_folders(folder: impl Display) -> String {
    format!("{folder} has only folders in it; to read the files in those, name {folder}/**")
}

impl LocalPattern {
    /// A name that exists means itself, whatever characters it has.
    fn pattern(&self) -> String {
        let literal = Pattern::escape(&self.path.to_string_lossy());
        match fs::metadata(&self.path) {
            Ok(metadata) if metadata.is_dir() => literal + "/*",
            Ok(_) => literal,
            Err(_) => self.glob.clone(),
        }
    }

    fn has_folders(&self) -> bool {
        let mut entries = fs::read_dir(&self.path).into_iter().flatten().flatten();
        entries.any(|entry| entry.path().is_dir() && !entry.file_name().as_encoded_bytes().starts_with(b"."))
    }
}
