//! Joins of each kind, with tuples that wait for partners.

use std::time::Duration;

use gale::prelude::*;
use gale::state::EventTime;
use gale::windows::Join;

use super::job::Job;

fn add_joins(topology: &mut TopologyBuilder, tasks: u32) -> Vec<String> {
    let (secs, mut ids) = (Duration::from_secs, Vec::new());
    let time = |lag_ms| EventTime::field("time").lag(Duration::from_millis(lag_ms));
    let mut add = |id: &str, join: Join, fields: &str, [left, right]: [&str; 2]| {
        let fields = fields.to_owned();
        let mut bolt = topology.bolt(id, move || join.clone().select(&fields));
        bolt.parallelism(tasks).fields_grouping(left, ["key"]).fields_grouping(right, ["key"]);
        ids.push(id.to_owned());
    };
    let start = || Join::new("a", ["key"]);
    for (kind, join) in [
        ("inner", start().join("b", ["key"])),
        ("left", start().left_join("b", ["key"])),
        ("outer", start().outer_join("b", ["key"])),
    ] {
        // A century's window by the clock closes with the input, and keeps its bounds until 2069.
        let century = join.clone().tumbling(secs(36_500 * 86_400));
        let join = join.event_time(time(400));
        for (reach, join, fields) in [
            ("tumbling", join.clone().tumbling(secs(6)), "window_start, window_time as time"),
            ("sliding", join.clone().sliding(secs(5), secs(2)), "window_start, window_end"),
            ("interval", join.interval(secs(1), secs(5)), "join_time as time"),
            ("clock", century, "window_end"),
        ] {
            let fields = format!("key, a:id as a, b:id as b, {fields}");
            add(&format!("{kind}-{reach}"), join, &fields, ["a", "b"]);
        }
    }
    let third = |first| Join::new(first, ["key"]).outer_join("c", ["key"]).event_time(time(400));
    let fields = "key, a, b, c:id as c";
    add("three-tumbling", third("left-tumbling").tumbling(secs(12)), fields, ["left-tumbling", "c"]);
    let near = third("inner-interval").interval(Duration::from_millis(500), secs(1));
    add("three-interval", near, fields, ["inner-interval", "c"]);
    ids
}

#[test]
fn half_filled_joins_are_resumed() {
    Job(add_joins).check_samples("joins");
}
