//! Kafka as a source of batches.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use gale::kafka::{
    FirstOffset, Format, KafkaBatchSpout, KafkaSpoutOptions, RecordField, Subscription, Target,
};
use gale::prelude::*;
use gale::trident::{Guarantee, Partitioned, State, StateFactory, Trident};
use gale::{LocalCluster, Report};
use gale_tests::kafka::Broker;
use gale_tests::{PATIENCE, errors, sorted, wait_for_error, wait_until};
use rdkafka::Message;
use rdkafka::producer::{BaseProducer, Producer};
use tempfile::TempDir;

use super::storing_in;
use crate::kafka::client::Topic;

/// Keeps each batch's last attempt, so it is opaque state.
#[derive(Clone, Default)]
struct Log {
    batches: Arc<Mutex<std::collections::BTreeMap<u64, Vec<String>>>>,
    is_failing: Arc<AtomicBool>,
}

impl State for Log {
    fn begin_commit(&mut self, batch: gale::trident::BatchId) -> Result<()> {
        anyhow::ensure!(!self.is_failing.load(Ordering::Relaxed), "a planned failure");
        self.batches.lock().unwrap().remove(&batch.txid);
        Ok(())
    }
}

impl StateFactory for Log {
    type State = Self;

    fn guarantee(&self) -> Guarantee {
        Guarantee::Opaque
    }

    fn open(&self, _: &Context) -> Result<Self> {
        Ok(self.clone())
    }
}

/// Runs of one topology, which share their progress and their log.
struct Runs {
    folder: TempDir,
    log: Log,
    promise: fn(KafkaBatchSpout) -> Partitioned<KafkaBatchSpout>,
}

impl Runs {
    fn new(promise: fn(KafkaBatchSpout) -> Partitioned<KafkaBatchSpout>) -> Self {
        Self { folder: tempfile::tempdir().unwrap(), log: Log::default(), promise }
    }

    fn topology(&self, spout: impl Fn() -> KafkaBatchSpout + Send + Sync + 'static) -> TopologyBuilder {
        let (trident, promise) = (Trident::new("test"), self.promise);
        let stream = trident.stream("kafka", move || promise(spout())).parallelism(2);
        stream.global().partition_persist(self.log.clone(), [""; 0], |log, tuples, out| {
            let rows = tuples.iter().map(|tuple| format!("{:?}", tuple.values()));
            log.batches.lock().unwrap().insert(out.batch().txid, rows.collect());
            Ok(())
        });
        storing_in(&self.folder, &trident)
    }

    fn start(&self, options: KafkaSpoutOptions) -> LocalCluster {
        let options = KafkaSpoutOptions { fields: vec![RecordField::Value], ..options };
        LocalCluster::start(&self.topology(move || KafkaBatchSpout::new(options.clone()))).unwrap()
    }

    fn run(&self, options: KafkaSpoutOptions) -> Report {
        self.start(options).wait(PATIENCE).unwrap()
    }

    fn rows(&self) -> Vec<String> {
        self.log.batches.lock().unwrap().values().flatten().cloned().collect()
    }

    /// The values that are numbers, sorted.
    fn numbers(&self) -> Vec<i64> {
        let number = |row: &String| row.trim_matches(['[', '"', ' ', ']']).parse().ok();
        sorted(self.rows().iter().filter_map(number))
    }

    #[track_caller]
    fn wait_for(&self, numbers: impl IntoIterator<Item = i64>) {
        let expected = Vec::from_iter(numbers);
        wait_until("the numbers", || self.numbers().len() >= expected.len());
        assert!(self.numbers() == expected, "{:?}", self.numbers());
    }
}

#[test]
fn a_backfill_is_exact_through_replays_and_the_next_run_goes_on_from_its_progress() {
    for (name, runs) in
        [("b-same", Runs::new(Partitioned::transactional)), ("b-opaque", Runs::new(Partitioned::opaque))]
    {
        let topic = Topic::holding(name, 5, 0..30_000);
        runs.log.is_failing.store(true, Ordering::Relaxed);
        let cluster = runs.start(topic.backfill());
        wait_for_error(&cluster, "a planned failure");
        topic.write(30_000..30_005);
        runs.log.is_failing.store(false, Ordering::Relaxed);
        cluster.wait(PATIENCE).unwrap();
        runs.wait_for(0..30_000);
        topic.wait_for_commits(&[6000; 5]);

        topic.commit(0, "");
        runs.run(KafkaSpoutOptions { first_offset: FirstOffset::Earliest, ..topic.backfill() });
        runs.wait_for(0..30_005);
    }
}

#[test]
fn partitions_that_are_fetched_too_far_ahead_lose_nothing() {
    let (topic, runs) = (Topic::new("b-ahead", 6), Runs::new(Partitioned::transactional));
    let values = Vec::from_iter((0..12_000).map(|number| format!("{number:<10000}")));
    let producer: BaseProducer = topic.client(&[("compression.type", "lz4"), ("enable.idempotence", "true")]);
    for (number, value) in (0..).zip(&values) {
        producer.send(topic.record().partition(number % 6).payload(value.as_bytes())).unwrap();
    }
    producer.flush(PATIENCE).unwrap();
    let options = topic.backfill();
    let mut topology = runs.topology(move || {
        KafkaBatchSpout::new(options.clone()).translate(["n"], |record, out| {
            out.emit((record.value_text()?.map(str::trim_end),));
            Ok(())
        })
    });
    topology.config("topology.spout.max.batch.size", 600);
    LocalCluster::run(&topology, PATIENCE).unwrap();
    runs.wait_for(0..12_000);
}

