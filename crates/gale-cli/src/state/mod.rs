//! `gale state`, which works on the state store itself and not through nimbus.

mod file;
mod guard;
mod listing;
mod transfer;

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use clap::Subcommand;
use gale_cluster::settings::{dev_state_store, nimbus_port};
use gale_engine::checkpoint::stored::{self, Record, scope_of};
use gale_model::config::Config;
use gale_model::keys;
use gale_model::settings::STATE_STORE;
use gale_model::validate::check_name;
use gale_stores::{self as state, LOCAL_DIRECTORY, StateStore};
use serde_json::Value;

use self::file::SavedFile;
use self::guard::Guard;
use crate::settings::Settings;
use crate::show;

#[derive(Subcommand)]
pub enum Verb {
    /// List the topologies that have a checkpoint
    List {
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Show the keys and bytes of each component in a topology's checkpoint
    Show {
        /// The topology's name
        name: String,
        /// Print a JSON object
        #[arg(long)]
        json: bool,
    },
    /// Copy a topology's latest checkpoint to a file, even while it runs
    Save {
        /// The topology's name
        name: String,
        /// The file to write
        file: PathBuf,
        /// Replace the file if it exists
        #[arg(long)]
        replace: bool,
    },
    /// Make a saved file the checkpoint from which a topology starts
    Restore {
        /// The topology's name, which need not be the one that was saved
        name: String,
        /// A file that `gale state save` wrote
        file: PathBuf,
        /// Replace the state that the topology has
        #[arg(long)]
        replace: bool,
        #[command(flatten)]
        guard: Guard,
    },
    /// Remove a topology's checkpoint, so that it starts with no state
    Discard {
        /// The topology's name
        name: String,
        #[command(flatten)]
        guard: Guard,
    },
}

impl Verb {
    /// A store blocks on a runtime of its own, which it cannot do on the thread of the command's.
    pub fn run(self, settings: &Settings) -> Result<()> {
        let ended = std::thread::scope(|scope| scope.spawn(|| self.run_blocking(settings)).join());
        ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    fn run_blocking(self, settings: &Settings) -> Result<()> {
        let config = with_store(&settings.all)?;
        let store = state::open(&config, &std::env::current_dir()?)?;
        let mut opened = OpenedStore { store, shown: shown(&config), settings };
        match self {
            Self::List { json } => listing::list(&mut *opened.store, &opened.shown, json),
            Self::Show { name, json } => opened.latest(&name).map(|record| listing::show(&record, json)),
            Self::Save { name, file, replace } => opened.save(&name, &file, replace),
            Self::Restore { name, file, replace, guard } => opened.restore(&name, &file, replace, &guard),
            Self::Discard { name, guard } => opened.discard(&name, &guard),
        }
    }
}

/// Unless a store is named, it is that of the `gale dev` that has run in storm.local.dir, or else a local run's.
fn with_store(config: &Config) -> Result<Config> {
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

struct OpenedStore<'a> {
    store: Box<dyn StateStore>,
    shown: String,
    settings: &'a Settings,
}

impl OpenedStore<'_> {
    fn absent(&self, name: &str) -> String {
        format!("{name} has no checkpoint in {}; see `gale state list`, and check {STATE_STORE}", self.shown)
    }

    fn latest(&mut self, name: &str) -> Result<Record> {
        let record = stored::load(&mut *self.store, &scope_of(name))?;
        record.filter(|record| record.checkpoint > 0).with_context(|| self.absent(name))
    }

    /// What a change would destroy, even if it is damaged.
    fn existing_state(&mut self, name: &str) -> Result<Option<String>> {
        if self.store.keys(&scope_of(name))?.is_empty() {
            return Ok(None);
        }
        let what = self.latest(name).map_or("the state".to_owned(), |record| listing::summary(&record));
        Ok(Some(format!("{what} of {name} in {}", self.shown)))
    }

    fn save(&mut self, name: &str, path: &Path, may_replace: bool) -> Result<()> {
        ensure!(may_replace || !path.exists(), "{} exists; --replace replaces it", path.display());
        let record = self.latest(name)?;
        let (record, file) = transfer::save(&mut *self.store, record, path)?;
        file.keep(may_replace)?;
        show::say(format!("Saved {} of {name} to {}.", listing::summary(&record), path.display()));
        Ok(())
    }

    fn restore(&mut self, name: &str, path: &Path, may_replace: bool, guard: &Guard) -> Result<()> {
        check_name(name)?;
        let file =
            SavedFile::open(path).with_context(|| format!("cannot restore from {}", path.display()))?;
        guard.check_stopped(name, self.settings)?;
        if let Some(state) = self.existing_state(name)? {
            ensure!(may_replace, "that would destroy {state}; --replace allows it");
            guard.confirm(&format!("Replace {state}?"), name, self.settings)?;
        }
        transfer::restore(&mut *self.store, name, &file)?;
        show::say(format!("Restored {} as {name} in {}.", listing::summary(&file.record), self.shown));
        Ok(())
    }

    fn discard(&mut self, name: &str, guard: &Guard) -> Result<()> {
        let state = self.existing_state(name)?.with_context(|| self.absent(name))?;
        guard.check_stopped(name, self.settings)?;
        guard.confirm(&format!("Discard {state}?"), name, self.settings)?;
        transfer::discard(&mut *self.store, name)?;
        show::say(format!("Discarded {state}."));
        show::remark(
            "What lies outside checkpoints stays: Trident's progress, stored file positions, Kafka's offsets.",
        );
        Ok(())
    }
}
