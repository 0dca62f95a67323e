//! What one join bolt selects, refuses and restores.

use std::time::Duration;

use gale::state::{Clock, EventTime};
use gale::testkit::BoltKit;
use gale::windows::{Join, JoinBolt};
use gale_tests::assert_fails;
use serde_json::{Value, json};

const HOUR: Duration = Duration::from_secs(3600);
const FIELDS: [&str; 3] = ["id", "time", "detail"];

fn outer() -> Join {
    Join::new("a", ["id"]).outer_join("b", ["id"])
}

fn hourly(select: &str) -> JoinBolt {
    outer().tumbling(HOUR).event_time(EventTime::field("time")).select(select)
}

fn kit(bolt: JoinBolt) -> BoltKit<JoinBolt> {
    BoltKit::new(bolt, FIELDS).unwrap().keyed_by(["id"])
}

fn emitted(kit: &mut BoltKit<JoinBolt>) -> Vec<Value> {
    let object = |tuple: gale::Tuple| {
        tuple.fields().iter().map(|field| (field.clone(), tuple.get::<Value>(field).unwrap())).collect()
    };
    kit.emitted().iter().map(|emitted| object(emitted.tuple())).collect()
}

#[test]
fn fields_are_selected_by_source_and_path_and_renamed() {
    let mut kit =
        kit(hourly(" id,a:detail.to.city AS city, a:detail.no , b:detail, x.y, window_start, window_end,"));
    kit.execute_from("a", FIELDS, (7, 3_600_000, json!({"to": {"city": "Oslo"}}))).unwrap();
    kit.execute_from("b", ["x.y", "detail", "time", "id"], (true, [1, 2], "1970-01-01T01:30:00Z", 7))
        .unwrap();
    kit.end_input().unwrap();
    let expected = json!({
        "id": 7, "city": "Oslo", "a:detail.no": null, "b:detail": [1, 2], "x.y": true,
        "window_start": 3_600_000, "window_end": 7_200_000,
    });
    assert_eq!(emitted(&mut kit), [expected]);
}

#[test]
fn two_streams_of_one_component_are_told_apart_and_any_null_in_a_key_matches_nothing() {
    let join =
        Join::new(("s", "x"), ["id", "time"]).left_join(("s", "y"), ["id", "time"]).interval(HOUR, HOUR);
    let mut kit =
        BoltKit::new(join.select("x:detail as x, y:detail as y"), FIELDS).unwrap().keyed_by(["id", "time"]);
    for (stream, part, detail) in [("x", Some(1), 1), ("y", Some(1), 2), ("x", None, 3), ("y", None, 4)] {
        kit.execute_from(("s", stream), FIELDS, (7, part, detail)).unwrap();
    }
    kit.end_input().unwrap();
    assert_eq!(emitted(&mut kit), [json!({"x": 1, "y": 2}), json!({"x": 3, "y": null})]);
    let error = kit.execute_from(("s", "z"), FIELDS, (7, 1, 5)).unwrap_err().to_string();
    assert!(error.contains("it is given stream `z` of `s`"), "{error}");
}

#[test]
fn processing_time_ends_the_wait_and_frees_the_state() {
    // A window of this length has no edge while the test runs.
    let long = 24 * 365 * 40 * HOUR;
    for join in [outer().interval(HOUR, HOUR), outer().tumbling(long)] {
        let bolt = || join.clone().select("a:detail as a, b:detail as b");
        let mut kit = kit(bolt());
        kit.execute_from("a", FIELDS, (1, (), "paid")).unwrap();
        kit.execute_from("b", FIELDS, (2, (), "stray")).unwrap();
        kit.restart(bolt()).unwrap();
        kit.execute_from("b", FIELDS, (1, (), "pays")).unwrap();
        let mut results = emitted(&mut kit);
        assert!(results.len() <= 1 && kit.bolt.waiting_keys() == 2, "{results:?}");
        kit.advance_clock(Clock::now() + i64::try_from(long.as_millis()).unwrap()).unwrap();
        results.extend(emitted(&mut kit));
        results.sort_by_key(Value::to_string);
        assert_eq!(results, [json!({"a": "paid", "b": "pays"}), json!({"a": null, "b": "stray"})]);
        assert_eq!(kit.bolt.waiting_keys(), 0);
    }
}

#[test]
fn a_time_at_either_end_of_the_range_is_joined_or_refused() {
    for join in [outer().sliding(3 * HOUR, HOUR), outer().interval(HOUR, HOUR)] {
        let mut kit = kit(join.event_time(EventTime::field("time")).select("id"));
        let times = [i64::MIN, -1 << 62, -1, 1 << 62, i64::MAX];
        let taken = times.map(|time| {
            kit.execute_from("a", FIELDS, (time, time, ())).unwrap();
            kit.dead_letters().is_empty()
        });
        kit.end_input().unwrap();
        let results = emitted(&mut kit);
        assert_eq!(times.map(|time| results.contains(&json!({"id": time}))), taken);
        assert!(taken[2] && kit.bolt.waiting_keys() == 0);
    }
}

#[test]
fn a_join_that_makes_no_sense_says_why() {
    let left = || Join::new("a", ["id"]).tumbling(HOUR);
    for (bolt, expected) in [
        (left().select("id"), "needs a second stream"),
        (left().join("b", ["id"]).join("c", ["id"]).select("id"), "chain joins"),
        (left().join("a", ["id"]).select("id"), "`a` is on both sides"),
        (left().join("b", ["id", "day"]).select("id"), "the keys differ in length"),
        (outer().select("id"), "needs `tumbling`, `sliding` or `interval`"),
        (outer().tumbling(Duration::ZERO).select("id"), "length"),
        (outer().sliding(HOUR, Duration::from_millis(1)).select("id"), "use a longer slide"),
        (outer().interval(HOUR, Duration::MAX).select("id"), "days at most"),
        (hourly(" "), "names no fields"),
        (hourly("a:"), "names no field"),
        (hourly("c:id"), "`c` in `select` is not joined"),
        (hourly("id, a:time as id"), "emits `id` twice"),
    ] {
        assert_fails(bolt.check(), expected);
    }
}
