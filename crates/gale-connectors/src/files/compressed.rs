//! A file in gzip or Zstandard, read by the offsets of its text.
//!
//! Reading on is cheap, and going back starts again from the beginning. The length is known only once the end has
//! been reached.

use std::cell::{Cell, RefCell};
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::rc::Rc;

use flate2::bufread::GzDecoder;

use super::input::{FileMetadata, Input, Stamp};

/// Stands for the length of a compressed file's text until its end is reached.
pub const UNKNOWN_LENGTH: u64 = u64::MAX;
const STEP_BYTES: usize = 128 << 10;

#[derive(Clone, Copy)]
pub enum Codec {
    Gzip,
    Zstandard,
}

impl Codec {
    pub fn of(start: &[u8]) -> Option<Self> {
        match start {
            [0x1F, 0x8B, ..] => Some(Self::Gzip),
            [0x28, 0xB5, 0x2F, 0xFD, ..] => Some(Self::Zstandard),
            _ => None,
        }
    }
}

pub struct Compressed {
    file: Rc<Input>,
    codec: Codec,
    pass: RefCell<Pass>,
}

/// One reading from the beginning.
#[derive(Default)]
struct Pass {
    /// That of the compressed file.
    stamp: Option<Stamp>,
    decoder: Option<Box<dyn Read>>,
    /// Whether the decoder's error is the file system's.
    has_read_failed: Rc<Cell<bool>>,
    /// Where `window` starts in the text.
    offset: u64,
    window: Vec<u8>,
    length: Option<u64>,
    /// Why the text ends early.
    damage: Option<String>,
}

struct Sequential {
    file: Rc<Input>,
    offset: u64,
    has_failed: Rc<Cell<bool>>,
}

impl Read for Sequential {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.offset).inspect_err(|_| self.has_failed.set(true))?;
        self.offset += count as u64;
        Ok(count)
    }
}

/// As flate2's decoder of many members, but like gzip it passes over the zeros with which a file may be padded.
struct GzipMembers(Option<GzDecoder<BufReader<Sequential>>>);

impl Read for GzipMembers {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            if let count @ 1.. = member.read(buffer)? {
                return Ok(count);
            }
            let rest = member.get_mut();
            while rest.fill_buf()?.first() == Some(&0) {
                rest.consume(1);
            }
            let has_more = !rest.buffer().is_empty();
            self.0 = self.0.take().filter(|_| has_more).map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}

impl Compressed {
    pub fn new(file: Input, codec: Codec) -> Self {
        Self { file: Rc::new(file), codec, pass: RefCell::default() }
    }

    /// A file that has changed, as while it is being written, is read anew from then on.
    pub fn metadata(&self) -> io::Result<FileMetadata> {
        let (metadata, mut pass) = (self.file.metadata()?, self.pass.borrow_mut());
        if pass.stamp != Some(metadata.stamp) {
            *pass = Pass { stamp: Some(metadata.stamp), ..Pass::default() };
        }
        Ok(FileMetadata { length: pass.length.unwrap_or(UNKNOWN_LENGTH), ..metadata })
    }

    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.decode(offset..offset + buffer.len() as u64)?;
        let pass = self.pass.borrow();
        let mut text = pass.window.get((offset - pass.offset) as usize..).unwrap_or_default();
        text.read(buffer)
    }

    /// Why the text ends early, if its end has been reached.
    pub fn damage(&self) -> Option<String> {
        self.pass.borrow().damage.clone()
    }

    /// Brings a range of the text into memory, and returns the text's length if that is known by then.
    pub fn decode(&self, range: Range<u64>) -> io::Result<Option<u64>> {
        let pass = &mut *self.pass.borrow_mut();
        if pass.decoder.is_none() || range.start < pass.offset {
            let file = Sequential { file: Rc::clone(&self.file), offset: 0, has_failed: Rc::default() };
            (pass.offset, pass.window, pass.has_read_failed) = (0, Vec::new(), Rc::clone(&file.has_failed));
            let file = BufReader::with_capacity(STEP_BYTES, file);
            pass.decoder = Some(match self.codec {
                Codec::Gzip => Box::new(GzipMembers(Some(GzDecoder::new(file)))),
                Codec::Zstandard => Box::new(zstd::Decoder::with_buffer(file)?),
            });
        }
        while pass.end() < range.end.min(pass.length.unwrap_or(UNKNOWN_LENGTH)) {
            let spent = (range.start.min(pass.end()) - pass.offset) as usize;
            pass.window.drain(..spent);
            pass.offset += spent as u64;
            pass.step()?;
        }
        Ok(pass.length)
    }
}

impl Pass {
    fn end(&self) -> u64 {
        self.offset + self.window.len() as u64
    }

    fn step(&mut self) -> io::Result<()> {
        let decoder = self.decoder.as_mut().expect("a pass begins by making one");
        match decoder.take(STEP_BYTES as u64).read_to_end(&mut self.window) {
            Ok(STEP_BYTES) => return Ok(()),
            Ok(_) => {}
            Err(error) if self.has_read_failed.get() => {
                self.decoder = None;
                return Err(error);
            }
            Err(error) => self.damage = Some(format!("it is cut off or damaged ({error})")),
        }
        self.length = Some(self.end());
        Ok(())
    }
}
