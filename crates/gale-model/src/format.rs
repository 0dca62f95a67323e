//! The envelope of every stored or exchanged document: a line with its kind and version, then JSON.
//!
//! ```text
//! gale-launch 1
//! {"topology_id":"word-count-1-1798848000", ...}
//! ```

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Why a document could not be read.
#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    /// The first line is not this kind's.
    #[error("this is not a {0} document")]
    WrongKind(&'static str),
    /// A later release wrote it.
    #[error("{kind} version {found} is newer than this Gale, which reads up to {newest}; upgrade Gale")]
    TooNew {
        /// The kind of document.
        kind: &'static str,
        /// Its version.
        found: u32,
        /// The newest version that this build knows.
        newest: u32,
    },
    /// The body is cut off or has the wrong shape.
    #[error("the {0} document is damaged: {1}")]
    Damaged(&'static str, serde_json::Error),
}

/// A document with a versioned envelope. Readers ignore fields that they do not know, so adding one with
/// a default needs no new version.
pub trait Versioned: Serialize + DeserializeOwned {
    /// The first word of the document.
    const KIND: &'static str;
    /// The version that this build writes.
    const VERSION: u32;

    /// The document's bytes.
    fn encode(&self) -> Vec<u8> {
        let mut bytes = format!("{} {}\n", Self::KIND, Self::VERSION).into_bytes();
        serde_json::to_writer(&mut bytes, self).expect("documents hold only what JSON can express");
        bytes
    }

    /// Reads a document of this or an earlier version.
    fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        let (found, body) = split_envelope(Self::KIND, bytes).ok_or(FormatError::WrongKind(Self::KIND))?;
        if found > Self::VERSION {
            return Err(FormatError::TooNew { kind: Self::KIND, found, newest: Self::VERSION });
        }
        serde_json::from_slice(body).map_err(|error| FormatError::Damaged(Self::KIND, error))
    }
}

fn split_envelope<'a>(kind: &str, bytes: &'a [u8]) -> Option<(u32, &'a [u8])> {
    let rest = bytes.strip_prefix(kind.as_bytes())?.strip_prefix(b" ")?;
    let (version, body) = rest.split_at(rest.iter().position(|&byte| byte == b'\n')?);
    Some((str::from_utf8(version).ok()?.parse().ok()?, body))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, Serialize, serde::Deserialize)]
    struct Note(u8);

    impl Versioned for Note {
        const KIND: &'static str = "note";
        const VERSION: u32 = 1;
    }

    #[test]
    fn the_envelope_tells_wrong_newer_and_damaged_apart() {
        assert_eq!(Note(7).encode(), b"note 1\n7");
        assert_eq!(Note::decode(b"note 1\n7").unwrap(), Note(7));
        assert!(matches!(Note::decode(b"memo 1\n7"), Err(FormatError::WrongKind(_))));
        assert!(matches!(Note::decode(b"note 2\n7"), Err(FormatError::TooNew { found: 2, .. })));
        assert!(matches!(Note::decode(b"note 1\n"), Err(FormatError::Damaged(..))));
    }
}
