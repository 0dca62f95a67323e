//! Finds literal text in a log of any size.

use gale_proto::v1::{LogMatch, LogMatches, SearchLogRequest};
use memchr::memmem::Finder;
use tonic::Status;

use super::LogFolder;
use super::read::{MAX_CHUNK_BYTES, bytes_at, mark_at, name_or_own};

const MAX_TEXT_BYTES: usize = 1024;
const MAX_MATCHES: u32 = 1000;
const MAX_SEARCHED_BYTES: u64 = 64 << 20;
const CONTEXT_BYTES: u64 = 256;

pub fn search(folder: &LogFolder, request: &SearchLogRequest) -> Result<LogMatches, Status> {
    if !(1..=MAX_TEXT_BYTES).contains(&request.text.len()) {
        return Err(Status::invalid_argument(format!(
            "the text to find must have 1 to {MAX_TEXT_BYTES} bytes"
        )));
    }
    let (file, metadata) = folder.open(name_or_own(&request.file))?;
    let (finder, length) = (Finder::new(&request.text), request.text.len() as u64);
    let text_at =
        |start, length| bytes_at(&file, start, length).map(|bytes| String::from_utf8_lossy(&bytes).into());
    let (mut matches, mut next) = (Vec::new(), request.start);
    while next < metadata.len() {
        if next - request.start >= MAX_SEARCHED_BYTES {
            return Ok(LogMatches { matches, next: Some(next) });
        }
        // Long enough for any match that starts within the chunk.
        let (origin, bytes) = (next, bytes_at(&file, next, MAX_CHUNK_BYTES + length - 1)?);
        next += MAX_CHUNK_BYTES;
        for offset in finder.find_iter(&bytes).map(|index| origin + index as u64) {
            if matches.len() as u32 >= request.limit.clamp(1, MAX_MATCHES) {
                return Ok(LogMatches { matches, next: Some(offset) });
            }
            let before = offset.min(CONTEXT_BYTES);
            let (before, after) =
                (text_at(offset - before, before)?, text_at(offset + length, CONTEXT_BYTES)?);
            matches.push(LogMatch { offset, before, after, mark: mark_at(&file, offset + length)? });
            next = next.max(offset + length);
        }
    }
    Ok(LogMatches { matches, next: None })
}
