//! Storm's own adapters, and streamparse.

use super::*;

/// A spout and a bolt in one language, on two workers. The sink's failures must travel back to the spout.
fn count_and_double(interpreter: &str, script: &str, search_path: &str) {
    let shell = |class| {
        Shell::new([interpreter, &format!("{CHILDREN}/{script}"), class])
            .env(search_path, format!("{TOOLS}/storm-adapters/resources"))
            .fields(["n"])
    };
    let (count, double) = (shell("Count"), shell("Double"));
    let mut topology = TopologyBuilder::new("adapters");
    topology.config("count", 1000).config("topology.workers", 2);
    topology.spout("count", move || count.spout());
    topology.bolt("double", move || double.bolt()).parallelism(2).shuffle_grouping("count");
    let sink = Sink::after("double", &mut topology);
    sink.refuse_once([0, 20, 1998]);
    let counts = run(&topology).component("count").unwrap().counts;
    assert_eq!(sink.sorted_numbers(), doubles(1000));
    assert_eq!((counts.acked, counts.failed), (1000, 3));
}

#[test]
fn ruby() {
    count_and_double("ruby", "plain.rb", "RUBYLIB");
}

#[test]
fn node() {
    count_and_double("node", "plain.js", "NODE_PATH");
}

#[test]
fn python() {
    count_and_double("python", "plain.py", "PYTHONPATH");
}

#[test]
fn streamparse_with_either_serializer() {
    for serializer in ["json", "msgpack"] {
        let shell = Shell::new(["streamparse_run", &format!("-s {serializer} parsed.Double")])
            .env("PATH", format!("{TOOLS}/python/bin"))
            .env("PYTHONPATH", CHILDREN)
            .env("PYTHONDONTWRITEBYTECODE", "1");
        let (mut topology, sink) = through(shell.fields(["n"]), 0..100, true);
        topology.config("topology.multilang.serializer", serializer);
        run(&topology);
        assert_eq!(sink.sorted_numbers(), doubles(100));
    }
}
