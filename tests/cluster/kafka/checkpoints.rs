//! The spout in a checkpointed topology.

use std::sync::mpsc;

use gale::LocalCluster;
use gale::kafka::{DEAD_LETTER_STREAM, FirstOffset, KafkaSpout, KafkaSpoutOptions, RecordField, Target};
use gale::prelude::*;
use gale_tests::{PATIENCE, assert_says, errors, wait_for_error, wait_until};

use super::client::Topic;
use crate::pipelines::watermarks::Watermarks;
use crate::state::ledger::Ledger;

fn topology(ledger: &Ledger, options: &KafkaSpoutOptions, tasks: u32) -> TopologyBuilder {
    let (mut topology, options) = (ledger.topology("kafka"), options.clone());
    topology.spout("kafka", move || KafkaSpout::new(options.clone())).parallelism(tasks);
    topology
}

fn start(ledger: &Ledger, options: &KafkaSpoutOptions, tasks: u32) -> LocalCluster {
    LocalCluster::start_on(&topology(ledger, options, tasks), 2).unwrap()
}

#[test]
fn each_record_counts_once_through_rollbacks_rescales_and_new_partitions() {
    let (mut topic, ledger) = (Topic::new("exact", 3), Ledger::new([5, 2500, 5999, 6100, 9001]));
    let options = KafkaSpoutOptions { first_offset: FirstOffset::Latest, ..topic.spout() };
    topic.write(0..3);
    let cluster = start(&ledger, &options, 2);
    topic.wait_for_commits(&[1; 3]);
    [3..3000, 3000..6000].into_iter().for_each(|numbers| topic.write(numbers));
    ledger.wait_for(3..6000);
    topic.wait_for_commits(&[2000; 3]);
    cluster.kill(PATIENCE).unwrap();

    // Neither `latest` nor another program's commit outranks the checkpoint.
    topic.grow_to(4);
    topic.write(6000..9000);
    topic.commit(17, "");
    let cluster = start(&ledger, &options, 5);
    ledger.wait_for(3..9000);
    wait_for_error(&cluster, "something else has committed");
    topic.grow_to(5);
    topic.write(9000..9500);
    ledger.wait_for(3..9500);
    cluster.kill(PATIENCE).unwrap();

    topic.write(9500..10_000);
    let cluster = start(&ledger, &options, 1);
    ledger.wait_for(3..10_000);
    cluster.kill(PATIENCE).unwrap();
    assert_eq!((errors(&cluster.report()), topic.commits()), (vec![], vec![2950, 2950, 2950, 950, 200]));
    assert!(ledger.seen().refusals.is_empty());
}

#[test]
fn it_starts_from_the_group_commits_only_what_a_checkpoint_has_and_reports_retention() {
    let (mut topic, ledger) = (Topic::holding("durable", 1, 0..20), Ledger::new([]));
    topic.commit(4, "");
    let mut slow = topology(&ledger, &topic.spout(), 1);
    let cluster =
        LocalCluster::start(slow.config("topology.state.checkpoint.interval.ms", 3_600_000)).unwrap();
    wait_until("the records", || ledger.seen().executed == 16);
    // The round that commits this partition's start would have committed those records too.
    topic.grow_to(2);
    topic.wait_for_commits(&[4, 0]);
    cluster.kill(PATIENCE).unwrap();
    assert_eq!(topic.commits(), [20, 0]);

    topic.write(20..30);
    topic.delete_before(23);
    let error = start(&ledger, &topic.backfill(), 1).wait(PATIENCE).unwrap_err().to_string();
    assert_says(error, &["offsets 20 to 22 of partition 0 of `durable` were deleted"]);
    ledger.wait_for((4..30).filter(|number| ![20, 22, 24].contains(number)));
    assert_eq!(topic.commits(), [25, 5]);
}

#[test]
fn a_bad_record_is_set_aside_and_moves_outrank_the_checkpoint_once() {
    let (topic, ledger) = (Topic::holding("held-up", 1, 0..3), Ledger::new([3, 5]));
    topic.write_records([topic.record().payload(b"\xff")]);
    topic.write(3..5);
    let cluster = start(&ledger, &topic.spout(), 1);
    wait_for_error(&cluster, "offset 3 in partition 0 of `held-up` is a dead letter");
    ledger.wait_for(0..5);
    topic.wait_for_commits(&[6]);
    cluster.kill(PATIENCE).unwrap();

    topic.move_to(Target::Offset(5));
    let cluster = start(&ledger, &topic.spout(), 1);
    ledger.wait_for([0, 1, 2, 3, 4, 4]);
    topic.write(5..7);
    ledger.wait_for([0, 1, 2, 3, 4, 4, 5, 6]);
    cluster.kill(PATIENCE).unwrap();
    assert_eq!(topic.commits(), [8]);
}

