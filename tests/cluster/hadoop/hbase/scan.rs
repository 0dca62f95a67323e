//! The scan spout.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::ensure;
use gale::LocalCluster;
use gale::connectors::hbase::{HBasePut, HBaseScan};
use gale::prelude::*;
use gale::state::{Checkpoint, Keyed, States};
use gale_tests::hbase::{HBase, server_of};
use gale_tests::stores::Feed;
use gale_tests::{PATIENCE, assert_fails, wait_until};
use serde_json::json;

use super::options;

const ROWS: i64 = 3000;

type Seen = Arc<Mutex<Vec<String>>>;

#[test]
#[ignore = "make test-hadoop"]
fn a_scan_emits_each_row_through_failures_outages_and_rollbacks() -> Result<()> {
    let mut hbase = HBase::start();
    hbase.run("create rows f");
    let put = HBasePut::new(hbase.server(), "rows", "key", "f");
    let feed = Feed::start(&["key", "n"], move || put.bolt());
    feed.deliver((0..ROWS).map(|number| (format!("{number:04}"), number)));
    let json = json!({
        "table": "rows", "family": "f", "columns": ["n"], "types": {"n": "long"},
        "start_row": "0010", "splits": ["0020", "0020\\x00", "1000"], "stop_row": "2990", "page_rows": 10,
    });
    let scan: HBaseScan = options(&hbase.address(), json);
    rollbacks_and_a_rescale_repeat_nothing(&scan)?;
    failed_rows_come_again_and_bad_ones_are_dead_letters(&mut hbase, &scan)
}

