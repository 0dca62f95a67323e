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

#[test]
fn the_built_in_counters_keep_their_counts_through_a_rollback() {
    for (class, highest) in [("word-count-bolt", 2000), ("global-count-bolt", 20_000)] {
        let (folder, mut registry) = (tempfile::tempdir().unwrap(), Registry::new());
        let (seen, has_failed) = (shared::<Counter>(), shared::<Flag>());
        std::fs::write(
            folder.path().join("in"),
            String::from_iter((0..20_000).map(|n| format!("{}\n", n % 10))),
        )
        .unwrap();
        let collect = step(move |_, input, _| {
            let count: u64 = input.get(input.fields().len() - 1)?;
            anyhow::ensure!(count < highest || has_failed.set(true), "it is planted");
            seen.raise_to(count);
            Ok(())
        });
        registry.bolt("collect", move |()| collect());
        let file = format!(
            "name: t
config: {{gale.checkpoints: true, topology.state.checkpoint.interval.ms: 1}}
spouts: [{{id: s, className: file-spout, options: {{paths: [in]}}}}]
bolts: [{{id: count, className: {class}}}, {{id: c, className: collect}}]
streams: [{{from: s, to: count, grouping: {{type: FIELDS, args: [line]}}}}, {{from: count, to: c, grouping: {{type: NONE}}}}]"
        );
        LocalCluster::start_from(&registry.parse(&file).unwrap(), 1, folder.path())
            .unwrap()
            .wait(DEADLINE)
            .unwrap();
        assert_eq!((seen.get(), has_failed.get()), (highest, true));
    }
}
