//! Flux's flags, and reading a YAML file as they say.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use gale::TopologyBuilder;
use gale::flux::{Definition, Loaded, Loader, Registry};
use gale_cluster::home::read_document;

use crate::show;

const MAVEN_FLAGS: [&str; 6] = [
    "artifacts",
    "artifactRepositories",
    "mavenLocalRepositoryDirectory",
    "proxyUrl",
    "proxyUsername",
    "proxyPassword",
];

#[derive(Args)]
pub struct FluxFlags {
    /// Check the topology and print its outline, and do no more
    #[arg(short, long)]
    pub dry_run: bool,
    /// Fill in a YAML file's ${key} from this .properties file
    #[arg(short, long, value_name = "FILE")]
    filter: Option<PathBuf>,
    /// Fill in a YAML file's ${ENV-NAME} from the environment
    #[arg(short, long)]
    env_filter: bool,
    /// After `X.jar org.apache.storm.flux.Flux`: the YAML and filter files are in the jar
    #[arg(short = 'R', long)]
    pub resource: bool,
    /// With --dry-run, print no outline
    #[arg(short = 'q', long)]
    pub no_detail: bool,
    /// How long a local run lasts, in milliseconds
    #[arg(short, long, hide = true)]
    pub sleep: Option<u64>,
    // Storm's scripts pass these, which mean nothing here.
    #[arg(short, long, hide = true)]
    no_splash: bool,
    #[arg(short, long, hide = true)]
    remote: bool,
    #[arg(short, long, hide = true)]
    zookeeper: Option<String>,
    #[arg(long = "jars", hide = true, aliases = MAVEN_FLAGS)]
    dependencies: Vec<String>,
}

impl FluxFlags {
    pub fn fills_in(&self) -> bool {
        self.filter.is_some() || self.env_filter
    }

    /// Reads `file`. The class path is an unpacked jar.
    pub fn load(&self, file: &Path, class_path: Option<&Path>) -> Result<Loaded> {
        let locate = |path: &Path| -> Result<PathBuf> {
            if !self.resource {
                return Ok(path.to_owned());
            }
            let jar = class_path.context("--resource reads from a jar; leave it out for a file")?;
            let inside =
                Some(jar.join(path.strip_prefix("/").unwrap_or(path))).filter(|inside| inside.is_file());
            inside.with_context(|| format!("the jar has no {}", path.display()))
        };
        let registry = Registry::new();
        let mut loader = Loader::new(&registry);
        if let Some(jar) = class_path {
            loader.class_path(jar);
        }
        if let Some(filter) = &self.filter {
            loader.filter(locate(filter)?)?;
        }
        if self.env_filter {
            let as_text = |(key, value): (std::ffi::OsString, std::ffi::OsString)| {
                key.into_string().ok().zip(value.into_string().ok())
            };
            loader.env_filter(std::env::vars_os().filter_map(as_text));
        }
        let loaded = loader.load(locate(file)?)?;
        loaded.warnings.iter().for_each(|warning| show::remark(format!("warning: {warning}")));
        Ok(loaded)
    }
}

/// The topology of a definition that was made for a package.
pub fn build(definition: &Path) -> Result<TopologyBuilder> {
    let definition: Definition = read_document(definition)?.context("the package has no YAML topology")?;
    Ok(Registry::new().build(&definition)?)
}
