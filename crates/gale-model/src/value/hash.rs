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

impl Row<'_> {
    /// The hash of a key that is all of these values.
    pub fn hash_as_key(self) -> u64 {
        self.map(value_hash).fold(0, combine)
    }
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

impl Value<'_> {
    /// A float that is a whole number, as that integer. Some languages cannot tell 1.0 from 1.
    #[inline]
    pub fn as_key(self) -> Self {
        const TWO_TO_63: f64 = (1u64 << 63) as f64;
        match self {
            Self::Float(number)
                if number.fract() == 0.0 && (-TWO_TO_63..2.0 * TWO_TO_63).contains(&number) =>
            {
                if number < TWO_TO_63 {
                    Self::Integer(number as i64)
                } else {
                    Self::BigInteger(number as u64)
                }
            }
            _ => self,
        }
    }
}

/// The task, out of so many, that owns the key with this hash. Each owns a contiguous range of key groups.
#[inline(always)]
pub fn key_owner(hash: u64, tasks: usize) -> usize {
    key_group(hash) * tasks / KEY_GROUPS
}

fn value_hash(value: Value<'_>) -> u64 {
    let word = |word: u64| xxh3_64(&word.to_le_bytes());
    match value.as_key() {
        Value::Null => 1,
        Value::Bool(flag) => 2 + u64::from(flag),
        Value::Integer(number) => word(number as u64),
        Value::BigInteger(number) => word(number),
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
