//! Reads part of a log, and carries on where an earlier read ended even if the log has been rotated since.

use std::fs::File;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Read, Seek, SeekFrom};

use gale_proto::v1::{LogChunk, ReadLogRequest};
use tonic::Status;

use super::LogFolder;
use super::own::own_name;

/// The most that one read gives.
pub const MAX_CHUNK_BYTES: u64 = 1 << 20;
const LONGEST_CHARACTER: u64 = 4;
/// Enough to take in a line's time.
const MARKED_BYTES: u64 = 512;

pub fn name_or_own(name: &str) -> &str {
    if name.is_empty() { own_name() } else { name }
}

pub fn bytes_at(mut file: &File, start: u64, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length as usize);
    file.seek(SeekFrom::Start(start))?;
    file.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Identifies a position by a hash of the bytes before it, since a rotation may copy a file or rename it. Never 0.
fn mark(before: &[u8]) -> u32 {
    let mut hasher = DefaultHasher::new();
    hasher.write(&before[before.len().saturating_sub(MARKED_BYTES as usize)..]);
    hasher.finish() as u32 | 1
}

pub fn mark_at(file: &File, offset: u64) -> io::Result<u32> {
    let length = offset.min(MARKED_BYTES);
    Ok(mark(&bytes_at(file, offset - length, length)?))
}

pub fn read(folder: &LogFolder, request: &ReadLogRequest) -> Result<LogChunk, Status> {
    let name = name_or_own(&request.file);
    let read_from = |age: u16, start| -> Result<_, Status> {
        let (file, metadata) =
            folder.open(&if age == 0 { name.to_owned() } else { format!("{name}.{age}") })?;
        let (chunk, mark_before) = read_part(&file, metadata.len(), start, request)?;
        Ok((LogChunk { file: name.to_owned(), ..chunk }, mark_before))
    };
    let (live, mark_before) = read_from(0, request.start)?;
    let is_the_place = |chunk: &LogChunk, mark| Some(chunk.start) == request.start && mark == request.mark;
    if request.mark == 0 || request.start.is_none() || is_the_place(&live, mark_before) {
        return Ok(live);
    }
    let mut older = (1..u16::MAX).map_while(|age| Some((age, read_from(age, request.start).ok()?)));
    match older.find(|(_, (chunk, mark))| is_the_place(chunk, *mark)) {
        Some((_, (rest, _))) if !rest.data.is_empty() => Ok(rest),
        Some((age, _)) => Ok(LogChunk { rotated: true, ..read_from(age - 1, Some(0))?.0 }),
        None => Ok(LogChunk { rotated: true, gap: true, ..read_from(0, Some(0))?.0 }),
    }
}

/// Also gives the mark of the chunk's start. One read serves both, so that no rotation falls between them.
fn read_part(
    file: &File,
    size: u64,
    start: Option<u64>,
    request: &ReadLogRequest,
) -> io::Result<(LogChunk, u32)> {
    let length = request.length.clamp(if request.as_text { LONGEST_CHARACTER } else { 0 }, MAX_CHUNK_BYTES);
    // The tail is a read back from the file's end.
    let back_from = if request.backward { start.or(Some(size)) } else { start.is_none().then_some(size) };
    let (wanted, length) = match back_from.map(|end| end.min(size)) {
        Some(end) => (end.saturating_sub(length), length.min(end)),
        None => (start.unwrap_or(0).min(size), length),
    };
    let origin = wanted.saturating_sub(MARKED_BYTES);
    let bytes = bytes_at(file, origin, wanted - origin + length.min(size - wanted))?;
    let (mut from, mut to) = (bytes.len().min((wanted - origin) as usize), bytes.len());
    if request.as_text {
        if back_from.is_some() && from > 0 && bytes[from - 1] != b'\n' {
            from += partial_line(&bytes[from..]);
        }
        to = from + whole_text(&bytes[from..], back_from.is_none() && wanted + length < size);
    }
    let (start, data) = (origin + from as u64, bytes[from..to].to_vec().into());
    let is_mid_line = from > 0 && bytes[from - 1] != b'\n';
    let chunk = LogChunk { start, data, size, mark: mark(&bytes[..to]), is_mid_line, ..Default::default() };
    Ok((chunk, mark(&bytes[..from])))
}

/// How much to skip to reach a line's start, or in one long line a character's.
pub fn partial_line(bytes: &[u8]) -> usize {
    let next_line = memchr::memchr(b'\n', bytes).map(|end| end + 1).filter(|&next| next < bytes.len());
    next_line.unwrap_or_else(|| bytes.iter().take(3).take_while(|&&byte| byte & 0xC0 == 0x80).count())
}

/// How much to keep. The file's last line is kept even if it is unfinished.
fn whole_text(bytes: &[u8], is_cut: bool) -> usize {
    if is_cut && let Some(end) = memchr::memrchr(b'\n', bytes) {
        return end + 1;
    }
    let last = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    let is_unfinished = str::from_utf8(last).is_err_and(|error| error.error_len().is_none());
    bytes.len() - if is_unfinished { last.len() } else { 0 }
}
