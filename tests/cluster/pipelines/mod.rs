//! Files, JSON, and whole pipelines through every connector.

mod batches;
#[cfg(feature = "all")]
mod documented;
pub mod exact;
mod json;
mod many_files;
mod partitions;
pub mod reading;
#[cfg(feature = "all")]
pub mod remote;
mod rotation;
pub mod site;
pub mod watermarks;
#[cfg(feature = "all")]
mod word_count;
mod writing;

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use gale_tests::files_in;

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

pub fn append(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
    File::options().create(true).append(true).open(path).unwrap().write_all(bytes.as_ref()).unwrap();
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

/// A Flux file in which a file spout with these keys feeds a file bolt with those.
pub fn copy_yaml(spout: &str, bolt: &str) -> String {
    format!(
        "name: copy
spouts: [{{id: lines, className: file-spout, {spout}}}]
bolts: [{{id: copy, className: file-bolt, {bolt}}}]
streams: [{{from: lines, to: copy, grouping: {{type: SHUFFLE}}}}]"
    )
}
