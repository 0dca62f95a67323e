//! A checkpointed topology whose result tells which run counted what. It goes through the numbers from where it
//! left off, and adds a weight to one of 100 keys for each. At the end of its input, each task writes its keys' sums to
//! `sums-<task>` in the directory in which it was submitted, and the spout its position to `position`.

use std::fs;

use clap::Parser;
use gale::prelude::*;
use gale::state::{Checkpoint, Keyed, States};

#[derive(Clone, Copy, Parser)]
struct Arguments {
    /// The first number that is not emitted.
    limit: u64,
    /// What each number adds.
    weight: u64,
    /// The tasks that keep sums.
    tasks: u32,
    /// End the input at the limit, and do not wait there.
    #[arg(long)]
    end: bool,
    /// Call the weight by a name that the bolt does not read.
    #[arg(long)]
    miswired: bool,
}

struct Numbers {
    arguments: Arguments,
    next: u64,
}

impl Spout for Numbers {
    type Id = ();

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["key", if self.arguments.miswired { "mass" } else { "weight" }]);
        streams.replayable();
    }

    fn open(&mut self, context: &Context, _: &mut SpoutCollector<()>) -> Result<()> {
        self.next = context.restored()?.pop().unwrap_or(0);
        Ok(())
    }

    fn next_tuple(&mut self, out: &mut SpoutCollector<()>) -> Result<()> {
        if self.next < self.arguments.limit {
            out.emit((self.next % 100, self.arguments.weight));
            self.next += 1;
        } else if self.arguments.end {
            fs::write(gale::submit_dir()?.join("position"), self.next.to_string())?;
            out.finish();
        }
        Ok(())
    }

    fn checkpoint(&mut self, checkpoint: &mut Checkpoint, _: &mut SpoutCollector<()>) -> Result<()> {
        checkpoint.save(&self.next)
    }
}

#[derive(Default)]
struct Sums {
    sums: Keyed<u64>,
    task: usize,
}

impl Bolt for Sums {
    fn declare(&self, streams: &mut Streams) {
        streams.reads(["weight"]);
    }

    fn state(&mut self, states: &mut States) {
        states.keep("sums", &mut self.sums);
    }

    fn prepare(&mut self, context: &Context, _: &mut Collector) -> Result<()> {
        self.task = context.task_index();
        Ok(())
    }

    fn execute(&mut self, input: &Tuple, _: &mut Collector) -> Result<()> {
        *self.sums.get_or_default(&input.key()?) += input.get::<u64>("weight")?;
        Ok(())
    }

    fn flush(&mut self, out: &mut Collector) -> Result<()> {
        if out.ending() == Some(Ending::InputEnded) {
            let lines = String::from_iter(self.sums.iter().map(|(_, sum)| format!("{sum}\n")));
            fs::write(gale::submit_dir()?.join(format!("sums-{}", self.task)), lines)?;
        }
        Ok(())
    }
}

pub fn main() -> Result<()> {
    let (arguments, mut topology) = (Arguments::parse(), TopologyBuilder::new("sums"));
    topology.spout("numbers", move || Numbers { arguments, next: 0 });
    topology.bolt("sum", Sums::default).parallelism(arguments.tasks).fields_grouping("numbers", ["key"]);
    topology.config("topology.state.checkpoint.interval.ms", 50);
    gale::run(topology)
}
