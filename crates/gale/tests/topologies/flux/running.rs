//! Registered and built-in components at work together.

use std::ops::Range;

use anyhow::Result;
use gale::LocalCluster;
use gale::flux::Registry;
use gale_engine::{CustomGrouping, Tuple};
use gale_model::assignment::TaskId;

use super::Items;
use crate::support::*;

struct LastTask;

impl CustomGrouping for LastTask {
    fn choose(&mut self, _: &Tuple, targets: &[TaskId], chosen: &mut Vec<TaskId>) -> Result<()> {
        chosen.extend(targets.last());
        Ok(())
    }
}

#[test]
fn a_program_runs_a_file_with_its_own_spout_bolt_and_grouping() {
    for (class, grouping, highest, times) in [
        ("TestWordCounter", "FIELDS, args: [digit]", 10, 10),
        ("TestGlobalCount", "CUSTOM, customClass: {className: last-task}", 100, 1),
    ] {
        let (counts, mut registry) = (shared::<Log<u64>>(), Registry::new());
        let digits = |range: Range<u32>| Items(&["digit"], range.map(|n| ((n % 10).to_string(),)));
        let collect = step(move |_, input, _| input.get(input.fields().len() - 1).map(|n| counts.push(n)));
        registry.spout("digits", digits).arguments(["start", "end"]);
        registry.bolt("collect", move |()| collect());
        registry.grouping("last-task", |()| LastTask);
        let file = format!(
            "name: t
config: {{topology.workers: 2}}
spouts: [{{id: s, className: digits, constructorArgs: [0, 100]}}]
bolts: [{{id: count, className: org.apache.storm.testing.{class}, parallelism: 3}}, {{id: c, className: collect}}]
streams: [{{from: s, to: count, grouping: {{type: {grouping}}}}}, {{from: count, to: c, grouping: {{type: NONE}}}}]"
        );
        LocalCluster::run(&registry.parse(&file).unwrap(), DEADLINE).unwrap();
        assert_eq!(counts.sorted(), Vec::from_iter((1..=highest).flat_map(|count| vec![count; times])));
    }
}
