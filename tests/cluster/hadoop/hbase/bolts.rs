//! The put, counter and lookup bolts.

use gale::connectors::BatchOptions;
use gale::connectors::hbase::{HBaseBolt, HBaseCounter, HBaseLookup, HBasePut};
use gale_tests::assert_says;
use gale_tests::hbase::{HBase, server_of};
use gale_tests::stores::conformance::{self, FIELDS, Sink};
use gale_tests::stores::{Feed, Server};
use serde_json::{Value, json};

use super::options;

struct Table<'a> {
    hbase: &'a mut HBase,
    gateway: Server,
    /// A counter shows a record that was written twice.
    counts: bool,
}

impl Table<'_> {
    fn bolts(&self, table: &'static str) -> impl Fn() -> HBaseBolt + Send + Sync + 'static + use<> {
        let (server, counts) = (server_of(&self.gateway), self.counts);
        move || match counts {
            // Each row is a call, so small batches keep down what an outage leaves to catch up on.
            true => {
                let batch = BatchOptions { max_records: 200, ..BatchOptions::default() };
                HBaseCounter { batch, ..HBaseCounter::new(server.clone(), table, "key", "f") }.bolt()
            }
            false => HBasePut::new(server.clone(), table, "key", "f").bolt(),
        }
    }
}

impl<'a> Sink for Table<'a> {
    type Bolt = HBaseBolt;

    fn bolt(&self) -> impl Fn() -> HBaseBolt + Send + Sync + 'static + use<'a> {
        self.bolts("suite")
    }

    fn misconfigured(&self) -> (impl Fn() -> HBaseBolt + Send + Sync + 'static + use<'a>, &'static str) {
        (self.bolts("missing"), "there is no such table")
    }

    fn bad_record(&mut self) -> ([Value; 2], &'static str) {
        if !self.counts {
            return (["large".into(), "v".repeat(11 << 20).into()], "hbase.client.keyvalue.maxsize");
        }
        self.hbase.run("put suite text f:count:text:many");
        (["text".into(), "value".into()], "Field is not a long")
    }

    fn stored_keys(&mut self) -> Vec<String> {
        if !self.counts {
            return self.hbase.run("scan suite");
        }
        self.hbase.run("delete suite text");
        let rows = self.hbase.run("scan suite f:count:long");
        let pairs = rows.iter().map(|row| row.split_once('|').unwrap());
        pairs.flat_map(|(key, count)| vec![key.to_owned(); count.parse().unwrap()]).collect()
    }

    fn stop(&mut self) {
        self.gateway.stop();
    }

    fn start(&mut self) {
        self.gateway.start();
    }
}

fn check_conformance(hbase: &mut HBase, counts: bool) {
    hbase.run("create suite f");
    let gateway = hbase.gateway(tempfile::tempdir().unwrap(), "thrift2", &[]);
    // On a busy machine a new gateway's first call counts as an outage, which the suite would not expect.
    let lookup: HBaseLookup = options(
        &server_of(&gateway).address,
        json!({"table": "suite", "row_field": "key", "family": "f", "columns": ["count"]}),
    );
    let feed = Feed::start(&FIELDS, move || lookup.bolt());
    feed.send(("key", "value"));
    feed.finish().unwrap();
    conformance::check(&mut Table { hbase, gateway, counts });
}

#[test]
#[ignore = "make test-hadoop"]
fn puts_conform_and_java_and_lookups_read_them() {
    let mut hbase = HBase::start();
    java_reads_each_type(&mut hbase);
    lookups_read_what_java_has_written(&mut hbase);
    the_last_tuple_for_a_row_wins(&mut hbase);
    a_disabled_table_is_an_outage(&mut hbase);
    check_conformance(&mut hbase, false);
}

#[test]
#[ignore = "make test-hadoop"]
fn counters_conform_and_add_up() {
    let mut hbase = HBase::start();
    hbase.run("create sums f g");
    let json = json!({"table": "sums", "row_field": "key", "family": "f", "columns": ["a", "g:b"]});
    let counter: HBaseCounter = options(&hbase.address(), json);
    let feed = Feed::start(&["key", "a", "b"], move || counter.bolt());
    feed.send(("0", 0.5, 1));
    feed.send_all((0..10_000).map(|number| ((number % 2).to_string(), number, "-1")));
    assert_eq!(feed.refused_tuples(), [0]);
    assert_eq!(hbase.run("scan sums f:a:long g:b:long"), ["0|24995000|-5000", "1|25000000|-5000"]);
    check_conformance(&mut hbase, true);
}

