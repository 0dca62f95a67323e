//! The flags of Flux and of `storm jar`.

use std::path::PathBuf;

use clap::Args;

const MAVEN_FLAGS: [&str; 5] =
    ["artifactRepositories", "mavenLocalRepositoryDirectory", "proxyUrl", "proxyUsername", "proxyPassword"];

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
    /// Jars that a jar's classes need, with commas between them
    #[arg(long, value_name = "JARS", value_delimiter = ',')]
    pub jars: Vec<PathBuf>,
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
    #[arg(long = "maven", hide = true, aliases = MAVEN_FLAGS)]
    maven: Vec<String>,
    #[arg(long, hide = true)]
    pub artifacts: Vec<String>,
}

impl FluxFlags {
    /// These flags, for Flux's own `main`.
    pub fn for_java(&self) -> Vec<String> {
        let switches = [
            (true, "--no-splash"),
            (self.dry_run, "--dry-run"),
            (self.env_filter, "--env-filter"),
            (self.resource, "--resource"),
            (self.no_detail, "--no-detail"),
        ];
        let switches = switches.into_iter().filter(|(is_on, _)| *is_on).map(|(_, name)| name.to_owned());
        switches
            .chain(self.filter.iter().flat_map(|file| ["--filter".to_owned(), file.display().to_string()]))
            .collect()
    }

    pub fn fills_in(&self) -> bool {
        self.filter.is_some() || self.env_filter
    }
}
