//! Open windows of each form, with aggregates, tuples and rankings.

use std::time::Duration;

use gale::prelude::*;
use gale::state::EventTime;
use gale::windows::{Count, Firing, Max, Mean, Min, Sum, TopN, Window, WindowedBolt};
use gale_tests::sorted;

use super::job::Job;

/// Emits the ids of a window's tuples, and those of its new and expired ones.
struct Ids;

impl WindowedBolt for Ids {
    fn declare(&self, streams: &mut Streams) {
        streams.declare(["all", "new", "expired"]);
    }

    fn execute(&mut self, window: &Firing, out: &mut Collector) -> Result<()> {
        out.emit((ids(window.tuples())?, ids(window.new_tuples())?, ids(window.expired())?));
        Ok(())
    }
}

fn ids<'a>(tuples: impl Iterator<Item = Tuple<'a>>) -> Result<Vec<i64>> {
    tuples.map(|tuple| tuple.get("id")).collect::<Result<Vec<i64>>>().map(sorted)
}

fn add_windows(topology: &mut TopologyBuilder, tasks: u32) -> Vec<String> {
    let (ms, mut ids) = (Duration::from_millis, Vec::new());
    let timed = |window: Window| window.event_time(EventTime::field("time").lag(ms(400)));
    for (form, window) in [
        ("tumbling", timed(Window::tumbling(ms(6000)))),
        ("sliding", timed(Window::sliding(ms(5000), ms(2000)))),
        ("time-by-count", timed(Window::sliding(ms(3000), 4))),
        ("count-by-count", timed(Window::sliding(7, 3))),
        ("count-by-time", timed(Window::sliding(7, ms(2000)))),
        ("session", timed(Window::session(ms(900)))),
        ("arrivals", Window::sliding(7, 4)),
        ("clock", Window::tumbling(ms(36_500 * 86_400_000))),
    ] {
        let [sums, tuples, whole] = ["sums", "tuples", "whole"].map(|kind| format!("{form}-{kind}"));
        let [for_sums, for_tuples] = [(); 2].map(|()| window.clone().per_key(["group"]));
        let all = || (Count, (Sum::of("id"), (Mean::of("id"), (Min::of("id"), Max::of("id")))));
        let mut bolt = topology.bolt(&sums, move || for_sums.clone().aggregate(all()));
        bolt.parallelism(tasks).fields_grouping("a", ["group"]);
        let mut bolt = topology.bolt(&tuples, move || for_tuples.clone().bolt(Ids));
        bolt.parallelism(tasks).fields_grouping("a", ["group"]);
        topology.bolt(&whole, move || window.clone().aggregate(Sum::of("id"))).shuffle_grouping("b");
        ids.extend([sums, tuples, whole]);
    }
    topology.bolt("top", || TopN::new(2, ["group"], "sum")).global_grouping("sliding-sums");
    ids.push("top".to_owned());
    ids
}

#[test]
fn open_windows_are_resumed() {
    Job(add_windows).check_samples("windows");
}
