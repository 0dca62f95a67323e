//! The DRPC function `exclamation`, which adds "!" to its argument.
//!
//! With words as arguments it runs here, and calls the function with each. Without, it serves a cluster:
//!
//! ```sh
//! gale submit drpc-exclamation
//! gale drpc-client -f exclamation hello
//! ```

use clap::Parser;
use gale::LocalCluster;
use gale::drpc::{Function, LocalDrpc};
use gale::prelude::*;

const NAME: &str = "exclamation";

/// Serves the DRPC function `exclamation`, which adds "!" to its argument
#[derive(Parser)]
struct Options {
    /// Run in this process, and call the function with each of these
    words: Vec<String>,
}

fn exclaim(input: &Tuple, out: &mut Collector) -> Result<()> {
    out.emit((format!("{}!", input.get::<&str>("args")?), input.get::<&str>("return-info")?));
    Ok(())
}

fn topology(function: Function) -> TopologyBuilder {
    let mut topology = TopologyBuilder::new("drpc-exclamation");
    let served = function.clone();
    topology.spout("drpc", move || served.spout());
    topology.bolt_fn("exclaim", ["result", "return-info"], exclaim).shuffle_grouping("drpc");
    topology.bolt("return", move || function.returner()).shuffle_grouping("exclaim");
    topology
}

pub(crate) fn main() -> Result<()> {
    let Options { words } = Options::parse();
    if words.is_empty() {
        return gale::run(topology(NAME.into()));
    }
    let drpc = LocalDrpc::new();
    let _cluster = LocalCluster::start(&topology(drpc.function(NAME)))?;
    for word in words {
        println!("{}", drpc.execute(NAME, &word)?);
    }
    Ok(())
}
