//! The parts from which a snapshot is made: numbers, runs of bytes, and values as tuples encode them.

use anyhow::Context as _;
use gale_model::value::{Row, Values};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Result;

const CUT_OFF: &str = "it is cut off";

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

    #[inline]
    pub fn value(&mut self, value: &impl Serialize) -> Result<()> {
        let mut scratch = std::mem::take(&mut self.scratch);
        self.run((value,).to_row(&mut scratch)?.as_bytes());
        self.scratch = scratch;
        Ok(())
    }
}

pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline(always)]
    pub fn number(&mut self) -> Result<u64> {
        match self.0 {
            [small @ ..0x80, rest @ ..] => {
                self.0 = rest;
                Ok(u64::from(*small))
            }
            _ => self.long_number(),
        }
    }

    #[inline]
    fn long_number(&mut self) -> Result<u64> {
        let mut number = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = *self.0.split_off_first().context(CUT_OFF)?;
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
        self.0.split_off(..length).context(CUT_OFF)
    }

    #[inline]
    pub fn value<T: DeserializeOwned>(&mut self) -> Result<T> {
        Ok(Row::parse(self.run()?, 1)?.next().context(CUT_OFF)?.read()?)
    }
}
