//! The names that rotation gives to logs. No I/O.

use std::path::Path;

/// The ends of compressed files' names. The spout reads the first two kinds.
pub const COMPRESSED_ENDS: [&str; 7] = [".gz", ".zst", ".xz", ".bz2", ".lz4", ".zip", ".Z"];

pub fn name_of(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// What the names of a file's rotated copies start with.
pub fn stem_of(path: &str) -> &str {
    Path::new(path).file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
}

/// The stems of the files of which this may be a copy, as `app.log.1` and `app-20270102.log` may be of `app.log`.
pub fn original_stems(path: &str) -> impl Iterator<Item = &str> {
    let name = name_of(path);
    name.match_indices(|it: char| !it.is_ascii_alphanumeric()).map(|(end, _)| &name[..end]).chain([name])
}

pub fn has_compressed_name(path: &str) -> bool {
    COMPRESSED_ENDS.iter().any(|end| path.ends_with(end))
}

/// Whether two copies of the file with this stem are named alike, but for their numbers and compression.
pub fn are_of_one_series(paths: [&str; 2], stem: &str) -> bool {
    let [left, right] = paths.map(|path| {
        let suffix = name_of(path).strip_prefix(stem)?;
        let suffix = COMPRESSED_ENDS.iter().find_map(|end| suffix.strip_suffix(end)).unwrap_or(suffix);
        let mut shape =
            Vec::from_iter(suffix.bytes().map(|byte| if byte.is_ascii_digit() { b'0' } else { byte }));
        shape.dedup_by(|a, b| (*a, *b) == (b'0', b'0'));
        shape.contains(&b'0').then_some(shape)
    });
    left.is_some() && left == right
}

/// Whether a file has a log's name with a number or a date. `app-2.log` may well be another program's log.
pub fn is_rotated_name(path: &str, log: &str) -> bool {
    let (stem, name) = (stem_of(log), name_of(path));
    let (extension, plain) =
        (&name_of(log)[stem.len()..], COMPRESSED_ENDS.iter().find_map(|end| name.strip_suffix(end)));
    let Some(suffix) = plain.unwrap_or(name).strip_prefix(stem) else { return false };
    let (mark, least_digits) = match (suffix.strip_prefix(extension), suffix.strip_suffix(extension)) {
        (Some(mark), _) => (mark, 1),
        (_, Some(mark)) => (mark, if plain.is_some() { 1 } else { 6 }),
        _ => return false,
    };
    mark.starts_with(|it: char| it.is_ascii_punctuation())
        && !mark.contains(|it: char| it.is_alphabetic() && it != 'T')
        && mark.bytes().filter(u8::is_ascii_digit).count() >= least_digits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_series_differs_only_in_numbers_and_compression() {
        for (left, right, is_one) in [
            ("logs/app.log.1", "old/app.log.12.gz", true),
            ("app-20270102.log.zst", "app-20270103.log", true),
            ("app.log.1", "app-error.log.1", false),
            ("app.log.1", "app.log", false),
            ("app.log.old", "app.log.old", false),
        ] {
            assert_eq!(are_of_one_series([left, right], "app"), is_one, "{left} {right}");
        }
        for (name, is_copy) in [
            ("app.log.1", true),
            ("app-20270102.log", true),
            ("app.2.log.gz", true),
            ("app-2.log", false),
            ("app-error.log.1", false),
        ] {
            assert_eq!(is_rotated_name(name, "logs/app.log"), is_copy, "{name}");
        }
        assert_eq!(Vec::from_iter(original_stems("a/app.log.1")), ["app", "app.log", "app.log.1"]);
    }
}