#[test]
fn fields_and_formats_shape_the_tuples_and_bad_text_is_named() {
    let (topic, runs) = (Topic::new("b-fields", 1), Runs::new(Partitioned::transactional));
    topic.write_records([topic.record().key(&b"k"[..]).payload(&b"\xff"[..]), topic.record()]);
    let spout = |options: KafkaSpoutOptions| runs.topology(move || KafkaBatchSpout::new(options.clone()));
    let topology = spout(topic.backfill());
    let components = &topology.description().graph.components;
    let publishes =
        |it: &&gale_model::graph::Component| Subscription::of_component(&it.config).unwrap().is_some();
    assert!(components.iter().filter(publishes).any(|it| it.kind == gale_model::graph::Kind::Spout));
    let cluster = LocalCluster::start(&topology).unwrap();
    wait_for_error(&cluster, "offset 0 of partition 0 of `b-fields`: its value is not UTF-8");
    drop(cluster);
    let as_bytes = KafkaSpoutOptions { value_format: Some(Format::Bytes), ..topic.backfill() };
    LocalCluster::run(&spout(as_bytes), PATIENCE).unwrap();
    let rows = runs.rows();
    assert!(rows.len() == 2 && rows[0].starts_with(r#"["b-fields", 0, 0, "k", "#), "{rows:?}");
    assert_eq!(rows[1], r#"["b-fields", 0, 1, null, null]"#);
}

#[test]
fn batches_step_over_aborted_transactions_and_wait_for_open_ones() {
    let (topic, runs) = (Topic::new("b-transactions", 1), Runs::new(Partitioned::transactional));
    let producer: BaseProducer = topic.client(&[("transactional.id", "b-transactions")]);
    producer.init_transactions(PATIENCE).unwrap();
    let write = |numbers| producer.begin_transaction().map(|()| topic.write_through(&producer, numbers));
    write(0..5).and_then(|()| producer.commit_transaction(PATIENCE)).unwrap();
    write(5..5000).and_then(|()| producer.abort_transaction(PATIENCE)).unwrap();
    write(5000..5005).unwrap();
    let cluster = runs.start(topic.spout());
    topic.wait_for_commits(&[5002]);
    runs.wait_for(0..5);
    producer.commit_transaction(PATIENCE).unwrap();
    topic.wait_for_commits(&[5008]);
    runs.wait_for((0..5).chain(5000..5005));
    assert!(errors(&cluster.report()).iter().all(|error| !error.contains("cannot read partition")));
}

#[test]
fn batches_step_over_compaction() {
    let settings = [("cleanup.policy", "compact"), ("segment.ms", "1"), ("min.cleanable.dirty.ratio", "0")];
    let (topic, runs) =
        (Topic::on(Broker::shared(), "b-compacted", 1, &settings), Runs::new(Partitioned::opaque));
    let record =
        |key: &'static str, value: &'static str| topic.record().key(key.as_bytes()).payload(value.as_bytes());
    topic.write_records([record("kept", "0")]);
    topic.write_records((0..3000).map(|_| record("replaced", "1")).chain([record("replaced", "2")]));
    wait_until("compaction", || {
        topic.write_records([record("filler", "")]);
        topic.read().iter().all(|record| record.payload() != Some(b"1"))
    });
    runs.run(topic.backfill());
    runs.wait_for([0, 2]);
}

#[test]
fn from_the_latest_offset_new_topics_and_partitions_are_still_read_whole() {
    let (mut topic, runs) = (Topic::holding("b-grown", 1, 0..10), Runs::new(Partitioned::opaque));
    let topics = vec![topic.name.clone(), "b-later".to_owned()];
    let options = KafkaSpoutOptions { first_offset: FirstOffset::Latest, topics, ..topic.spout() };
    let cluster = runs.start(options.clone());
    wait_for_error(&cluster, "there is no topic `b-later`");
    topic.wait_for_commits(&[10]);
    Topic::new("b-later", 2).write(10..20);
    runs.wait_for(10..20);
    cluster.kill(PATIENCE).unwrap();
    topic.grow_to(3);
    topic.write(20..30);
    let _cluster = runs.start(options);
    runs.wait_for(10..30);
}

#[test]
fn records_lost_to_retention_stop_the_batches_until_an_operator_moves_the_group() {
    let (topic, runs) = (Topic::holding("b-retention", 1, 0..10), Runs::new(Partitioned::transactional));
    runs.run(topic.backfill());
    topic.write(10..30);
    topic.delete_before(20);
    let cluster = runs.start(topic.spout());
    wait_for_error(&cluster, "has lost the offsets 10 to 19 unread");
    runs.wait_for(0..10);
    topic.move_to(Target::Earliest);
    topic.wait_for_commits(&[30]);
    runs.wait_for((0..10).chain(20..30));

    // This time the loss is in a batch that is already planned.
    runs.log.is_failing.store(true, Ordering::Relaxed);
    topic.write(30..40);
    wait_for_error(&cluster, "a planned failure");
    topic.delete_before(40);
    topic.write(40..50);
    wait_for_error(&cluster, "which a batch needs");
    runs.log.is_failing.store(false, Ordering::Relaxed);
    cluster.kill(std::time::Duration::ZERO).ok();
    drop(cluster);
    topic.move_to(Target::Latest);
    topic.write(50..60);
    runs.run(topic.backfill());
    let is_optional = |number: &i64| (40..50).contains(number);
    let numbers = Vec::from_iter(runs.numbers().into_iter().filter(|number| !is_optional(number)));
    assert_eq!(numbers, Vec::from_iter((0..10).chain(20..30).chain(50..60)));
}
