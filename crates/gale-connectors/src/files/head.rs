//! The start of a file: what kind it is, and where its lines begin.

use std::io::{self, ErrorKind};

use super::encoding::Units;
use super::input::Input;
use super::lines::{Block, Mark};

const KEY_BYTES: usize = 1024;

/// Where a file's lines begin.
pub struct Head {
    /// After any byte order mark, and the lines to skip.
    pub start: Mark,
    /// A hash of the first line from there, which a rename or a copy keeps.
    pub key: u32,
}

impl Head {
    /// It is `None` while the file has no line but those to skip. A file that is not text is invalid data.
    pub fn read(file: &Input, skip_lines: u32, is_complete: bool) -> io::Result<Option<Self>> {
        let length = file.metadata()?.length;
        let (mut start, mut to_skip, mut is_first) = (text_start(file)?, skip_lines, true);
        while let Some(block) = Block::read(file, &start, length, is_complete)?.filter(Block::advances) {
            if std::mem::take(&mut is_first) {
                check_line_ends(&block)?;
            }
            for line in block.lines() {
                if to_skip == 0 {
                    let start = block.mark_at(line.start);
                    return Ok(Some(Self { start, key: key_of(&block.bytes[line]) }));
                }
                to_skip -= 1;
            }
            start = block.end();
        }
        Ok(None)
    }
}

pub(super) fn key_of(text: &[u8]) -> u32 {
    // Texts that differ in one character would otherwise share the low bits of their checksums.
    crc32fast::hash(&text[..text.len().min(KEY_BYTES)]).wrapping_mul(0x9E37_79B9).rotate_left(16)
}

/// Refuses a file whose lines end with CR alone, which would be read as one line. If it has an LF, a CR may be data.
fn check_line_ends(first: &Block) -> io::Result<()> {
    let (units, bytes) = (first.from.units, &first.bytes);
    if units.first_end(bytes).is_none() && units.has_return(units.trim(bytes)) {
        return refuse("its lines end with CR alone; save it with LF or CRLF");
    }
    Ok(())
}

fn refuse<T>(why: &str) -> io::Result<T> {
    Err(io::Error::new(ErrorKind::InvalidData, why))
}

fn text_start(file: &Input) -> io::Result<Mark> {
    let mut buffer = [0; 4096];
    let count = file.read_at(&mut buffer, 0)?;
    match &buffer[..count] {
        [0x1F, 0x8B, ..]
        | [0x28, 0xB5, 0x2F, 0xFD, ..]
        | [0x04, 0x22, 0x4D, 0x18, ..]
        | [0xFD, b'7', b'z', b'X', b'Z', ..]
        | [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', ..]
        | [b'P', b'K', 3, 4, ..] => {
            refuse("it is compressed in a way that is not read here; unpack it, or leave it out of `paths`")
        }
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => refuse("it is UTF-32; save it as UTF-8"),
        // A writer that does not append keeps its offset through a truncation, which leaves zeros before it.
        [0, 0, 0, 0, ..] => {
            let mut offset = file.first_data();
            loop {
                let count = file.read_at(&mut buffer, offset)?;
                let zeros = buffer[..count].iter().take_while(|&&byte| byte == 0).count();
                offset += zeros as u64;
                if zeros < buffer.len() {
                    return Ok(Mark::start(offset, Units::Unmarked));
                }
            }
        }
        start => {
            let (units, length) = Units::of(start);
            Ok(Mark::start(length as u64, units))
        }
    }
}
