//! Kafka as a sink of batches.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use gale::LocalCluster;
use gale::kafka::{KafkaBatchSpout, KafkaBoltOptions, KafkaSink};
use gale::trident::{Count, Map, Memory, Partitioned, Stream, Trident};
use gale_tests::{PATIENCE, errors, wait_for, wait_for_error};
use rdkafka::Message;
use rdkafka::message::Headers;
use rdkafka::producer::{BaseProducer, Producer};

use super::storing_in;
use crate::kafka::client::Topic;

fn reading(topic: &Topic, promise: fn(KafkaBatchSpout) -> Partitioned<KafkaBatchSpout>) -> (Trident, Stream) {
    let (trident, options) = (Trident::new("test"), topic.spout());
    let stream =
        trident.stream("kafka", move || promise(KafkaBatchSpout::new(options.clone()))).parallelism(2);
    (trident, stream)
}

#[test]
fn each_tuple_is_written_once_through_replays_rivals_and_restarts() {
    static COMMITS: AtomicU64 = AtomicU64::new(0);
    let (from, to, folder) = (Topic::new("s-from", 3), Topic::new("s-to", 2), tempfile::tempdir().unwrap());
    let (trident, stream) = reading(&from, Partitioned::transactional);
    KafkaSink::new("s", to.bolt()).write(&stream.shuffle()).unwrap();
    // Every other commit fails beside the sink's, so the sink is given batches that it has written.
    stream.persistent_aggregate(Map::opaque(Memory::new()), Count, "count").new_values().peek(|_| {
        anyhow::ensure!(COMMITS.fetch_add(1, Ordering::Relaxed) % 2 == 1, "a planned failure");
        Ok(())
    });
    let mut topology = storing_in(&folder, &trident);
    topology.config("topology.spout.max.batch.size", 500);
    from.write(0..3000);
    let cluster = LocalCluster::start(&topology).unwrap();
    from.wait_for_commits(&[1000; 3]);

    // A replaced worker wakes, fences the sink, and freezes again with its transaction open.
    let rival: BaseProducer = to.client(&[("transactional.id", "gale-sink-s")]);
    rival.init_transactions(PATIENCE).and_then(|()| rival.begin_transaction()).unwrap();
    to.write_through(&rival, 0..10);
    from.write(3000..4500);
    from.wait_for_commits(&[1500; 3]);
    assert!(rival.commit_transaction(PATIENCE).is_err());
    assert!(errors(&cluster.kill(PATIENCE).unwrap()).iter().any(|error| error.contains("a planned failure")));

    from.write(4500..6000);
    let cluster = LocalCluster::start_on(&topology, 2).unwrap();
    from.wait_for_commits(&[2000; 3]);
    to.wait_for_numbers(6000, |record| record.payload());
    drop(cluster);

    // Without its progress, the topology numbers its batches anew.
    from.write(6000..6003);
    let empty = tempfile::tempdir().unwrap();
    let cluster = LocalCluster::start(&storing_in(&empty, &trident)).unwrap();
    wait_for_error(&cluster, "Kafka already holds batch");
}

#[test]
fn a_batch_that_kafka_has_forgotten_is_not_written_again() {
    static IS_FAILING: std::sync::atomic::AtomicBool = std::sync::atomic::AtomicBool::new(false);
    let (from, to, folder) = (Topic::new("f-from", 1), Topic::new("f-to", 1), tempfile::tempdir().unwrap());
    let (trident, stream) = reading(&from, Partitioned::transactional);
    KafkaSink::new("f", to.bolt()).write(&stream).unwrap();
    stream.persistent_aggregate(Map::opaque(Memory::new()), Count, "count").new_values().peek(|_| {
        anyhow::ensure!(!IS_FAILING.load(Ordering::Relaxed), "a planned failure");
        Ok(())
    });
    let mut topology = storing_in(&folder, &trident);
    from.write(0..1);
    let cluster = LocalCluster::start(&topology).unwrap();
    from.wait_for_commits(&[1]);
    IS_FAILING.store(true, Ordering::Relaxed);
    from.write(1..2);
    to.wait_for_numbers(2, |record| record.payload());
    cluster.stop_worker(0);
    drop(cluster);
    IS_FAILING.store(false, Ordering::Relaxed);
    to.forget_group("gale-sink-f");

    wait_for_error(
        &LocalCluster::start(&topology).unwrap(),
        "Kafka has forgotten whether batch 2 was committed",
    );
    let _cluster = LocalCluster::start(topology.config("gale.kafka.sink.last.txid", 2)).unwrap();
    from.write(2..3);
    from.wait_for_commits(&[3]);
    to.wait_for_numbers(3, |record| record.payload());
}

#[test]
fn what_cannot_be_exact_or_written_is_refused() {
    let topic = Topic::new("s-refused", 1);
    let refusal = |promise, options| {
        let (trident, stream) = reading(&topic, promise);
        let built = KafkaSink::new("refused", options).write(&stream).and_then(|()| trident.build());
        format!("{:#}", built.err().unwrap())
    };
    assert!(refusal(Partitioned::opaque, topic.bolt()).contains("may give other tuples in a replay"));
    let options = KafkaBoltOptions { key_field: Some("id".into()), ..topic.bolt() };
    assert!(refusal(Partitioned::transactional, options).contains("its stream has no field `id`"));

    let (trident, stream) = reading(&topic, Partitioned::transactional);
    let folder = tempfile::tempdir().unwrap();
    KafkaSink::new("absent", KafkaBoltOptions::new(&topic.brokers, "s-absent")).write(&stream).unwrap();
    topic.write(0..1);
    let cluster = LocalCluster::start(&storing_in(&folder, &trident)).unwrap();
    wait_for_error(&cluster, "there is no topic `s-absent`");
}

#[test]
fn the_named_fields_make_the_record() {
    let [from, usual, other] = ["s-fields", "s-usual", "s-other"].map(|name| Topic::new(name, 1));
    let (trident, stream) = reading(&from, Partitioned::transactional);
    let folder = tempfile::tempdir().unwrap();
    let shaped = stream.map(["to", "id", "body", "time", "tags"], |input| {
        let n: i64 = input.get("offset")?;
        let (to, body) = ((n == 1).then_some("s-other"), (n == 0).then_some(vec![1, 2]));
        Ok((to, n, body, 5000 + n, BTreeMap::from([("n", n)])))
    });
    let [topic_field, key_field, value_field, timestamp_field, headers_field] =
        ["to", "id", "body", "time", "tags"].map(|name| Some(name.to_owned()));
    let options = KafkaBoltOptions {
        topic_field,
        key_field,
        value_field,
        timestamp_field,
        headers_field,
        ..usual.bolt()
    };
    KafkaSink::new("fields", options).write(&shaped).unwrap();
    from.write(0..2);
    let _cluster = LocalCluster::start(&storing_in(&folder, &trident)).unwrap();
    for (topic, key, value, time) in [(usual, b"0", Some(&b"[1,2]"[..]), 5000), (other, b"1", None, 5001)] {
        let (record, key) = (wait_for("a record", || topic.read().pop()), Some(&key[..]));
        let header = record.headers().unwrap().get(0);
        assert_eq!((record.key(), record.payload()), (key, value));
        assert_eq!(record.timestamp().to_millis(), Some(time));
        assert_eq!((header.key, header.value), ("n", key));
    }
}
