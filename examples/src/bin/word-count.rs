//! Counts the words of a file, exactly, whatever bytes it holds.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use clap::Parser;
use gale::prelude::*;
use gale_examples::Lines;

/// Counts the words of a file. Words are split at ASCII whitespace and keep their case.
#[derive(Parser)]
struct Arguments {
    /// The text to count.
    file: PathBuf,
    /// The directory for the results: one file of `word<TAB>count` lines for each counting task.
    #[arg(long)]
    out: PathBuf,
}

struct Split;

impl Bolt for Split {
    fn declare(&self, streams: &mut Streams) {
        streams.declare(["word"]);
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        let words = input.get::<&[u8]>("line")?.split(|byte| matches!(byte, b' ' | b'\t'..=b'\r'));
        words.filter(|word| !word.is_empty()).for_each(|word| out.emit((word,)));
        Ok(())
    }
}

struct Count {
    path: PathBuf,
    counts: foldhash::HashMap<Box<[u8]>, u64>,
}

impl Bolt for Count {
    fn prepare(&mut self, context: &Context, _: &mut Collector) -> Result<()> {
        fs::create_dir_all(&self.path)
            .map_err(|error| anyhow::anyhow!("{}: {error}", self.path.display()))?;
        self.path.push(format!("counts-{}.tsv", context.task_index()));
        Ok(())
    }

    fn execute(&mut self, input: &Tuple, _: &mut Collector) -> Result<()> {
        let word: &[u8] = input.get("word")?;
        match self.counts.get_mut(word) {
            Some(count) => *count += 1,
            None => _ = self.counts.insert(word.into(), 1),
        }
        Ok(())
    }

    fn cleanup(&mut self, out: &mut Collector) -> Result<()> {
        if out.ending() != Some(Ending::InputEnded) {
            eprintln!("the count was stopped early, so {} is not written", self.path.display());
            return Ok(());
        }
        let mut file = BufWriter::new(File::create(&self.path)?);
        for (word, count) in &self.counts {
            file.write_all(word)?;
            writeln!(file, "\t{count}")?;
        }
        Ok(file.flush()?)
    }
}

pub(crate) fn main() -> Result<()> {
    let (arguments, here) = (Arguments::parse(), gale::submit_dir()?);
    let (file, out) = (here.join(arguments.file), here.join(arguments.out));
    let count = move || Count { path: out.clone(), counts: Default::default() };

    let mut topology = TopologyBuilder::new("word-count");
    topology.spout("lines", move || Lines::new(file.clone()));
    topology.bolt("split", || Split).parallelism(2).shuffle_grouping("lines");
    topology.bolt("count", count).parallelism(2).fields_grouping("split", ["word"]);
    gale::run(topology)
}
