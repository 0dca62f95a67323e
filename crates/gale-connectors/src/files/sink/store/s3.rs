//! A folder in S3, where an object appears at once and cannot grow.
//!
//! With checkpoints, a draft is a folder of pieces, each named after its offset, and publishing joins them.
//! Without, each write is a finished object.

use std::io;

use super::{Draft, MAX_AT_ONCE, OPEN_FOLDER, RemoteFolder, Store, Written, each_at_once, too_short};
use crate::files::io_error;

/// Larger pieces are fetched one at a time, which bounds the memory.
const SMALL_PIECE_BYTES: u64 = 1 << 20;

#[derive(Clone)]
pub struct S3Folder {
    pub(super) folder: RemoteFolder,
    pub(super) has_pieces: bool,
}

struct Objects {
    store: S3Folder,
    draft: String,
}

fn piece(draft: &str, offset: u64) -> String {
    format!("{draft}/.{offset:020}")
}

impl Draft for Objects {
    fn append(&mut self, bytes: [&[u8]; 2], offset: u64) -> io::Result<()> {
        let path = if self.store.has_pieces { &piece(&self.draft, offset) } else { &self.draft };
        let mut upload = self.store.folder.create(path)?;
        upload.write(bytes.concat()).and_then(|()| upload.finish()).map_err(io_error)
    }
}

impl Store for S3Folder {
    fn check(&self) -> io::Result<()> {
        self.walk(OPEN_FOLDER).map(drop)
    }

    fn create(&self, draft: &str) -> io::Result<Box<dyn Draft>> {
        Ok(Box::new(Objects { store: self.clone(), draft: draft.into() }))
    }

    fn can_append(&self) -> bool {
        self.has_pieces
    }

    /// The first piece is removed first, so a draft without it has been published.
    fn publish(&self, file: &Written) -> io::Result<bool> {
        if !self.has_pieces {
            return Ok(true);
        }
        let (mut pieces, mut wanted, mut length) = (self.folder.walk(&file.draft)?, 0, 0);
        pieces.sort();
        while length < file.length
            && let Some((_, bytes)) = pieces.get(wanted).filter(|it| it.0 == piece(&file.draft, length))
        {
            (wanted, length) = (wanted + 1, length + bytes);
        }
        let is_published = match &pieces[..wanted] {
            [] => false,
            _ if length != file.length => return Err(too_short(file, length)),
            [(only, _)] => self.folder.rename(only, &file.name)?,
            several => self.join(several, &file.name).map(|()| true)?,
        };
        each_at_once(&mut pieces[wanted.min(1)..], |(path, _)| self.remove(path))?;
        Ok(is_published || self.folder.length(&file.name)?.is_some())
    }

    fn finish_abandoned(&self, _: &dyn Fn(&str) -> bool) -> io::Result<()> {
        Ok(())
    }

    fn walk(&self, folder: &str) -> io::Result<Vec<String>> {
        Ok(self.folder.walk(folder)?.into_iter().map(|(path, _)| path).collect())
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        self.folder.remove(path)
    }

    fn remove_folder(&self, _: &str) -> bool {
        false
    }
}

impl S3Folder {
    fn join(&self, pieces: &[(String, u64)], name: &str) -> io::Result<()> {
        let mut upload = self.folder.create(name)?;
        let are_small = pieces.iter().all(|&(_, bytes)| bytes <= SMALL_PIECE_BYTES);
        for group in pieces.chunks(if are_small { MAX_AT_ONCE } else { 1 }) {
            let mut fetched = Vec::from_iter(group.iter().map(|piece| (piece, Vec::new())));
            each_at_once(&mut fetched, |((path, length), bytes)| {
                self.folder.read(path, 0, *length as usize).map(|read| *bytes = read)
            })?;
            fetched.into_iter().try_for_each(|(_, bytes)| upload.write(bytes)).map_err(io_error)?;
        }
        upload.finish().map_err(io_error)?;
        self.remove(&pieces[0].0)
    }
}
