//! A fence and some values, as one object.
//!
//! After the layout's line come the fence and a random number, then each key and each value behind its length, then a
//! CRC-32 of all that. Numbers are little-endian, and have 8 bytes but for the checksum.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result};

const LAYOUT: &[u8] = b"gale-state 1\n";

#[derive(Debug, Default, PartialEq)]
pub struct Table {
    pub fence: u64,
    pub values: BTreeMap<String, Vec<u8>>,
}

impl Table {
    /// An ETag is a hash of the bytes. With `nonce`, an old one never comes back, for a late write to match.
    pub fn encode(&self, nonce: u64) -> Vec<u8> {
        let mut bytes = [LAYOUT, &self.fence.to_le_bytes(), &nonce.to_le_bytes()].concat();
        for part in self.values.iter().flat_map(|(key, value)| [key.as_bytes(), value]) {
            bytes.extend((part.len() as u64).to_le_bytes());
            bytes.extend(part);
        }
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let rest = bytes.strip_prefix(LAYOUT).context("a later Gale or another program wrote it")?;
        let read = || {
            let (mut rest, sum) = rest.split_last_chunk()?;
            if crc32fast::hash(&bytes[..bytes.len() - sum.len()]).to_le_bytes() != *sum {
                return None;
            }
            let (fence, _nonce, mut values) = (number(&mut rest)?, number(&mut rest)?, BTreeMap::new());
            while !rest.is_empty() {
                values.insert(String::from_utf8(part(&mut rest)?).ok()?, part(&mut rest)?);
            }
            Some(Self { fence, values })
        };
        read().context("it is damaged")
    }
}

fn number(rest: &mut &[u8]) -> Option<u64> {
    Some(u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?))
}

fn part(rest: &mut &[u8]) -> Option<Vec<u8>> {
    let length = number(rest)? as usize;
    Some(rest.split_off(..length)?.to_vec())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_comes_back_and_any_cut_or_flipped_bit_is_noticed() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in 0..20 {
            let values =
                (0..count).map(|n| ("é".repeat(n), vec![random.u8(..); random.usize(..9)])).collect();
            let table = Table { fence: random.u64(..), values };
            let mut bytes = table.encode(random.u64(..));
            assert_eq!(Table::decode(&bytes).unwrap(), table);
            assert!((0..bytes.len()).all(|length| Table::decode(&bytes[..length]).is_err()));
            let place = random.usize(..bytes.len());
            bytes[place] ^= 1 << random.u8(..8);
            assert!(Table::decode(&bytes).is_err());
        }
    }
}
