//! How far each file has been read, as the state store or a checkpoint has it.

use std::io::{BufReader, Read, Write};

use anyhow::{Context as _, Result};
use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use gale_engine::{Checkpoint, Context};
use gale_kit::source::{Paged, PositionStore, Restored, StoredPosition, content_hash};
use serde::{Deserialize, Serialize};

use crate::files::input::{FileId, Stamp};
use crate::files::lines::Mark;

/// Files with so many consecutive numbers share a page, and no more than so many are stored without pages.
const PAGE_FILES: u64 = 256;
const PAGE_HEAD: &[u8] = b"gale-file-page 1\n";

#[derive(Clone, Hash, Serialize, Deserialize)]
pub struct Position {
    /// The last path at which it was listed.
    pub path: String,
    /// Where it really was when it was last found, if that is elsewhere: behind a link, or after a rotation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub found_at: Option<Box<str>>,
    pub id: FileId,
    /// The hash of the file's first line, which chooses its task.
    pub key: u32,
    pub mark: Mark,
    /// As last seen, which tells whether lines went with the file.
    pub length: u64,
    /// A mark further back, by which a copy that ends before `mark` is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier: Option<Mark>,
    /// Whether it was seen to be rotated, and its writer to go on elsewhere.
    #[serde(default)]
    pub is_superseded: bool,
    /// The stamp of a compressed file, which a restart then need not read again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compressed: Option<Box<Stamp>>,
}

impl Position {
    /// Where its contents were last found.
    pub fn location(&self) -> &str {
        self.found_at.as_deref().unwrap_or(&self.path)
    }
}

impl StoredPosition for Position {
    const KIND: &str = "gale-file-positions";
    const VERSION: u32 = 2;
    const SCOPE: &str = "files";

    /// The length may be stale, so it is no evidence of a loss.
    fn handed_over(self) -> Self {
        Self { length: 0, compressed: None, ..self }
    }

    /// A rotated copy is read by the task that found it.
    fn stays(&self) -> bool {
        self.is_superseded && self.found_at.is_some()
    }

    fn encode_page(page: &[Self]) -> Vec<u8> {
        let json = serde_json::to_vec(page).expect("a position is what JSON can express");
        let mut encoder = DeflateEncoder::new(PAGE_HEAD.to_vec(), Compression::new(3));
        encoder.write_all(&json).and_then(|()| encoder.finish()).expect("memory takes every write")
    }

    fn decode_page(bytes: &[u8]) -> Result<Vec<Self>> {
        let (body, mut json) =
            (bytes.strip_prefix(PAGE_HEAD).context("it is from a later Gale")?, Vec::new());
        BufReader::new(DeflateDecoder::new(body)).read_to_end(&mut json)?;
        Ok(serde_json::from_slice(&json)?)
    }
}

/// Groups the positions of numbered files, which come in order.
pub fn paged(positions: impl ExactSizeIterator<Item = (u64, Position)>) -> Paged<Position> {
    if positions.len() as u64 <= PAGE_FILES {
        return Paged::Whole(positions.map(|(_, position)| position).collect());
    }
    Paged::Pages(pages(positions).collect())
}

fn pages(positions: impl Iterator<Item = (u64, Position)>) -> impl Iterator<Item = Vec<Position>> {
    let mut positions = positions.peekable();
    std::iter::from_fn(move || {
        let page = positions.peek()?.0 / PAGE_FILES;
        let on_page = std::iter::from_fn(|| positions.next_if(|(number, _)| number / PAGE_FILES == page));
        Some(on_page.map(|(_, position)| position).collect())
    })
}

/// What a task puts in a checkpoint: how far it has emitted.
#[derive(Serialize, Deserialize)]
enum Saved {
    #[serde(rename = "gale-file-positions 1")]
    FirstRelease(Vec<Position>),
    #[serde(rename = "gale-file-positions 2")]
    Current(Contents),
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Contents {
    Files(Vec<Position>),
    /// The positions are in the task's pages. Their hash shows whether it has got further.
    Pages(u64),
}

pub fn save(
    positions: impl ExactSizeIterator<Item = (u64, Position)>,
    checkpoint: &mut Checkpoint,
) -> Result<()> {
    if positions.len() as u64 <= PAGE_FILES {
        return checkpoint
            .save(&Saved::Current(Contents::Files(positions.map(|(_, position)| position).collect())));
    }
    let hashes = pages(positions).map(|page| {
        let hash = content_hash(&page);
        checkpoint.save_page(hash, || Position::encode_page(&page));
        hash
    });
    let hash = content_hash(&Vec::from_iter(hashes));
    checkpoint.save(&Saved::Current(Contents::Pages(hash)))
}

/// What all tasks have stored, in the checkpoint or else in the state store, and a store unless there are checkpoints.
pub fn restore(
    context: &Context,
    resumes: bool,
    is_own: &dyn Fn(&Position) -> bool,
) -> Result<(Option<PositionStore<Position>>, Restored<Position>)> {
    let mut is_from_first_release = false;
    let mut read = || {
        let inline = context.restored()?.into_iter().filter_map(|saved| {
            is_from_first_release |= matches!(saved, Saved::FirstRelease(_));
            match saved {
                Saved::FirstRelease(files) | Saved::Current(Contents::Files(files)) => Some(Ok(files)),
                Saved::Current(Contents::Pages(_)) => None,
            }
        });
        inline
            .chain(context.restored_pages()?.iter().map(|page| Position::decode_page(page)))
            .collect::<Result<_>>()
    };
    let saved = read().context("cannot read the files' positions in the checkpoint")?;
    let (store, mut restored) = PositionStore::open(context, resumes, saved, is_own)?;
    restored.is_from_first_release |= is_from_first_release;
    Ok((store, restored))
}
