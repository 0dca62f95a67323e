use gale::prelude::*;

fn main() -> Result<()> {
    let mut topology = TopologyBuilder::new("new-topology");
    topology.spout_from("lines", ["line"], || [("the wind rose",), ("the wind fell",)]);

    let split = |input: &Tuple, out: &mut Collector| {
        input.get::<&str>("line")?.split_whitespace().for_each(|word| out.emit((word,)));
        Ok(())
    };
    topology.bolt_fn("split", ["word"], split).parallelism(2).shuffle_grouping("lines");

    // Each task gets its own copy of the map, and each word always goes to the same task.
    let mut counts = std::collections::HashMap::<String, u64>::new();
    let count = move |input: &Tuple, _: &mut Collector| {
        let word: String = input.get("word")?;
        let count = counts.entry(word.clone()).and_modify(|count| *count += 1).or_insert(1);
        println!("{word}\t{count}");
        Ok(())
    };
    topology.bolt_fn("count", [], count).parallelism(2).fields_grouping("split", ["word"]);
    gale::run(topology)
}
