//! The files among which a missing one may have turned up.
//!
//! One of these serves a whole scan. It lists each folder and reads each head once, however many files are missing.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Instant;

use foldhash::{HashMap, HashSet};
use gale_clients::remote::is_url;

use super::rotation::{name_of, original_stems};
use crate::files::head::Head;
use crate::files::input::{FileId, FileMetadata};
use crate::files::patterns::{Listed, Patterns};
use crate::files::unless_missing;

/// Of the files that are tracked already, only so many are tried as the copy of another.
const MOST_TRACKED_COPIES: usize = 64;

/// The listed files' paths: local ones in order of name, and remote ones by length.
type ListedIndex = (Vec<String>, HashMap<u64, Vec<String>>);

pub struct Nearby {
    pub patterns: Rc<Patterns>,
    pub skip_lines: u32,
    pub listed: Rc<[Listed]>,
    pub listed_at: Instant,
    /// The files that were tracked when the scan began.
    tracked: HashSet<FileId>,
    pub lists_folders: bool,
    folders: HashMap<PathBuf, Folder>,
    listed_index: Option<ListedIndex>,
    copies: HashMap<Family, Rc<Copies>>,
}

#[derive(Default)]
struct Folder {
    by_id: HashMap<FileId, String>,
    /// Its files and those one level down, where rotation often puts old logs, in order of name.
    paths: Vec<String>,
}

/// Files that may be copies of one file.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Family {
    /// Those in or below a folder whose names go on from a stem.
    Named(PathBuf, String),
    /// The listed local ones whose names do.
    Listed(String),
    /// The listed remote ones of this length.
    Remote(u64),
}

#[derive(Default)]
pub struct Copies {
    /// By the key of their first line.
    pub untracked: HashMap<u32, Vec<String>>,
    pub tracked: Vec<String>,
    /// Those that are not text, such as archives in another kind of compression.
    pub unreadable: Vec<String>,
}

impl Nearby {
    pub fn new(
        patterns: &Rc<Patterns>,
        skip_lines: u32,
        listed: Vec<Listed>,
        tracked: HashSet<FileId>,
    ) -> Self {
        Self {
            patterns: Rc::clone(patterns),
            skip_lines,
            listed: listed.into(),
            listed_at: Instant::now(),
            tracked,
            lists_folders: true,
            folders: HashMap::default(),
            listed_index: None,
            copies: HashMap::default(),
        }
    }

    /// For a look at a file's own path alone.
    pub fn nothing(patterns: &Rc<Patterns>, skip_lines: u32) -> Self {
        Self { lists_folders: false, ..Self::new(patterns, skip_lines, Vec::new(), HashSet::default()) }
    }

    /// The path that a file has in a folder.
    pub fn path_of(&mut self, id: FileId, folder: &Path) -> io::Result<Option<String>> {
        Ok(self.folder(folder)?.by_id.get(&id).cloned())
    }

    pub fn copies(&mut self, family: &Family) -> io::Result<Rc<Copies>> {
        if let Some(copies) = self.copies.get(family) {
            return Ok(Rc::clone(copies));
        }
        let paths = match family {
            Family::Named(folder, stem) => named(&self.folder(folder)?.paths, stem),
            Family::Listed(stem) => named(&self.listed_index().0, stem),
            Family::Remote(length) => self.listed_index().1.get(length).cloned().unwrap_or_default(),
        };
        if paths.is_empty() {
            return Ok(Rc::default());
        }
        let mut copies = Copies::default();
        for path in paths {
            let metadata =
                if is_url(&path) { Some(FileMetadata::remote(&path, None)) } else { metadata_of(&path) };
            let Some(FileMetadata { id, .. }) = metadata else { continue };
            if self.tracked.contains(&id) {
                copies.tracked.extend((copies.tracked.len() < MOST_TRACKED_COPIES).then_some(path));
                continue;
            }
            match self.key_of(&path) {
                Ok(Some(key)) => copies.untracked.entry(key).or_default().push(path),
                Err(error) if error.kind() == ErrorKind::InvalidData => copies.unreadable.push(path),
                Err(error) if is_url(&path) && error.kind() != ErrorKind::WouldBlock => return Err(error),
                // Strangers that cannot be read are no concern of this spout.
                _ => {}
            }
        }
        Ok(Rc::clone(self.copies.entry(family.clone()).or_insert(Rc::new(copies))))
    }

    /// The key of a file's first line, if it has one.
    pub fn key_of(&self, path: &str) -> io::Result<Option<u32>> {
        let Some(file) = self.patterns.open_text(path)? else { return Ok(None) };
        Ok(Head::read(&file, self.skip_lines, true)?.map(|head| head.key))
    }

    fn listed_index(&mut self) -> &(Vec<String>, HashMap<u64, Vec<String>>) {
        self.listed_index.get_or_insert_with(|| {
            let (mut local, mut remote) = (Vec::new(), HashMap::<_, Vec<_>>::default());
            for Listed { path, metadata } in self.listed.iter() {
                if is_url(path) {
                    remote.entry(metadata.length).or_default().push(path.clone());
                } else if !self.tracked.contains(&metadata.id) {
                    local.push(path.clone());
                }
            }
            local.sort_by(|a, b| name_of(a).cmp(name_of(b)));
            (local, remote)
        })
    }

    fn folder(&mut self, path: &Path) -> io::Result<&Folder> {
        if !self.folders.contains_key(path) {
            let mut folder = Folder::default();
            for entry in unless_missing(fs::read_dir(path.join(".")))?.into_iter().flatten() {
                let entry = entry?;
                let (Ok(metadata), Some(own)) = (entry.metadata(), text_of(path.join(entry.file_name())))
                else {
                    continue;
                };
                if metadata.is_dir() {
                    let below = fs::read_dir(&own).into_iter().flatten().flatten();
                    folder.paths.extend(below.filter_map(|entry| text_of(entry.path())));
                } else {
                    folder.by_id.insert(FileMetadata::local(&metadata).id, own.clone());
                    folder.paths.push(own);
                }
            }
            folder.paths.sort_by(|a, b| name_of(a).cmp(name_of(b)));
            self.folders.insert(path.to_owned(), folder);
        }
        Ok(&self.folders[path])
    }
}

/// That of a regular local file.
pub fn metadata_of(path: &str) -> Option<FileMetadata> {
    fs::metadata(path).ok().filter(fs::Metadata::is_file).map(|it| FileMetadata::local(&it))
}

/// Where a local path leads through links, if that is elsewhere.
pub fn real_path(path: &str) -> Option<Box<str>> {
    let real = text_of(fs::canonicalize(path).ok()?)?;
    (real != path).then(|| real.into())
}

fn text_of(path: PathBuf) -> Option<String> {
    path.into_os_string().into_string().ok()
}

/// Those of some paths, which are in order of name, that may be copies of a file with this stem.
fn named(paths: &[String], stem: &str) -> Vec<String> {
    let from = paths.partition_point(|path| name_of(path) < stem);
    let alike = paths[from..].iter().take_while(|path| name_of(path).starts_with(stem));
    alike.filter(|path| original_stems(path).any(|it| it == stem)).cloned().collect()
}
