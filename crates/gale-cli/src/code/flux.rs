//! Flux's flags.

use std::path::PathBuf;

use clap::Args;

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
    pub filter: Option<PathBuf>,
    /// Fill in a YAML file's ${ENV-NAME} from the environment
    #[arg(short, long)]
    pub env_filter: bool,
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
}
