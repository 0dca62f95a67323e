//! `gale package`.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use gale_cluster::package;

use super::contents::{Contents, head};
use super::outline;
use crate::settings::Settings;
use crate::show;

#[derive(Args)]
pub struct Package {
    #[command(flatten)]
    contents: Contents,
    /// Where to write it [default: <topology name>.gale]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Package {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let (code, flux) = (self.contents.read(&settings.overrides).await?, &self.contents.flux);
        ensure!(!code.is_package, "{} is a package already", code.file.display());
        if flux.dry_run {
            return outline::show(&code, flux);
        }
        let output = self.output.unwrap_or_else(|| format!("{}.gale", code.manifest.topology.name).into());
        let cannot_write = || format!("cannot write {}", output.display());
        if output.exists() && !package::is_package(&head(&output)?) {
            bail!("{} exists and is not a package; choose another --output", output.display());
        }
        let folder = std::path::absolute(&output)?.with_file_name("");
        // What a filter fills in is often a password.
        let mode = if flux.fills_in() { 0o600 } else { 0o666 };
        let mut draft = tempfile::Builder::new();
        let draft =
            draft.permissions(Permissions::from_mode(mode)).tempfile_in(folder).with_context(cannot_write)?;
        let bytes = code.pack(draft.as_file())?;
        draft.persist(&output).with_context(cannot_write)?;
        show::say(format!("Wrote {} ({}).", output.display(), show::megabytes(bytes)));
        Ok(())
    }
}
