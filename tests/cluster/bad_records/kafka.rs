//! From Kafka through Python and a window to PostgreSQL.

use gale_tests::stores::{Database, Dialect};
use gale_tests::{Signal, send, sorted, wait_until};
use serde_json::json;

use super::*;
use crate::kafka::client::Topic;

const PARTITIONS: i64 = 3;
const ROUNDS: i64 = 6;
const PER_ROUND: i64 = 600;

fn submit(topic: &Topic, database: &Database, has_dead_letters: bool) -> Cluster {
    database.run(
        "CREATE TABLE sums (shop TEXT, window_start BIGINT, sum NUMERIC, PRIMARY KEY (shop, window_start))",
    );
    let (Topic { name, brokers, .. }, url) = (topic, database.url());
    let yaml = format!(
        "name: sales
config: {{topology.workers: 2, topology.state.checkpoint.interval.ms: 100}}
spouts:
  - {{id: in, className: kafka-spout, parallelism: 2, options: {{brokers: '{brokers}', topics: [{name}], group: {name}, fields: [value]}}}}
bolts:
  - {{id: parse, className: json-parse, options: {{fields: [shop, amount, time]}}}}
  - {}
  - {{id: sum, className: window-sum, parallelism: 3, options: {{length: 10s, field: amount, time: time}}}}
  - id: save
    className: sql-upsert
    options: {{server: {{url: '{url}'}}, table: sums, columns: [shop, window_start, sum], key: [shop, window_start]}}
streams:
  - {{from: in, to: parse, grouping: {{type: SHUFFLE}}}}
  - {{from: parse, to: tidy, grouping: {{type: SHUFFLE}}}}
  - {{from: tidy, to: sum, grouping: {{type: FIELDS, args: [shop]}}}}
  - {{from: sum, to: save, grouping: {{type: SHUFFLE}}}}",
        python_bolt("tidy", "LowerShop", "shop, amount, time", &format!("gale.dead.letters: {has_dead_letters}"))
    );
    let cluster = cluster_with_store(&[1, 1]);
    cluster.write("job.yaml", yaml);
    cluster.gale(["submit", "job.yaml"]).ok();
    cluster
}

fn write(topic: &Topic, records: &[(i64, Vec<u8>)]) {
    topic.write_records(
        records
            .iter()
            .map(|(partition, value)| topic.record().partition(*partition as i32).payload(&value[..])),
    );
}

fn wait_for_commits(cluster: &Cluster) {
    wait_until("every commit", || cluster.gale(["offsets", "sales"]).stdout.contains("is 0 behind"));
}

fn sale(shop: impl Into<Value>, amount: impl Into<Value>, time: impl Into<Value>) -> Vec<u8> {
    json!({"shop": shop.into(), "amount": amount.into(), "time": time.into()}).to_string().into()
}

#[test]
fn through_bad_values_wrong_clocks_and_kills_each_input_counts_once_or_is_kept_once() {
    let seed = std::env::var("GALE_CHAOS_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (topic, database) = (Topic::new("untidy", PARTITIONS as i32), Database::start(Dialect::Postgres));
    let (cluster, mut random) = (submit(&topic, &database, true), fastrand::Rng::with_seed(seed));
    let (mut cents, mut bad) = (BTreeMap::<(String, i64), i64>::new(), Vec::new());
    for round in 0..ROUNDS {
        let mut records = Vec::new();
        for n in round * PER_ROUND..(round + 1) * PER_ROUND {
            let (shop, amount) = (format!("Shop{}", random.u8(..5)), random.i64(1..100_000));
            let mut time = START + 50 * n + random.i64(0..2000);
            let text = format!("{}.{:02}", amount / 100, amount % 100);
            let kind = random.u16(..400);
            let value = match kind {
                0..3 => b"{\"shop\": ".to_vec(),
                3..6 => b"caf\xe9".to_vec(),
                6..9 => sale(&*shop, "n/a", time),
                9..12 => sale(&*shop, text, time / 1000),
                12..15 => sale(&*shop, text, "yesterday"),
                // The child raises an exception, and exits.
                15 => sale(n, text, time),
                _ => {
                    time += if kind < 22 { random.i64(1..70) * YEAR } else { 0 };
                    *cents.entry((shop.to_lowercase(), time / 10_000 * 10_000)).or_default() += amount;
                    sale(shop, text, time)
                }
            };
            bad.extend((kind < 16).then_some((n % PARTITIONS, n / PARTITIONS)));
            records.push((n % PARTITIONS, value));
        }
        let workers = cluster.running_workers("sales", 2);
        write(&topic, &records[..records.len() / 2]);
        wait_for_commits(&cluster);
        write(&topic, &records[records.len() / 2..]);
        send(workers[random.usize(..2)].1, Signal::KILL);
    }
    // Every partition agrees that a century has passed, which closes the outliers' windows too.
    write(&topic, &Vec::from_iter((0..60).map(|n| (n % PARTITIONS, sale("end", 0, START + 100 * YEAR)))));

    let row = |((shop, start), cents): (&(String, i64), &i64)| format!("{shop}|{start}|{cents}");
    let rows = || sorted(database.run("SELECT shop, window_start, (sum * 100)::FLOAT8 FROM sums"));
    wait_until("every window", || rows().len() >= cents.len());
    wait_for_commits(&cluster);
    cluster.gale(["kill", "sales"]).ok();
    assert_eq!(rows(), sorted(cents.iter().map(row)), "seed {seed}");
    let place =
        |letter: &Value| (letter["source"].as_str().unwrap().to_owned(), letter["offset"].as_i64().unwrap());
    let expected =
        bad.iter().map(|(partition, offset)| (format!("partition {partition} of `{}`", topic.name), *offset));
    assert_eq!(sorted(letters(&cluster, "sales").iter().map(place)), sorted(expected), "seed {seed}");
}

#[test]
fn only_a_failing_record_is_skipped_and_windows_are_not_rewound() {
    let (topic, database) = (Topic::new("skipped", 1), Database::start(Dialect::Postgres));
    let cluster = submit(&topic, &database, false);
    let good = |seconds: std::ops::Range<i64>| seconds.map(|second| (0, sale("A", 1, START + 1000 * second)));
    write(&topic, &Vec::from_iter(good(0..3)));
    wait_for_commits(&cluster);
    cluster.gale(["offsets", "sales", "--skip", "1"]).refused("no record is known to keep failing");
    cluster.gale(["offsets", "sales", "--rewind", "2"]).refused("`gale state discard`");

    write(&topic, &Vec::from_iter(good(3..6).chain([(0, sale(1, 1, START))]).chain(good(6..17))));
    cluster.wait_for_problem("sales", &format!("offset 6 in partition 0 of `{}`", topic.name));
    cluster.gale(["offsets", "sales", "--skip", "1"]).ok();
    wait_until("the window", || database.run("SELECT sum FROM sums") == ["10"]);
    wait_until("the letter", || {
        Vec::from_iter(letters(&cluster, "sales").iter().map(|it| &it["offset"])) == [6]
    });
}
