//! Windows, through the test kit and in running topologies.

mod aggregates;
mod model;
mod properties;
mod ranking;
mod running;

use std::time::Duration;

use gale::windows::Window;
use gale_engine::testkit::{BoltKit, Emitted};
use gale_engine::{Bolt, EventTime};

const FIELDS: [&str; 3] = ["key", "time", "n"];

fn ms(millis: i64) -> Duration {
    Duration::from_millis(millis as u64)
}

fn timed(window: Window) -> Window {
    window.event_time(EventTime::field("time"))
}

fn kit<B: Bolt>(bolt: B) -> BoltKit<B> {
    BoltKit::new(bolt, FIELDS).unwrap().keyed_by(["key"])
}

/// The values of each emit, as text.
fn shown(emitted: Vec<Emitted>) -> Vec<String> {
    emitted.iter().map(|emitted| format!("{:?}", emitted.tuple().values())).collect()
}
