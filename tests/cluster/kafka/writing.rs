//! The bolt.

use std::collections::BTreeMap;

use gale::kafka::{KafkaBolt, KafkaBoltOptions, KafkaSpout, KafkaSpoutOptions, RecordField};
use gale::{LocalCluster, TopologyBuilder};
use gale_tests::PATIENCE;
use gale_tests::kafka::{Broker, USER};
use gale_tests::stores::Feed;
use gale_tests::stores::conformance::{self, Sink, WRONG_SECRET};
use rdkafka::Message;
use rdkafka::message::{Header, Headers, OwnedHeaders, OwnedMessage};
use serde_json::{Value, json};

use super::client::Topic;
use super::security::scram;

fn feed(fields: &[&str], options: KafkaBoltOptions) -> Feed {
    Feed::start(fields, move || KafkaBolt::new(options.clone()))
}

fn text(bytes: Option<&[u8]>) -> Option<String> {
    bytes.map(|bytes| String::from_utf8_lossy(bytes).into_owned())
}

fn values(topic: &Topic) -> Vec<String> {
    topic.read().iter().filter_map(|record| text(record.payload())).collect()
}

struct Kafka(Broker, Topic);

impl Sink for Kafka {
    type Bolt = KafkaBolt;

    fn bolt(&self) -> impl Fn() -> KafkaBolt + Send + Sync + 'static + use<> {
        let options = self.1.bolt();
        move || KafkaBolt::new(options.clone())
    }

    fn misconfigured(&self) -> (impl Fn() -> KafkaBolt + Send + Sync + 'static + use<>, &'static str) {
        let properties = scram(&self.0, USER, WRONG_SECRET);
        let options = KafkaBoltOptions { brokers: self.0.sasl_address.clone(), properties, ..self.1.bolt() };
        (move || KafkaBolt::new(options.clone()), "Authentication failed")
    }

    fn bad_record(&mut self) -> ([Value; 2], &'static str) {
        (["huge".into(), "x".repeat(2 << 20).into()], "too large")
    }

    fn stored_keys(&mut self) -> Vec<String> {
        self.1.read().iter().filter_map(|record| text(record.key())).collect()
    }

    fn stop(&mut self) {
        self.0.stop();
    }

    fn start(&mut self) {
        self.0.start();
    }
}

#[test]
fn it_conforms_and_an_outage_doubles_nothing() {
    let broker = Broker::launch();
    let topic = Topic::on(&broker, "conformance", 2, &[]);
    let mut sink = Kafka(broker, topic);
    conformance::check(&mut sink);
    let mut keys = sink.stored_keys();
    keys.sort();
    assert!(keys.windows(2).all(|pair| pair[0] != pair[1]));
}

#[test]
fn keys_go_where_javas_producer_puts_them() {
    // What `Utils.murmur2` of Kafka's Java client gives.
    let hashes = [
        ("21", -973_932_308),
        ("foobar", -790_332_482),
        ("a-little-bit-long-string", -985_981_536),
        ("abc", 479_470_107),
    ];
    let topic = Topic::new("partitioned", 11);
    let feed = feed(&["key", "message"], topic.bolt());
    feed.deliver(hashes.map(|(key, _)| (key, "")));
    let found = BTreeMap::from_iter(
        topic.read().iter().map(|record| (text(record.key()).unwrap(), record.partition())),
    );
    assert_eq!(found, hashes.map(|(key, hash)| (key.to_owned(), (hash & i32::MAX) % 11)).into());
}

