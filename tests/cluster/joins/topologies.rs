//! Joins in running topologies: the example, the guide's YAML, a chain, and a second run.

use std::fs;
use std::iter::StepBy;
use std::ops::Range;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use gale::flux::Registry;
use gale::prelude::*;
use gale::state::EventTime;
use gale::windows::Join;
use gale::{LocalCluster, Report};
use gale_tests::{PATIENCE, assert_fails, sorted, wait_until};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::pipelines::lines_in;

const ORDERS: i64 = 3000;
const MINUTE: i64 = 60_000;

/// A folder with an order each second. Of three, one is paid at once, one too late and one never.
fn shop() -> TempDir {
    let folder = TempDir::new().unwrap();
    let orders =
        (0..ORDERS).map(|id| json!({"order": id, "customer": format!("c{id}"), "time": (id ^ 7) * 1000}));
    let mut payments = Vec::from_iter((0..ORDERS).filter(|id| id % 3 < 2).map(|id| {
        json!({"order": id, "amount": id + 1, "time": id * 1000 + if id % 3 == 0 { MINUTE } else { 31 * MINUTE }})
    }));
    payments.sort_by_key(|payment| payment["time"].as_i64());
    for (name, records) in [("orders.jsonl", orders.collect()), ("payments.jsonl", payments)] {
        let lines = Vec::from_iter(records.iter().map(Value::to_string));
        fs::write(folder.path().join(name), lines.join("\n")).unwrap();
    }
    folder
}

fn run_in(folder: &TempDir, mut topology: TopologyBuilder) -> Result<Report> {
    topology.config("gale.state.store", folder.path().join("state").to_str().unwrap());
    LocalCluster::start_from(&topology, 2, folder.path())?.wait(PATIENCE)
}

/// The records in a folder, by order.
fn records(folder: &TempDir, name: &str) -> Vec<Value> {
    let lines = lines_in(folder.path().join(name));
    let mut records: Vec<Value> = lines.iter().map(|line| serde_json::from_str(line).unwrap()).collect();
    records.sort_by_key(|record| record["order"].as_i64());
    records
}

fn orders(is_wanted: impl Fn(i64) -> bool, record: impl Fn(i64) -> Value) -> Vec<Value> {
    (0..ORDERS).filter(|id| is_wanted(id % 3)).map(record).collect()
}

#[test]
fn the_example_sorts_orders_and_payments() {
    let folder = shop();
    run_in(&folder, gale_examples::orders_payments("orders.jsonl", "payments.jsonl", "out")).unwrap();
    let paid = |id| json!({"order": id, "customer": format!("c{id}"), "amount": id + 1});
    assert_eq!(records(&folder, "out/paid"), orders(|third| third == 0, paid));
    let unpaid = |id| json!({"order": id, "customer": format!("c{id}")});
    assert_eq!(records(&folder, "out/unpaid"), orders(|third| third > 0, unpaid));
    let stray = |id| json!({"order": id, "amount": id + 1});
    assert_eq!(records(&folder, "out/stray"), orders(|third| third == 1, stray));
    assert_eq!(records(&folder, "out/late"), [Value::Null; 0]);
}

fn documented() -> &'static str {
    include_str!("../../../docs/joins.md").split("```yaml\n").nth(1).unwrap().split("```").next().unwrap()
}

#[test]
fn the_guides_yaml_keeps_unpaid_orders() {
    let folder = shop();
    run_in(&folder, Registry::new().parse(documented()).unwrap()).unwrap();
    let joined =
        |id| json!({"order": id, "customer": format!("c{id}"), "amount": (id % 3 == 0).then_some(id + 1)});
    assert_eq!(records(&folder, "results"), orders(|_| true, joined));
}

#[test]
fn a_mistake_in_the_yaml_is_named_before_any_result() {
    for (right, wrong, expected) in [
        ("type: left", "type: right", "unknown"),
        ("after: 30m", "after: 30", "`after`"),
        ("after: 30m", "slide: 1m", "give either a window"),
        ("after: 30m", "after: 30m\n      length: 1h", "give either a window"),
        ("time: time", "", "needs `time`"),
        ("lag: 1m", "right_time: paid", "`paid`"),
        ("lag: 1m", "lagg: 1m", "did you mean `lag`"),
        ("select: [order, customer, amount]", "select: {a: b}", "a list of fields"),
        ("select: [order, customer, amount]", "select: order, custmer", "no field `custmer`"),
        ("select: [order, customer, amount]", "select: [orders:amount]", "no field `amount`"),
        ("select: [order, customer, amount]", "select: [time]", "both `orders` and `payments` have `time`"),
        ("right: payments", "right: payment", "but it is fed by `orders` and `payments`"),
        ("right: payments", "right: orders", "on both sides"),
        ("type: FIELDS, args: [order]", "type: SHUFFLE", "a FIELDS grouping on its key"),
    ] {
        let (folder, file) = (shop(), documented().replace(right, wrong));
        assert_fails(Registry::new().parse(&file).and_then(|topology| run_in(&folder, topology)), expected);
        assert_eq!(records(&folder, "results"), [Value::Null; 0]);
    }
}

