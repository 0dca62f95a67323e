//! Finds and opens the state store for a command.

use anyhow::Result;
use gale_cluster::settings::{dev_state_store, nimbus_port};
use gale_model::config::Config;
use gale_model::keys;
use gale_model::settings::STATE_STORE;
use gale_stores::{LOCAL_DIRECTORY, StateStore};
use serde_json::Value;

use crate::settings::Settings;

/// Gives `work` the store and its name. A store blocks on a runtime of its own, which it cannot do on the thread of the
/// command's.
pub fn with_store(
    settings: &Settings,
    work: impl FnOnce(Box<dyn StateStore>, String) -> Result<()> + Send,
) -> Result<()> {
    let config = with_default(&settings.all)?;
    let run = || work(gale_stores::open(&config, &std::env::current_dir()?)?, shown(&config));
    let ended = std::thread::scope(|scope| scope.spawn(run).join());
    ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Unless a store is named, it is that of the `gale dev` that has run in storm.local.dir, or else a local run's.
fn with_default(config: &Config) -> Result<Config> {
    let (mut config, dev_store) = (config.clone(), dev_state_store(config)?);
    let dev_home = dev_store.with_file_name(format!("dev-nimbus-{}", nimbus_port(&config)?));
    if config.raw(STATE_STORE).is_none() && dev_home.exists() {
        config.set(STATE_STORE, dev_store.to_string_lossy());
    }
    Ok(config)
}

/// The store's setting, without its login or options.
fn shown(config: &Config) -> String {
    match config.raw(STATE_STORE) {
        None => LOCAL_DIRECTORY.to_owned(),
        Some(Value::String(url)) => {
            let bare = url.split('?').next().unwrap_or_default();
            let masked = keys::masked(&[(STATE_STORE, bare)].into_iter().collect());
            masked.raw(STATE_STORE).and_then(Value::as_str).unwrap_or(STATE_STORE).to_owned()
        }
        Some(_) => STATE_STORE.to_owned(),
    }
}