fn java_reads_each_type(hbase: &mut HBase) {
    hbase.run("create typed f");
    let fields = ["key", "t", "l", "d", "b", "i", "s", "f", "j", "n"];
    let types = json!({"key": "short", "i": "int", "s": "short", "f": "float"});
    let json = json!({"table": "typed", "row_field": "key", "family": "f", "types": types});
    let put: HBasePut = options(&hbase.address(), json.clone());
    let feed = Feed::start(&fields, move || put.bolt());
    for (key, int) in [(Some(1), 1i64 << 31), (None, 0), (Some(2), -7)] {
        feed.send((key, "é", i64::MIN, 0.1, true, int, "-300", 1.5, ["x"], ()));
    }
    assert_eq!(feed.refused_tuples(), [0, 1]);
    feed.wait_for_error("the field `i`: it does not fit an int");
    assert_eq!(
        hbase.run("scan typed f:t:text f:l:long f:d:double f:b:boolean f:i:int f:s:short f:f:float f:j:text f:n:text"),
        [r#"\x00\x02|é|-9223372036854775808|0.1|true|-7|-300|1.5|["x"]|"#]
    );

    let mut put: HBasePut = options(&hbase.address(), json);
    put.family = "other".into();
    assert_says(Feed::start(&fields, move || put.bolt()).refusal(), &["Column family other does not exist"]);
}

fn lookups_read_what_java_has_written(hbase: &mut HBase) {
    hbase.run("create known f g");
    hbase.run("put known all f:t:text:é f:l:long:-5 f:i:int:-6 f:s:short:-7 f:d:double:0.1 f:f:float:1.5 g:b:boolean:true");
    hbase.run("put known some f:t:bytes:\\xFF");
    hbase.run("put known wrong f:l:int:5");
    for emit_missing in [false, true] {
        let json = json!({
            "table": "known", "row_field": "key", "family": "f", "columns": ["t", "l", "i", "s", "d", "f", "g:b"],
            "types": {"l": "long", "i": "int", "s": "short", "d": "double", "f": "float", "b": "boolean"},
            "keep": ["value"], "emit_missing": emit_missing,
        });
        let lookup: HBaseLookup = options(&hbase.address(), json);
        let feed = Feed::start(&FIELDS, move || lookup.bolt());
        feed.send_all(["all", "wrong", "some", "none"].into_iter().zip(0..));
        assert_eq!(feed.refused_tuples(), [1]);
        feed.wait_for_error("the cell f:l: it has 4 bytes, and its type has 8");
        let expected = [
            r#"[0, "é", -5, -6, -7, 0.1, 1.5, true]"#,
            r#"[2, b"\xff", null, null, null, null, null, null]"#,
            "[3, null, null, null, null, null, null, null]",
        ];
        assert_eq!(feed.take_output(), expected[..2 + usize::from(emit_missing)]);
    }
}

fn the_last_tuple_for_a_row_wins(hbase: &mut HBase) {
    hbase.run("create latest f");
    let put = HBasePut::new(hbase.server(), "latest", "key", "f");
    let feed = Feed::start(&FIELDS, move || put.bolt());
    feed.deliver((0..30_000).map(|number| ((number % 3).to_string(), number)));
    assert_eq!(hbase.run("scan latest f:value:long"), ["0|29997", "1|29998", "2|29999"]);
}

fn a_disabled_table_is_an_outage(hbase: &mut HBase) {
    hbase.run("create paused f");
    hbase.run("disable paused");
    let put = HBasePut::new(hbase.server(), "paused", "key", "f");
    let feed = Feed::start(&FIELDS, move || put.bolt());
    feed.send(("key", "value"));
    feed.wait_for_error("is disabled");
    hbase.run("enable paused");
    feed.acked();
    assert_eq!(hbase.run("scan paused f:value:text"), ["key|value"]);
}
