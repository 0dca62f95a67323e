//! Files, JSON, and whole pipelines through every connector.

mod batches;
#[cfg(feature = "all")]
mod documented;
pub mod exact;
mod json;
mod partitions;
mod reading;
#[cfg(feature = "all")]
pub mod remote;
pub mod site;
mod watermarks;
#[cfg(feature = "all")]
mod word_count;
mod writing;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

pub fn append(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
    File::options().create(true).append(true).open(path).unwrap().write_all(bytes.as_ref()).unwrap();
}

/// A folder's files, in order of name.
fn files_in(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let mut files =
        Vec::from_iter(fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()));
    files.sort();
    files
}

/// The text of each of a folder's files. It starts again if one is renamed meanwhile.
fn texts_in(folder: impl AsRef<Path>) -> Vec<String> {
    gale_tests::wait_for("the files", || {
        files_in(&folder).iter().map(|file| fs::read_to_string(file).ok()).collect()
    })
}

pub fn lines_in(folder: impl AsRef<Path>) -> Vec<String> {
    texts_in(folder).iter().flat_map(|text| text.lines()).map(str::to_owned).collect()
}

/// Lines that each have a different number.
pub fn numbered(numbers: std::ops::Range<usize>) -> String {
    numbers.map(|number| format!("line {number:06}\n")).collect()
}
