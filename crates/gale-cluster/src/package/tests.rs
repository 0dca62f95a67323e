use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use gale_model::format::Versioned;
use gale_model::manifest::{Description, Manifest, Program};
use tar::{EntryType, Header};
use tokio_stream::StreamExt;

use super::*;

const X86_64: &[u8] = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x03\0\x3e\0 and the rest";
const AARCH64: &[u8] = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x03\0\xb7\0 and the rest";

fn manifest() -> Manifest {
    let topology = Description { name: "t".into(), graph: Default::default(), config: Default::default() };
    let program =
        Program { file: "bin/t".into(), arguments: vec!["a".into()], platform: "x86_64-linux".into() };
    Manifest { topology, program: Some(program) }
}

fn sample(folder: &Path) -> Vec<u8> {
    fs::write(folder.join("t"), X86_64).unwrap();
    fs::create_dir_all(folder.join("resources/empty")).unwrap();
    fs::write(folder.join("resources").join("long".repeat(40)), "words").unwrap();
    std::os::unix::fs::symlink("../t", folder.join("resources/linked")).unwrap();
    let mut bytes = Vec::new();
    write(&mut bytes, &manifest(), Some(&folder.join("t")), Some(&folder.join("resources"))).unwrap();
    bytes
}

/// A package with entries that the writer would never make, as `(path, kind, stated size, contents)`.
fn forged(entries: &[(&str, EntryType, usize, &[u8])]) -> Vec<u8> {
    let encoded = manifest().encode();
    let mut tar = tar::Builder::new(Vec::new());
    for (path, kind, size, contents) in
        [&[(MANIFEST_ENTRY, EntryType::Regular, encoded.len(), &encoded[..])], entries].concat()
    {
        let mut header = Header::new_gnu();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_entry_type(kind);
        header.set_size(size as u64);
        header.set_cksum();
        tar.append(&header, contents).unwrap();
    }
    [&MAGIC[..], &VERSION.to_le_bytes(), &zstd::encode_all(&tar.into_inner().unwrap()[..], 1).unwrap()]
        .concat()
}

fn file<'a>(path: &'a str, contents: &'a [u8]) -> (&'a str, EntryType, usize, &'a [u8]) {
    (path, EntryType::Regular, contents.len(), contents)
}

fn refusal(package: &[u8]) -> String {
    inspect(package).unwrap_err().to_string()
}

#[test]
fn a_package_unpacks_to_what_was_packed_and_is_reproducible() {
    let [first, second, target] = [(); 3].map(|()| tempfile::tempdir().unwrap());
    let package = sample(first.path());
    assert_eq!(package, sample(second.path()));
    assert_eq!(unpack(&package[..], target.path()).unwrap(), manifest());
    let resources = target.path().join("resources");
    assert_eq!(fs::read(resources.join("long".repeat(40))).unwrap(), b"words");
    assert_eq!(fs::read(resources.join("linked")).unwrap(), X86_64);
    assert!(resources.join("empty").is_dir());
    assert_ne!(fs::metadata(target.path().join("bin/t")).unwrap().permissions().mode() & 0o100, 0);
}

#[test]
fn a_package_that_is_cut_off_anywhere_is_refused() {
    let package = sample(tempfile::tempdir().unwrap().path());
    for length in 0..package.len() {
        assert!(refusal(&package[..length]).contains("cut off"), "at {length} of {}", package.len());
    }
}

#[test]
fn a_flipped_bit_never_changes_what_is_read() {
    let package = sample(tempfile::tempdir().unwrap().path());
    let flipped = |position: usize| {
        let mut copy = package.clone();
        copy[position] ^= 0x10;
        inspect(&copy[..]).ok()
    };
    assert!((0..package.len()).filter_map(flipped).all(|read| read == manifest()));
}

