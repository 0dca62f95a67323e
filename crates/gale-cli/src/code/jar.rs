//! The scripts and YAML files in a jar.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufReader, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use gale_cluster::package::{MAX_ENTRIES, MAX_UNPACKED_BYTES};

use super::contents::{RESOURCES, has_extension};

pub const FLUX_CLASS: &str = "org.apache.storm.flux.Flux";
/// Outside `resources/`, only what Flux could read is of use.
const FLUX_EXTENSIONS: [&str; 4] = ["yaml", "yml", "flux", "properties"];

/// The YAML file among the arguments that follow a jar.
pub fn flux_file<'a>(jar: &Path, arguments: &'a [String]) -> Result<&'a str> {
    match arguments {
        [class, file] if class == FLUX_CLASS => Ok(file),
        [class, ..] if class == FLUX_CLASS => bail!("give exactly one YAML file after {FLUX_CLASS}"),
        _ => bail!("{} is a jar or zip file; run its class with `gale jar` or `gale local`", jar.display()),
    }
}

/// Whether a jar has Flux's own classes.
pub fn has_flux(jar: &Path) -> bool {
    let archive = File::open(jar).ok().and_then(|file| zip::ZipArchive::new(BufReader::new(file)).ok());
    archive
        .is_some_and(|archive| archive.index_for_name(&(FLUX_CLASS.replace('.', "/") + ".class")).is_some())
}

/// Unpacks the jar's `resources/`, YAML and properties into a new folder.
pub fn unpack_for_flux(jar: &Path, folder: &Path) -> Result<()> {
    fs::create_dir(folder)?;
    unpack(jar, folder, &FLUX_EXTENSIONS)
}

/// Makes `resources/` in a folder, with any files that the jar has there.
#[cfg(feature = "java")]
pub fn unpack_resources(jar: &Path, folder: &Path) -> Result<()> {
    fs::create_dir(folder.join(RESOURCES))?;
    unpack(jar, folder, &[])
}

fn unpack(jar: &Path, folder: &Path, other_extensions: &[&str]) -> Result<()> {
    let mut archive = zip::ZipArchive::new(BufReader::new(File::open(jar)?))?;
    let (mut files, mut bytes) = (0, 0_u64);
    for index in 0..archive.len() {
        let entry = archive.by_index(index)?;
        let path = entry.enclosed_name().context("one of its entries would unpack outside its folder")?;
        let is_wanted = path.starts_with(RESOURCES) || has_extension(&path, other_extensions);
        if !is_wanted || !entry.is_file() {
            continue;
        }
        let size = entry.size();
        (files, bytes) = (files + 1, bytes.saturating_add(size));
        ensure!(
            files <= MAX_ENTRIES && bytes <= MAX_UNPACKED_BYTES,
            "it holds more than {MAX_ENTRIES} files or {MAX_UNPACKED_BYTES} bytes, which is the limit"
        );
        let target = folder.join(&path);
        let extract = || {
            fs::create_dir_all(target.with_file_name(""))?;
            // Jars seldom record which files are scripts.
            let mut file = OpenOptions::new().write(true).create_new(true).mode(0o755).open(&target)?;
            // One byte more, so that the end is reached and the checksum is compared.
            ensure!(io::copy(&mut entry.take(size + 1), &mut file)? == size, "it is not of its stated size");
            Ok(())
        };
        extract().with_context(|| format!("cannot unpack {}", path.display()))?;
    }
    Ok(())
}
