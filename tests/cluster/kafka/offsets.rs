//! `gale offsets`.

use gale::kafka::{FirstOffset, KafkaSpoutOptions, Target};
use gale_model::lag::KAFKA_SOURCE;
use gale_tests::kafka::{Broker, PASSWORD, USER};
use gale_tests::{Cluster, Outcome, PATIENCE, binary, wait_until};
use serde_json::{Value, json};

use super::client::Topic;
use super::reader::{Plan, Verdict};
use super::security::scram;

/// Runs the verb on a topic's group, which needs no cluster.
fn offsets(topic: &Topic, arguments: &str) -> Outcome {
    let Topic { name, brokers, .. } = topic;
    let line = format!("offsets --brokers {brokers} --group {name} --topic {name} {arguments}");
    Cluster::plan(0, 1).gale(line.split_whitespace())
}

fn parsed(outcome: Outcome) -> Value {
    serde_json::from_str::<Value>(&outcome.ok()).unwrap()[0].take()
}

#[test]
fn it_shows_lag_and_where_each_kind_of_move_would_go() {
    let topic = Topic::holding("lagging", 2, 0..20);
    offsets(&topic, "--rewind 1").refused("no committed offset");
    offsets(&topic, "--skip 1").refused("for a group, use --to");
    assert_eq!(parsed(offsets(&topic, "--json"))["lag"], 20);
    topic.commit(4, "");
    topic.delete_before(2);
    let table = offsets(&topic, "").ok();
    let words = Vec::from_iter(table.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")));
    let heading = "Topic Partition Earliest Committed End Lag";
    assert_eq!(words, ["Group `lagging` is 12 behind.", heading, "lagging 0 2 4 10 6", "lagging 1 0 4 10 6"]);

    let moves = [
        ("--to earliest", json!([2, 0])),
        ("--to latest", json!([10, 10])),
        ("--to 7 --partition 1", json!([7])),
        ("--to-time 1970-01-01T00:00:01.011Z", json!([6, 5])),
        ("--to-time 1h", json!([10, 10])),
        ("--rewind 3", json!([2, 1])),
    ];
    for (arguments, expected) in moves {
        let planned = parsed(offsets(&topic, &format!("{arguments} --dry-run --json")));
        let targets =
            planned["partitions"].as_array().unwrap().iter().map(|partition| partition["moved_to"].clone());
        assert_eq!(Value::from_iter(targets), expected, "{arguments}");
    }
    offsets(&topic, "--to 7").refused("one partition");
    offsets(&topic, "--to 11 --partition 0").refused("runs from 2 to 10");
    offsets(&topic, "--to latest --partition 2").refused("no such partition");
    assert_eq!(topic.commits(), [4, 4]);

    // A move outranks the first offset of the next run.
    assert!(offsets(&topic, "--to 8 --partition 0").ok().contains("when it next starts"));
    let options = KafkaSpoutOptions { first_offset: FirstOffset::Latest, ..topic.backfill() };
    assert_eq!(Plan::new("lagging", options).run().numbers, [16, 18]);
}

#[test]
fn a_spout_that_commits_all_the_time_follows_every_move() {
    let topic = Topic::holding("contested", 1, 0..5000);
    let options = KafkaSpoutOptions { commit_interval_ms: 10, ..topic.spout() };
    let source = options.subscription();
    // A slow bolt keeps the offset changing, so that each round commits.
    let plan = Plan::new("contested", options).config("topology.max.spout.pending", 1);
    let slow = |_, _: &_| {
        std::thread::sleep(std::time::Duration::from_millis(2));
        Verdict::Ack
    };
    let reader = plan.script(slow).start();
    reader.wait_for_acks(0..1);
    for times in 2..10 {
        source.plan_move(Target::Earliest, |_| true, PATIENCE).unwrap().make().unwrap();
        wait_until("the rewind", || reader.seen().times(0) >= times);
    }
    wait_until("the rival to be noticed", || {
        topic.commit(4000, "");
        reader.errors().iter().any(|error| error.contains("something else has committed"))
    });
}

#[test]
fn a_topologys_spout_is_found_by_name_and_is_moved_past_a_failing_record() {
    let (broker, topic, cluster) = (Broker::shared(), Topic::new("by-name", 1), Cluster::start(&[1]));
    topic.write(0..10);
    let (brokers, properties) = (broker.sasl_address.clone(), scram(broker, USER, PASSWORD));
    let plan = Plan::new("by-name", KafkaSpoutOptions { brokers, properties, ..topic.spout() }).failing(3);
    // The spout runs here, where the test can watch it, and its description stands on the cluster.
    let published =
        plan.topology.description().graph.components[0].config.raw(KAFKA_SOURCE).unwrap().to_string();
    let reader = plan.start();
    let (setting, program) = (format!("{}={published}", KAFKA_SOURCE), binary("numbers"));
    cluster.gale(["submit", "-c", &setting, program.to_str().unwrap()]).ok();
    cluster.gale(["deactivate", "numbers"]).ok();
    topic.wait_for_commits(&[3]);

    cluster.gale(["offsets", "numbers"]).refused("`sasl.jaas.config`: it is a secret");
    cluster.gale(["offsets", "numbers", "--spout", "other"]).refused("no Kafka spout `other`");
    cluster.gale(["offsets", "absent"]).refused("absent");
    let login = format!("ScramLoginModule required username={USER} password=\"{PASSWORD}\";");
    std::fs::write(cluster.path("jaas"), login).unwrap();
    let common = ["offsets", "numbers", "--json", "--property-file", "sasl.jaas.config=jaas"];
    let offsets = |more: &[&str]| parsed(cluster.gale([&common, more].concat()));
    let expected =
        json!([{"topic": "by-name", "partition": 0, "committed": 3, "earliest": 0, "end": 10, "lag": 7}]);
    assert_eq!(offsets(&[])["partitions"], expected);
    assert_eq!(offsets(&["--to", "4"])["partitions"][0]["moved_to"], 4);
    topic.wait_for_commits(&[10]);
    reader.kill().unwrap();
}
