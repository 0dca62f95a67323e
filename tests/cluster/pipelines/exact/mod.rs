//! From files to files exactly once. The checks in this file also run on S3 and HDFS.

mod disk;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use gale::LocalCluster;
use gale::connectors::files::{FileSink, FileSource};
use gale::prelude::*;
use gale_tests::stores::Server;
use gale_tests::{Cluster, PATIENCE, Signal, processes_in, send, wait_until};
use serde_json::{Value, json};

use super::site::{Site, sorted_lines};
use super::{append, numbered};

const INTERVAL: &str = "topology.state.checkpoint.interval.ms";

/// Watches a folder as another program would.
struct Reader<'a> {
    site: &'a Site,
    folder: &'a str,
    seen: BTreeMap<String, String>,
}

impl<'a> Reader<'a> {
    fn new(site: &'a Site, folder: &'a str) -> Self {
        Self { site, folder, seen: BTreeMap::new() }
    }

    /// Asserts that no file is partial or has changed, and that no line is doubled. Returns the number of lines.
    #[track_caller]
    fn look(&mut self) -> usize {
        for (path, text) in self.site.visible(self.folder) {
            assert!(text.ends_with('\n'), "{path} is partial");
            assert!(*self.seen.entry(path.clone()).or_insert(text.clone()) == text, "{path} has changed");
        }
        let mut lines = BTreeSet::new();
        let doubled = self.seen.values().flat_map(|text| text.lines()).find(|line| !lines.insert(*line));
        assert_eq!(doubled, None);
        lines.len()
    }

    #[track_caller]
    fn wait_for(&mut self, lines: usize) {
        wait_until("the lines", || self.look() >= lines);
    }

    /// Waits until a draft has this line.
    #[track_caller]
    fn wait_for_draft(&self, number: usize) {
        let line = numbered(number..number + 1);
        wait_until("a draft", || self.site.files(self.folder).values().any(|text| text.contains(&line)));
    }

    /// Asserts that the folder has just these lines, and nothing hidden.
    #[track_caller]
    fn expect_only(&mut self, lines: usize) {
        assert_eq!(self.look(), lines);
        assert!(sorted_lines(&self.seen) == numbered(0..lines));
        assert!(self.site.files(self.folder) == self.seen, "{:?}", self.site.files(self.folder).keys());
    }
}

struct Pipeline {
    name: &'static str,
    source: FileSource,
    sink: FileSink,
    /// The line at which this reaches zero is failed.
    countdown: Arc<AtomicUsize>,
}

impl Pipeline {
    fn new(source: FileSource, sink: FileSink) -> Self {
        let sink = FileSink { fields: Some(vec!["line".into()]), ..sink };
        Self { name: "copy", source, sink, countdown: Arc::default() }
    }

    fn start(&self, here: &Path, tasks: u32, is_checkpointed: bool) -> LocalCluster {
        let (source, sink, countdown) = (self.source.clone(), self.sink.clone(), self.countdown.clone());
        let mut topology = TopologyBuilder::new(self.name);
        topology.config("gale.checkpoints", is_checkpointed).config(INTERVAL, 20);
        topology.config("gale.state.store", here.join("state").display().to_string());
        topology.spout("lines", move || source.spout()).parallelism(tasks);
        let add_digit = move |input: &Tuple, out: &mut Collector| {
            let before =
                countdown.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1));
            anyhow::ensure!(before != Ok(1), "a planned failure");
            let line: &str = input.get("line")?;
            out.emit((line, &line[line.len() - 1..]));
            Ok(())
        };
        topology.bolt_fn("fickle", ["line", "digit"], add_digit).shuffle_grouping("lines");
        topology.bolt("copy", move || sink.bolt()).parallelism(tasks).shuffle_grouping("fickle");
        LocalCluster::start_from(&topology, 1, here).unwrap()
    }
}

fn following(source: FileSource) -> FileSource {
    FileSource { follow: true, poll_ms: 10, ..source }
}

/// Runs every check on a remote site.
pub fn check_all(site: &Site, server: &mut Server) {
    check_that_a_file_outlasts_checkpoints(site);
    check_rollbacks_and_rescales(site);
    check_killed_workers(site);
    check_a_replaced_writer(site);
    check_an_outage(site, server);
}

