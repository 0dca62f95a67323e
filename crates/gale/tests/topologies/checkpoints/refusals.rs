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

fn refusal(build: impl FnOnce(&mut TopologyBuilder)) -> String {
    let folder = TempDir::new().unwrap();
    let mut topology = Replay::up_to(0).topology(&folder, 1);
    build(&mut topology);
    LocalCluster::start(&topology).err().expect("it is refused").to_string()
}

#[test]
fn keyed_state_needs_one_kind_of_key() {
    let groupings: [fn(&mut BoltDeclarer); 3] = [
        |bolt| _ = bolt.shuffle_grouping("a"),
        |bolt| _ = bolt.all_grouping("a"),
        |bolt| _ = bolt.partial_key_grouping("a", ["key"]),
    ];
    for group in groupings {
        let error = refusal(|topology| group(&mut topology.bolt("sum", Sum::default)));
        assert!(error.contains("needs a fields or global grouping on `a`"), "{error}");
    }
    let error = refusal(|topology| {
        topology.bolt("b", relay).shuffle_grouping("a");
        topology.bolt("sum", Sum::default).fields_grouping("a", ["key"]).fields_grouping("b", ["key", "n"]);
    });
    assert!(error.contains("the same number of fields"), "{error}");
}

#[test]
fn event_time_needs_one_field_that_exists() {
    let error = refusal(|topology| _ = topology.bolt("timed", || Timed("ts")).shuffle_grouping("a"));
    assert!(error.contains("field `ts`, which stream `default` of `a` lacks"), "{error}");
    let error = refusal(|topology| {
        topology.bolt("b", || Timed("n")).shuffle_grouping("a");
        topology.bolt("c", || Timed("key")).shuffle_grouping("a");
    });
    assert!(error.contains("different fields of stream `default` of `a`"), "{error}");
    let error = refusal(|topology| {
        topology.spout("b", || Replay::up_to(0)).tasks(2);
        topology.bolt("timed", || Timed("n")).shuffle_grouping("b");
    });
    assert!(error.contains("each of its tasks needs an executor"), "{error}");
}

#[test]
fn dead_letters_need_a_reader() {
    let error = refusal(|topology| _ = topology.bolt("b", relay).dead_letters().shuffle_grouping("a"));
    assert!(error.contains("no bolt reads its stream `dead_letter`"), "{error}");
}