#[test]
fn a_topic_that_was_made_anew_and_has_grown_is_read_from_its_beginning() {
    let (topic, ledger) = (Topic::holding("remade", 1, 0..5), Ledger::new([]));
    let cluster = start(&ledger, &topic.spout(), 1);
    ledger.wait_for(0..5);
    cluster.kill(PATIENCE).unwrap();
    topic.delete();
    let topic = Topic::holding("remade", 1, 5..20);
    let cluster = start(&ledger, &topic.spout(), 1);
    ledger.wait_for(0..20);
    wait_for_error(&cluster, "was made anew");
}

#[test]
fn the_records_that_replace_a_truncated_logs_end_are_read_and_no_others_again() {
    let mut broker = gale_tests::kafka::Broker::launch();
    let cases = [("overtaken", 20..40), ("shorter", 20..22)].map(|(name, later)| {
        let (topic, ledger) = (Topic::on(&broker, name, 1, &[]), Ledger::new([]));
        (10..20).for_each(|number| topic.write(number..number + 1));
        let cluster = start(&ledger, &topic.spout(), 1);
        ledger.wait_for(10..20);
        cluster.kill(PATIENCE).unwrap();
        (topic, ledger, later)
    });
    broker.truncate(&["overtaken", "shorter"]);
    for (topic, ledger, later) in cases {
        topic.wait_for_leaders();
        topic.write(later.clone());
        let cluster = start(&ledger, &topic.spout(), 1);
        wait_for_error(&cluster, "Kafka has lost the offsets 5 to 9");
        ledger.wait_for(10..later.end);
    }
}

#[test]
fn a_group_that_is_past_an_open_transaction_is_taken_over_where_it_is() {
    use rdkafka::producer::{BaseProducer, Producer};
    let (topic, ledger) = (Topic::holding("open-ended", 1, 0..5), Ledger::new([]));
    let producer: BaseProducer = topic.client(&[("transactional.id", "open-ended")]);
    producer.init_transactions(PATIENCE).and_then(|()| producer.begin_transaction()).unwrap();
    topic.write_through(&producer, 5..10);
    topic.commit(8, "");
    let mut topic = topic;
    let _cluster = start(&ledger, &topic.spout(), 1);
    topic.wait_for_commits(&[8]);
    // The round that commits this partition's start has decided the other's.
    topic.grow_to(2);
    topic.wait_for_commits(&[8, 0]);
    producer.commit_transaction(PATIENCE).unwrap();
    ledger.wait_for(8..10);
}

fn timed(ledger: &Ledger, options: KafkaSpoutOptions, tasks: u32) -> (TopologyBuilder, Watermarks) {
    let options = KafkaSpoutOptions { fields: vec![RecordField::Timestamp, RecordField::Value], ..options };
    let (mut topology, watermark) = (topology(ledger, &options, tasks), Watermarks::of("timestamp"));
    topology.bolt("time", watermark.bolt()).shuffle_grouping("kafka");
    (topology, watermark)
}

#[test]
fn a_lagging_partition_holds_the_watermark_and_an_idle_one_does_not() {
    for tasks in [1, 4] {
        let (topic, ledger) = (Topic::new(&format!("watermarks-{tasks}"), 3), Ledger::new([]));
        let write = |partition, time, value| {
            topic.write_records([topic.record().partition(partition).timestamp(time).payload(value)])
        };
        // The first partition lags, the second is far ahead, and the third is empty.
        for (partition, time, value) in [
            (0, 1000, b"0"),
            (0, 1500, b"1"),
            (0, 2000, b"2"),
            (1, 8000, b"3"),
            (1, 8500, b"4"),
            (1, 9000, b"5"),
        ] {
            write(partition, time, value);
        }
        let (topology, watermark) = timed(&ledger, topic.spout(), tasks);
        let cluster = LocalCluster::start(&topology).unwrap();
        wait_until("the empty partition to be passed over", || watermark.get() > 0);
        assert_eq!(watermark.get(), 2000);
        write(0, 3000, b"6");
        wait_until("the watermark to go on", || watermark.get() >= 3000);
        cluster.kill(PATIENCE).unwrap();
        ledger.wait_for(0..7);
    }
}

#[test]
fn no_record_of_a_backlog_is_late_and_a_bad_one_is_a_dead_letter() {
    let (topic, ledger) = (Topic::holding("backlog", 4, 0..40_000), Ledger::new([15_000]));
    topic.write_records([topic.record().partition(0).payload(b"\xff")]);
    let ((mut topology, _), (sender, letters)) =
        (timed(&ledger, topic.backfill(), 2), mpsc::channel::<i64>());
    let keep_offset = move |input: &Tuple, _: &mut Collector| Ok(sender.send(input.get("offset")?)?);
    topology.bolt_fn("letters", [], keep_offset).shuffle_grouping(("kafka", DEAD_LETTER_STREAM));
    LocalCluster::run(&topology, PATIENCE).unwrap();
    ledger.wait_for(0..40_000);
    assert_eq!(letters.try_iter().last(), Some(10_000));
    assert_eq!(topic.commits(), [10_001, 10_000, 10_000, 10_000]);
}
