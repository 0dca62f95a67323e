//! Finds a place in a log by its mark or its time, in whichever file rotations have left it.

use std::fs::File;
use std::io;

use gale_proto::v1::{LocateLogRequest, LogPlace};
use jiff::Timestamp;
use tonic::Status;

use super::read::{MAX_CHUNK_BYTES, bytes_at, mark_at, name_or_own, partial_line};
use super::{LogFolder, LogName};

/// How far back a line's start is looked for.
const LINE_BYTES: u64 = 16 << 10;
const STEP_BYTES: u64 = 64 << 10;

struct OpenLog {
    name: String,
    file: File,
    size: u64,
}

pub fn locate(folder: &LogFolder, request: &LocateLogRequest) -> Result<LogPlace, Status> {
    let name = name_or_own(&request.file);
    let live = LogName::parse(name).map_or(name, |parts| parts.live);
    let open = |age: u16| {
        let name = if age == 0 { live.to_owned() } else { format!("{live}.{age}") };
        folder.open(&name).map(|(file, metadata)| OpenLog { name, file, size: metadata.len() })
    };
    let newest_first = Vec::from_iter([open(0)?].into_iter().chain((1..).map_while(|age| open(age).ok())));
    let found =
        if request.mark == 0 { by_time(&newest_first, request)? } else { by_mark(&newest_first, request)? };
    let (log, offset, length) =
        found.ok_or_else(|| Status::not_found("those lines have been rotated away"))?;
    let before = bytes_at(&log.file, offset.saturating_sub(LINE_BYTES), offset.min(LINE_BYTES))?;
    let line_start = match memchr::memrchr(b'\n', &before) {
        Some(end) => end + 1,
        None => partial_line(&before),
    };
    let line_offset = offset - (before.len() - line_start) as u64;
    Ok(LogPlace { file: log.name.clone(), offset, length: length as u32, line_offset })
}

/// A log, an offset in it, and the length of the text that is there.
type Found<'a> = Option<(&'a OpenLog, u64, usize)>;

fn by_mark<'a>(logs: &'a [OpenLog], request: &LocateLogRequest) -> io::Result<Found<'a>> {
    for log in logs.iter().filter(|log| log.size >= request.offset) {
        if mark_at(&log.file, request.offset)? == request.mark {
            let length = request.text.len();
            return Ok(Some((log, request.offset.saturating_sub(length as u64), length)));
        }
    }
    Ok(None)
}

fn by_time<'a>(
    logs: &'a [OpenLog],
    LocateLogRequest { unix_ms, text, .. }: &LocateLogRequest,
) -> io::Result<Found<'a>> {
    let mut first = None;
    for log in logs.iter().rev() {
        let Some(offset) = first_line_from(log, *unix_ms as i64)? else { continue };
        let following = bytes_at(&log.file, offset, MAX_CHUNK_BYTES)?;
        match memchr::memmem::find(&following, text.as_bytes()) {
            Some(at) => return Ok(Some((log, offset + at as u64, text.len()))),
            None => first = first.or(Some((log, offset, 0))),
        }
    }
    Ok(first.or(logs.first().map(|live| (live, live.size, 0))))
}

/// A binary search. Lines that have no time, as a program prints them, are passed over.
fn first_line_from(log: &OpenLog, unix_ms: i64) -> io::Result<Option<u64>> {
    let (mut low, mut high, mut found) = (0, log.size, None);
    while low < high {
        let middle = low + (high - low) / 2;
        match next_dated_line(log, middle, high)? {
            Some((offset, time)) if time < unix_ms => low = offset + 1,
            Some((offset, _)) => (high, found) = (middle, Some(offset)),
            None => high = middle,
        }
    }
    Ok(found)
}

/// The offset and time of the first line with a time that starts in this range.
fn next_dated_line(log: &OpenLog, from: u64, to: u64) -> io::Result<Option<(u64, i64)>> {
    /// Room for a time, such as `2026-01-05T19:27:41.123456Z`, and the space after it.
    const TIME_BYTES: usize = 40;
    for start in (from..to).step_by(STEP_BYTES as usize) {
        let (origin, end) = (start.saturating_sub(1), to.min(start + STEP_BYTES));
        let bytes = bytes_at(&log.file, origin, end - origin + TIME_BYTES as u64)?;
        let starts =
            (start == 0).then_some(0).into_iter().chain(memchr::memchr_iter(b'\n', &bytes).map(|it| it + 1));
        for index in starts.take_while(|&index| origin + (index as u64) < end) {
            let word =
                bytes[index..bytes.len().min(index + TIME_BYTES)].split(u8::is_ascii_whitespace).next();
            if let Some(time) = word.and_then(|word| str::from_utf8(word).ok()?.parse::<Timestamp>().ok()) {
                return Ok(Some((origin + index as u64, time.as_millisecond())));
            }
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_time_is_found_in_the_file_that_has_it() {
        let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
        let logs = LogFolder { daemons: folder.path().into(), workers: folder.path().into() };
        let mut expected = Vec::new();
        for (file, seconds) in [("ui.log.1", 1..40), ("ui.log", 40..80)] {
            let mut text = String::new();
            for second in seconds {
                expected.push((second * 1000, file, text.len() as u64));
                let undated = "printed\n".repeat(if second % 9 == 0 { 10_000 } else { random.usize(..3) });
                text +=
                    &format!("{:.6} INFO line\n{undated}", Timestamp::from_second(second as i64).unwrap());
            }
            std::fs::write(folder.path().join(file), text).unwrap();
        }
        for (unix_ms, file, offset) in expected {
            let wanted =
                LocateLogRequest { file: "ui.log".into(), unix_ms: unix_ms - 500, ..Default::default() };
            let place = locate(&logs, &wanted).unwrap();
            assert_eq!((&*place.file, place.offset, place.line_offset), (file, offset, offset));
        }
    }
}
