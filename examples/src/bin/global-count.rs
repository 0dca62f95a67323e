//! Counts the tuples of three partitions exactly once, with a transactional topology.
//!
//! The count is kept in a file, beside the txid of the last batch in it. Stop the program at any moment and run it
//! again: it carries on, and the count comes out the same.

use std::path::PathBuf;

use clap::Parser;
use gale::prelude::*;
use gale::trident::*;

/// Counts the tuples of three partitions exactly once
#[derive(Parser)]
struct Arguments {
    /// The file that holds the count, and the txid of the last batch in it
    file: PathBuf,
    /// How many tuples each partition has. A later run may name more
    #[arg(long, default_value_t = 1_000_000)]
    tuples: usize,
}

/// Stands for a log with three partitions, in which a position is an offset.
struct Log {
    length: usize,
}

impl PartitionedSpout for Log {
    type Position = usize;

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["partition", "offset"]);
    }

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok(["a", "b", "c"].map(String::from).into())
    }

    fn start(&mut self, _: &str) -> Result<usize> {
        Ok(0)
    }

    fn plan(&mut self, _: &str, from: &usize, size: usize) -> Result<Next<usize>> {
        let tuples = size.min(self.length.saturating_sub(*from));
        Ok(if tuples == 0 { Next::Ended } else { Next::Ready { plan: from + tuples, tuples } })
    }

    fn emit(&mut self, partition: &str, from: &usize, to: &usize, out: &mut Emitter) -> Result<()> {
        (*from..*to).for_each(|offset| out.emit((partition, offset)));
        Ok(())
    }
}

struct PartialCount;

impl BatchBolt for PartialCount {
    type Batch = u64;

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["count"]);
    }

    fn execute(&mut self, count: &mut u64, _: &Tuple, _: &mut BatchCollector) -> Result<()> {
        *count += 1;
        Ok(())
    }

    fn finish(&mut self, count: u64, out: &mut BatchCollector) -> Result<()> {
        out.emit((count,));
        Ok(())
    }
}

struct GlobalCount {
    file: PathBuf,
}

impl BatchBolt for GlobalCount {
    type Batch = u64;

    fn execute(&mut self, sum: &mut u64, input: &Tuple, _: &mut BatchCollector) -> Result<()> {
        *sum += input.get::<u64>("count")?;
        Ok(())
    }

    fn finish(&mut self, sum: u64, out: &mut BatchCollector) -> Result<()> {
        let stored = if self.file.exists() { std::fs::read_to_string(&self.file)? } else { "0 0".to_owned() };
        let (count, txid) = stored.trim().split_once(' ').unwrap_or_default();
        let (count, last, txid) = (count.parse::<u64>()?, txid.parse::<u64>()?, out.batch().txid);
        // A replay has the same tuples, so a batch that is in the count already is skipped.
        if last != txid {
            anyhow::ensure!(
                last + 1 == txid,
                "{} ends at batch {last}, but this is batch {txid}",
                self.file.display()
            );
            let draft = self.file.with_added_extension("new");
            std::fs::write(&draft, format!("{} {txid}\n", count + sum))?;
            std::fs::File::open(&draft)?.sync_all()?;
            std::fs::rename(draft, &self.file)?;
        }
        Ok(())
    }
}

pub(crate) fn main() -> Result<()> {
    let Arguments { file, tuples } = Arguments::parse();
    let file = gale::submit_dir()?.join(file);
    let mut topology = TransactionalTopology::new("global-count", "counted-log", move || {
        Partitioned::transactional(Log { length: tuples })
    });
    topology.spout().parallelism(3);
    topology.bolt("partial", || PartialCount).parallelism(2).reads("counted-log", Partitioning::shuffle());
    topology
        .committer("total", move || GlobalCount { file: file.clone() })
        .reads("partial", Partitioning::global());
    gale::run(topology.build()?)
}
