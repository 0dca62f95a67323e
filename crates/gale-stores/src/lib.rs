//! The state store that `gale.state.store` names, and the stores for Trident's map state.

#[cfg(any(feature = "hbase", feature = "redis", feature = "sql"))]
mod blocking;
mod directory;
mod folders;
#[cfg(feature = "hbase")]
mod hbase;
#[cfg(feature = "hdfs")]
mod hdfs;
#[cfg(feature = "redis")]
mod redis;
#[cfg(feature = "s3")]
mod s3;
#[cfg(feature = "sql")]
mod sql;

use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};
pub use gale_engine::state::StateStore;
use gale_model::config::{Config, ConfigError};
use gale_model::settings::{STATE_STORE, STORE_IN_USE, STORE_IS_NEW};
use serde::Deserialize;

pub use self::directory::Directory;
#[cfg(feature = "hbase")]
pub use self::hbase::HBaseMap;
#[cfg(feature = "redis")]
pub use self::redis::RedisMap;
#[cfg(feature = "sql")]
pub use self::sql::SqlMap;
use gale_clients::remote::{self, RemoteOptions};
use gale_kit::Secret;

/// Where a local run keeps its state unless it says otherwise. A cluster has no default.
pub const LOCAL_DIRECTORY: &str = "storm-local/gale/state";

const FORMS: &str = "a directory, or start with redis://, redis+cluster://, redis+sentinel://, \
                     postgres://, mysql://, s3:// or hdfs://";

enum Kind<'a> {
    Directory(&'a str),
    Redis,
    Sql,
    Remote,
}

impl<'a> Kind<'a> {
    fn of(place: &'a str) -> Result<Self> {
        remote::check_slashes(place).context(STATE_STORE)?;
        let Some((scheme, rest)) = place.split_once("://") else { return Ok(Self::Directory(place)) };
        Ok(match scheme {
            "file" => Self::Directory(rest),
            "redis" | "redis+cluster" | "redis+sentinel" => Self::Redis,
            "rediss" | "rediss+cluster" | "rediss+sentinel" => Self::Redis,
            "postgres" | "postgresql" | "mysql" | "mariadb" => Self::Sql,
            _ if remote::is_url(place) => Self::Remote,
            _ => bail!("{STATE_STORE} must be {FORMS}"),
        })
    }
}

/// Checks the form of the setting, and neither reads a secret nor connects.
pub fn check_settings(config: &Config) -> Result<(), ConfigError> {
    config.text(STORE_IN_USE).and(config.flag(STORE_IS_NEW))?;
    let is_known = |place: &Secret| place.as_literal().is_none_or(|place| Kind::of(place).is_ok());
    config
        .read(STATE_STORE, || FORMS.to_owned(), |value| Secret::deserialize(value).ok().filter(is_known))
        .map(drop)
}

/// Opens the store that a topology's settings name. A relative directory is taken from `submit_dir`.
pub fn open(config: &Config, submit_dir: &Path) -> Result<Box<dyn StateStore>> {
    let place =
        config.get::<Secret>(STATE_STORE)?.map(|secret| secret.reveal()).transpose().context(STATE_STORE)?;
    let place = place.as_deref().unwrap_or(LOCAL_DIRECTORY);
    match Kind::of(place)? {
        Kind::Directory(path) => open_directory(config, &submit_dir.join(path)),
        Kind::Redis => cfg_select! {
            feature = "redis" => redis::open(place).context(STATE_STORE),
            _ => bail!("{STATE_STORE} names Redis, so build this program with gale's feature `redis`"),
        },
        Kind::Sql => cfg_select! {
            feature = "sql" => sql::open(place).context(STATE_STORE),
            _ => bail!("{STATE_STORE} names a database, so build this program with gale's feature `sql`"),
        },
        Kind::Remote => open_remote(place).context(STATE_STORE),
    }
}

fn open_directory(config: &Config, path: &Path) -> Result<Box<dyn StateStore>> {
    let mut store = Directory::new(path);
    let is_in_use = config.text(STORE_IN_USE)?.is_some_and(|used| path == Path::new(&used));
    ensure!(
        !is_in_use || config.flag(STORE_IS_NEW)? == Some(true) || !store.scopes()?.is_empty(),
        "what the cluster has stored is missing from this host's {STATE_STORE}, {}; mount the share, or submit with \
         -c {STORE_IS_NEW}=true",
        path.display()
    );
    Ok(Box::new(store))
}

fn open_remote(url: &str) -> Result<Box<dyn StateStore>> {
    match RemoteOptions::split_from(url)? {
        #[cfg(feature = "s3")]
        (root, options) if root.is_s3() => s3::open(root, &options),
        #[cfg(feature = "hdfs")]
        (root, options) if !root.is_s3() => hdfs::open(root, &options),
        (root, _) => {
            bail!("build this program with gale's feature `{}`", if root.is_s3() { "s3" } else { "hdfs" })
        }
    }
}
