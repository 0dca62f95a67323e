//! The workloads as Gale topologies, on Gale's defaults: `gale submit bench-gale -- JOB`.
//!
//! The graphs and groupings are those of the Storm peer.

mod count;
mod exclamation;
mod spout;
mod state;
mod transform;
mod trident;

use bench_common::{Job, Shape, Style, work};
use gale::multilang::Shell;
use gale::prelude::*;

use crate::count::Count;
use crate::spout::RecordSpout;
use crate::transform::{FilterViews, ParseOrder, Relay, Split, read_order};

const KEY: &str = "key";

fn main() -> Result<()> {
    let job = Job::from_args()?;
    gale::run(match job.style {
        Style::Bolts if let Some(stateful) = job.stateful => state::topology(&job, stateful),
        Style::Bolts => bolts(job),
        Style::Trident => trident::topology(&job)?,
        Style::Drpc => exclamation::topology(&job),
    })
}

fn bolts(job: Job) -> TopologyBuilder {
    let mut chain = Chain::new(&job);
    let count_key = |input: &Tuple, sink: &mut bench_common::Sink| {
        sink.add(input.get(0)?, 1);
        Ok(())
    };
    match job.shape {
        Shape::Words if let Some(command) = &job.split_command => {
            let split = Shell::new(command).fields([KEY]);
            chain.shuffled("split", move || split.bolt()).keyed(Count::factory(&job, count_key));
        }
        Shape::Words => chain.shuffled("split", || Split).keyed(Count::factory(&job, count_key)),
        Shape::Ads => chain.shuffled("filter", || FilterViews).keyed(Count::factory(&job, count_key)),
        Shape::Keys => chain.keyed(Count::factory(&job, count_key)),
        Shape::Orders => chain.shuffled("parse", || ParseOrder).keyed(Count::factory(&job, |input, sink| {
            let order = read_order(input)?;
            sink.add(order.customer, order.amount());
            Ok(())
        })),
        Shape::PassThrough => {
            let count = Count::factory(&job, |input, sink| {
                sink.add(work::PAYLOAD_KEY, work::payload_amount(input.get(0)?));
                Ok(())
            });
            chain.shuffled("first", || Relay).shuffled("second", || Relay).shuffled("count", count);
        }
    }
    chain.topology
}

/// A topology in which each bolt reads the component before it.
struct Chain {
    topology: TopologyBuilder,
    width: u32,
    last: &'static str,
}

impl Chain {
    fn new(job: &Job) -> Self {
        let mut topology = TopologyBuilder::new(job.name());
        let (last, sources, spout_job) = ("source", job.inputs.len() as u32, job.clone());
        topology.spout(last, move || RecordSpout::new(spout_job.clone())).parallelism(sources);
        Self { topology, width: job.width as u32, last }
    }

    fn shuffled<B: Bolt>(
        &mut self,
        id: &'static str,
        make: impl Fn() -> B + Send + Sync + 'static,
    ) -> &mut Self {
        let last = std::mem::replace(&mut self.last, id);
        self.topology.bolt(id, make).parallelism(self.width).shuffle_grouping(last);
        self
    }

    fn keyed<B: Bolt>(&mut self, make: impl Fn() -> B + Send + Sync + 'static) {
        self.topology.bolt("count", make).parallelism(self.width).fields_grouping(self.last, [KEY]);
    }
}
