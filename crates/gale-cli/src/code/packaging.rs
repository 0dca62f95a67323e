//! Turning a topology's executable into a package.

use std::fs::{File, Permissions};
use std::io::{BufWriter, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use gale_cluster::home::read_document;
use gale_cluster::package::{self, HEAD_BYTES, executable_platform, this_platform};
use gale_model::config::Config;
use gale_model::launch::LAUNCH_VARIABLE;
use gale_model::manifest::{DESCRIBE_VARIABLE, Description, Manifest, Program};
use gale_model::validate;

use crate::settings::Settings;
use crate::show;

const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(60);
const DEFAULT_RESOURCES: &str = "resources";

// What goes into a package.
#[derive(Args)]
pub struct Contents {
    /// A program that calls `gale::run`; for submit, also a package
    #[arg(value_name = "EXECUTABLE")]
    pub path: PathBuf,
    /// The program's arguments, here and in every worker. Put `--` before them
    arguments: Vec<String>,
    /// The folder that workers find as resources/ [default: ./resources, if there is one]
    #[arg(long, value_name = "DIR")]
    resources: Option<PathBuf>,
    /// Pack this build for another platform, and run EXECUTABLE only to learn the graph
    #[arg(long, value_name = "FILE")]
    program: Option<PathBuf>,
}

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
        ensure!(!self.contents.is_package()?, "{} is a package already", self.contents.path.display());
        let manifest = self.contents.manifest(&settings.overrides).await?;
        let output = self.output.unwrap_or_else(|| format!("{}.gale", manifest.topology.name).into());
        let cannot_write = || format!("cannot write {}", output.display());
        if output.exists() && !package::is_package(&head(&output)?) {
            bail!("{} exists and is not a package; choose another --output", output.display());
        }
        let folder = std::path::absolute(&output)?.with_file_name("");
        let mut draft = tempfile::Builder::new();
        let draft = draft
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)
            .with_context(cannot_write)?;
        let bytes = self.contents.write(&manifest, draft.as_file())?;
        draft.persist(&output).with_context(cannot_write)?;
        show::say(format!("Wrote {} ({}).", output.display(), show::megabytes(bytes)));
        Ok(())
    }
}

impl Contents {
    /// Whether the path is a finished package, to which nothing can be added.
    pub fn is_package(&self) -> Result<bool> {
        let is_package = package::is_package(&head(&self.path)?);
        let adds = !self.arguments.is_empty() || self.resources.is_some() || self.program.is_some();
        ensure!(
            !(is_package && adds),
            "a package's arguments and files are fixed; give them to `gale package`"
        );
        Ok(is_package)
    }

    /// Asks the executable for its topology, lays `overrides` over its settings, and checks the result.
    pub async fn manifest(&self, overrides: &Config) -> Result<Manifest> {
        let native = platform(&self.path)?;
        ensure!(
            native == this_platform(),
            "{} is for {native}, so it cannot run here to describe its topology; give a build for {}, and this \
             one with --program",
            self.path.display(),
            this_platform()
        );
        let program = Program {
            file: package::program_entry(self.program()),
            arguments: self.arguments.clone(),
            platform: platform(self.program())?,
        };
        let mut topology = self.describe().await?;
        topology.config = topology.config.merged(overrides);
        validate::check_name(&topology.name)?;
        validate::check(&topology.graph, &topology.config)?;
        Ok(Manifest { topology, program: Some(program) })
    }

    /// Writes the package, and returns its size.
    pub fn write(&self, manifest: &Manifest, file: &File) -> Result<u64> {
        let resources =
            self.resources.as_deref().or(Some(Path::new(DEFAULT_RESOURCES)).filter(|path| path.is_dir()));
        if let Some(resources) = resources.filter(|path| !path.is_dir()) {
            bail!("--resources {} is not a folder", resources.display());
        }
        package::write(BufWriter::new(file), manifest, Some(self.program()), resources)?;
        let bytes = file.metadata()?.len();
        package::check_size(bytes)?;
        Ok(bytes)
    }

    fn program(&self) -> &Path {
        self.program.as_deref().unwrap_or(&self.path)
    }

    async fn describe(&self) -> Result<Description> {
        let (name, folder) =
            (self.path.display(), tempfile::tempdir().context("cannot make a temporary folder")?);
        let answer = folder.path().join("description");
        // Absolute, since a bare name would be looked for on the PATH.
        let mut command = tokio::process::Command::new(std::path::absolute(&self.path)?);
        command.args(&self.arguments).env(DESCRIBE_VARIABLE, &answer).env_remove(LAUNCH_VARIABLE);
        let exit = command.stdin(Stdio::null()).stdout(std::io::stderr()).kill_on_drop(true).status();
        let status = tokio::time::timeout(DESCRIBE_TIMEOUT, exit)
            .await
            .map_err(|_| anyhow!("{name} did not reach `gale::run` in {DESCRIBE_TIMEOUT:?}"))?
            .with_context(|| format!("cannot run {name}"))?;
        ensure!(status.success(), "{name} failed ({status}) instead of describing its topology");
        read_document(&answer)?
            .with_context(|| format!("{name} is not a topology: it never called `gale::run`"))
    }
}

fn head(path: &Path) -> Result<Vec<u8>> {
    let mut head = Vec::new();
    let read = File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head));
    read.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(head)
}

fn platform(path: &Path) -> Result<String> {
    executable_platform(&head(path)?)
        .map_err(|kind| anyhow!("{} is {kind}, not a Linux executable or a Gale package", path.display()))
}
