//! Asking an executable for its topology.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use gale_cluster::home::read_document;
use gale_cluster::package::{executable_platform, program_entry, this_platform};
use gale_model::launch::LAUNCH_VARIABLE;
use gale_model::manifest::{DESCRIBE_VARIABLE, Description, Manifest, Program};

use super::contents::head;

const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(60);

/// The manifest of a package of `packed`, with the topology that `native` describes.
pub async fn manifest(
    native: &Path,
    packed: &Path,
    arguments: &[String],
    scratch: &Path,
) -> Result<Manifest> {
    let target = platform(native)?;
    ensure!(
        target == this_platform(),
        "{} is for {target}, so it cannot run here to describe its topology; give a build for {}, and this \
         one with --program",
        native.display(),
        this_platform()
    );
    let program =
        Program { file: program_entry(packed), arguments: arguments.to_vec(), platform: platform(packed)? };
    Ok(Manifest { topology: describe(native, arguments, scratch).await?, program: Some(program) })
}

async fn describe(path: &Path, arguments: &[String], scratch: &Path) -> Result<Description> {
    let (name, answer) = (path.display(), scratch.join("description"));
    // Absolute, since a bare name would be looked for on the PATH.
    let mut command = tokio::process::Command::new(std::path::absolute(path)?);
    command.args(arguments).env(DESCRIBE_VARIABLE, &answer).env_remove(LAUNCH_VARIABLE);
    let exit = command.stdin(Stdio::null()).stdout(std::io::stderr()).kill_on_drop(true).status();
    let status = tokio::time::timeout(DESCRIBE_TIMEOUT, exit)
        .await
        .map_err(|_| anyhow!("{name} did not reach `gale::run` in {DESCRIBE_TIMEOUT:?}"))?
        .with_context(|| format!("cannot run {name}"))?;
    ensure!(status.success(), "{name} failed ({status}) instead of describing its topology");
    read_document(&answer)?.with_context(|| format!("{name} is not a topology: it never called `gale::run`"))
}

fn platform(path: &Path) -> Result<String> {
    executable_platform(&head(path)?).map_err(|kind| {
        anyhow!("{} is {kind}, not a Linux executable, a YAML topology or a Gale package", path.display())
    })
}
