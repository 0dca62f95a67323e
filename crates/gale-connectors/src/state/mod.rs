//! The state store that `gale.state.store` names.

mod directory;

use anyhow::{Context as _, Result, bail};
pub use gale_engine::state::StateStore;
use gale_model::config::Config;
use gale_model::settings::STATE_STORE;

pub use directory::Directory;

use crate::Secret;

/// Where a local run keeps its state unless it says otherwise. A cluster has no default.
const LOCAL_DIRECTORY: &str = "storm-local/gale/state";

/// Opens the store that a topology's settings name.
pub fn open(config: &Config) -> Result<Box<dyn StateStore>> {
    let place =
        config.get::<Secret>(STATE_STORE)?.map(|secret| secret.reveal()).transpose().context(STATE_STORE)?;
    let place = place.as_deref().unwrap_or(LOCAL_DIRECTORY);
    match place.split_once("://") {
        None => Ok(Box::new(Directory::new(place))),
        Some(("file", path)) => Ok(Box::new(Directory::new(path))),
        Some((scheme, _)) => bail!("{STATE_STORE}: this program has no store for `{scheme}` URLs"),
    }
}
