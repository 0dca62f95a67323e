//! Each file is a partition for watermarks.

use std::sync::{Arc, Mutex};

use gale::LocalCluster;
use gale::connectors::files::FileSource;
use gale::prelude::*;
use gale::state::EventTime;
use gale_tests::{PATIENCE, wait_until};

use super::append;

const SECONDS: usize = 20_000;

#[derive(Default)]
struct Seen {
    lines: usize,
    late: usize,
    watermark: i64,
}

struct Watch(Arc<Mutex<Seen>>);

impl Bolt for Watch {
    fn declare(&self, streams: &mut Streams) {
        streams.checkpointed();
        streams.event_time(EventTime::field("line"));
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        let time = gale_model::time::millis(input.value("line")?).unwrap();
        let mut seen = self.0.lock().unwrap();
        seen.lines += 1;
        seen.late += usize::from(time < out.watermark());
        Ok(())
    }

    fn watermark(&mut self, out: &mut Collector) -> Result<()> {
        self.0.lock().unwrap().watermark = out.watermark();
        Ok(())
    }
}

fn times(seconds: impl Iterator<Item = usize>) -> String {
    seconds.map(|it| format!("1970-01-01T{:02}:{:02}:{:02}Z\n", it / 3600, it / 60 % 60, it % 60)).collect()
}

#[test]
fn no_line_is_late_for_being_in_a_later_file_and_a_still_file_holds_nothing_back() {
    for tasks in [1, 5] {
        let (here, seen) = (tempfile::tempdir().unwrap(), Arc::new(Mutex::new(Seen::default())));
        (0..3).for_each(|file| append(here.path().join(format!("{file}.log")), times(file..SECONDS + file)));
        let (source, shared) = (FileSource { follow: true, ..FileSource::new(["*.log"]) }, seen.clone());
        let mut topology = TopologyBuilder::new("times");
        topology.config("gale.watermark.idle.secs", 1);
        topology.spout("lines", move || source.spout()).parallelism(tasks);
        topology.bolt("watch", move || Watch(shared.clone())).global_grouping("lines");
        let running = LocalCluster::start_from(&topology, 1, here.path()).unwrap();
        wait_until("the lines", || seen.lock().unwrap().lines == 3 * SECONDS);
        append(here.path().join("1.log"), times(80_000..80_001));
        wait_until("the watermark", || seen.lock().unwrap().watermark >= 79_999_000);
        running.kill(PATIENCE).unwrap();
        assert_eq!(seen.lock().unwrap().late, 0);
    }
}
