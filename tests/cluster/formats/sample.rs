//! Saves files as a sample, and unpacks one.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use gale_engine::checkpoint::stored::{RECORD, Record};
use gale_tests::{Cluster, files_in};

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/cluster/formats/samples");

/// Something of one run, such as a port, and the word that takes its place in a sample's names and text.
pub type StandIn = (String, &'static str);

pub struct Sample(PathBuf);

/// Every sample of this name, after `write` has made the new one that `GALE_NEW_SAMPLE` asks for.
pub fn samples(name: &str, write: impl FnOnce(&Sample)) -> Vec<Sample> {
    if let Ok(number) = std::env::var("GALE_NEW_SAMPLE") {
        let path = Path::new(SAMPLES).join(format!("{name}-{number}.tar.zst"));
        assert!(!path.exists(), "{} exists, and a sample is never replaced", path.display());
        write(&Sample(path));
    }
    let has_name = |path: &PathBuf| {
        path.file_name().unwrap().to_str().unwrap().rsplit_once('-').is_some_and(|(start, _)| start == name)
    };
    let found = Vec::from_iter(files_below(Path::new(SAMPLES)).into_iter().filter(has_name).map(Sample));
    assert!(!found.is_empty(), "there is no sample of `{name}`");
    found
}

/// Each sample of this name, unpacked into a new folder. A new sample has these paths of the folder that `write` fills.
pub fn sample_folders(
    name: &str,
    paths: &[&str],
    write: impl FnOnce(&Cluster),
) -> Box<dyn Iterator<Item = Cluster>> {
    let samples = samples(name, |sample| {
        let folder = Cluster::plan(0, 0);
        write(&folder);
        sample.save(&folder, paths, &[]);
    });
    Box::new(samples.into_iter().map(|sample| {
        let folder = Cluster::plan(0, 0);
        sample.unpack_into(&folder, &[]);
        folder
    }))
}

impl Sample {
    /// Saves these files and folders of a test's folder.
    pub fn save(&self, folder: &Cluster, paths: &[&str], stand_ins: &[StandIn]) {
        let (root, mut archive) = (root_of(folder), tar::Builder::new(Vec::new()));
        let swaps = Vec::from_iter([&root].into_iter().chain(stand_ins).map(|(real, word)| (&**real, *word)));
        for path in paths.iter().flat_map(|path| files_below(&folder.path(path))) {
            let name = swap(path.strip_prefix(&root.0).unwrap().to_str().unwrap(), &swaps);
            let bytes = swap_in_file(&path, fs::read(&path).unwrap(), &swaps);
            let text = String::from_utf8_lossy(&bytes);
            assert!(!text.contains(&root.0) && !text.starts_with("\x7fELF"), "{name} is unfit for a sample");
            let mut header = tar::Header::new_gnu();
            header.set_size(bytes.len() as u64);
            header.set_mode(0o600);
            archive.append_data(&mut header, name, &bytes[..]).unwrap();
        }
        fs::write(&self.0, zstd::encode_all(&archive.into_inner().unwrap()[..], 19).unwrap()).unwrap();
    }

    /// Unpacks it into a test's folder.
    pub fn unpack_into(&self, folder: &Cluster, stand_ins: &[StandIn]) {
        eprintln!("opening {}", self.0.display());
        let root = root_of(folder);
        let swaps = Vec::from_iter([&root].into_iter().chain(stand_ins).map(|(real, word)| (*word, &**real)));
        for (name, bytes) in entries(&self.0) {
            let path = folder.path(swap(&name, &swaps));
            folder.write(&path, swap_in_file(&path, bytes, &swaps));
        }
    }
}

/// The names and contents of the files in a compressed archive.
pub fn entries(path: &Path) -> Vec<(String, Vec<u8>)> {
    let mut archive = tar::Archive::new(zstd::Decoder::new(File::open(path).unwrap()).unwrap());
    let read = |mut entry: tar::Entry<_>| {
        let mut bytes = Vec::new();
        entry.read_to_end(&mut bytes).unwrap();
        (entry.path().unwrap().display().to_string(), bytes)
    };
    archive.entries().unwrap().map(Result::unwrap).map(read).collect()
}

/// A file, or all that a folder holds at any depth, in order.
pub fn files_below(path: &Path) -> Vec<PathBuf> {
    if path.is_file() {
        return vec![path.to_owned()];
    }
    files_in(path).iter().flat_map(|entry| files_below(entry)).collect()
}

fn root_of(folder: &Cluster) -> StandIn {
    (folder.path("").to_str().unwrap().trim_end_matches('/').to_owned(), "@folder@")
}

fn swap(text: &str, swaps: &[(&str, &str)]) -> String {
    swaps.iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to))
}

fn swap_in_file(path: &Path, bytes: Vec<u8>, swaps: &[(&str, &str)]) -> Vec<u8> {
    match str::from_utf8(&bytes) {
        Ok(text) if swap(text, swaps) == text => bytes,
        // A checkpoint's record has a checksum, so it is encoded again.
        Ok(_) if path.ends_with(RECORD) => {
            let text = serde_json::to_string(&Record::decode(&bytes).unwrap()).unwrap();
            serde_json::from_str::<Record>(&swap(&text, swaps)).unwrap().encode()
        }
        Ok(text) => swap(text, swaps).into_bytes(),
        Err(_) => bytes,
    }
}
