//! Records that fail, workers that die, and a broker that goes away.

use std::time::Duration;

use gale::kafka::{DEAD_LETTER_STREAM, KafkaSpoutOptions};
use gale_tests::kafka::Broker;
use gale_tests::{assert_fails, wait_until};

use super::client::Topic;
use super::reader::{Plan, Verdict};

#[test]
fn a_record_that_keeps_failing_is_kept_reported_and_read_again_after_a_restart() {
    let topic = Topic::holding("kept", 2, 0..100);
    let reader = Plan::new("kept", topic.spout()).failing(40).start();
    reader.wait_for_error("the record at offset 20 in partition 0 of `kept` is kept");
    wait_until("many retries", || reader.seen().times(40) > 20);
    topic.wait_for_commits(&[20, 50]);
    reader.kill().unwrap();
    assert_eq!(Plan::new("kept", topic.backfill()).run().numbers, Vec::from_iter((40..100).step_by(2)));
}

#[test]
fn with_a_dead_letter_stream_failing_and_unreadable_records_go_there() {
    let topic = Topic::holding("dead", 1, 0..3);
    topic.write_records([topic.record().payload(b"\xff").timestamp(9)]);
    let seen = Plan::new("dead", topic.backfill()).failing(1).also(DEAD_LETTER_STREAM).run();
    assert_eq!((seen.times(1), topic.commits()), (11, vec![4]));
    let mut letters = seen.rows(DEAD_LETTER_STREAM);
    letters.sort();
    let failing = r#"["dead", 0, 1, null, "1", 1001, {}, "a bolt failed it; it has failed 11 times"]"#;
    let unreadable =
        r#"["dead", 0, 3, null, b"\xff", 9, {}, "its value is not UTF-8; set `value_format: bytes`"]"#;
    assert_eq!(letters, [failing, unreadable]);
}

#[test]
fn a_backfill_with_an_unreadable_record_keeps_it_and_fails() {
    let topic = Topic::holding("unreadable", 1, 0..2);
    topic.write_records([topic.record().payload(b"\xff")]);
    topic.write(2..4);
    let reader = Plan::new("unreadable", topic.backfill()).start();
    assert_fails(reader.finish(), "records were set aside (1 refused)");
    reader.wait_for_error("value_format: bytes");
    assert_eq!((reader.seen().numbers.clone(), topic.commits()), (vec![0, 1, 2, 3], vec![5]));
}

#[test]
fn a_record_past_its_retries_is_kept() {
    let topic = Topic::holding("retried", 1, 0..5);
    let options = KafkaSpoutOptions { max_retries: Some(2), ..topic.backfill() };
    let reader = Plan::new("retried", options).failing(3).start();
    assert_fails(reader.finish(), "records were set aside (1 refused)");
    reader.wait_for_error(
        "offset 3 in partition 0 of `retried` is a dead letter: a bolt failed it; it has failed 3 times",
    );
    assert_eq!((reader.seen().times(3), topic.commits()), (3, vec![5]));
}

#[test]
fn lost_workers_and_a_stalled_topology_do_not_count_towards_the_limit() {
    let topic = Topic::holding("blameless", 1, 0..1);
    let options = KafkaSpoutOptions { max_retries: Some(0), ..topic.spout() };
    let holds_at_first = |number, seen: &super::reader::Seen| {
        if seen.times(number) < 4 { Verdict::Hold } else { Verdict::Ack }
    };
    let plan = Plan::new("stalled", options.clone()).config("topology.message.timeout.secs", 0.3);
    let reader = plan.script(holds_at_first).start();
    reader.wait_for_acks(0..1);
    topic.wait_for_commits(&[1]);
    drop(reader);

    topic.write(1..2);
    let reader = Plan::new("lost", options).config("topology.workers", 2).script(holds_at_first).start();
    for times in 1..4 {
        wait_until("a replay", || reader.seen().times(1) == times);
        reader.cluster.restart_worker(1).unwrap();
    }
    reader.wait_for_acks(1..2);
    assert!(reader.errors().iter().all(|error| !error.contains("retried")));
}

#[test]
fn at_the_limit_of_uncommitted_offsets_retries_go_on() {
    let topic = Topic::holding("limited", 1, 0..1000);
    let options = KafkaSpoutOptions { max_uncommitted_offsets: 100, ..topic.backfill() };
    let reader = Plan::new("limited", options)
        // The held records must not time out while a slow commit is awaited.
        .config("topology.message.timeout.secs", 600)
        .script(|number, seen| match (number, seen.times(number)) {
            (0..10, 1) => Verdict::Hold,
            (300..500, 1) => Verdict::Fail,
            _ => Verdict::Ack,
        })
        .start();
    // The limit is met before any ack, and the partition must go on as far as those then allow.
    reader.wait_for_acks(10..100);
    reader.seen().held.drain(..9).for_each(|held| held.ack());
    reader.wait_for_acks(10..109);
    topic.wait_for_commits(&[9]);
    assert_eq!(reader.seen().numbers.len(), 109);
    reader.seen().held.clear();
    reader.finish().unwrap();
    assert_eq!((reader.seen().acked.len(), topic.commits()), (991, vec![1000]));
}

#[test]
fn without_tracking_all_is_read_and_committed() {
    let topic = Topic::holding("untracked", 1, 0..500);
    let options = KafkaSpoutOptions { max_uncommitted_offsets: 50, ..topic.backfill() };
    let seen = Plan::new("untracked", options).config("topology.acker.executors", 0).run();
    assert_eq!((seen.numbers, topic.commits()), (Vec::from_iter(0..500), vec![500]));
}

#[test]
fn a_spout_that_is_held_back_still_commits() {
    let topic = Topic::holding("held-back", 1, 0..100);
    let mut options = topic.spout();
    options.properties.set("max.poll.interval.ms", 1).set("max.poll.records", 50);
    let plan = Plan::new("held-back", options).config("topology.max.spout.pending", 3);
    let reader = plan.script(|number, _| if number < 10 { Verdict::Ack } else { Verdict::Hold }).start();
    topic.wait_for_commits(&[10]);
    wait_until("the limit", || reader.seen().held.len() == 3);
    reader.cluster.deactivate();
    reader.seen().held.drain(..).for_each(|held| held.ack());
    wait_until("a commit while inactive", || topic.commits()[0] >= 13);
}

#[test]
fn every_partition_resumes_after_a_long_outage() {
    let mut broker = Broker::launch();
    let topic = Topic::on(&broker, "outage", 4, &[]);
    topic.write(0..400);
    let plan = |name: &str| {
        let options = KafkaSpoutOptions { group: name.into(), max_retries: Some(0), ..topic.spout() };
        Plan::new(name, options).config("topology.message.timeout.secs", 2)
    };
    let running = plan("outage").start();
    topic.wait_for_commits(&[100; 4]);

    broker.stop();
    let latecomer = plan("latecomer").start();
    for reader in [&running, &latecomer] {
        reader.wait_for_error("Connection refused");
    }
    // The outage must outlast the spout's requests and the message timeout.
    std::thread::sleep(Duration::from_secs(6));
    broker.start();
    topic.write(400..800);
    for reader in [&running, &latecomer] {
        reader.wait_for_acks(0..800);
        reader.kill().unwrap();
    }
    topic.wait_for_commits(&[200; 4]);
}
