//! The Redis bolts on one server.

use gale::connectors::BatchOptions;
use gale::connectors::redis::{RedisBolt, RedisFilter, RedisIncrement, RedisLookup, RedisServer, RedisStore};
use gale_tests::stores::conformance::{self, FIELDS, Sink, WRONG_SECRET};
use gale_tests::stores::{Feed, Redis};
use gale_tests::{Signal, wait_until};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{assert_failed, assert_refused, batches_of, options};

/// Lists show a record that was written twice.
pub struct Lists<'a> {
    pub server: RedisServer,
    pub nodes: &'a mut [Redis],
}

impl<'a> Sink for Lists<'a> {
    type Bolt = RedisBolt;

    fn bolt(&self) -> impl Fn() -> RedisBolt + Send + Sync + 'static + use<'a> {
        lists(self.server.clone())
    }

    fn misconfigured(&self) -> (impl Fn() -> RedisBolt + Send + Sync + 'static + use<'a>, &'static str) {
        (lists(RedisServer { password: Some(WRONG_SECRET.into()), ..self.server.clone() }), "WRONGPASS")
    }

    fn bad_record(&mut self) -> ([Value; 2], &'static str) {
        // The key's slot is among the last node's.
        self.nodes[self.nodes.len() - 1].run("SET a text");
        (["a".into(), "value".into()], "WRONGTYPE")
    }

    fn stored_keys(&mut self) -> Vec<String> {
        let keys = |node: &Redis| {
            let mut client = redis::Client::open(node.url()).unwrap().get_connection().unwrap();
            let keys: Vec<String> = redis::cmd("KEYS").arg("[0-9]*").query(&mut client).unwrap();
            let mut pipeline = redis::pipe();
            keys.iter().for_each(|key| _ = pipeline.llen(key));
            let lengths: Vec<usize> =
                if keys.is_empty() { vec![] } else { pipeline.query(&mut client).unwrap() };
            keys.into_iter().zip(lengths).flat_map(|(key, length)| vec![key; length])
        };
        self.nodes.iter().flat_map(keys).collect()
    }

    fn stop(&mut self) {
        self.nodes.iter_mut().for_each(|node| node.server.stop());
    }

    fn start(&mut self) {
        self.nodes.iter_mut().for_each(|node| node.server.start());
    }
}

pub fn lists(server: RedisServer) -> impl Fn() -> RedisBolt + Send + Sync + 'static {
    let data_type = gale::connectors::redis::DataType::List;
    let store = RedisStore { data_type, ..RedisStore::new(server, "key", "value") };
    move || store.bolt()
}

#[test]
fn one_server_conforms() {
    let redis = Redis::start("");
    conformance::check(&mut Lists { server: RedisServer::new(redis.url()), nodes: &mut [redis] });
}

fn feed<T>(redis: &Redis, bolt: fn(&T) -> RedisBolt, mut given: Value) -> Feed
where
    T: DeserializeOwned + Send + Sync + 'static,
{
    (given["server"], given["key_field"]) = (json!({"url": redis.url()}), "key".into());
    let given = options(given);
    Feed::start(&FIELDS, move || bolt(&given))
}

