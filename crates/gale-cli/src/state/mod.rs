//! `gale state`, which works on the state store itself and not through nimbus.

mod file;
mod guard;
mod listing;
pub mod store;
mod transfer;

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use clap::Subcommand;
use gale_engine::checkpoint::stored::{RECORD, Record, TaskRecord, scope_of};
use gale_model::settings::STATE_STORE;
use gale_model::validate::check_name;
use gale_stores::StateStore;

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
    /// Set a stopped topology's watermark back, and keep its state
    ResetWatermark {
        /// The topology's name
        name: String,
        /// The time to set it to, such as `2030-01-31T12:00:00Z`. Windows that end later take records again, even if
        /// they had closed
        #[arg(long, value_name = "TIME")]
        to: String,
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
    pub fn run(self, settings: &Settings) -> Result<()> {
        store::with_store(settings, |store, shown| self.run_on(OpenedStore { store, shown, settings }))
    }

    fn run_on(self, mut opened: OpenedStore) -> Result<()> {
        match self {
            Self::List { json } => listing::list(&mut *opened.store, &opened.shown, json),
            Self::Show { name, json } => opened.latest(&name).map(|record| listing::show(&record, json)),
            Self::Save { name, file, replace } => opened.save(&name, &file, replace),
            Self::Restore { name, file, replace, guard } => opened.restore(&name, &file, replace, &guard),
            Self::ResetWatermark { name, to, guard } => opened.reset_watermark(&name, &to, &guard),
            Self::Discard { name, guard } => opened.discard(&name, &guard),
        }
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
        let record = listing::load_whole(&mut *self.store, &scope_of(name))?;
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

    fn reset_watermark(&mut self, name: &str, to: &str, guard: &Guard) -> Result<()> {
        let time = gale_model::time::millis(gale_model::value::Value::Text(to));
        let time =
            time.with_context(|| format!("--to is `{to}`, and not a time such as 2030-01-31T12:00:00Z"))?;
        let is_later = |task: &&mut TaskRecord| task.watermark > Some(time);
        let has_later = self.latest(name)?.components.values_mut().flatten().any(|task| is_later(&task));
        ensure!(has_later, "no watermark of {name} is after {to}");
        guard.check_stopped(name, self.settings)?;
        guard.confirm(
            &format!("Set the watermark of {name} back? Later windows may be emitted again."),
            name,
            self.settings,
        )?;
        let fence = self.store.take_over(&scope_of(name))?;
        let mut record = self.latest(name)?;
        record
            .components
            .values_mut()
            .flatten()
            .filter(is_later)
            .for_each(|task| task.watermark = Some(time));
        self.store.write(&scope_of(name), fence, RECORD, &record.encode())?;
        show::say(format!("The watermark of {name} is back at {to}."));
        Ok(())
    }

    fn discard(&mut self, name: &str, guard: &Guard) -> Result<()> {
        let state = self.existing_state(name)?.with_context(|| self.absent(name))?;
        guard.check_stopped(name, self.settings)?;
        guard.confirm(&format!("Discard {state}?"), name, self.settings)?;
        transfer::discard(&mut *self.store, name)?;
        show::say(format!("Discarded {state}."));
        show::remark(
            "What lies outside checkpoints stays: Trident's progress, stored file positions, Kafka's offsets, dead letters.",
        );
        Ok(())
    }
}
