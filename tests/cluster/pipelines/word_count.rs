//! The example that counts words from Kafka into every store.

use std::collections::HashMap;
use std::fs;

use gale_tests::kafka::Broker;
use gale_tests::stores::{Database, Dialect, Redis};
use gale_tests::{Cluster, Signal, send, wait_until};
use rdkafka::Message;

use super::{REPOSITORY, append, lines_in};
use crate::kafka::client::Topic;

const NAME: &str = "kafka-word-count";
const LINES_PER_STEP: usize = 2000;

fn totals<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> HashMap<String, usize> {
    let mut totals = HashMap::new();
    pairs.for_each(|(word, count)| {
        *totals.entry(word.to_owned()).or_default() += count.parse::<usize>().unwrap()
    });
    totals
}

#[test]
fn no_word_is_missing_after_workers_are_killed_and_every_server_is_restarted() {
    let example = format!("{REPOSITORY}/examples/{NAME}");
    let (mut broker, mut redis) = (Broker::launch(), Redis::start(""));
    let [mut mysql, mut postgres] =
        [(Dialect::MySql, "mysql"), (Dialect::Postgres, "postgres")].map(|(dialect, name)| {
            let database = Database::start(dialect);
            database.run(&fs::read_to_string(format!("{example}/{name}.sql")).unwrap());
            database
        });
    let [lines, counts] =
        ["lines", "counts"].map(|name| Topic::on(&broker, name, 2, &[("flush.messages", "1")]));
    let mut cluster = Cluster::start(&[]);
    let urls = [("REDIS", redis.url()), ("MYSQL", mysql.url()), ("POSTGRES", postgres.url())];
    let [a, b, c] = urls.map(|(name, url)| format!("{name}_URL={url}"));
    cluster.add_supervisor_under(&["env", &a, &b, &c], 2, &[]);
    append(cluster.path("site.properties"), format!("kafka={}", broker.address));
    cluster.gale(["submit", &format!("{example}/topology.yaml"), "-f", "site.properties"]).ok();

    // Each line has a word of its own, so that doubles cannot hide a loss.
    let mut written = 0;
    let mut write = || {
        let texts = Vec::from_iter((written..written + LINES_PER_STEP).map(|n| format!("the w{n} The the")));
        lines.write_records(texts.iter().map(|text| lines.record().payload(text.as_bytes())));
        written += LINES_PER_STEP;
    };
    write();
    wait_until("the first counts", || !lines_in(cluster.path("counts")).is_empty());
    for (index, server) in
        [&mut redis.server, &mut mysql.server, &mut postgres.server].into_iter().enumerate()
    {
        write();
        server.stop();
        write();
        // The outage keeps these lines unacked, so the worker dies with them in flight.
        send(cluster.running_workers(NAME, 2)[index % 2].1, Signal::KILL);
        server.start();
    }
    write();
    broker.restart();
    write();
    wait_until("every commit", || cluster.gale(["offsets", NAME]).stdout.contains("is 0 behind"));
    cluster.gale(["kill", NAME]).ok();

    let (hash, rows, records) =
        (redis.run("HGETALL counts"), lines_in(cluster.path("counts")), counts.read());
    let table = |database: &Database| {
        totals(database.run("SELECT word, count FROM counts").iter().map(|row| row.split_once('|').unwrap()))
    };
    let in_files = rows.iter().filter(|row| *row != "word,count").map(|row| row.split_once(',').unwrap());
    let in_kafka =
        records.iter().map(|it| (it.key_view().unwrap().unwrap(), it.payload_view().unwrap().unwrap()));
    let stores = [
        ("Redis", totals(hash.chunks(2).map(|pair| (&*pair[0], &*pair[1])))),
        ("MySQL", table(&mysql)),
        ("PostgreSQL", table(&postgres)),
        ("files", totals(in_files)),
        ("Kafka", totals(in_kafka)),
    ];
    for (store, totals) in stores {
        let missing = (0..written).filter(|n| !totals.contains_key(&format!("w{n}"))).count();
        assert_eq!((missing, totals.len()), (0, written + 2), "{store}");
        assert!(totals["the"] >= 2 * written && totals["The"] >= written, "{store}");
    }
}
