//! What the spout reads, from where, and what it makes of it.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};

use gale::Value;
use gale::kafka::{FirstOffset, Format, KafkaSpout, KafkaSpoutOptions, RecordField};
use gale_tests::kafka::Broker;
use gale_tests::{PATIENCE, assert_fails, assert_says, wait_until};
use rdkafka::Message;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, Producer};
use serde::Deserialize;
use serde_json::json;

use super::client::Topic;
use super::reader::{Plan, Verdict};

fn sorted(mut numbers: Vec<i64>) -> Vec<i64> {
    numbers.sort_unstable();
    numbers
}

#[test]
fn a_backfill_reads_every_codec_once_and_the_next_run_resumes() {
    let topic = Topic::new("codecs", 3);
    for (index, codec) in (0..).zip(["none", "gzip", "snappy", "lz4", "zstd"]) {
        let producer = topic.client(&[("compression.type", codec), ("enable.idempotence", "true")]);
        topic.write_through(&producer, index * 6000..(index + 1) * 6000);
    }
    let options = topic.backfill();
    let seen = Plan::of("first", 4, move || KafkaSpout::new(options.clone())).run();
    assert_eq!(sorted(seen.numbers), Vec::from_iter(0..30_000));
    assert_eq!(topic.commits(), [10_000; 3]);
    topic.write(30_000..30_003);
    assert_eq!(sorted(Plan::new("second", topic.backfill()).run().numbers), [30_000, 30_001, 30_002]);
}

#[test]
fn a_backfill_leaves_later_records_and_flushes_what_bolts_hold() {
    let topic = Topic::holding("backfill", 1, 0..10);
    let options = topic.backfill();
    let (release, gate) = std::sync::mpsc::channel::<()>();
    let gate = std::sync::Mutex::new(gate);
    let plan = Plan::new("backfill", options).config("topology.max.spout.pending", 5);
    let gated = move |number, _: &_| {
        let _ = gate.lock().unwrap().recv();
        if number < 7 { Verdict::Ack } else { Verdict::Hold }
    };
    let reader = plan.script(gated).start();
    topic.wait_for_commits(&[0]);
    topic.write(10..20);
    drop(release);
    reader.finish().unwrap();
    assert_eq!((reader.seen().numbers.clone(), topic.commits()), (Vec::from_iter(0..10), vec![10]));
}

