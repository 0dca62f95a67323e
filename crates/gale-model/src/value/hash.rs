//! The hash by which keys are grouped. Stored state is filed by it, so it may never change.

use xxhash_rust::xxh3::xxh3_64;

use super::{Row, Value};

/// The fixed number of groups that keys fall into. A task owns a contiguous range of them.
pub const KEY_GROUPS: usize = 1 << 15;

/// As [`any_key_hash`], for a key that is one string or run of bytes.
#[inline(always)]
pub(super) fn blob_key_hash(blob: &[u8]) -> u64 {
    combine(0, xxh3_64(blob))
}

#[inline(never)]
pub(super) fn any_key_hash(row: Row<'_>, positions: &[usize]) -> u64 {
    positions.iter().map(|&position| value_hash(row.get(position).unwrap_or(Value::Null))).fold(0, combine)
}

/// The group of a key with this hash.
#[inline]
pub fn key_group(hash: u64) -> usize {
    (hash >> (u64::BITS - KEY_GROUPS.ilog2())) as usize
}

#[inline]
fn combine(hash: u64, next: u64) -> u64 {
    (hash.rotate_left(29) ^ next).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

fn value_hash(value: Value<'_>) -> u64 {
    const TWO_TO_63: f64 = (1u64 << 63) as f64;
    let word = |word: u64| xxh3_64(&word.to_le_bytes());
    match value {
        Value::Null => 1,
        Value::Bool(flag) => 2 + u64::from(flag),
        Value::Integer(number) => word(number as u64),
        Value::BigInteger(number) => word(number),
        // Some languages cannot tell 1.0 from 1.
        Value::Float(number) if number.fract() == 0.0 && (-TWO_TO_63..2.0 * TWO_TO_63).contains(&number) => {
            word(number as i128 as u64)
        }
        Value::Float(number) if number.is_nan() => 4,
        Value::Float(number) => word(number.to_bits()),
        Value::Text(text) => xxh3_64(text.as_bytes()),
        Value::Bytes(bytes) => xxh3_64(bytes),
        Value::List(items) => items.map(value_hash).fold(5, combine),
        Value::Map(entries) => entries
            .pairs()
            .map(|(key, value)| word(combine(value_hash(key), value_hash(value))))
            .fold(6, u64::wrapping_add),
    }
}
