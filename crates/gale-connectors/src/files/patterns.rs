//! The files that a user's paths name.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow, ensure};
use glob::Pattern;

/// Paths of files and folders, and globs.
pub struct Patterns(Vec<Place>);

struct Place {
    path: PathBuf,
    /// The same, with the submit directory escaped.
    glob: String,
}

/// A regular file that was found.
pub struct Listed {
    /// Where.
    pub path: String,
    /// What it was like.
    pub metadata: Metadata,
}

/// Refuses what is meant for a shell or another kind of storage.
pub(super) fn check_local(path: &str) -> Result<()> {
    ensure!(!path.is_empty(), "a path is empty");
    ensure!(!path.starts_with("~/"), "only a shell knows `~`; write the whole path");
    match path.split_once("://") {
        Some((scheme, _)) => Err(anyhow!("a path must be local or mounted, not a `{scheme}` URL")),
        None => Ok(()),
    }
}

impl Patterns {
    /// Finds mistakes, without I/O.
    pub fn check(paths: &[String]) -> Result<()> {
        ensure!(!paths.is_empty(), "`paths` is empty");
        paths.iter().try_for_each(|path| {
            check_local(path)?;
            Pattern::new(path).map(drop).with_context(|| format!("`{path}` is not a valid glob"))
        })
    }

    /// A relative path starts at the submit directory, unless it is in the package's `resources/`.
    pub fn new(paths: &[String], submit_dir: &Path) -> Result<Self> {
        Self::check(paths)?;
        let escaped = PathBuf::from(Pattern::escape(&submit_dir.to_string_lossy()));
        let place = |path: &String| {
            let path = Path::new(path).strip_prefix(".").unwrap_or(path.as_ref());
            let is_packaged = path.starts_with("resources") && Path::new("resources").is_dir();
            let under = |base: &Path| {
                PathBuf::from_iter(if is_packaged { path.to_owned() } else { base.join(path) }.components())
            };
            Place { path: under(submit_dir), glob: under(&escaped).to_string_lossy().into_owned() }
        };
        Ok(Self(paths.iter().map(place).collect()))
    }

    /// The files, in order of path, and what went wrong. If `must_match`, a path that names no file is an error.
    pub fn list(&self, must_match: bool) -> (Vec<Listed>, Vec<Error>) {
        let (mut files, mut errors) = (BTreeMap::new(), Vec::new());
        for place in &self.0 {
            let mut has_matched = false;
            for found in place.files() {
                match found {
                    Ok(Listed { path, metadata }) => drop(files.insert(path, metadata)),
                    Err(error) => errors.push(error),
                }
                has_matched = true;
            }
            if must_match && !has_matched && !place.path.is_dir() {
                errors.push(anyhow!("no regular file matches {}", place.path.display()));
            }
        }
        (files.into_iter().map(|(path, metadata)| Listed { path, metadata }).collect(), errors)
    }

    /// Whether a file at this path would be listed.
    pub(super) fn matches(&self, path: &str) -> bool {
        let options = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
        self.0
            .iter()
            .any(|place| Pattern::new(&place.pattern()).is_ok_and(|it| it.matches_with(path, options)))
    }
}

impl Place {
    /// A name that exists means itself, whatever characters it has.
    fn pattern(&self) -> String {
        let literal = Pattern::escape(&self.path.to_string_lossy());
        match fs::metadata(&self.path) {
            Ok(metadata) if metadata.is_dir() => literal + "/*",
            Ok(_) => literal,
            Err(_) => self.glob.clone(),
        }
    }

    fn files(&self) -> impl Iterator<Item = Result<Listed>> {
        let pattern = self.pattern();
        let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes()[0] == b'.');
        let wants_hidden = is_hidden(pattern.as_ref());
        glob::glob(&pattern).into_iter().flatten().filter_map(move |found| {
            let path = match found {
                Ok(path) if is_hidden(&path) && !wants_hidden => return None,
                Ok(path) => path.to_string_lossy().into_owned(),
                Err(error) => return Some(Err(anyhow!("{error}"))),
            };
            match fs::metadata(&path) {
                Ok(metadata) => metadata.is_file().then_some(Ok(Listed { path, metadata })),
                Err(error) if error.kind() == ErrorKind::NotFound => None,
                Err(error) => Some(Err(anyhow!("cannot read {path}: {error}"))),
            }
        })
    }
}
