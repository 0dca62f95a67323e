//! Each file is a partition for watermarks.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI64, AtomicUsize};
use std::time::Duration;

use gale::LocalCluster;
use gale::connectors::files::FileSource;
use gale::prelude::*;
use gale::state::EventTime;
use gale_tests::{PATIENCE, wait_until};

use super::append;

const SECONDS: usize = 20_000;

/// A bolt in event time that shows its watermark, counts its inputs, and reports a late one as a loss.
#[derive(Clone)]
pub struct Watermarks {
    field: &'static str,
    inputs: Arc<AtomicUsize>,
    late: Arc<AtomicUsize>,
    watermark: Arc<AtomicI64>,
}

impl Watermarks {
    pub fn of(field: &'static str) -> Self {
        Self { field, inputs: Arc::default(), late: Arc::default(), watermark: Arc::default() }
    }

    pub fn bolt(&self) -> impl Fn() -> Self + Send + Sync + use<> {
        let bolt = self.clone();
        move || bolt.clone()
    }

    pub fn get(&self) -> i64 {
        self.watermark.load(SeqCst)
    }
}

impl Bolt for Watermarks {
    fn declare(&self, streams: &mut Streams) {
        streams.event_time(EventTime::field(self.field).lag(Duration::ZERO));
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        if gale_model::time::millis(input.value(self.field)?).unwrap() < out.watermark() {
            self.late.fetch_add(1, SeqCst);
            out.report_loss(format_args!("{input:?} is late"));
        }
        self.inputs.fetch_add(1, SeqCst);
        Ok(())
    }

    fn watermark(&mut self, out: &mut Collector) -> Result<()> {
        self.watermark.store(out.watermark(), SeqCst);
        Ok(())
    }
}

fn times(seconds: impl Iterator<Item = usize>) -> String {
    seconds.map(|it| format!("1970-01-01T{:02}:{:02}:{:02}Z\n", it / 3600, it / 60 % 60, it % 60)).collect()
}

#[test]
fn no_line_is_late_for_being_in_a_later_file_and_a_still_file_holds_nothing_back() {
    for tasks in [1, 5] {
        let (here, seen) = (tempfile::tempdir().unwrap(), Watermarks::of("line"));
        (0..3).for_each(|file| append(here.path().join(format!("{file}.log")), times(file..SECONDS + file)));
        let source = FileSource { follow: true, ..FileSource::new(["*.log"]) };
        let mut topology = TopologyBuilder::new("times");
        topology.config("gale.watermark.idle.secs", 1);
        topology.spout("lines", move || source.spout()).parallelism(tasks);
        topology.bolt("watch", seen.bolt()).global_grouping("lines");
        let running = LocalCluster::start_from(&topology, 1, here.path()).unwrap();
        wait_until("the lines", || seen.inputs.load(SeqCst) == 3 * SECONDS);
        append(here.path().join("1.log"), times(80_000..80_020));
        wait_until("the watermark", || seen.get() >= 79_999_000);
        running.kill(PATIENCE).unwrap();
        assert_eq!(seen.late.load(SeqCst), 0);
    }
}
