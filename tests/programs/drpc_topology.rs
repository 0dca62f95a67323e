//! Serves the function that is its first argument, with two spouts and two return bolts. A call's arguments say
//! what should become of it.

use gale::Receipt;
use gale::drpc::{Function, MAX_TEXT_BYTES};
use gale::prelude::*;

#[derive(Default)]
struct Scripted(Vec<Receipt>);

impl Bolt for Scripted {
    fn declare(&self, streams: &mut Streams) {
        streams.declare(["result", "return-info"]);
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        let (args, return_info): (&str, &str) = (input.get("args")?, input.get("return-info")?);
        match args {
            "fail" => anyhow::bail!("as asked"),
            "ignore" => {}
            "huge" => out.emit(("x".repeat(MAX_TEXT_BYTES + 1), return_info)),
            // A file named after the arguments tells the test that the call is held.
            _ if args.starts_with("hold") => {
                self.0.push(out.defer());
                std::fs::write(gale::submit_dir()?.join(args), "")?;
            }
            _ => out.emit((format!("{args}!"), return_info)),
        }
        Ok(())
    }
}

pub fn main() -> Result<()> {
    let function = Function::from(&*std::env::args().nth(1).unwrap_or_default());
    let mut topology = TopologyBuilder::new(function.name());
    let served = function.clone();
    topology.spout("drpc", move || served.spout()).parallelism(2);
    topology.bolt("obey", Scripted::default).parallelism(2).shuffle_grouping("drpc");
    topology.bolt("return", move || function.returner()).parallelism(2).fields_grouping("obey", ["result"]);
    gale::run(topology)
}
