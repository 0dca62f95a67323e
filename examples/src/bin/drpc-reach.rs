//! The DRPC function `reach`: how many distinct accounts follow those that posted a link.
//!
//! With links as arguments it runs here, and calls the function with each. Without, it serves a cluster:
//!
//! ```sh
//! gale submit drpc-reach
//! gale drpc-client -f reach example.com/a
//! ```

use std::collections::HashSet;

use clap::Parser;
use gale::LocalCluster;
use gale::drpc::{Function, LocalDrpc};
use gale::prelude::*;
use gale::trident::{BatchBolt, BatchCollector, LinearDrpc, Partitioning};

/// These stand for two databases. Accounts are numbers.
fn posters(link: &str) -> Vec<u64> {
    match link {
        "example.com/a" => vec![2, 3, 5],
        "example.com/b" => vec![7],
        _ => Vec::new(),
    }
}

fn followers(account: u64) -> impl Iterator<Item = u64> {
    (1..=1000u64).filter(move |other| other.is_multiple_of(account))
}

/// Serves the DRPC function `reach`
#[derive(Parser)]
struct Arguments {
    /// Run in this process, and call the function with each of these
    links: Vec<String>,
}

/// Emits the accounts that a function finds for each tuple.
struct Lookup(fn(&Tuple) -> Result<Vec<u64>>);

impl BatchBolt for Lookup {
    type Batch = ();

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["account"]);
    }

    fn execute(&mut self, (): &mut (), input: &Tuple, out: &mut BatchCollector) -> Result<()> {
        self.0(input)?.into_iter().for_each(|account| out.emit((account,)));
        Ok(())
    }
}

struct CountDistinct;

impl BatchBolt for CountDistinct {
    type Batch = HashSet<u64>;

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["count"]);
    }

    fn execute(&mut self, seen: &mut HashSet<u64>, input: &Tuple, _: &mut BatchCollector) -> Result<()> {
        seen.insert(input.get("account")?);
        Ok(())
    }

    fn finish(&mut self, seen: HashSet<u64>, out: &mut BatchCollector) -> Result<()> {
        out.emit((seen.len(),));
        Ok(())
    }
}

struct Total;

impl BatchBolt for Total {
    type Batch = u64;

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["reach"]);
    }

    fn execute(&mut self, sum: &mut u64, input: &Tuple, _: &mut BatchCollector) -> Result<()> {
        *sum += input.get::<u64>("count")?;
        Ok(())
    }

    fn finish(&mut self, sum: u64, out: &mut BatchCollector) -> Result<()> {
        out.emit((sum,));
        Ok(())
    }
}

fn topology(function: Function) -> Result<TopologyBuilder> {
    let mut chain = LinearDrpc::new("drpc-reach", function);
    chain.bolt("posters", Partitioning::shuffle(), || Lookup(|input| Ok(posters(input.get("args")?))));
    chain
        .bolt("followers", Partitioning::shuffle(), || {
            Lookup(|input| Ok(followers(input.get("account")?).collect()))
        })
        .parallelism(3);
    chain.bolt("distinct", Partitioning::by(["account"]), || CountDistinct).parallelism(2);
    chain.bolt("total", Partitioning::global(), || Total);
    chain.build()
}

pub(crate) fn main() -> Result<()> {
    let Arguments { links } = Arguments::parse();
    if links.is_empty() {
        return gale::run(topology("reach".into())?);
    }
    let drpc = LocalDrpc::new();
    let _cluster = LocalCluster::start(&topology(drpc.function("reach"))?)?;
    for link in links {
        println!("{}", drpc.execute("reach", &link)?);
    }
    Ok(())
}
