//! The verb that shows and moves a Kafka spout's offsets.

mod spouts;
mod table;
mod target;

use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use clap::{Args, Subcommand};
use gale_cluster::settings::credentials_file;
use gale_kafka::{Access, PartitionLag, Target};
use gale_model::config::Config;
use serde_json::{Value, json};

use self::spouts::{Choice, Spout};
use self::target::Destination;
use crate::settings::Settings;
use crate::show;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

/// How this host may reach the brokers that topologies name.
pub fn access(config: &Config) -> Result<Access> {
    Access::read(config, credentials_file(config)?.is_none())
}

#[derive(Subcommand)]
pub enum Verb {
    /// Show how far a topology's Kafka spouts are behind, or make one skip or rewind
    Offsets(Box<Offsets>),
}

#[derive(Args)]
pub struct Offsets {
    #[command(flatten)]
    choice: Choice,
    /// Only this partition
    #[arg(long = "partition", value_name = "NUMBER")]
    partitions: Vec<i32>,
    #[command(flatten)]
    destination: Destination,
    /// Show what a move would do, and change nothing
    #[arg(long, requires = "Destination")]
    dry_run: bool,
    /// Print a JSON array, with an object for each spout
    #[arg(long)]
    json: bool,
}

impl Verb {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let Self::Offsets(offsets) = self;
        let spouts = offsets.choice.spouts(settings).await?;
        // The calls to Kafka block, but nothing else needs this thread.
        match (offsets.destination.target(), &spouts[..]) {
            (None, _) => offsets.show(&spouts),
            (Some(target), [spout]) => offsets.relocate(spout, target),
            _ => bail!("the topology has {} Kafka spouts; choose one with --spout", spouts.len()),
        }
    }
}

impl Offsets {
    fn is_chosen(&self, lag: &PartitionLag) -> bool {
        self.choice.includes(&lag.topic)
            && (self.partitions.is_empty() || self.partitions.contains(&lag.partition))
    }

    fn show(&self, spouts: &[Spout]) -> Result<()> {
        let (mut objects, mut has_any) = (Vec::new(), false);
        for spout in spouts {
            let mut lag = spout.source.lag(REQUEST_TIMEOUT).with_context(|| spout.to_string())?;
            lag.partitions.retain(|partition| self.is_chosen(partition));
            has_any |= !lag.partitions.is_empty();
            let total: i64 = lag.partitions.iter().map(|partition| partition.lag).sum();
            if !self.json && !lag.partitions.is_empty() {
                show::say(format!("{spout} is {total} behind.\n{}", table::lag(&lag.partitions)));
            }
            lag.problems.iter().for_each(|problem| show::remark(format!("{spout}: {problem}")));
            objects.push(json!({
                "spout": spout.id,
                "group": spout.source.group,
                "lag": total,
                "partitions": lag.partitions,
                "problems": lag.problems,
            }));
        }
        ensure!(has_any, "no such partition is read");
        self.print_json(objects)
    }

    fn relocate(&self, spout: &Spout, target: Target) -> Result<()> {
        let planned =
            spout.source.plan_move(target, |partition| self.is_chosen(partition), REQUEST_TIMEOUT)?;
        let is_followed = !self.dry_run && planned.make()?;
        if !self.json {
            show::say(table::moves(&planned.partitions));
            show::say(match (self.dry_run, is_followed) {
                (true, _) => "Nothing was changed.",
                (_, true) => "Moved. The running spout reads from there.",
                _ => "Moved. The spout will read from there when it next starts or commits.",
            });
        }
        self.print_json(vec![json!({
            "spout": spout.id,
            "group": spout.source.group,
            "partitions": planned.partitions,
            "moved": !self.dry_run,
            "followed": is_followed,
        })])
    }

    fn print_json(&self, objects: Vec<Value>) -> Result<()> {
        if self.json {
            show::say(serde_json::to_string_pretty(&objects)?);
        }
        Ok(())
    }
}
