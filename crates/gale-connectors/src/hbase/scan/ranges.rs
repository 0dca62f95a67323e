//! The ranges of keys that a scan has yet to read.

use anyhow::{Context as _, Result, ensure};
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;

/// The keys from `start` up to `stop`. An empty `stop` is no limit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeyRange {
    pub start: Vec<u8>,
    pub stop: Vec<u8>,
}

impl KeyRange {
    pub fn cut(start: &str, splits: &[String], stop: &str) -> Result<Vec<Self>> {
        let texts = [start].into_iter().chain(splits.iter().map(String::as_str)).chain([stop]);
        let keys = texts.map(parse_key).collect::<Result<Vec<_>>>()?;
        let limits = &keys[..keys.len() - usize::from(stop.is_empty())];
        ensure!(limits.is_sorted_by(|a, b| a < b), "`start_row`, `splits` and `stop_row` must rise");
        Ok(keys.windows(2).map(|pair| Self { start: pair[0].clone(), stop: pair[1].clone() }).collect())
    }

    /// HBase would take a start that equals the stop for that one row.
    pub fn is_empty(&self) -> bool {
        !self.stop.is_empty() && self.start >= self.stop
    }
}

fn parse_key(text: &str) -> Result<Vec<u8>> {
    let mut pieces = text.split("\\x");
    let mut key = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let digits = piece.get(..2).filter(|digits| digits.bytes().all(|it| it.is_ascii_hexdigit()));
        let digits =
            digits.with_context(|| format!("in the key `{text}`, a `\\x` lacks its two hex digits"))?;
        key.push(u8::from_str_radix(digits, 16)?);
        key.extend_from_slice(&piece.as_bytes()[2..]);
    }
    Ok(key)
}

/// One task's part of a checkpoint.
#[derive(Serialize, Deserialize)]
pub struct Saved {
    version: u32,
    table: String,
    /// The first and last limit of the whole scan.
    limits: KeyRange,
    unread: Vec<KeyRange>,
}

impl Saved {
    pub fn new(table: &str, all: Vec<KeyRange>, unread: Vec<KeyRange>) -> Self {
        Self { version: VERSION, table: table.to_owned(), limits: limits_of(&all), unread }
    }

    /// What all tasks have left unread, or `all` on a fresh start.
    pub fn resume(saved: Vec<Self>, table: &str, all: Vec<KeyRange>) -> Result<Vec<KeyRange>> {
        for task in &saved {
            ensure!(task.version <= VERSION, "a later Gale has stored this scan's position; upgrade Gale");
            ensure!(
                task.table == table && task.limits == limits_of(&all),
                "the checkpoint is of a scan with another `table`, `start_row` or `stop_row`; give the spout a new id"
            );
        }
        Ok(if saved.is_empty() { all } else { saved.into_iter().flat_map(|task| task.unread).collect() })
    }
}

fn limits_of(all: &[KeyRange]) -> KeyRange {
    KeyRange { start: all[0].start.clone(), stop: all[all.len() - 1].stop.clone() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_written_as_the_shell_shows_them_and_must_rise() {
        let range = |start: &[u8], stop: &[u8]| KeyRange { start: start.into(), stop: stop.into() };
        let splits = ["é\\x00\\xfFa".to_owned()];
        let middle = b"\xC3\xA9\0\xFFa";
        assert_eq!(KeyRange::cut("", &splits, "").unwrap(), [range(b"", middle), range(middle, b"")]);
        for (start, stop) in [("b", "a"), ("a", "a"), ("\\x+1", ""), ("\\x0", ""), ("\\x0é", "")] {
            assert!(KeyRange::cut(start, &[], stop).is_err(), "{start} {stop}");
        }
        assert!(KeyRange::cut("", &splits, "z").is_err());
    }
}
