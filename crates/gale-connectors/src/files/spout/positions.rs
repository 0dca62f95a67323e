//! How far each file has been read, as the state store or a checkpoint has it.

use gale_clients::remote::is_url;
use gale_kit::source::StoredPosition;
use serde::{Deserialize, Serialize};

use crate::files::head::key_of;
use crate::files::input::FileId;
use crate::files::lines::Mark;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Position {
    pub path: String,
    pub id: FileId,
    /// The hash of the file's first line, which chooses its task.
    pub key: u32,
    pub mark: Mark,
    /// As last seen, which tells whether lines went with the file.
    pub length: u64,
    /// A mark further back, by which a copy that ends before `mark` is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier: Option<Mark>,
}

/// What a task puts in a checkpoint: how far it has emitted.
#[derive(Serialize, Deserialize)]
pub enum Saved {
    #[serde(rename = "gale-file-positions 1")]
    Files(Vec<Position>),
}

impl StoredPosition for Position {
    const KIND: &str = "gale-file-positions";
    const SCOPE: &str = "files";

    fn task(&self, tasks: usize) -> usize {
        task_of(&self.path, self.key, tasks)
    }

    /// The length may be stale, so it is no evidence of a loss.
    fn handed_over(self) -> Self {
        Self { length: 0, ..self }
    }
}

/// A remote file goes by its URL, so that the other tasks need not fetch its head.
pub fn task_of(path: &str, key: u32, tasks: usize) -> usize {
    let key = if is_url(path) { key_of(path.as_bytes()) } else { key };
    key as usize % tasks
}
