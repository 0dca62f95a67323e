//! Every YAML example of docs/connectors/, run against real servers.

use std::collections::BTreeMap;
use std::fs;

use gale_tests::kafka::{self, Broker};
use gale_tests::seaweed::Seaweed;
use gale_tests::stores::{Database, Dialect, Redis};
use gale_tests::{Cluster, Process, Signal, wait_until};
use rdkafka::Message;

use super::site::Site;
use super::{append, lines_in};
use crate::kafka::client::Topic;
use crate::manual::page::Page;

/// The examples that have not been run yet, by name.
struct Examples {
    texts: BTreeMap<String, String>,
    here: Cluster,
    variables: Vec<(&'static str, String)>,
}

impl Examples {
    /// Only the addresses and paths of the reader's site are replaced.
    fn read(here: Cluster, site: &[(&str, String)], variables: Vec<(&'static str, String)>) -> Self {
        let localise =
            |code| site.iter().fold(code, |code: String, (theirs, ours)| code.replace(theirs, ours));
        let blocks = Vec::from_iter(
            Page::all_in("docs/connectors").iter().flat_map(|page| page.code("yaml")).map(localise),
        );
        let name = |block: &str| block.lines().next().unwrap().strip_prefix("name: ").unwrap().to_owned();
        let mut texts = BTreeMap::from_iter(blocks.iter().map(|block| (name(block), block.clone())));
        assert_eq!(texts.len(), blocks.len());
        // HBase's examples are run by `make test-hadoop`.
        texts.retain(|name, _| !name.starts_with("hbase-"));
        let registry = gale::flux::Registry::new();
        let services = ["file-", "hbase-", "json-", "kafka-", "redis-", "sql-"];
        for class in registry.names().filter(|name| services.iter().any(|service| name.starts_with(service)))
        {
            assert!(blocks.concat().contains(&format!("className: {class}")), "`{class}` has no example");
        }
        Self { texts, here, variables }
    }

    fn start(&mut self, name: &str) -> Process {
        let file = format!("{name}.yaml");
        append(self.here.path(&file), self.texts.remove(name).unwrap());
        let mut command = self.here.command(["local", &file, "--local-ttl", "0"]);
        command.envs(self.variables.clone());
        self.here.spawn(command)
    }

    fn run(&mut self, name: &str) -> String {
        let outcome = self.start(name).finish();
        assert!(outcome.status.success(), "{outcome:?}");
        outcome.stderr
    }

    fn run_until(&mut self, name: &str, has_worked: impl Fn(&Cluster, &str) -> bool) {
        let mut running = self.start(name);
        wait_until(name, || {
            assert!(running.is_running(), "{}", running.stderr());
            has_worked(&self.here, &running.stderr())
        });
        running.stop(Signal::INT).ok();
    }
}

#[test]
fn every_example_does_what_its_section_says() {
    let (broker, redis, database) = (Broker::shared(), Redis::start(""), Database::start(Dialect::Postgres));
    let (here, s3) = (Cluster::plan(0, 0), Seaweed::start());
    let site = [
        ("https://s3.example.com", s3.endpoint()),
        ("localhost:9092", broker.address.clone()),
        ("kafka.example.com:9093", broker.sasl_address.clone()),
        ("/etc/kafka/ca.pem", broker.certificate().display().to_string()),
    ];
    let variables = vec![
        ("REDIS_URL", redis.url()),
        ("DATABASE_URL", database.url()),
        ("S3_KEY_ID", Seaweed::ACCESS_KEY.into()),
        ("S3_KEY", Seaweed::SECRET_KEY.into()),
        ("KAFKA_PASSWORD", kafka::PASSWORD.into()),
    ];
    let mut examples = Examples::read(here, &site, variables);

    fs::create_dir(examples.here.path("logs")).unwrap();
    append(examples.here.path("logs/app.log"), "started\n");
    examples.run_until("archive", |here, _| {
        let expected = serde_json::json!({"path": here.path("logs/app.log"), "line": "started"});
        lines_in(here.path("archive"))
            .iter()
            .any(|line| serde_json::from_str(line).is_ok_and(|it: serde_json::Value| it == expected))
    });

    let sale = r#"{"ts": "2026-03-01T09:00:00Z", "country": "NO", "amount": 7}"#;
    append(examples.here.path("sales.jsonl"), sale);
    examples.run("by-day");
    assert!(Site::s3(&s3).files("sales/day=2026-03-01/country=NO").into_values().eq(["amount\n7\n"]));

    let orders = "{\"id\": 1, \"customer\": {\"city\": \"Oslo\"}, \"items\": [{\"sku\": \"k7\"}]}\n{\"id\"\n";
    append(examples.here.path("orders.jsonl"), orders);
    assert!(examples.run("reshape").contains(r#"[{"id":1,"city":"Oslo","sku":"k7"}]"#));
    let rejected = lines_in(examples.here.path("rejected")).concat();
    assert!(rejected.starts_with(r#"{"record":"{\"id\"","error":"cannot"#));

    let [orders, copies, rejects] =
        ["orders", "orders-copy", "orders-rejected"].map(|name| Topic::new(name, 1));
    orders.write_records([&b"good"[..], b"\xFF"].map(|value| orders.record().payload(value)));
    let has = |topic: &Topic, value: &[u8]| topic.read().iter().any(|record| record.payload() == Some(value));
    examples.run_until("copy-orders", |_, _| has(&copies, b"good") && has(&rejects, b"\xFF"));
    examples.run_until("secured", |_, log| log.contains("[orders-copy, 0, 0, null, good]"));

    append(examples.here.path("words.txt"), "wind\nsea\nwind\n");
    examples.run("redis-write");
    assert_eq!([redis.run("HGET counts wind"), redis.run("GET last:wind")].concat(), ["2", "9"]);
    redis.run("DEL last:sea");
    let log = examples.run("redis-read");
    assert!(log.contains("[wind, 2]") && !log.contains("[sea"), "{log}");

    database.run(
        "CREATE TABLE counts (word text PRIMARY KEY, count bigint); CREATE TABLE seen (word text);
         CREATE TABLE unseen (word text); INSERT INTO unseen VALUES ('sea'), ('sky');
         CREATE TABLE dictionary (word text, meaning text); INSERT INTO dictionary VALUES ('wind', 'moving air')",
    );
    assert!(examples.run("sql").contains("[wind, moving air]"));
    assert_eq!(database.run("SELECT * FROM counts ORDER BY word"), ["sea|1", "wind|2"]);
    assert_eq!(database.run("SELECT count(*), (SELECT word FROM unseen) FROM seen"), ["3|sky"]);

    assert_eq!(Vec::from_iter(examples.texts.into_keys()), [""; 0], "these examples were not run");
}
