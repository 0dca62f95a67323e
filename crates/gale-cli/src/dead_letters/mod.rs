//! `gale dead-letters`, which works on the state store itself and not through nimbus.

mod lines;

use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context as _, Result};
use clap::{Args, Subcommand};
use gale_engine::dead_letters::{BatchKey, DeadLetterStore, Kind};
use gale_model::config::Config;
use gale_model::settings::STATE_STORE;
use gale_stores::LOCAL_DIRECTORY;
use serde_json::json;

use crate::settings::Settings;
use crate::show;
use crate::state::store::with_store;

#[derive(Subcommand)]
pub enum Verb {
    /// Show how many records a topology has set aside
    Count {
        #[command(flatten)]
        choice: Choice,
        /// Print a JSON object
        #[arg(long)]
        json: bool,
    },
    /// Print them as JSON Lines, each with its cause and position
    Print {
        #[command(flatten)]
        choice: Choice,
        /// Print only the records, one on each line, to be mended and fed in again
        #[arg(long)]
        records: bool,
        /// Then remove those that were printed
        #[arg(long)]
        clear: bool,
    },
    /// Remove them
    Clear {
        #[command(flatten)]
        choice: Choice,
        /// Do not ask
        #[arg(short, long)]
        yes: bool,
    },
}

#[derive(Args)]
pub struct Choice {
    /// The topology's name
    name: String,
    /// Only the records that were refused
    #[arg(long, conflicts_with = "late")]
    refused: bool,
    /// Only the late tuples
    #[arg(long)]
    late: bool,
}

impl Choice {
    fn kind(&self) -> Option<Kind> {
        self.refused.then_some(Kind::Refused).or(self.late.then_some(Kind::Late))
    }

    fn batches(&self, letters: &mut DeadLetterStore) -> Result<Vec<BatchKey>> {
        let mut batches = letters.list()?;
        batches.retain(|batch| self.kind().is_none_or(|kind| kind == batch.kind));
        Ok(batches)
    }

    /// A local run keeps out of the store that storm.yaml or `gale dev` has.
    fn has_some_from_local_run(&self) -> Result<bool> {
        if !Path::new(LOCAL_DIRECTORY).exists() {
            return Ok(false);
        }
        let store = gale_stores::open(&Config::new(), &std::env::current_dir()?)?;
        Ok(!self.batches(&mut DeadLetterStore::new(store, &self.name))?.is_empty())
    }
}

impl Verb {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let (Self::Count { choice, .. } | Self::Print { choice, .. } | Self::Clear { choice, .. }) = &self;
        with_store(settings, |store, shown| {
            let mut letters = DeadLetterStore::new(store, &choice.name);
            let batches = choice.batches(&mut letters)?;
            match self {
                Self::Count { json: true, .. } => show::say(format!("{:#}", as_json(&batches))),
                _ if batches.is_empty() => {
                    show::remark(format!("{} has no dead letters in {shown}.", choice.name));
                    if choice.has_some_from_local_run()? {
                        show::remark(format!(
                            "For those of its local run, add `-c {STATE_STORE}={LOCAL_DIRECTORY}`."
                        ));
                    }
                }
                Self::Count { .. } => show::say(table(&batches)),
                Self::Print { records, clear, .. } => {
                    let printed = print(&mut letters, choice.kind(), records, clear)?;
                    letters.remove(if clear { &printed } else { &[] })?;
                }
                Self::Clear { yes, .. } => {
                    let what = format!("{} dead letters of {}", totals(&batches, None).0, choice.name);
                    if !yes {
                        show::ask(&format!("Remove {what} from {shown}?"))?;
                    }
                    // A worker may have merged some during the question.
                    let batches = choice.batches(&mut letters)?;
                    letters.remove(&batches)?;
                    show::say(format!(
                        "Removed {} dead letters of {}.",
                        totals(&batches, None).0,
                        choice.name
                    ));
                }
            }
            Ok(())
        })
    }
}

/// Returns the batches that were printed. A reader that has gone is an error only if they are then to be removed.
fn print(
    letters: &mut DeadLetterStore,
    kind: Option<Kind>,
    records: bool,
    clears: bool,
) -> Result<Vec<BatchKey>> {
    let (mut out, mut reshaped) = (BufWriter::new(std::io::stdout().lock()), 0);
    let printed = letters.read_all(kind, |kind, letters| {
        for letter in &letters {
            reshaped += u64::from(records && lines::raw(letter).is_none());
            out.write_all(&if records { lines::record(letter) } else { lines::whole(kind, letter) })?;
            out.write_all(b"\n")?;
        }
        Ok(out.flush()?)
    });
    if reshaped > 0 {
        show::remark(format!(
            "{reshaped} of these have a tuple's fields, which may differ from the record that was read."
        ));
    }
    match printed {
        Err(error)
            if !clears
                && error.downcast_ref().map(std::io::Error::kind) == Some(std::io::ErrorKind::BrokenPipe) =>
        {
            Ok(Vec::new())
        }
        printed => printed.context("cannot print the dead letters"),
    }
}

/// The letters and their bytes.
fn totals(batches: &[BatchKey], kind: Option<Kind>) -> (u64, u64) {
    let chosen = batches.iter().filter(|batch| kind.is_none_or(|kind| kind == batch.kind));
    chosen.fold((0, 0), |(count, bytes), batch| (count + batch.count, bytes + batch.bytes))
}

fn as_json(batches: &[BatchKey]) -> serde_json::Value {
    let of_kind = |kind: Kind| {
        let (count, bytes) = totals(batches, Some(kind));
        (kind.name().to_owned(), json!({"count": count, "bytes": bytes}))
    };
    Kind::ALL.into_iter().map(of_kind).collect()
}

fn table(batches: &[BatchKey]) -> String {
    let rows = Kind::ALL.into_iter().filter_map(|kind| {
        let (oldest, (count, bytes)) =
            (batches.iter().find(|it| it.kind == kind)?, totals(batches, Some(kind)));
        let since = jiff::Timestamp::from_second((oldest.unix_ms / 1000) as i64).unwrap_or_default();
        Some(show::cells([&kind.name(), &count, &bytes, &since]))
    });
    show::table(["Kind", "Records", "Bytes", "Since"], 1..3, rows)
}