#[test]
fn a_tuple_may_name_its_topic_and_a_wrong_name_fails_alone() {
    let (usual, other) = (Topic::new("usual", 1), Topic::new("other", 1));
    let mut options = KafkaBoltOptions { topic_field: Some("to".into()), ..usual.bolt() };
    options.properties.set("topic.metadata.propagation.max.ms", 1000);
    let feed = feed(&["to", "value"], options);
    feed.send_all([
        (json!("other"), json!({"a": [1, true]})),
        (json!(null), json!(7)),
        (json!("no spaces"), json!("")),
        (json!("absent"), json!("")),
        (json!(5), json!("")),
        (json!("other"), json!("text")),
    ]);
    assert_eq!(feed.refused_tuples(), [2, 3, 4]);
    assert_eq!([values(&usual), values(&other)], [vec!["7"], vec![r#"{"a":[1,true]}"#, "text"]]);
    ["is no topic name", "`absent`"].into_iter().for_each(|cause| feed.wait_for_error(cause));
}

#[test]
fn a_record_that_the_broker_refuses_does_not_take_its_batch_with_it() {
    let settings = [("max.message.bytes", "5000"), ("cleanup.policy", "compact")];
    let topic = Topic::on(Broker::shared(), "strict", 1, &settings);
    let feed = feed(&["key", "value"], topic.bolt());
    feed.send_all((0..1000).map(|number| {
        let key = (number != 700).then(|| number.to_string());
        (key, if number == 300 { "x".repeat(6000) } else { number.to_string() })
    }));
    assert_eq!(feed.refused_tuples(), [300, 700], "{:?}", feed.errors());
    let mut written = Vec::from_iter(values(&topic).iter().map(|value| value.parse::<i32>().unwrap()));
    written.sort_unstable();
    assert_eq!(written, Vec::from_iter((0..1000).filter(|number| ![300, 700].contains(number))));
}

#[test]
fn a_full_queue_pushes_back_and_keeps_the_order() {
    let topic = Topic::new("narrow", 1);
    let mut options = topic.bolt();
    options.properties.set("queue.buffering.max.messages", 50).set("compression.type", "zstd");
    let feed = feed(&["value"], options);
    feed.deliver((0..2000).map(|number| (number,)));
    assert_eq!(values(&topic), Vec::from_iter((0..2000).map(|number| number.to_string())));
}

#[test]
fn tuples_wait_while_their_topic_is_away() {
    let topic = Topic::new("vanishing", 1);
    let mut options = topic.bolt();
    options.properties.set("delivery.timeout.ms", 1000);
    let feed = feed(&["value"], options);
    feed.deliver([("before",)]);
    topic.delete();
    gale_tests::wait_until("the topic to go", || {
        let source =
            KafkaSpoutOptions::new(&Broker::shared().address, "vanishing", ["vanishing"]).subscription();
        source.lag(PATIENCE).is_ok_and(|lag| lag.partitions.is_empty())
    });
    feed.send_all([("a",), ("b",)]);
    feed.wait_for_error("`vanishing`");
    let topic = Topic::new("vanishing", 1);
    feed.acked();
    assert_eq!(values(&topic), ["a", "b"]);
}

#[test]
fn a_missing_field_is_refused_before_the_run() {
    let options = KafkaBoltOptions::new(&Broker::shared().address, "unused");
    let keyed = KafkaBoltOptions { key_field: Some("id".into()), ..options.clone() };
    assert!(Feed::refused(&["word"], move || KafkaBolt::new(options.clone())).contains("set `value_field`"));
    assert!(Feed::refused(&["value"], move || KafkaBolt::new(keyed.clone())).contains("no field `id`"));
}

#[test]
fn a_spout_and_a_bolt_copy_records_whole() {
    let (from, to) = (Topic::new("original", 1), Topic::new("copy", 1));
    let headers = [Some(&b"1"[..]), None, Some(b"\xff")];
    let headers =
        headers.into_iter().fold(OwnedHeaders::new(), |all, value| all.insert(Header { key: "h", value }));
    from.write_records([from.record().key(b"k").headers(headers), from.record().key(b"").payload(b"")]);
    from.write(0..5000);
    let fields = vec![RecordField::Key, RecordField::Value, RecordField::Timestamp, RecordField::Headers];
    let source = KafkaSpoutOptions { fields, ..from.backfill() };
    let sink = KafkaBoltOptions {
        timestamp_field: Some("timestamp".into()),
        headers_field: Some("headers".into()),
        ..to.bolt()
    };
    let mut topology = TopologyBuilder::new("copy");
    topology.spout("read", move || KafkaSpout::new(source.clone()));
    topology.bolt("write", move || KafkaBolt::new(sink.clone())).shuffle_grouping("read");
    LocalCluster::run(&topology, PATIENCE).unwrap();
    let whole = |record: &OwnedMessage| {
        let headers = record.headers().map(|headers| Vec::from_iter(headers.iter()));
        format!("{:?}", (record.key(), record.payload(), record.timestamp(), headers))
    };
    assert_eq!(Vec::from_iter(to.read().iter().map(whole)), Vec::from_iter(from.read().iter().map(whole)));
    assert_eq!(from.commits(), [5002]);
}

#[test]
fn each_partition_keeps_the_order_of_arrival() {
    let topic = Topic::new("ordered", 5);
    let mut options = topic.bolt();
    options.properties.set("queue.buffering.max.messages", 700);
    let feed = feed(&["key", "value"], options);
    feed.deliver((0..5000).map(|number| (number % 97, number)));
    let (records, mut latest) = (topic.read(), [-1; 5]);
    assert_eq!(records.len(), 5000);
    for record in records {
        let number: i32 = text(record.payload()).unwrap().parse().unwrap();
        assert!(std::mem::replace(&mut latest[record.partition() as usize], number) < number);
    }
}
