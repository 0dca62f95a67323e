//! One dead letter, and a batch of them as bytes.
//!
//! A batch is the line `gale-dead-letters 1`, and for each letter two runs of bytes: JSON, and its values as a tuple
//! encodes them.

use anyhow::Context as _;
use gale_model::value::{OwnedRow, Row};
use serde::{Deserialize, Serialize};

use crate::keyed::encoding::{Reader, Writer};
use crate::{Origin, Result};

const HEAD: &[u8] = b"gale-dead-letters 1\n";

/// Why a record was set aside. Each kind has its own limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// Something is wrong with it.
    Refused,
    /// It came after its window had closed.
    Late,
}

impl Kind {
    /// Both.
    pub const ALL: [Self; 2] = [Self::Refused, Self::Late];

    /// Its name in keys and in what commands print.
    pub fn name(self) -> &'static str {
        ["refused", "late"][self as usize]
    }
}

/// A record that was set aside.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeadLetter {
    /// When that was.
    pub unix_ms: i64,
    /// The component that set it aside.
    pub component: String,
    /// Why.
    pub error: String,
    /// Where the record came from, if that is known.
    pub origin: Option<Origin>,
    /// Whether the values are as a spout read them.
    pub is_raw: bool,
    /// The names of the values.
    pub fields: Vec<String>,
    /// The values.
    #[serde(skip, default = "no_values")]
    pub values: OwnedRow,
}

fn no_values() -> OwnedRow {
    Row::default().into()
}

/// Dead letters in their stored form.
#[derive(Default)]
pub struct Letters {
    out: Writer,
    count: u64,
}

impl Letters {
    /// Adds one.
    pub fn push(&mut self, letter: &DeadLetter) {
        if self.is_empty() {
            self.out.bytes.extend(HEAD);
        }
        self.out.run(&serde_json::to_vec(letter).expect("a letter holds only what JSON can express"));
        self.out.run(letter.values.as_row().as_bytes());
        self.count += 1;
    }

    /// How many there are.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// What is stored.
    pub fn bytes(&self) -> &[u8] {
        &self.out.bytes
    }

    /// Reads what [`bytes`](Self::bytes) gave.
    pub fn decode(bytes: &[u8]) -> Result<Vec<DeadLetter>> {
        let body = bytes.strip_prefix(HEAD).context("they are damaged, or from a later Gale")?;
        let (mut from, mut letters) = (Reader::new(body), Vec::new());
        while !from.rest.is_empty() {
            let letter = serde_json::from_slice(from.run()?)?;
            letters.push(DeadLetter { values: Row::parse_all(from.run()?)?.into(), ..letter });
        }
        Ok(letters)
    }
}
