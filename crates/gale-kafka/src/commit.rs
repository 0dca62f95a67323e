//! An offset as a group stores it, with Gale's note in its metadata.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::topics::Partition;

const VERSION: u32 = 1;

pub type Commits = BTreeMap<Partition, Commit>;

#[derive(Clone, Debug, PartialEq)]
pub struct Commit {
    /// The next offset to read, not the last one read.
    pub next: i64,
    pub note: CommitMetadata,
}

/// Empty if another program, such as Storm, made the commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CommitMetadata {
    /// The run of the topology that committed. Storm's key is used, so that its tools can show it.
    #[serde(rename = "topologyId", default, skip_serializing_if = "Option::is_none")]
    pub topology_id: Option<String>,
    /// The id of the latest move by an operator.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved: Option<String>,
    /// Where that run stops.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end: Option<i64>,
    /// The leader epoch of what that run has read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub epoch: Option<i32>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    gale: u32,
    #[serde(flatten)]
    note: T,
}

impl CommitMetadata {
    pub fn parse(metadata: &str) -> Self {
        let known = serde_json::from_str::<Versioned<Self>>(metadata).ok().filter(|it| it.gale == VERSION);
        known.map(|versioned| versioned.note).unwrap_or_default()
    }

    pub fn to_metadata(&self) -> String {
        serde_json::to_string(&Versioned { gale: VERSION, note: self }).expect("a note is plain data")
    }

    /// The id of a move that no spout has taken up yet.
    pub fn pending_move(&self) -> Option<&str> {
        self.moved.as_deref().filter(|_| self.topology_id.is_none())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_gales_own_notes_are_read() {
        let text = r#"{"gale":1,"topologyId":"t-1-9","moved":"m","end":7}"#;
        let note = CommitMetadata {
            topology_id: Some("t-1-9".into()),
            moved: Some("m".into()),
            end: Some(7),
            epoch: None,
        };
        assert_eq!((CommitMetadata::parse(text), note.to_metadata()), (note, text.to_owned()));
        for other in
            ["", r#"{"topologyId":"t-1-9","taskId":3,"threadName":"x"}"#, r#"{"gale":2,"moved":"m"}"#]
        {
            assert_eq!(CommitMetadata::parse(other), CommitMetadata::default());
        }
    }
}
