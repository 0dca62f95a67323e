//! The `--config` and `-c` that every verb takes.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use gale_cluster::client::{self, Nimbus};
use gale_cluster::settings::{credentials_file, nimbus_seeds};
use gale_cluster::storm_yaml::{self, Owner, StormYaml};
use gale_model::config::Config;
use gale_model::keys;
use gale_rpc::credentials::Credentials;

use crate::show;

const RENEWAL_WARNING_DAYS: u64 = 30;

// Not a doc comment, which clap would make every verb's description.
#[derive(Args)]
pub struct SettingsArguments {
    /// Read this storm.yaml, instead of the one in ~/.storm or $STORM_CONF_DIR
    #[arg(long, value_name = "FILE", help_heading = "Settings")]
    config: Option<PathBuf>,
    /// Set a key, over the file's value. The value is JSON, or else text
    #[arg(short = 'c', value_name = "KEY=VALUE", help_heading = "Settings")]
    set: Vec<String>,
}

#[derive(Default)]
pub struct Settings {
    /// The file with `-c` laid over it.
    pub all: Config,
    /// Only `-c`. As in Storm, a client's file is not sent along with a topology.
    pub overrides: Config,
    /// Only the file, which is empty if there is none.
    pub file: StormYaml,
    pub path: Option<PathBuf>,
}

impl Settings {
    /// Later arguments beat earlier ones, and `path` beats `--config`.
    pub fn load(arguments: Vec<SettingsArguments>, path: Option<&Path>, owner: Owner) -> Result<Self> {
        let named = path.or_else(|| arguments.iter().rev().find_map(|given| given.config.as_deref()));
        let path = named.map(Path::to_owned).or_else(|| storm_yaml::find(owner));
        let file = path.as_deref().map(StormYaml::read).transpose()?.unwrap_or_default();
        let overrides =
            storm_yaml::overrides(&Vec::from_iter(arguments.into_iter().flat_map(|given| given.set)))?;
        Ok(Self { all: file.config.merged(&overrides), overrides, file, path })
    }

    /// A user's commands keep to `-c`, since a key of their own in the file would be warned of every time.
    pub fn warn_of_misspelt_keys(&self, owner: Owner) {
        let config = if owner == Owner::Cluster { &self.all } else { &self.overrides };
        keys::misspelt(config).iter().for_each(show::warn);
    }

    /// A connection to the leading nimbus.
    pub async fn leader(&self) -> Result<Nimbus> {
        let credentials = credentials_file(&self.all)?;
        if let Some(file) = &credentials {
            let days = Credentials::read(file)?.seconds_left() / 86_400;
            if days < RENEWAL_WARNING_DAYS {
                show::remark(format!("The credentials expire in {days} days; renew them with `gale init`."));
            }
        }
        client::find_leader(&nimbus_seeds(&self.all)?, credentials.as_deref()).await
    }
}

/// What a topology's code is shown of this host's settings. Gale's own keys may hold the cluster's secrets, and would
/// lead a trial into the cluster's state store.
pub fn topology_defaults(config: &Config) -> Config {
    let shown = config.iter().filter(|(key, _)| !key.starts_with("gale.") && *key != "topology.name");
    shown.map(|(key, value)| (key, value.clone())).collect()
}
