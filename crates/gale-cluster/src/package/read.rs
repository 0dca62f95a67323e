//! Checking and unpacking a package. Both are one walk, so nothing is unpacked that would not pass.

use std::cell::Cell;
use std::collections::HashSet;
use std::fs::{self, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};

use gale_model::format::{FormatError, Versioned};
use gale_model::manifest::{Manifest, Program};
use tar::{Archive, EntryType};

use super::PackageError::{self, Damaged, Local, Refused};
use super::{
    DEFINITION_ENTRY, HEAD_BYTES, JAVA_ENTRY, MAGIC, MANIFEST_ENTRY, Tally, VERSION, executable_platform,
};

/// What may lie between two entries' contents. The tar reader keeps long names in memory, however long.
const HEADER_ALLOWANCE: u64 = 64 << 10;

const MAX_NAME_BYTES: usize = 255;

/// Reads a package to its end, checking everything that [`unpack`] would, and returns its manifest.
pub fn inspect(package: impl Read) -> Result<Manifest, PackageError> {
    walk(package, None)
}

/// Unpacks a package into an empty folder, which the caller discards if this fails.
pub fn unpack(package: impl Read, folder: &Path) -> Result<Manifest, PackageError> {
    walk(package, Some(folder))
}

fn damaged(error: io::Error) -> PackageError {
    Damaged(error.to_string())
}

fn walk(mut package: impl Read, destination: Option<&Path>) -> Result<Manifest, PackageError> {
    check_version(&mut package)?;
    let allowance = Cell::new(HEADER_ALLOWANCE);
    let decoder = zstd::Decoder::new(package).map_err(damaged)?;
    let mut archive = Archive::new(LimitedReader { inner: decoder, allowance: &allowance });
    let (mut tally, mut paths) = (Tally::default(), Paths::default());
    let mut manifest: Option<Manifest> = None;
    for entry in archive.entries().map_err(damaged)? {
        let mut entry = entry.map_err(damaged)?;
        let named = entry.path().map_err(damaged)?.into_owned();
        tally.add(&named, entry.size())?;
        let kind = entry.header().entry_type();
        let path = paths.admit(&named, kind)?;
        allowance.set(entry.size() + HEADER_ALLOWANCE);
        let target = destination.map(|folder| folder.join(&path));
        match &manifest {
            None => manifest = Some(read_manifest(&path, &mut entry)?),
            Some(_) if kind.is_dir() => target.as_deref().map_or(Ok(()), create_folder)?,
            Some(manifest) => {
                let mut executable = entry.header().mode().is_ok_and(|mode| mode & 0o111 != 0);
                let mut head = Vec::new();
                (&mut entry).take(HEAD_BYTES).read_to_end(&mut head).map_err(damaged)?;
                if let Some(program) = manifest.program.as_ref().filter(|p| Path::new(&p.file) == path) {
                    check_program(program, &head)?;
                    executable = true;
                }
                if let Some(target) = &target {
                    extract(head.chain(&mut entry), target, executable)?;
                }
            }
        }
        io::copy(&mut entry, &mut io::sink()).map_err(damaged)?;
        allowance.set(HEADER_ALLOWANCE);
    }
    // The checksum comes after the end of the tar.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(damaged)?;
    let manifest = manifest.ok_or_else(|| Damaged("it has no manifest".to_owned()))?;
    match &manifest.program {
        Some(program) if !paths.files.contains(Path::new(&program.file)) => {
            Err(Damaged(format!("its program {:?} is not in it", program.file)))
        }
        None if ![DEFINITION_ENTRY, JAVA_ENTRY]
            .iter()
            .any(|entry| paths.files.contains(Path::new(entry))) =>
        {
            Err(Damaged("it has neither a program nor a YAML topology".to_owned()))
        }
        _ => Ok(manifest),
    }
}

fn check_version(package: &mut impl Read) -> Result<(), PackageError> {
    let (mut magic, mut version) = ([0; MAGIC.len()], [0; 4]);
    package.read_exact(&mut magic).and_then(|()| package.read_exact(&mut version)).map_err(damaged)?;
    match u32::from_le_bytes(version) {
        _ if magic != *MAGIC => {
            Err(Refused("this is not a Gale package; make one with `gale package`".into()))
        }
        found if found > VERSION => {
            Err(Refused(FormatError::TooNew { kind: "gale-package", found, newest: VERSION }.to_string()))
        }
        _ => Ok(()),
    }
}

