//! What `submit`, `package` and `local` are given: an executable, a YAML file, a jar, or a package.

use std::fs::{self, File, Permissions};
use std::io::{BufReader, BufWriter, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use gale_cluster::package::{self, DEFINITION_ENTRY, HEAD_BYTES};
use gale_model::config::Config;
use gale_model::manifest::{Description, Manifest};
use gale_model::validate;
use tempfile::TempDir;

use super::flux::FluxFlags;
use super::{executable, jar, yaml};

pub const RESOURCES: &str = "resources";

// Not a doc comment, which clap would make the verbs' description.
#[derive(Args)]
pub struct Contents {
    /// A jar, a Flux YAML file, a program that calls `gale::run`, or a package
    #[arg(value_name = "FILE")]
    pub path: PathBuf,
    /// A jar's class and its arguments; or a program's arguments, here and in every worker, with `--` before them
    arguments: Vec<String>,
    /// The folder that workers find as resources/ [default: that beside a YAML file, or else ./resources]
    #[arg(long, value_name = "DIR")]
    resources: Option<PathBuf>,
    /// Pack this build for another platform, and run FILE only to learn the graph
    #[arg(long, value_name = "BUILD")]
    pub program: Option<PathBuf>,
    #[command(flatten)]
    pub flux: FluxFlags,
}

/// A topology that has been read.
pub struct Code {
    pub manifest: Manifest,
    /// The package, or else the executable or the definition that goes into one.
    pub file: PathBuf,
    pub is_package: bool,
    pub resources: Option<PathBuf>,
    /// The folder in which `resources/` is looked for by default.
    pub home: PathBuf,
    pub scratch: TempDir,
}

impl Contents {
    /// Whether the path is a finished package, to which nothing can be added.
    pub fn is_package(&self) -> Result<bool> {
        let is_package = package::is_package(&head(&self.path)?);
        let adds = !self.arguments.is_empty() || self.resources.is_some() || self.program.is_some();
        ensure!(
            !(is_package && (adds || self.flux.fills_in())),
            "a package's arguments and files are fixed; give them to `gale package`"
        );
        Ok(is_package)
    }

    /// Learns the topology, lays `overrides` over its settings, and checks the result.
    pub async fn read(&self, overrides: &Config) -> Result<Code> {
        let mut code = self.learn().await?;
        check_topology(&mut code.manifest.topology, overrides)?;
        #[cfg(feature = "flux")]
        yaml::check_multilang(&code.manifest.topology)?;
        Ok(code)
    }

    /// The class and arguments of a jar's `main` that is to run. Flux's runs only for a file that Gale cannot read itself.
    pub async fn java_command(&self) -> Result<Option<Vec<String>>> {
        let is_jar = package::is_jar(&head(&self.path)?);
        let Some((class, arguments)) = self.arguments.split_first().filter(|_| is_jar) else {
            return Ok(None);
        };
        if class != jar::FLUX_CLASS {
            ensure!(
                !self.flux.dry_run,
                "a jar's `main` may do anything, so it has no dry run; try `gale local`"
            );
            return Ok(Some(self.arguments.clone()));
        }
        let has_flux = [&self.path].into_iter().chain(&self.flux.jars).any(|jar| jar::has_flux(jar));
        let needs_java = has_flux && self.learn().await.is_err();
        Ok(needs_java.then(|| [&self.arguments[..1], &self.flux.for_java(), arguments].concat()))
    }

    async fn learn(&self) -> Result<Code> {
        let (head, name) = (head(&self.path)?, self.path.display());
        let scratch = private_folder()?;
        if self.is_package()? {
            let manifest = package::inspect(BufReader::new(File::open(&self.path)?))?;
            let (file, home) = (self.path.clone(), PathBuf::new());
            return Ok(Code { manifest, file, is_package: true, resources: None, home, scratch });
        }
        if package::is_jar(&head) {
            let file = jar::flux_file(&self.path, &self.arguments)?;
            let class_path = scratch.path().join("jar");
            jar::unpack_for_flux(&self.path, &class_path).with_context(|| format!("cannot read {name}"))?;
            return self.read_yaml(file.as_ref(), Some(class_path), scratch);
        }
        ensure!(
            !has_extension(&self.path, &["py", "rb", "js"]),
            "{name} is a script; give a YAML topology that names it, such as `gale new NAME --lang python` makes"
        );
        if is_yaml(&self.path, &head) {
            ensure!(self.arguments.is_empty(), "a YAML topology takes no arguments; use --filter or -c");
            return self.read_yaml(&self.path, None, scratch);
        }
        ensure!(
            !self.flux.fills_in() && !self.flux.resource,
            "--filter, --env-filter and --resource are for YAML files; put `--` before a program's arguments"
        );
        let file = self.program.as_ref().unwrap_or(&self.path).clone();
        let manifest = executable::manifest(&self.path, &file, &self.arguments, scratch.path()).await?;
        self.code(manifest, file, ".".into(), scratch)
    }

    fn read_yaml(&self, file: &Path, class_path: Option<PathBuf>, scratch: TempDir) -> Result<Code> {
        ensure!(self.program.is_none(), "a YAML topology has no --program, and runs on any platform");
        let definition = scratch.path().join(DEFINITION_ENTRY);
        let topology = yaml::compile(&self.flux, file, class_path.as_deref(), &definition)?;
        let in_jar = class_path.filter(|jar| self.flux.resource || jar.join(RESOURCES).is_dir());
        let home =
            in_jar.map_or_else(|| std::path::absolute(file).map(|file| file.with_file_name("")), Ok)?;
        let manifest = Manifest { topology, program: None };
        self.code(manifest, definition, home, scratch)
    }

    fn code(&self, manifest: Manifest, file: PathBuf, home: PathBuf, scratch: TempDir) -> Result<Code> {
        if let Some(resources) = self.resources.as_ref().filter(|path| !path.is_dir()) {
            bail!("--resources {} is not a folder", resources.display());
        }
        let resources = self.resources.clone().or(Some(home.join(RESOURCES)).filter(|path| path.is_dir()));
        Ok(Code { manifest, file, is_package: false, resources, home, scratch })
    }
}

impl Code {
    /// Writes the package, and returns its size.
    pub fn pack(&self, file: &File) -> Result<u64> {
        package::write(BufWriter::new(file), &self.manifest, Some(&self.file), self.resources.as_deref())?;
        let bytes = file.metadata()?.len();
        package::check_size(bytes)?;
        Ok(bytes)
    }
}

/// Lays `overrides` over a topology's settings, and checks the result.
pub fn check_topology(topology: &mut Description, overrides: &Config) -> Result<()> {
    topology.config = topology.config.merged(overrides);
    validate::check_name(&topology.name).and(validate::check_name(&topology.running_name()))?;
    // `-c` has had its warnings.
    let own = topology.config.iter().filter(|(key, _)| overrides.raw(key).is_none());
    let own = Config::from_iter(own.map(|(key, value)| (key, value.clone())));
    gale_model::keys::misspelt(&own).iter().for_each(crate::show::warn);
    validate::check(&topology.graph, &topology.config)?;
    Ok(gale_stores::check_settings(&topology.config)?)
}

/// A temporary folder that only this user can read, since definitions and settings may hold secrets.
pub fn private_folder() -> Result<TempDir> {
    let folder = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir();
    folder.context("cannot make a temporary folder")
}

/// By its name, or else because it starts as text that is no script.
fn is_yaml(path: &Path, head: &[u8]) -> bool {
    let is_text = !head.is_empty() && !head.contains(&0) && !head.starts_with(b"#!");
    is_text || has_extension(path, &["yaml", "yml", "flux"])
}

pub fn has_extension(path: &Path, known: &[&str]) -> bool {
    path.extension().is_some_and(|extension| known.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

/// The first bytes of a file, which tell its kind.
pub fn head(path: &Path) -> Result<Vec<u8>> {
    let read = || {
        // A pipe would lose these bytes before it is read in full.
        ensure!(fs::metadata(path)?.is_file(), "it is not a regular file");
        let mut head = Vec::new();
        File::open(path)?.take(HEAD_BYTES).read_to_end(&mut head)?;
        Ok(head)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}