/// Both the input and the output are at the site.
fn check_rollbacks_and_rescales(site: &Site) {
    let (here, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let partition = Some("digit={digit}".into());
    let sink = FileSink { partition, roll_bytes: 4000, max_open_files: 10, ..site.sink("rescaled/out") };
    let pipeline = Pipeline::new(following(site.source("rescaled/in")), sink);
    let (mut reader, mut written) = (Reader::new(site, "rescaled/out"), 0);
    site.put("rescaled/in/empty", "");
    for tasks in [2, 3, 1] {
        let running = pipeline.start(here.path(), tasks, true);
        for _ in 0..2 {
            pipeline.countdown.store(random.usize(1..2000), Ordering::Relaxed);
            site.put(&format!("rescaled/in/{written}"), &numbered(written..written + 2000));
            written += 2000;
            reader.wait_for_draft(written - 1);
            reader.look();
        }
        running.kill(PATIENCE).unwrap();
        assert_eq!(pipeline.countdown.load(Ordering::Relaxed), 0);
        reader.expect_only(written);
    }
    for (path, text) in &reader.seen {
        assert!(text.len() <= 4000);
        assert!(text.lines().all(|line| path.starts_with(&format!("digit={}/", &line[10..]))));
    }

    for stranger in [".gale-0123456789abcdef/.0-0-0-0", ".mine"] {
        site.put(&format!("rescaled/out/{stranger}"), "theirs");
    }
    site.put("rescaled/in/last", &numbered(written..written + 1));
    let running = pipeline.start(here.path(), 2, true);
    reader.wait_for_draft(written);
    running.kill(PATIENCE).unwrap();
    assert_eq!(site.files("rescaled/out").values().filter(|text| *text == "theirs").count(), 2);
}

fn check_that_a_file_outlasts_checkpoints(site: &Site) {
    let here = tempfile::tempdir().unwrap();
    append(here.path().join("log"), "");
    let pipeline = Pipeline::new(following(FileSource::new(["log"])), site.sink("lasting"));
    let (running, mut reader) = (pipeline.start(here.path(), 1, true), Reader::new(site, "lasting"));
    for number in 0..5 {
        append(here.path().join("log"), numbered(number..number + 1));
        reader.wait_for_draft(number);
        assert_eq!(reader.look(), 0);
    }
    running.kill(PATIENCE).unwrap();
    reader.expect_only(5);
    assert_eq!(reader.seen.len(), 1);
}

fn check_an_outage(site: &Site, server: &mut Server) {
    let here = tempfile::tempdir().unwrap();
    let (log, mut reader) = (here.path().join("log"), Reader::new(site, "outage"));
    append(&log, numbered(0..100));
    let running =
        Pipeline::new(following(FileSource::new(["log"])), site.sink("outage")).start(here.path(), 1, true);
    reader.wait_for_draft(99);
    server.stop();
    append(&log, numbered(100..200));
    wait_until("the cause", || format!("{:?}", running.report()).contains("cannot write in"));
    server.start();
    reader.wait_for_draft(199);
    running.kill(PATIENCE).unwrap();
    reader.expect_only(200);
}

fn write_yaml(here: &Cluster, site: &Site, folder: &str, roll_secs: f64) {
    let state = here.path("state");
    let sink = json!({"path": site.url(folder), "remote": site.options, "roll_secs": roll_secs});
    let topology: Value = json!({
        "name": "copy",
        "config": {"gale.checkpoints": true, INTERVAL: 50, "gale.state.store": state, "topology.workers": 2},
        "spouts": [{"id": "lines", "className": "file-spout", "parallelism": 2,
                    "options": {"paths": ["in"], "follow": true}}],
        "bolts": [{"id": "copy", "className": "file-bolt", "parallelism": 2, "options": sink}],
        "streams": [{"from": "lines", "to": "copy", "grouping": {"type": "SHUFFLE"}}],
    });
    append(here.path("copy.yaml"), topology.to_string());
    fs::create_dir(here.path("in")).unwrap();
}

fn check_killed_workers(site: &Site) {
    let (cluster, mut reader, mut written) = (Cluster::start(&[2]), Reader::new(site, "killed"), 0);
    write_yaml(&cluster, site, "killed", 1.0);
    cluster.gale(["submit", "copy.yaml"]).ok();
    let mut write = |count| {
        append(cluster.path(format!("in/{}", written / 5000)), numbered(written..written + count));
        written += count;
        written
    };
    for round in 0..3 {
        let workers = cluster.running_workers("copy", 2);
        reader.wait_for_draft(write(3000) - 1);
        write(3000);
        send(workers[round % 2].1, Signal::KILL);
        wait_until("the worker's end", || !gale_tests::is_alive(workers[round % 2].1));
        reader.wait_for(write(1000));
        if round == 1 {
            cluster.gale(["rebalance", "copy", "-e", "lines=3", "-e", "copy=1"]).ok();
        }
    }
    cluster.gale(["kill", "copy"]).ok();
    reader.expect_only(written);
}

/// The first run stands still with its draft open, and wakes after the second has published that.
fn check_a_replaced_writer(site: &Site) {
    let (here, mut reader) = (Cluster::plan(0, 0), Reader::new(site, "replaced"));
    write_yaml(&here, site, "replaced", 600.0);
    let start = || here.spawn(here.command(["local", "copy.yaml", "--local-ttl", "0"]));
    let mut first = start();
    for end in [10, 20, 30] {
        append(here.path("in/log"), numbered(end - 10..end));
        reader.wait_for_draft(end - 1);
    }
    // The command runs the topology as its child.
    let replaced = processes_in(&here.path(""));
    replaced.iter().for_each(|&pid| send(pid, Signal::STOP));
    append(here.path("in/log"), numbered(30..40));
    let mut second = start();
    reader.wait_for_draft(39);
    second.stop(Signal::INT).ok();
    reader.expect_only(40);
    replaced.iter().for_each(|&pid| send(pid, Signal::CONT));
    append(here.path("in/log"), numbered(40..50));
    first.finish();
    assert_eq!(reader.look(), 40);
}