fn failed_rows_come_again_and_bad_ones_are_dead_letters(hbase: &mut HBase, scan: &HBaseScan) -> Result<()> {
    hbase.run("put rows 0500x f:n:int:1");
    let mut gateway = hbase.gateway(tempfile::tempdir()?, "thrift2", &[]);
    gateway.stop();
    let topology = |scan: HBaseScan, seen: &Seen, takes_dead_letters: bool| {
        let (mut topology, seen, mut calls) = (TopologyBuilder::new("scan"), Arc::clone(seen), 0);
        topology.spout("rows", move || scan.spout()).parallelism(3);
        let mut bolt = topology.bolt_fn("keep", [], move |input, _| {
            calls += 1;
            ensure!(calls % 500 != 1, "the first of every 500 tuples fails");
            seen.lock().unwrap().push(format!("{:?}", input.values()));
            Ok(())
        });
        bolt.shuffle_grouping("rows");
        if takes_dead_letters {
            bolt.shuffle_grouping(("rows", "dead_letter"));
        }
        topology
    };
    let seen = Seen::default();
    let through_gateway = HBaseScan { server: server_of(&gateway), ..scan.clone() };
    let cluster = LocalCluster::start(&topology(through_gateway, &seen, true))?;
    wait_until("the outage", || !cluster.report().component("rows").unwrap().errors.is_empty());
    gateway.start();
    cluster.wait(PATIENCE)?;
    let mut expected = Vec::from_iter((10..2990).map(|number| format!("[\"{number:04}\", {number}]")));
    expected.push(r#"[b"0500x", "the cell f:n: it has 4 bytes, and its type has 8"]"#.to_owned());
    seen.lock().unwrap().sort();
    assert_eq!(*seen.lock().unwrap(), expected);

    let run = |scan| LocalCluster::run(&topology(scan, &seen, false), PATIENCE);
    assert_fails(run(scan.clone()), "the row `0500x` was dropped");
    assert_fails(run(HBaseScan { table: "missing".into(), ..scan.clone() }), "there is no such table");
    Ok(())
}

#[derive(Default)]
struct Progress {
    executed: AtomicUsize,
    /// The rows in the latest checkpoint that is known to be durable.
    committed: AtomicUsize,
    must_fail: AtomicBool,
    is_hurried: AtomicBool,
    counts: Mutex<Vec<u64>>,
}

#[derive(Default)]
struct Tally {
    counts: Keyed<u64>,
    saved: usize,
    progress: Arc<Progress>,
}

impl Bolt for Tally {
    fn state(&mut self, states: &mut States) {
        states.keep("counts", &mut self.counts);
    }

    fn execute(&mut self, input: &Tuple, _: &mut Collector) -> Result<()> {
        ensure!(!self.progress.must_fail.swap(false, Relaxed), "roll back");
        self.progress.executed.fetch_add(1, Relaxed);
        *self.counts.get_or_default(&input.key()?) += 1;
        Ok(())
    }

    fn checkpoint(&mut self, _: &mut Checkpoint, _: &mut Collector) -> Result<()> {
        self.saved = self.counts.len();
        Ok(())
    }

    fn committed(&mut self, _: &mut Collector) -> Result<()> {
        self.progress.committed.store(self.saved, Relaxed);
        Ok(())
    }

    fn cleanup(&mut self, _: &mut Collector) -> Result<()> {
        *self.progress.counts.lock().unwrap() = self.counts.iter().map(|(_, &count)| count).collect();
        Ok(())
    }
}

/// Holds a scan back until it is hurried, so that checkpoints fall inside its pages.
struct Slow(gale::connectors::hbase::HBaseSpout, Arc<Progress>);

impl Spout for Slow {
    type Id = gale::source::RecordId;

    fn declare(&self, streams: &mut Streams) {
        self.0.declare(streams);
    }

    fn open(&mut self, context: &Context, out: &mut SpoutCollector<Self::Id>) -> Result<()> {
        self.0.open(context, out)
    }

    fn next_tuple(&mut self, out: &mut SpoutCollector<Self::Id>) -> Result<()> {
        if !self.1.is_hurried.load(Relaxed) {
            std::thread::sleep(Duration::from_millis(20));
        }
        self.0.next_tuple(out)
    }

    fn ack(&mut self, id: Self::Id, out: &mut SpoutCollector<Self::Id>) -> Result<()> {
        self.0.ack(id, out)
    }

    fn checkpoint(&mut self, checkpoint: &mut Checkpoint, out: &mut SpoutCollector<Self::Id>) -> Result<()> {
        self.0.checkpoint(checkpoint, out)
    }
}

fn rollbacks_and_a_rescale_repeat_nothing(scan: &HBaseScan) -> Result<()> {
    let (store, progress) = (tempfile::tempdir()?, Arc::<Progress>::default());
    let topology = |tasks| {
        let (scan, for_spout, for_bolt) = (scan.clone(), Arc::clone(&progress), Arc::clone(&progress));
        let mut topology = TopologyBuilder::new("scan");
        topology.config("gale.state.store", store.path().to_str());
        topology.config("topology.state.checkpoint.interval.ms", 100);
        topology.spout("rows", move || Slow(scan.spout(), Arc::clone(&for_spout))).parallelism(tasks);
        let tally = move || Tally { progress: Arc::clone(&for_bolt), ..Tally::default() };
        topology.bolt("tally", tally).fields_grouping("rows", ["row"]);
        topology
    };
    let cluster = LocalCluster::start(&topology(3))?;
    for rows in [5, 40, 80] {
        wait_until("a checkpoint", || progress.committed.load(Relaxed) >= rows);
        progress.must_fail.store(true, Relaxed);
        wait_until("a rollback", || !progress.must_fail.load(Relaxed));
    }
    wait_until("a checkpoint", || progress.committed.load(Relaxed) >= 150);
    cluster.kill(PATIENCE)?;
    let before = progress.committed.load(Relaxed);
    progress.executed.store(0, Relaxed);
    progress.is_hurried.store(true, Relaxed);
    LocalCluster::run(&topology(2), PATIENCE)?;
    assert_eq!(*progress.counts.lock().unwrap(), [1; 2980]);
    assert_eq!(progress.executed.load(Relaxed), 2980 - before);
    Ok(())
}
