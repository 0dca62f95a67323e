//! Trident's maps and windows as HBase holds them, and a scan's position in a checkpoint.

use gale::connectors::hbase::{HBaseMap, HBaseScan};
use gale::prelude::*;
use gale::state::Checkpoint;
use gale_tests::hbase::HBase;
use gale_tests::{Cluster, PATIENCE, sorted, wait_for};

use super::job::start_spout;
use super::sample::sample_folders;
use super::stores::{CUT, END, count_up_to};
use crate::exactly_once::contract::open_map;

const MAPS: [&str; 3] = ["sums", "counts", "windows"];
const ROWS: usize = 40;

#[test]
#[ignore = "make test-hadoop"]
fn what_hbase_holds_is_resumed() {
    let mut hbase = HBase::start();
    let server = hbase.server();
    let map = |name: &str| HBaseMap::new(server.clone(), name);
    let store = |folder: &Cluster| folder.path("state").display().to_string();
    for folder in sample_folders("hbase", &["dump", "state"], |folder| {
        MAPS.iter().for_each(|name| drop(wait_for("the tables", || open_map(&map(name)).ok())));
        count_up_to(CUT, &store(folder), map);
        let tables = MAPS.iter().flat_map(|name| [format!("dump {name}"), format!("dump {name}_intents")]);
        let dump = Vec::from_iter(tables.flat_map(|command| hbase.run(&command)));
        folder.write("dump", dump.join("\n"));
    }) {
        folder.read("dump").lines().for_each(|command| drop(hbase.run(command)));
        count_up_to(END, &store(&folder), map);
    }
}

/// Stops polling a spout after it has emitted so many tuples.
struct Limited<S>(S, usize);

impl<S: Spout> Spout for Limited<S> {
    type Id = S::Id;

    fn declare(&self, streams: &mut Streams) {
        self.0.declare(streams);
    }

    fn open(&mut self, context: &Context, out: &mut SpoutCollector<S::Id>) -> Result<()> {
        self.0.open(context, out)
    }

    fn next_tuple(&mut self, out: &mut SpoutCollector<S::Id>) -> Result<()> {
        if self.1 > 0 { self.0.next_tuple(out) } else { Ok(()) }
    }

    fn ack(&mut self, id: S::Id, out: &mut SpoutCollector<S::Id>) -> Result<()> {
        self.1 -= 1;
        self.0.ack(id, out)
    }

    fn wake(&mut self, out: &mut SpoutCollector<S::Id>) -> Result<()> {
        self.0.wake(out)
    }

    fn checkpoint(&mut self, checkpoint: &mut Checkpoint, out: &mut SpoutCollector<S::Id>) -> Result<()> {
        self.0.checkpoint(checkpoint, out)
    }
}

/// Scans with two tasks. Unless `is_whole`, it stops while both are inside a range.
fn scan(hbase: &HBase, folder: &Cluster, is_whole: bool) -> Vec<String> {
    let splits = vec!["10".to_owned(), "20".to_owned(), "30".to_owned()];
    let scan = HBaseScan { splits, page_rows: 3, ..HBaseScan::new(hbase.server(), "rows", "f", ["n"]) };
    let most = if is_whole { usize::MAX } else { 5 };
    let (cluster, lines) = start_spout(folder, "rows", move || Limited(scan.spout(), most));
    let mut seen = Vec::new();
    if is_whole {
        cluster.wait(PATIENCE).unwrap();
    } else {
        seen.extend((0..2 * most).map(|_| lines.recv_timeout(PATIENCE).unwrap()));
        cluster.kill(PATIENCE).unwrap();
    }
    seen.extend(lines.try_iter());
    seen
}

#[test]
#[ignore = "make test-hadoop"]
fn a_scan_reads_on_from_its_checkpoint() {
    let mut hbase = HBase::start();
    hbase.run("create rows f");
    (0..ROWS).for_each(|row| drop(hbase.run(&format!("put rows {row:02} f:n:text:x"))));
    for folder in sample_folders("scan", &["state", "seen"], |folder| {
        folder.write("seen", scan(&hbase, folder, false).join("\n"));
    }) {
        let mut lines = scan(&hbase, &folder, true);
        lines.extend(folder.read("seen").lines().map(str::to_owned));
        assert_eq!(sorted(lines), Vec::from_iter((0..ROWS).map(|row| format!(r#"rows ["{row:02}","x"]"#))));
    }
}
