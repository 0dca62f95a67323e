//! Counts the words of a few sentences.

use std::collections::BTreeMap;

use gale::prelude::*;

/// Emits each sentence, and again if it fails.
struct Sentences(Vec<&'static str>);

impl Spout for Sentences {
    type Id = (&'static str,);

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["sentence"]);
    }

    fn next_tuple(&mut self, out: &mut SpoutCollector<Self::Id>) -> Result<()> {
        match self.0.pop() {
            Some(sentence) => out.emit_as_id((sentence,)),
            None => out.finish(),
        }
        Ok(())
    }

    fn fail(&mut self, tuple: Self::Id, out: &mut SpoutCollector<Self::Id>) -> Result<()> {
        out.emit_as_id(tuple);
        Ok(())
    }
}

struct Split;

impl Bolt for Split {
    fn declare(&self, streams: &mut Streams) {
        streams.declare(["word"]);
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        for word in input.get::<&str>("sentence")?.split_whitespace() {
            out.emit((word,));
        }
        Ok(())
    }
}

/// Prints its counts when the topology ends.
#[derive(Default)]
struct Count(BTreeMap<String, u64>);

impl Bolt for Count {
    fn execute(&mut self, input: &Tuple, _: &mut Collector) -> Result<()> {
        *self.0.entry(input.get("word")?).or_default() += 1;
        Ok(())
    }

    fn cleanup(&mut self, _: &mut Collector) -> Result<()> {
        for (word, count) in &self.0 {
            println!("{word}\t{count}");
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    let mut topology = TopologyBuilder::new("new-topology");
    topology.spout("sentences", || Sentences(vec!["the wind rose", "the wind fell"]));
    topology.bolt("split", || Split).parallelism(2).shuffle_grouping("sentences");
    topology.bolt("count", Count::default).parallelism(2).fields_grouping("split", ["word"]);
    gale::run(topology)
}
