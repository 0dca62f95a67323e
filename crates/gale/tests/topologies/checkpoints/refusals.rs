//! Topologies that state or event time would make wrong.

use gale::state::EventTime;
use gale::{BoltDeclarer, LocalCluster};

use super::*;

struct Timed(&'static str);

impl Bolt for Timed {
    fn declare(&self, streams: &mut Streams) {
        streams.event_time(EventTime::field(self.0));
    }

    fn execute(&mut self, _: &Tuple, _: &mut Collector) -> Result<()> {
        Ok(())
    }
}

#[track_caller]
fn refused(cause: &str, build: impl FnOnce(&mut TopologyBuilder)) {
    let folder = TempDir::new().unwrap();
    let mut topology = Replay::up_to(0).topology(&folder, 1);
    build(&mut topology);
    assert_says(LocalCluster::start(&topology).err().expect("it is refused"), &[cause]);
}

#[test]
fn keyed_state_needs_one_kind_of_key() {
    let groupings: [fn(&mut BoltDeclarer); 3] = [
        |bolt| _ = bolt.shuffle_grouping("a"),
        |bolt| _ = bolt.all_grouping("a"),
        |bolt| _ = bolt.partial_key_grouping("a", ["key"]),
    ];
    for group in groupings {
        refused("needs a fields or global grouping on `a`", |topology| {
            group(&mut topology.bolt("sum", Sum::default));
        });
    }
    refused("the same number of fields", |topology| {
        topology.bolt("b", relay).shuffle_grouping("a");
        topology.bolt("sum", Sum::default).fields_grouping("a", ["key"]).fields_grouping("b", ["key", "n"]);
    });
}

#[test]
fn event_time_needs_one_field_that_exists() {
    refused("field `ts`, which stream `default` of `a` lacks", |topology| {
        topology.bolt("timed", || Timed("ts")).shuffle_grouping("a");
    });
    refused("different fields of stream `default` of `a`", |topology| {
        topology.bolt("b", || Timed("n")).shuffle_grouping("a");
        topology.bolt("c", || Timed("key")).shuffle_grouping("a");
    });
    refused("each of its tasks needs an executor", |topology| {
        topology.spout("b", || Replay::up_to(0)).tasks(2);
        topology.bolt("timed", || Timed("n")).shuffle_grouping("b");
    });
}