fn read_manifest(path: &Path, entry: &mut impl Read) -> Result<Manifest, PackageError> {
    if path != Path::new(MANIFEST_ENTRY) {
        return Err(Damaged("its first entry is not the manifest".to_owned()));
    }
    let mut bytes = Vec::new();
    entry.read_to_end(&mut bytes).map_err(damaged)?;
    Manifest::decode(&bytes).map_err(|error| match error {
        FormatError::TooNew { .. } => Refused(error.to_string()),
        _ => Damaged(error.to_string()),
    })
}

fn check_program(program: &Program, head: &[u8]) -> Result<(), PackageError> {
    let Program { file, platform: stated, arguments } = program;
    match executable_platform(head) {
        Err(kind) => {
            Err(Refused(format!("the package's program {file:?} is {kind}, not a Linux executable")))
        }
        Ok(actual) if actual != *stated => {
            Err(Refused(format!("the package says that it is for {stated}, but its program is for {actual}")))
        }
        Ok(_) if arguments.iter().any(|argument| argument.contains('\0')) => {
            Err(Refused("an argument of the package's program holds a zero byte".to_owned()))
        }
        Ok(_) => Ok(()),
    }
}

fn create_folder(path: &Path) -> Result<(), PackageError> {
    fs::create_dir_all(path).map_err(|error| Local(format!("cannot create {}", path.display()), error))
}

fn extract(mut contents: impl Read, target: &Path, executable: bool) -> Result<(), PackageError> {
    let failed = |error| Local(format!("cannot write {}", target.display()), error);
    target.parent().map_or(Ok(()), create_folder)?;
    let mode = if executable { 0o755 } else { 0o644 };
    let mut file = OpenOptions::new().write(true).create_new(true).mode(mode).open(target).map_err(failed)?;
    // Not `io::copy`, whose error would not tell a damaged package from a full disk.
    let mut buffer = vec![0; 128 << 10];
    loop {
        match contents.read(&mut buffer).map_err(damaged)? {
            0 => return Ok(()),
            length => file.write_all(&buffer[..length]).map_err(failed)?,
        }
    }
}

/// The paths that a package has used so far.
#[derive(Default)]
struct Paths {
    files: HashSet<PathBuf>,
    folders: HashSet<PathBuf>,
}

impl Paths {
    /// The entry's path without `.` parts, if it is a file or folder that stays inside and clashes with none.
    fn admit(&mut self, named: &Path, kind: EntryType) -> Result<PathBuf, PackageError> {
        let refuse = |fault: &str| Err(Refused(format!("the package's entry {named:?} {fault}")));
        if !named.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return refuse("would unpack outside the package's folder");
        }
        if !kind.is_file() && !kind.is_dir() {
            return refuse("is a link or a special file, which could lead outside the package's folder");
        }
        if named.iter().any(|name| name.len() > MAX_NAME_BYTES || name.as_encoded_bytes().contains(&0)) {
            return refuse("has a name that no file can have");
        }
        let path: PathBuf = named.components().filter(|part| *part != Component::CurDir).collect();
        if path.ancestors().any(|ancestor| self.files.contains(ancestor))
            || (kind.is_file() && self.folders.contains(&path))
        {
            return refuse("clashes with an earlier one");
        }
        self.folders.extend(path.ancestors().skip(usize::from(kind.is_file())).map(Path::to_owned));
        if self.folders.len() > super::MAX_ENTRIES {
            return refuse("is in one folder too many");
        }
        if kind.is_file() {
            self.files.insert(path.clone());
        }
        Ok(path)
    }
}

/// A reader that fails once it has given what it was allowed.
struct LimitedReader<'a, R> {
    inner: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for LimitedReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        let left = self.allowance.get().checked_sub(length as u64);
        self.allowance.set(left.ok_or_else(|| io::Error::other("it holds data that belongs to no file"))?);
        Ok(length)
    }
}
