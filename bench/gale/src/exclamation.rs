//! A DRPC function that adds "!" to its argument.

use bench_common::Job;
use gale::drpc::Function;
use gale::prelude::*;

struct Exclaim;

impl Bolt for Exclaim {
    fn declare(&self, streams: &mut Streams) {
        streams.declare(["result", "return-info"]);
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        out.emit((format!("{}!", input.get::<&str>(0)?), input.value(1)?));
        Ok(())
    }
}

pub fn topology(job: &Job) -> TopologyBuilder {
    let (mut topology, function) = (TopologyBuilder::new(job.name()), Function::from(&*job.name()));
    let served = function.clone();
    topology.spout("requests", move || served.spout());
    topology.bolt("exclaim", || Exclaim).shuffle_grouping("requests");
    topology.bolt("return", move || function.returner()).shuffle_grouping("exclaim");
    topology
}
