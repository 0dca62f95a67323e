//! Counts words in Trident state. The DRPC function `words` sums the counts of the words in its argument.
//!
//! With an argument it runs here, and calls the function once all is counted. Without, it serves a cluster:
//!
//! ```sh
//! gale submit trident-word-count
//! gale drpc-client -f words "cat the dog jumped"
//! ```

use std::time::Duration;

use clap::Parser;
use gale::LocalCluster;
use gale::drpc::{Function, LocalDrpc};
use gale::prelude::*;
use gale::trident::*;

const SENTENCES: [(&str,); 5] = [
    ("the cat slept on the wall",),
    ("the dog barked at the cat",),
    ("a gale blew in from the sea",),
    ("the cat jumped",),
    ("the dog jumped over the wall",),
];

/// Counts words, and serves the DRPC function `words`
#[derive(Parser)]
struct Arguments {
    /// Run in this process, and call the function with this
    words: Option<String>,
}

fn split(input: &Tuple, out: &mut Emitter) -> Result<()> {
    input.get::<&str>(0)?.split_whitespace().for_each(|word| out.emit((word,)));
    Ok(())
}

fn topology(function: Function, memory: Memory<u64>) -> Result<TopologyBuilder> {
    let trident = Trident::new("trident-word-count");
    let counts = trident
        .stream("sentences", || FixedBatchSpout::new(["sentence"], 2, SENTENCES))
        .flat_map(["word"], split)
        .group_by(["word"])
        .persistent_aggregate(Map::opaque(memory), Count, "count")
        .parallelism(2);
    trident
        .drpc_stream(function)
        .flat_map(["word"], split)
        .map_get(&counts, ["word"], "count")
        .aggregate(Sum::<u64>::of("count").named("sum"))
        .reply();
    trident.build()
}

pub(crate) fn main() -> Result<()> {
    let Some(words) = Arguments::parse().words else {
        return gale::run(topology("words".into(), Memory::new())?);
    };
    let (drpc, memory) = (LocalDrpc::new(), Memory::new());
    let _cluster = LocalCluster::start(&topology(drpc.function("words"), memory.clone())?)?;
    // A query does not wait for commits.
    let total = SENTENCES.iter().map(|(sentence,)| sentence.split(' ').count() as u64).sum();
    while memory.entries().iter().map(|(_, count)| count).sum::<u64>() < total {
        std::thread::sleep(Duration::from_millis(5));
    }
    println!("{}", drpc.execute("words", &words)?);
    Ok(())
}
