//! The parts from which a snapshot is made: numbers, runs of bytes, and values as tuples encode them.

use anyhow::Context as _;
use gale_model::value::{Row, Values, integer_bytes, lone_integer};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Result;

const CUT_OFF: &str = "it is cut off";
/// An integer takes from none to eight bytes.
const INTEGER_LENGTHS: usize = 9;

#[derive(Default)]
pub struct Writer {
    pub bytes: Vec<u8>,
    scratch: Vec<u8>,
}

impl Writer {
    pub fn with_capacity(bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes), scratch: Vec::new() }
    }

    /// Seven bits to a byte, low ones first, with the top bit set where more follow.
    #[inline]
    pub fn number(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.bytes.push(number as u8);
    }

    #[inline]
    pub fn run(&mut self, bytes: &[u8]) {
        self.number(bytes.len() as u64);
        self.bytes.extend_from_slice(bytes);
    }

    /// Encoded values. Most keys and counts are one small integer, which is written as its length and its bytes
    /// without the high zeros. Anything else is a run whose length is raised above an integer's.
    #[inline(always)]
    pub fn encoded(&mut self, bytes: &[u8]) {
        let Some(integer) = lone_integer(bytes) else {
            self.number((bytes.len() + INTEGER_LENGTHS) as u64);
            return self.bytes.extend_from_slice(bytes);
        };
        // Writing all eight and taking some back needs no branch, which lengths at random would defeat.
        let zeros = integer.leading_zeros() as usize / 8;
        self.bytes.push(8 - zeros as u8);
        self.bytes.extend_from_slice(&integer.to_le_bytes());
        self.bytes.truncate(self.bytes.len() - zeros);
    }

    #[inline(always)]
    pub fn value(&mut self, value: &impl Serialize) -> Result<()> {
        let mut scratch = std::mem::take(&mut self.scratch);
        self.encoded((value,).to_row(&mut scratch)?.as_bytes());
        self.scratch = scratch;
        Ok(())
    }
}

pub struct Reader<'a> {
    pub rest: &'a [u8],
}

impl<'a> Reader<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    #[inline(always)]
    pub fn bytes(&mut self, length: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..length).context(CUT_OFF)
    }

    #[inline(always)]
    pub fn number(&mut self) -> Result<u64> {
        match self.rest {
            [small @ ..0x80, rest @ ..] => {
                self.rest = rest;
                Ok(u64::from(*small))
            }
            _ => self.long_number(),
        }
    }

    #[inline]
    fn long_number(&mut self) -> Result<u64> {
        let mut number = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = *self.rest.split_off_first().context(CUT_OFF)?;
            number |= u64::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                break;
            }
        }
        Ok(number)
    }

    #[inline(always)]
    pub fn run(&mut self) -> Result<&'a [u8]> {
        let length = self.number()? as usize;
        self.bytes(length)
    }

    /// An integer is given its whole encoding again in `room`.
    #[inline(always)]
    pub fn encoded<'b>(&mut self, room: &'b mut [u8; 9]) -> Result<&'b [u8]>
    where
        'a: 'b,
    {
        let length = self.number()? as usize;
        if let Some(length) = length.checked_sub(INTEGER_LENGTHS) {
            return self.bytes(length);
        }
        let integer = self.bytes(length)?.iter().rfold(0, |high, &byte| high << 8 | i64::from(byte));
        *room = integer_bytes(integer);
        Ok(room)
    }

    #[inline]
    pub fn value<T: DeserializeOwned>(&mut self) -> Result<T> {
        Ok(Row::parse(self.encoded(&mut [0; 9])?, 1)?.next().context(CUT_OFF)?.read()?)
    }
}
