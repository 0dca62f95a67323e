//! storm-starter 1.2.2 and storm-perf 2.6.0, as Apache published them.

use gale_tests::{Process, Signal, assert_says, wait_for, wait_until};

use super::*;

const JARS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../target/tools/storm-examples");

fn starter(here: &Cluster, class: &str) -> Process {
    let (jar, class) =
        (format!("{JARS}/storm-starter-1.2.2.jar"), format!("org.apache.storm.starter.{class}"));
    here.spawn(here.command(["local", &jar, &class, "--local-ttl", "0"]))
}

/// The first `count` of what `pick` finds in the lines that a program prints or logs.
fn first<T>(program: &Process, count: usize, pick: impl Fn(&str) -> Option<T>) -> Vec<T> {
    wait_for("enough output", || {
        let text = program.stdout() + &program.stderr();
        let whole_lines = text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
        Some(Vec::from_iter(whole_lines.filter_map(&pick).take(count))).filter(|found| found.len() == count)
    })
}

/// What a component emits on its default stream under `topology.debug`.
fn emitted<'a>(line: &'a str, component: &str) -> Option<Vec<&'a str>> {
    let values = line.split_once(&format!("emit {component}:"))?.1.split_once(" default [")?.1;
    Some(values.strip_suffix(']')?.split(", ").collect())
}

#[test]
fn drpc_and_trident_give_their_known_answers() {
    let here = Cluster::plan(0, 0);
    for (class, start, expected) in [
        ("ManualDRPC", "", &["aaa!!!", "bbb!!!"][..]),
        ("BasicDRPCTopology", "Result for ", &["\"hello\": hello!", "\"goodbye\": goodbye!"]),
        (
            "ReachTopology",
            "Reach of ",
            &["foo.com/blog/1: 16", "engineering.twitter.com/blog/5: 14", "notaurl.com: 0"],
        ),
        ("trident.TridentReach", "REACH: ", &["[[0]]", "[[16]]", "[[14]]"]),
    ] {
        let mut program = starter(&here, class);
        assert_eq!(
            first(&program, expected.len(), |line| line.strip_prefix(start).map(str::to_owned)),
            expected
        );
        program.stop(Signal::TERM);
    }
}

#[test]
fn a_sliding_window_sums_the_last_thirty_numbers_after_every_ten() {
    let here = Cluster::plan(0, 0);
    let program = starter(&here, "SlidingWindowTopology");
    let numbers =
        |component, count| first(&program, count, |line| emitted(line, component)?[0].parse::<i64>().ok());
    let (sums, inputs) = (numbers("slidingsum", 4), numbers("integer", 40));
    assert_eq!(sums, [0..10, 0..20, 0..30, 10..40].map(|window| inputs[window].iter().sum::<i64>()));
}

#[test]
fn a_join_pairs_each_id_once() {
    let here = Cluster::plan(0, 0);
    let mut joined =
        first(&starter(&here, "SingleJoinExample"), 10, |line| Some(emitted(line, "join")?.join(" ")));
    joined.sort_by_key(|it| it.rsplit(' ').next().map(str::to_owned));
    assert_eq!(joined, Vec::from_iter((20..30).map(|age| format!("{} {age}", ["male", "female"][age % 2]))));
}

#[test]
fn a_node_spout_and_bolt_from_the_jar_feed_a_count_that_rises_by_one() {
    let here = Cluster::plan(0, 0);
    let program = starter(&here, "WordCountTopologyNode");
    let counts =
        first(&program, 5, |line| emitted(line, "count").filter(|it| it[0] == "the")?[1].parse::<u32>().ok());
    assert_eq!(counts, [1, 2, 3, 4, 5]);
}

#[test]
fn storm_perf_submits_polls_and_kills_its_topology() {
    let cluster = Cluster::start(&[1]);
    let (jar, class) =
        (format!("{JARS}/storm-perf-2.6.0.jar"), "org.apache.storm.perf.ConstSpoutIdBoltNullBoltTopo");
    let mut main = cluster.spawn(cluster.command(["jar", &jar, class, "600"]));
    wait_until("a million whole trees", || {
        acked(&cluster, "ConstSpoutIdBoltNullBoltTopo", "constSpout") > 1_000_000
    });
    assert_says(main.stop(Signal::TERM).stdout, &["Killed Topology"]);
    cluster.wait_until_empty();
}

#[test]
fn flux_runs_in_java_for_a_class_that_gale_lacks() {
    let here = Cluster::plan(0, 0);
    here.write(
        "total.yaml",
        "name: total
config: {topology.debug: true}
spouts: [{id: words, className: org.apache.storm.testing.TestWordSpout}]
bolts:
  - {id: count, className: org.apache.storm.testing.TestWordCounter}
  - {id: total, className: org.apache.storm.testing.TestAggregatesCounter}
streams:
  - {from: words, to: count, grouping: {type: FIELDS, args: [word]}}
  - {from: count, to: total, grouping: {type: GLOBAL}}
",
    );
    let flux = format!("{JARS}/../flux/flux-core-2.8.3.jar");
    let words =
        ["local", "--local-ttl", "0", "--jars", &flux, TESTS_JAR, "org.apache.storm.flux.Flux", "total.yaml"];
    let program = here.spawn(here.command(words));
    assert_eq!(first(&program, 4, |line| emitted(line, "total")?[0].parse::<u32>().ok()), [1, 2, 3, 4]);
}