/// Emits each number as an id and a time.
struct Numbers {
    numbers: StepBy<Range<i64>>,
    ends: bool,
}

impl Spout for Numbers {
    type Id = ();

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["id", "time"]);
    }

    fn next_tuple(&mut self, out: &mut SpoutCollector<()>) -> Result<()> {
        match self.numbers.next() {
            Some(number) => out.emit((number, number)),
            None if self.ends => out.finish(),
            None => {}
        }
        Ok(())
    }
}

/// Adds a bolt that sends each result's id, and whether it has the fields `three` and `five`.
fn collect(topology: &mut TopologyBuilder, source: &str, results: Sender<(i64, bool, bool)>) {
    let send = move |input: &Tuple, _: &mut Collector| {
        let has = |field| input.get::<Option<i64>>(field).map(|id| id.is_some());
        Ok(results.send((input.get("id")?, has("three")?, has("five")?))?)
    };
    topology.bolt_fn("collect", [], send).shuffle_grouping(source);
}

#[test]
fn nothing_that_one_join_emits_is_late_for_the_next() {
    let span = Duration::from_millis(500);
    let first = Join::new("2", ["id"]).left_join("3", ["id"]).event_time(EventTime::field("time"));
    for (first, time) in
        [(first.clone().tumbling(span), "window_time"), (first.interval(span, span), "2:time")]
    {
        let (mut topology, (sender, results)) = (TopologyBuilder::new("chain"), mpsc::channel());
        for step in [2, 3, 5] {
            topology
                .spout(step.to_string(), move || Numbers { numbers: (0..30_000).step_by(step), ends: true });
        }
        let first = move || first.clone().select(&format!("id, 3:id as three, {time} as time"));
        let second = move || {
            let join = Join::new("first", ["id"]).left_join("5", ["id"]).tumbling(span);
            join.event_time(EventTime::field("time")).select("id, three, 5:id as five")
        };
        let mut bolt = topology.bolt("first", first);
        bolt.parallelism(3).fields_grouping("2", ["id"]).fields_grouping("3", ["id"]);
        let mut bolt = topology.bolt("second", second);
        bolt.parallelism(2).fields_grouping("first", ["id"]).fields_grouping("5", ["id"]);
        collect(&mut topology, "second", sender);
        run_in(&TempDir::new().unwrap(), topology).unwrap();
        let results = sorted(results.try_iter());
        assert_eq!(results, Vec::from_iter((0..30_000).step_by(2).map(|id| (id, id % 3 == 0, id % 5 == 0))));
    }
}

#[test]
fn waiting_tuples_outlive_a_kill_and_a_rescale_and_are_never_read_as_other_fields() {
    let (folder, (sender, results)) = (TempDir::new().unwrap(), mpsc::channel());
    // The left stream comes in the first run, and the right one in a later one.
    let start = |is_first: bool, tasks, key, select: &'static str| {
        let (mut topology, sender) = (TopologyBuilder::new("resumed"), sender.clone());
        topology.config("gale.state.store", folder.path().to_str().unwrap());
        for (id, step, is_heard) in [("1", 1, is_first), ("3", 3, !is_first)] {
            let numbers = 0..if is_heard { 300 } else { 0 };
            topology.spout(id, move || Numbers { numbers: numbers.clone().step_by(step), ends: !is_first });
        }
        let join = Join::new("1", ["id"]).left_join("3", ["id"]).tumbling(Duration::from_secs(1));
        let join = move || join.clone().event_time(EventTime::field("time")).select(select);
        let mut bolt = topology.bolt("join", join);
        bolt.parallelism(tasks).fields_grouping("1", ["id"]).fields_grouping("3", [key]);
        collect(&mut topology, "join", sender);
        LocalCluster::start(&topology)
    };
    let first = start(true, 2, "id", "id, 3:id as third, 1:time").unwrap();
    wait_until("the left stream", || first.report().component("1").unwrap().counts.emitted == 300);
    first.kill(PATIENCE).unwrap();
    drop(first);

    for (key, select, expected) in [
        ("id", "1:time as five, id, 3:id as three", "the stored tuples are of a join with other"),
        ("time", "id, 3:id as three, 1:time as five", "must take `3` by a fields grouping on its key"),
    ] {
        assert_fails(start(false, 2, key, select).and_then(|run| run.wait(PATIENCE)), expected);
    }
    start(false, 5, "id", "id, 3:id as three, 1:time as five").unwrap().wait(PATIENCE).unwrap();
    let results = sorted(results.try_iter());
    assert_eq!(results, Vec::from_iter((0..300).map(|id| (id, id % 3 == 0, true))));
}