#[test]
fn each_data_type_is_stored_found_and_filtered() {
    let redis = Redis::start("");
    let near = |place: &str| format!("GEOSEARCH c FROMLONLAT {place} BYRADIUS 1 m");
    for (data_type, collection, value, read, stored, found, missing) in [
        ("string", None, json!({"a": [1]}), "GET k", r#"{"a":[1]}"#, r#""{\"a\":[1]}""#, "null"),
        ("hash", Some("c"), json!(7), "HGET c k", "7", r#""7""#, "null"),
        ("list", None, json!("a b\r\n"), "LLEN k", "1", r#""a b\r\n""#, "null"),
        ("set", None, json!(true), "SMEMBERS k", "true", "1", "0"),
        ("sorted_set", Some("c"), json!(1.5), "ZSCORE c k", "1.5", "1.5", "null"),
        ("hyper_log_log", None, json!("v"), "PFCOUNT k", "1", "1", "0"),
        ("geo", Some("c"), json!("13.5:38.25"), &near("13.5 38.25"), "k", "[13.", "null"),
        ("geo", Some("c"), json!([-2, 50]), &near("-2 50"), "k", "[-", "null"),
    ] {
        redis.run("FLUSHALL");
        let given = json!({"data_type": data_type, "additional_key": collection});
        let with = |key: &str, value: Value| {
            let mut given = given.clone();
            given[key] = value;
            given
        };
        let mut expiring = with("value_field", "value".into());
        expiring["expire_secs"] = 5000.into();
        let store = feed(&redis, RedisStore::bolt, expiring);
        store.send_all([(json!("k"), value.clone()), (json!("k"), Value::Null), (Value::Null, value)]);
        assert_failed(&store, &[1, 2], "field `key` cannot be a key: it is null");
        assert_eq!(redis.run(read), [stored], "{data_type}");
        let left: u32 = redis.run(&format!("TTL {}", collection.unwrap_or("k")))[0].parse().unwrap();
        assert!((4000..=5000).contains(&left));

        let (filter, present) = match data_type {
            "set" => (with("additional_key", "k".into()), "true"),
            _ => (with("keep", json!(["key"])), "k"),
        };
        let filter = feed(&redis, RedisFilter::bolt, filter);
        filter.send_all([("absent", 0), (present, 1)]);
        assert_eq!(filter.acked(), [format!("[{present:?}]")], "{data_type}");

        let mut lookup = with("keep", json!(["value", "key"]));
        lookup["output_field"] = "found".into();
        lookup["pop"] = json!((data_type == "list").then_some(false));
        let lookup = feed(&redis, RedisLookup::bolt, lookup);
        lookup.send_all([("k", 0), ("absent", 1)]);
        let output = lookup.acked();
        assert!(output[0].starts_with(&format!(r#"[0, "k", {found}"#)), "{output:?}");
        assert_eq!(output[1..], [format!(r#"[1, "absent", {missing}]"#)]);
    }
}

#[test]
fn a_lookup_removes_a_lists_item_only_if_it_is_told_to() {
    let redis = Redis::start("");
    redis.run("RPUSH k a b");
    for (pop, left) in [(false, "2"), (true, "1")] {
        let lookup = feed(&redis, RedisLookup::bolt, json!({"data_type": "list", "pop": pop}));
        lookup.send(("k", 0));
        assert_eq!([lookup.acked(), redis.run("LLEN k")], [[r#"["k", "a"]"#], [left]]);
    }
    let (here, url) = (gale_tests::Cluster::plan(0, 0), redis.url());
    let yaml = crate::pipelines::copy_yaml(
        "options: {paths: [in]}",
        &format!("options: {{server: {{url: '{url}'}}, data_type: list, key_field: line}}"),
    );
    here.write("pop.yaml", yaml.replace("file-bolt", "redis-lookup"));
    here.gale(["local", "pop.yaml"]).refused("a list needs `pop: false`");
}

#[test]
fn bytes_come_back_as_they_went_in() {
    let redis = Redis::start("");
    let store = feed(&redis, RedisStore::bolt, json!({"value_field": "value", "key_prefix": "p:"}));
    store.send_all([(&b"\xff"[..], &b"\0\xfe"[..]), (b"k", b"")]);
    store.send_all([((), "no key")]);
    store.send_all([("n", 1), ("n", 2)]);
    assert_failed(&store, &[2], "it is null");
    assert_eq!([redis.run("EXISTS p:k"), redis.run("GET p:n")], [["1"], ["2"]]);
    let lookup = feed(&redis, RedisLookup::bolt, json!({"key_prefix": "p:"}));
    lookup.send((&b"\xff"[..], 0));
    assert_eq!(lookup.acked(), [r#"[b"\xff", b"\x00\xfe"]"#]);
}

#[test]
fn increments_add_up_and_a_refused_one_changes_nothing() {
    let redis = Redis::start("");
    let in_collection =
        |kind: &str| json!({"amount_field": "value", "data_type": kind, "additional_key": "c"});
    for (given, read, sum, failed) in [
        (json!({}), "GET k", "3", &[][..]),
        (json!({"amount_field": "value"}), "GET k", "1", &[1]),
        (json!({"amount_field": "value", "float": true}), "GET k", "1.5", &[]),
        (in_collection("hash"), "HGET c k", "1", &[1]),
        (in_collection("sorted_set"), "ZSCORE c k", "1.5", &[]),
    ] {
        redis.run("FLUSHALL");
        let feed = feed(&redis, RedisIncrement::bolt, given);
        feed.send_all([("k", json!(4)), ("k", json!(0.5)), ("k", json!(-3))]);
        assert_eq!(feed.refused_tuples(), failed);
        assert_eq!(redis.run(read), [sum]);
    }
    // The commands after a failed one have run, so they are not repeated. Someone else's key must not expire.
    redis.run("RPUSH theirs item");
    let feed = feed(&redis, RedisIncrement::bolt, json!({"expire_secs": 100}));
    feed.send_all([("ours", 0), ("theirs", 0), ("ours", 0)]);
    assert_failed(&feed, &[1], "WRONGTYPE");
    assert_eq!([redis.run("GET ours"), redis.run("TTL theirs")], [["2"], ["-1"]]);
}

fn counter(redis: &Redis, batch: BatchOptions) -> Feed {
    let counter = RedisIncrement { batch, ..RedisIncrement::new(RedisServer::new(redis.url()), "key") };
    Feed::start(&["key"], move || counter.bolt())
}

#[test]
fn a_shared_command_that_is_refused_is_sent_singly_and_in_order() {
    let redis = Redis::start("");
    let scores = json!({"value_field": "value", "data_type": "sorted_set", "additional_key": "c", "batch": {"max_records": 600, "max_wait_ms": 3_600_000}});
    let store = feed(&redis, RedisStore::bolt, scores);
    store.send_all((0..600).map(|n| ("k", if n == 3 { "no score".to_owned() } else { n.to_string() })));
    assert_failed(&store, &[3], "not a valid float");
    assert_eq!(redis.run("ZSCORE c k"), ["599"]);

    let amounts = json!({"amount_field": "value", "batch": {"max_records": 5, "max_wait_ms": 3_600_000}});
    let counter = feed(&redis, RedisIncrement::bolt, amounts);
    counter.send_all([("k", i64::MAX), ("other", 1), ("k", 5), ("other", 1), ("k", -1)]);
    assert_failed(&counter, &[2], "overflow");
    assert_eq!(redis.run("MGET k other"), [(i64::MAX - 1).to_string(), "2".into()]);
}

#[test]
fn a_batch_longer_than_a_pipeline_is_split() {
    let redis = Redis::start("");
    let feed = counter(&redis, batches_of(25_000));
    feed.deliver((0..25_000).map(|n| ((n % 12_500).to_string(),)));
    assert_eq!(redis.run("KEYS [0-9]*").len(), 12_500);
    assert_eq!(redis.run("MGET 0 12499"), ["2", "2"]);
}

#[test]
fn a_full_server_is_an_outage_that_doubles_nothing() {
    let redis = Redis::start("maxmemory 1");
    let feed = counter(&redis, BatchOptions::default());
    feed.send_all([("k",); 100]);
    feed.wait_for_error("OOM");
    redis.run("CONFIG SET maxmemory 0");
    feed.acked();
    assert_eq!(redis.run("GET k"), ["100"]);
}

#[test]
fn a_refused_expiry_is_tried_again_without_the_write() {
    let redis = Redis::start("");
    redis.run("ACL SETUSER default -expire");
    let feed = feed(&redis, RedisIncrement::bolt, json!({"expire_secs": 5000}));
    feed.send(("k", 0));
    feed.wait_for_error("NOPERM");
    assert_eq!(feed.state().acked, 0);
    redis.run("ACL SETUSER default +expire");
    feed.acked();
    assert_eq!([redis.run("GET k"), redis.run("PERSIST k")], [["1"], ["1"]]);
}

#[test]
fn a_server_that_does_not_know_the_sign_in_command_does_not_get_the_password_shown() {
    let redis = Redis::start("rename-command HELLO \"\"");
    let server = RedisServer::new(redis.url() + "?protocol=resp3");
    assert_refused(&Feed::start(&FIELDS, lists(server)), "unknown command");
}

#[test]
fn a_null_value_is_named_by_its_field() {
    let redis = Redis::start("");
    let feed = Feed::start(&FIELDS, lists(RedisServer::new(redis.url())));
    feed.send(("k", None::<u8>));
    assert_failed(&feed, &[0], "field `value` cannot be a value");
}

#[test]
fn a_user_who_may_not_run_scripts_still_increments() {
    let redis = Redis::start("");
    redis.run("ACL SETUSER default -eval");
    counter(&redis, BatchOptions::default()).deliver([("k",); 100]);
    assert_eq!([redis.run("GET k"), redis.run("DBSIZE")], [["100"], ["1"]]);
}

#[test]
fn a_batch_whose_answer_was_lost_counts_once_and_keeps_its_bad_record() {
    let mut redis = Redis::start("");
    redis.run("RPUSH theirs item");
    let feed = counter(&redis, BatchOptions { timeout_secs: 2.0, ..batches_of(10) });
    feed.send_all([("first",); 10]);
    feed.acked();
    redis.server.signal(Signal::STOP);
    feed.send_all([("k",); 9]);
    feed.send(("theirs",));
    feed.wait_for_error("the service gave no answer within 2s");
    wait_until("another attempt", || feed.errors().iter().any(|error| error.contains("cannot connect")));
    redis.server.signal(Signal::CONT);
    assert_failed(&feed, &[19], "WRONGTYPE");
    assert_eq!(redis.run("GET k"), ["9"]);
}
