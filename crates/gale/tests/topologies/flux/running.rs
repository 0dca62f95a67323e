//! Registered and built-in components at work together.

use std::ops::Range;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use anyhow::Result;
use gale::LocalCluster;
use gale::flux::Registry;
use gale_engine::{Bolt, Collector, CustomGrouping, Spout, SpoutCollector, Streams, Tuple};
use gale_model::assignment::TaskId;

struct Digits(Range<u32>);

impl Spout for Digits {
    type Id = ();

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["digit"]);
    }

    fn next_tuple(&mut self, out: &mut SpoutCollector<()>) -> Result<()> {
        match self.0.next() {
            Some(number) => out.emit(((number % 10).to_string(),)),
            None => out.finish(),
        }
        Ok(())
    }
}

struct LastTask;

impl CustomGrouping for LastTask {
    fn choose(&mut self, _: &Tuple, targets: &[TaskId], chosen: &mut Vec<TaskId>) -> Result<()> {
        chosen.extend(targets.last());
        Ok(())
    }
}

struct Collect(Sender<u64>);

impl Bolt for Collect {
    fn execute(&mut self, input: &Tuple, _: &mut Collector) -> Result<()> {
        Ok(self.0.send(input.get(input.fields().len() - 1)?)?)
    }
}

#[test]
fn a_program_runs_a_file_with_its_own_spout_bolt_and_grouping() {
    for (class, grouping, highest, times) in [
        ("TestWordCounter", "FIELDS, args: [digit]", 10, 10),
        ("TestGlobalCount", "CUSTOM, customClass: {className: last-task}", 100, 1),
    ] {
        let ((sender, counts), mut registry) = (mpsc::channel(), Registry::new());
        registry.spout("digits", Digits).arguments(["start", "end"]);
        registry.bolt("collect", move |()| Collect(sender.clone()));
        registry.grouping("last-task", |()| LastTask);
        let file = format!(
            "name: t
config: {{topology.workers: 2}}
spouts: [{{id: s, className: digits, constructorArgs: [0, 100]}}]
bolts: [{{id: count, className: org.apache.storm.testing.{class}, parallelism: 3}}, {{id: c, className: collect}}]
streams: [{{from: s, to: count, grouping: {{type: {grouping}}}}}, {{from: count, to: c, grouping: {{type: NONE}}}}]"
        );
        LocalCluster::run(&registry.parse(&file).unwrap(), Duration::from_secs(120)).unwrap();
        let mut counts = Vec::from_iter(counts.try_iter());
        counts.sort();
        assert_eq!(counts, Vec::from_iter((1..=highest).flat_map(|count| vec![count; times])));
    }
}
