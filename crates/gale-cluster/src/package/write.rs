//! Making a package.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use gale_model::format::Versioned;
use gale_model::manifest::Manifest;
use tar::{Builder, EntryType, Header};

use super::{DEFINITION_ENTRY, MAGIC, MANIFEST_ENTRY, PackageError, Tally, VERSION};

/// A submit waits for the compression, and tighter levels save less time in the upload than they cost.
const COMPRESSION_LEVEL: i32 = 1;

/// The path in a package of the executable that is at `path` now.
pub fn program_entry(path: &Path) -> String {
    format!("bin/{}", path.file_name().unwrap_or_default().to_string_lossy())
}

/// Writes a package of the manifest, its `code`, and a folder that becomes `resources/`. The code is the
/// manifest's program, or else a definition. Links are followed. The same files always give the same bytes.
pub fn write(
    output: impl Write,
    manifest: &Manifest,
    code: Option<&Path>,
    resources: Option<&Path>,
) -> Result<(), PackageError> {
    let code_entry = manifest.program.as_ref().map_or(DEFINITION_ENTRY, |program| &program.file);
    let entries = [code.map(|code| (code, code_entry)), resources.map(|folder| (folder, "resources"))];
    write_entries(output, manifest, entries.into_iter().flatten())
}

/// As [`write`], with any files and folders, each given with its path in the package.
pub fn write_entries<'a>(
    mut output: impl Write,
    manifest: &Manifest,
    entries: impl IntoIterator<Item = (&'a Path, &'a str)>,
) -> Result<(), PackageError> {
    let failed = |error| PackageError::Local("cannot write the package".to_owned(), error);
    output.write_all(&[&MAGIC[..], &VERSION.to_le_bytes()].concat()).map_err(failed)?;
    let mut encoder = zstd::Encoder::new(output, COMPRESSION_LEVEL).map_err(failed)?;
    encoder.include_checksum(true).map_err(failed)?;
    let mut packer = Packer { tar: Builder::new(encoder), tally: Tally::default() };

    let encoded = manifest.encode();
    let size = encoded.len() as u64;
    packer.append(Path::new(MANIFEST_ENTRY), EntryType::Regular, 0o644, size, &encoded[..])?;
    entries.into_iter().try_for_each(|(source, entry)| packer.add(source, Path::new(entry)))?;
    let mut output = packer.tar.into_inner().and_then(zstd::Encoder::finish).map_err(failed)?;
    output.flush().map_err(failed)
}

struct Packer<W: Write> {
    tar: Builder<W>,
    tally: Tally,
}

impl<W: Write> Packer<W> {
    fn add(&mut self, source: &Path, entry: &Path) -> Result<(), PackageError> {
        let failed = |error| PackageError::Local(format!("cannot pack {}", source.display()), error);
        let metadata = fs::metadata(source).map_err(failed)?;
        if metadata.is_file() {
            let mode = if metadata.permissions().mode() & 0o111 == 0 { 0o644 } else { 0o755 };
            // The header states the size first, so a file that changes meanwhile is held to it.
            let contents = File::open(source).map_err(failed)?.chain(Shrunk).take(metadata.len());
            return self.append(entry, EntryType::Regular, mode, metadata.len(), contents);
        }
        if !metadata.is_dir() {
            return Err(failed(io::Error::other("it is neither a file nor a folder")));
        }
        self.append(entry, EntryType::Directory, 0o755, 0, io::empty())?;
        let names = fs::read_dir(source).map_err(failed)?.map(|child| Ok(child?.file_name()));
        let mut names = names.collect::<io::Result<Vec<_>>>().map_err(failed)?;
        names.sort();
        names.iter().try_for_each(|name| self.add(&source.join(name), &entry.join(name)))
    }

    fn append(
        &mut self,
        entry: &Path,
        kind: EntryType,
        mode: u32,
        size: u64,
        contents: impl Read,
    ) -> Result<(), PackageError> {
        self.tally.add(entry, size)?;
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(size);
        let appended = self.tar.append_data(&mut header, entry, contents);
        appended.map_err(|error| PackageError::Local(format!("cannot pack {}", entry.display()), error))
    }
}

/// What follows the end of a file that should have had more bytes.
struct Shrunk;

impl Read for Shrunk {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::other("it shrank while it was being read"))
    }
}
