//! The verb that shows and moves a Kafka spout's offsets.

mod skip;
mod spouts;
mod table;
mod target;

use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use clap::{Args, Subcommand};
use gale_engine::Origin;
use gale_kafka::{Access, PartitionLag, Target, origin_name};
use gale_model::config::Config;
use serde_json::{Value, json};

use self::skip::{Failures, NONE_FAILING};
use self::spouts::{Choice, Spout};
use self::target::Destination;
use crate::settings::Settings;
use crate::show;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

/// How this host may reach the brokers that topologies name.
pub fn access(config: &Config) -> Result<Access> {
    Access::read(config)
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
        match (offsets.destination.target(), offsets.destination.skip, &spouts[..]) {
            (None, None, _) => offsets.show(&spouts),
            (_, Some(count), [spout]) => offsets.skip(spout, count as usize, settings).await,
            (Some(target), _, [spout]) => {
                offsets.relocate(spout, target, |partition| offsets.is_chosen(partition))
            }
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

    /// With acks, the committed offset waits at a failing record. With checkpoints it may be far before it, so the spout
    /// itself must pass the record.
    async fn skip(&self, spout: &Spout, count: usize, settings: &Settings) -> Result<()> {
        let name =
            self.choice.topology.as_ref().context("--skip needs a topology's name; for a group, use --to")?;
        let (failures, mut lag) = (Failures::of(name, settings).await?, spout.source.lag(REQUEST_TIMEOUT)?);
        lag.partitions.retain(|partition| self.is_chosen(partition));
        if !failures.is_checkpointed {
            let mut stuck = lag.partitions.iter().filter_map(|partition| {
                let offsets = failures.offsets(partition).into_iter().zip(partition.committed?..).take(count);
                let (last, _) = offsets.take_while(|(failing, next)| failing == next).last()?;
                Some((partition, last + 1))
            });
            let (stuck, next) = stuck.next().context(NONE_FAILING)?;
            let is_stuck = |it: &PartitionLag| (&it.topic, it.partition) == (&stuck.topic, stuck.partition);
            return self.relocate(spout, Target::Offset(next), is_stuck);
        }
        let origins = lag.partitions.iter().flat_map(|partition| {
            let source = origin_name(&partition.topic, partition.partition);
            let origin =
                move |offset| Origin { source: source.as_str().into(), offset: offset as u64 }.to_string();
            failures.offsets(partition).into_iter().map(origin)
        });
        let origins = Vec::from_iter(origins.take(count));
        ensure!(!origins.is_empty(), NONE_FAILING);
        if !self.dry_run {
            failures.set_aside(&origins, settings).await?;
        }
        let verb = if self.dry_run { "would be" } else { "is" };
        for origin in origins.iter().filter(|_| !self.json) {
            show::say(format!("The record at {origin} {verb} set aside as a dead letter."));
        }
        self.print_json(vec![json!({"spout": spout.id, "group": spout.source.group, "skipped": origins})])
    }

    fn relocate(
        &self,
        spout: &Spout,
        target: Target,
        is_chosen: impl Fn(&PartitionLag) -> bool,
    ) -> Result<()> {
        let planned = spout.source.plan_move(target, is_chosen, REQUEST_TIMEOUT)?;
        let goes_back = planned.partitions.iter().any(|it| Some(it.moved_to) < it.before.committed);
        if let Some(bolt) = spout.event_time_bolt.as_ref().filter(|_| goes_back) {
            bail!(
                "`{bolt}` goes by event time, so rewound records would be late, or count twice in its open windows. To \
                 compute it all again: `gale kill`, `gale state discard`, this move with `--group {} --brokers ... \
                 --topic ...` in place of the topology's name, and `gale submit`",
                spout.source.group
            );
        }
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