/// Compresses after the damage and mends the tar's checksums, so that neither hides it from the reader.
#[test]
fn fuzzed_packages_are_refused_or_unpack_inside_their_folder() {
    const BLOCK: usize = 512;
    let package = sample(tempfile::tempdir().unwrap().path());
    let (version, compressed) = package.split_at(MAGIC.len() + 4);
    let (sound, mut random) = (zstd::decode_all(compressed).unwrap(), fastrand::Rng::with_seed(1));
    let splices: [&[u8]; 8] = [b"../", b"/", b"\0", b"77777777777", b"\xff\xff\xff\xff", b"x", b"2", b"S"];
    let mut accepted = 0;
    for _ in 0..400 {
        let mut tar = sound.clone();
        for _ in 0..random.usize(1..4) {
            let block = tar.chunks_mut(BLOCK).nth(random.usize(..sound.len() / BLOCK)).unwrap();
            let is_header = block[257..].starts_with(b"ustar");
            // A name, a size, a kind, or anywhere.
            let at = [0, 124, 156, random.usize(..BLOCK - 16)][random.usize(..4)];
            let splice = splices[random.usize(..splices.len())];
            block[at..at + splice.len()].copy_from_slice(splice);
            if is_header {
                let mut header = Header::from_byte_slice(block).clone();
                header.set_cksum();
                block.copy_from_slice(header.as_bytes());
            }
        }
        let fuzzed = [version, &zstd::encode_all(&tar[..], 1).unwrap()].concat();
        let outer = tempfile::tempdir().unwrap();
        let inner = tempfile::tempdir_in(outer.path()).unwrap();
        let (inspected, unpacked) = (inspect(&fuzzed[..]), unpack(&fuzzed[..], inner.path()));
        assert!(inspected.is_ok() == unpacked.is_ok(), "{inspected:?} but {unpacked:?}");
        assert_eq!(fs::read_dir(outer.path()).unwrap().count(), 1);
        accepted += usize::from(unpacked.is_ok());
    }
    assert!((20..380).contains(&accepted), "{accepted} were accepted, so the fuzzing misses one side");
}

#[test]
fn entries_that_could_escape_are_refused_and_write_nothing_outside() {
    let outer = tempfile::tempdir().unwrap();
    let absolute = outer.path().join("escaped");
    let cases = [
        file("../escaped", b"x"),
        file("resources/../../escaped", b"x"),
        file(absolute.to_str().unwrap(), b"x"),
        ("link", EntryType::Symlink, 0, b""),
        ("link", EntryType::Link, 0, b""),
        ("device", EntryType::Char, 0, b""),
    ];
    for case in cases {
        let inner = tempfile::tempdir_in(outer.path()).unwrap();
        let error = unpack(&forged(&[file("bin/t", X86_64), case])[..], inner.path()).unwrap_err();
        assert!(error.to_string().contains("outside the package's folder"), "{error}");
        assert!(!absolute.exists());
    }
}

#[test]
fn wrong_contents_are_named() {
    let program = file("bin/t", X86_64);
    let long_name = vec![b'a'; 1 << 20];
    let cases: [(&[_], _); 7] = [
        (&[], "program \"bin/t\" is not in it"),
        (&[file("bin/t", AARCH64)], "its program is for aarch64-linux"),
        (&[file("bin/t", b"MZ")], "a Windows program"),
        (&[program, program], "clashes"),
        (&[program, file("bin/t/below", b"")], "clashes"),
        (&[("huge", EntryType::Regular, 5 << 30, b"")], "unpacks to more than"),
        (&[("name", EntryType::GNULongName, long_name.len(), &long_name), program], "belongs to no file"),
    ];
    for (entries, expected) in cases {
        let message = refusal(&forged(entries));
        assert!(message.contains(expected), "{message}");
    }
    assert!(refusal(&[0; 64]).contains("not a Gale package"));
    assert!(refusal(&[&MAGIC[..], &2u32.to_le_bytes()].concat()).contains("upgrade Gale"));
}

#[test]
fn this_executable_is_for_this_platform() {
    let executable = fs::read(std::env::current_exe().unwrap()).unwrap();
    assert_eq!(executable_platform(&executable), Ok(this_platform()));
}

#[tokio::test]
async fn chunks_arrive_whole_under_their_digest() {
    let folder = tempfile::tempdir().unwrap();
    let (path, contents) = (folder.path().join("sent"), vec![b'a'; 1_000_000]);
    fs::write(&path, &contents).unwrap();
    let mut receiver = Receiver::new(folder.path()).unwrap();
    let mut sent = chunks(fs::File::open(path).unwrap());
    while let Some(chunk) = sent.next().await {
        receiver.push(&chunk.unwrap()).await.unwrap();
    }
    let (received, digest) = receiver.finish().await.unwrap();
    assert_eq!(fs::read(received.path()).unwrap(), contents);
    assert_eq!(digest.as_str(), "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0");
    assert!(Digest::try_from("../identity".to_owned()).is_err());
}