#[test]
fn fields_formats_and_translators_shape_the_tuples() {
    let topic = Topic::new("shapes", 1);
    let headers = [("trace", Some(&b"t1"[..])), ("raw", Some(b"\xff")), ("none", None)];
    let headers =
        headers.into_iter().fold(OwnedHeaders::new(), |all, (key, value)| all.insert(Header { key, value }));
    topic.write_records([
        topic.record().key(b"k").payload("é".as_bytes()).timestamp(5).headers(headers),
        topic.record().key(b"gone").timestamp(6),
        topic.record().payload(b"").timestamp(7),
    ]);
    let options = KafkaSpoutOptions { first_offset: FirstOffset::Earliest, ..topic.backfill() };
    let plain = [
        r#"["shapes", 0, 0, "k", "é"]"#,
        r#"["shapes", 0, 1, "gone", null]"#,
        r#"["shapes", 0, 2, null, ""]"#,
    ];
    assert_eq!(Plan::new("plain", options.clone()).run().rows("default"), plain);

    let fields = vec![RecordField::Timestamp, RecordField::Headers, RecordField::Key, RecordField::Value];
    let mut chosen = KafkaSpoutOptions { fields, value_format: Some(Format::Bytes), ..options.clone() };
    chosen.properties.set("key.deserializer", "org.apache.kafka.common.serialization.ByteArrayDeserializer");
    let rows = Plan::new("chosen", chosen).run().rows("default");
    assert_eq!(rows[0], r#"[5, {"trace": "t1", "raw": b"\xff", "none": null}, b"k", b"\xc3\xa9"]"#);
    assert_eq!(rows[1], r#"[6, {}, b"gone", null]"#);

    let translated = move || {
        let spout = KafkaSpout::new(options.clone()).declare_stream("deleted", ["key"]);
        spout.translate(["trace", "at"], |record, out| {
            match record.value_text()? {
                None => out.emit_on("deleted", (record.key_text()?,)),
                Some("") => {}
                Some(_) => out.emit((record.headers().get("trace").map(Value::Bytes), record.timestamp())),
            }
            Ok(())
        })
    };
    let seen = Plan::of("translated", 1, translated).also("deleted").run();
    assert_eq!([seen.rows("default"), seen.rows("deleted")], [[r#"[b"t1", 5]"#], [r#"["gone"]"#]]);
    assert_eq!(topic.commits(), [3]);
}

#[test]
fn it_resumes_from_storms_commit_unless_told_otherwise() {
    let topic = Topic::holding("from-storm", 1, 0..10);
    let run = |name, first_offset| {
        Plan::new(name, KafkaSpoutOptions { first_offset, ..topic.backfill() }).run().numbers
    };
    assert_eq!(run("a", FirstOffset::UncommittedLatest), [0; 0]);
    let storms =
        r#"{"topologyId":"words-3-1700000000","taskId":4,"threadName":"Thread-17-kafka-executor[4, 4]"}"#;
    for (name, first_offset, first) in [
        ("b", FirstOffset::UncommittedEarliest, 7),
        ("c", FirstOffset::UncommittedLatest, 7),
        ("d", FirstOffset::Earliest, 0),
        ("e", FirstOffset::Latest, 10),
    ] {
        topic.commit(7, storms);
        assert_eq!(run(name, first_offset), Vec::from_iter(first..10), "{first_offset:?}");
    }
}

#[test]
fn a_restarted_task_does_not_jump_to_the_end_again() {
    static HAS_PANICKED: AtomicBool = AtomicBool::new(false);
    let topic = Topic::holding("restarted", 1, 0..10);
    let options =
        KafkaSpoutOptions { first_offset: FirstOffset::Latest, stop_at_end: false, ..topic.backfill() };
    let fragile = move || {
        KafkaSpout::new(options.clone()).translate(["value"], |record, out| {
            assert!(HAS_PANICKED.swap(true, Ordering::SeqCst), "the first record restarts the task");
            out.emit((record.value_text()?,));
            Ok(())
        })
    };
    let reader = Plan::of("restarted", 1, fragile).start();
    wait_until("the start's commit", || topic.commits() == [10]);
    topic.write(10..12);
    reader.wait_for_acks(10..12);
    assert_eq!(reader.seen().numbers, [10, 11]);
}

#[test]
fn new_topics_and_partitions_are_read_whole_and_move_no_others() {
    let mut first = Topic::holding("grow.m", 2, 0..10);
    let options = KafkaSpoutOptions {
        topics: Vec::new(),
        pattern: Some(r"grow\.[a-z]".into()),
        first_offset: FirstOffset::Latest,
        ..first.spout()
    };
    let reader = Plan::of("grow", 2, move || KafkaSpout::new(options.clone())).start();
    first.wait_for_commits(&[5, 5]);
    first.write(10..20);
    reader.wait_for_acks(10..20);

    Topic::new("grow.also", 1).write(0..10);
    let second = Topic::holding("grow.a", 1, 20..30);
    first.grow_to(3);
    first.write(30..60);
    reader.wait_for_acks(10..60);
    second.delete();
    first.write(60..70);
    reader.wait_for_acks(10..70);
    reader.kill().unwrap();

    let seen = reader.seen();
    assert_eq!(sorted(seen.numbers.clone()), Vec::from_iter(10..70));
    let tuples = seen.tuples.iter();
    let readers = tuples.map(|(_, task, row)| (format!("{:?}", Vec::from_iter(row.as_row().take(2))), task));
    assert_eq!(BTreeSet::from_iter(readers).len(), 4, "some partition has had two readers");
}

#[test]
fn a_missing_topic_is_reported_and_read_once_it_is_made() {
    let options =
        KafkaSpoutOptions { topics: vec!["late".into(), "early".into()], ..Topic::new("early", 1).spout() };
    let reader = Plan::new("late", options).start();
    reader.wait_for_error("there is no topic `late`");
    Topic::new("late", 1).write(0..5);
    reader.wait_for_acks(0..5);
}

#[test]
fn the_commit_steps_over_transactions_and_an_open_one_is_no_lag() {
    let topic = Topic::new("transactions", 1);
    let producer: BaseProducer = topic.client(&[("transactional.id", "transactions")]);
    producer.init_transactions(PATIENCE).unwrap();
    let write = |numbers| {
        producer.begin_transaction().unwrap();
        topic.write_through(&producer, numbers);
    };
    write(0..5);
    producer.commit_transaction(PATIENCE).unwrap();
    write(5..10);
    producer.abort_transaction(PATIENCE).unwrap();
    write(10..15);

    // Each transaction's marker has an offset too.
    let reader = Plan::new("transactions", topic.spout()).start();
    topic.wait_for_commits(&[12]);
    let lag = &topic.spout().subscription().lag(PATIENCE).unwrap().partitions[0];
    assert_eq!((lag.end, lag.lag), (12, 0));
    producer.commit_transaction(PATIENCE).unwrap();
    topic.wait_for_commits(&[18]);
    reader.kill().unwrap();
    let expected = Vec::from_iter((0..5).chain(10..15));
    assert_eq!(reader.seen().numbers, expected);
    let again = KafkaSpoutOptions { first_offset: FirstOffset::Earliest, ..topic.backfill() };
    assert_eq!((Plan::new("again", again).run().numbers, topic.commits()), (expected, vec![18]));
}

#[test]
fn the_commit_steps_over_compaction_even_of_a_record_that_is_failing() {
    let settings = [("cleanup.policy", "compact"), ("segment.ms", "1"), ("min.cleanable.dirty.ratio", "0")];
    let topic = Topic::on(Broker::shared(), "compacted", 1, &settings);
    let write = |key: &str, value: &str| {
        topic.write_records([topic.record().key(key.as_bytes()).payload(value.as_bytes())])
    };
    write("kept", "0");
    write("replaced", "1");
    let fails_at_first = |number, seen: &super::reader::Seen| match number {
        1 if !seen.acked.contains(&3) => Verdict::Fail,
        _ => Verdict::Ack,
    };
    let reader = Plan::new("compacted", topic.spout()).script(fails_at_first).start();
    wait_until("a failure", || reader.seen().times(1) > 0);
    write("replaced", "2");
    wait_until("compaction", || {
        write("filler", "");
        topic.read().iter().all(|record| record.offset() != 1)
    });
    assert_eq!(topic.commits(), [1]);
    write("last", "3");
    reader.wait_for_acks(0..4);
    reader.kill().unwrap();
    let end = topic.read().last().unwrap().offset() + 1;
    assert_eq!(topic.commits(), [end]);
    let again = KafkaSpoutOptions { first_offset: FirstOffset::Earliest, ..topic.backfill() };
    assert_eq!((Plan::new("again", again).run().numbers, topic.commits()), (vec![0, 2, 3], vec![end]));
}

#[test]
fn records_lost_to_retention_are_reported_and_the_rest_is_read() {
    let topic = Topic::holding("retention", 1, 0..30);
    topic.commit(2, "");
    topic.delete_before(5);
    // The pause lets retention overtake the running spout as well.
    let options = KafkaSpoutOptions { max_uncommitted_offsets: 10, ..topic.backfill() };
    let holds_one = |number, _: &_| if number == 5 { Verdict::Hold } else { Verdict::Ack };
    let reader = Plan::new("retention", options).script(holds_one).start();
    reader.wait_for_acks(6..15);
    topic.delete_before(20);
    reader.seen().held.remove(0).ack();
    let error = format!("{:#}", reader.finish().unwrap_err());
    for offsets in ["2 to 4", "15 to 19"] {
        assert_says(&error, &[&format!("offsets {offsets} of partition 0 of `retention` were deleted")]);
    }
    assert_eq!(reader.seen().numbers, Vec::from_iter((5..15).chain(20..30)));
}

#[test]
fn a_backfill_that_loses_a_topic_ends_as_incomplete() {
    let (doomed, other) = (Topic::holding("pair.doomed", 1, 0..10), Topic::new("pair.other", 1));
    let options = KafkaSpoutOptions {
        topics: Vec::new(),
        pattern: Some(r"pair\..*".into()),
        max_uncommitted_offsets: 2,
        ..other.backfill()
    };
    let reader = Plan::new("pair", options).script(|_, _| Verdict::Hold).start();
    wait_until("the pause", || reader.seen().held.len() == 2);
    doomed.delete();
    assert_fails(reader.finish(), "`pair.doomed` was deleted");
}

#[test]
fn a_commit_past_the_end_means_a_new_topic() {
    let topic = Topic::holding("made-anew", 1, 0..3);
    topic.commit(500, "");
    assert_eq!(Plan::new("made-anew", topic.backfill()).run().numbers, [0, 1, 2]);
}

#[test]
fn wrong_options_are_named() {
    let good_but = |key: &str, value: serde_json::Value| json!({"brokers": "a:1", "group": "g", "topics": "t", key: value});
    let cases = [
        (json!({"brokers": ["a:1", "b:1"], "topics": "t"}), "set `group`"),
        (json!({"group": "g", "topics": ["t"]}), "set `brokers`"),
        (json!({"brokers": "a:1", "group": "g"}), "set `topics` or `pattern`"),
        (json!({"brokers": "a:1", "group": "g", "topics": "t, u v"}), "\"u v\" is no topic name"),
        (json!({"brokers": "a:1", "group": "g", "pattern": "*"}), "no regular expression"),
        (good_but("fields", json!(["key", "key"])), "named twice"),
        (good_but("commit_interval_ms", json!(0)), "`commit_interval_ms`"),
        (good_but("properties", json!({"acs": 1})), "`acs`"),
        (json!({"topic": "t"}), "unknown field `topic`"),
    ];
    for (options, cause) in cases {
        let checked =
            KafkaSpoutOptions::deserialize(options).map_err(Into::into).and_then(|options| options.check());
        assert_fails(checked, cause);
    }
}
