//! A checkpointed job that one build starts and another finishes, with the results of an unbroken run.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::mpsc::{self, Receiver, Sender};

use gale::LocalCluster;
use gale::prelude::*;
use gale::state::Checkpoint;
use gale::trident::{BatchSpout, Trident};
use gale_tests::{Cluster, PATIENCE, sorted, wait_until};
use serde_json::{Value, json};

use super::sample::sample_folders;

/// The first run takes a checkpoint here, so that its last one holds changes to a whole snapshot.
const PAUSE: i64 = 104;
const CUT: i64 = 110;
const END: i64 = 200;
/// Each spout, and the number whose multiples it leaves out.
const SPOUTS: [(&str, i64); 3] = [("a", 7), ("b", 3), ("c", 2)];

/// Adds bolts that read the spouts, each with so many tasks, and returns the ids of those whose results count.
pub struct Job(pub fn(&mut TopologyBuilder, u32) -> Vec<String>);

/// Emits an event for each id. Times are 100 ms apart, and up to 300 ms out of order.
struct Events {
    ids: Range<i64>,
    gap: i64,
    is_paused: bool,
}

/// One key is frequent, one is null, and the others are rare and of each type.
fn key_of(id: i64) -> Value {
    let rare = id % 47;
    match (id % 4, id % 23, rare % 5) {
        (1, ..) => json!(true),
        (_, 0, _) => Value::Null,
        (.., 0) => json!(-rare << 33),
        (.., 1) => json!(rare as f64 + 0.5),
        (.., 2) => json!([rare, "é"]),
        (.., 3) => json!({"rare": rare, "odd": rare % 2 == 1}),
        _ => json!("wind ".repeat(rare as usize / 4)),
    }
}

impl Spout for Events {
    type Id = ();

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["id", "key", "group", "time"]).replayable();
    }

    fn open(&mut self, context: &Context, _: &mut SpoutCollector<()>) -> Result<()> {
        self.ids.start = context.restored()?.pop().unwrap_or(self.ids.start);
        self.is_paused = self.ids.end == CUT;
        Ok(())
    }

    fn next_tuple(&mut self, out: &mut SpoutCollector<()>) -> Result<()> {
        if self.is_paused && self.ids.start == PAUSE {
            return Ok(());
        }
        match self.ids.next() {
            Some(id) if id % self.gap != 0 => out.emit((id, key_of(id), id % 5, (id ^ 3) * 100)),
            None if self.ids.end == END => out.finish(),
            _ => {}
        }
        Ok(())
    }

    fn checkpoint(&mut self, checkpoint: &mut Checkpoint, _: &mut SpoutCollector<()>) -> Result<()> {
        self.is_paused &= self.ids.start < PAUSE;
        checkpoint.save(&self.ids.start)
    }
}

/// Sends each tuple as a line that starts with its source.
struct Lines(Sender<String>);

impl Bolt for Lines {
    fn execute(&mut self, input: &Tuple, _: &mut Collector) -> Result<()> {
        // A window that a count of arrivals closes ends at the time of day.
        let is_timeless = |field: &String| {
            !input.source_component().starts_with("arrivals") || !field.starts_with("window_")
        };
        let values = input.values().zip(input.fields()).filter(|(_, field)| is_timeless(field));
        let values = json!(Vec::from_iter(values.map(|(value, _)| value)));
        Ok(self.0.send(format!("{} {values}", input.source_component()))?)
    }
}

/// Starts a topology whose state store is the folder's `state`.
pub fn start_in(folder: &Cluster, mut topology: TopologyBuilder) -> LocalCluster {
    LocalCluster::start_from(topology.config("gale.state.store", "state"), 1, &folder.path("")).unwrap()
}

/// Starts two tasks of a spout, with checkpoints. Its tuples come out as [`Lines`].
pub fn start_spout<S: Spout>(
    folder: &Cluster,
    id: &str,
    make: impl Fn() -> S + Send + Sync + 'static,
) -> (LocalCluster, Receiver<String>) {
    let (mut topology, (sender, lines)) = (TopologyBuilder::new("sample"), mpsc::channel());
    topology.config("gale.checkpoints", true).spout(id, make).parallelism(2);
    topology.bolt("lines", move || Lines(sender.clone())).shuffle_grouping(id);
    (start_in(folder, topology), lines)
}

/// Reads a spout's batches to their end, and returns the values of one field, sorted.
pub fn read_batches<S: BatchSpout>(
    folder: &Cluster,
    id: &str,
    field: &'static str,
    make: impl Fn() -> S + Send + Sync + 'static,
) -> Vec<String> {
    let (trident, (sender, values)) = (Trident::new("sample"), mpsc::channel());
    trident.stream(id, make).peek(move |input| Ok(sender.send(input.get::<String>(field)?)?));
    start_in(folder, trident.build().unwrap()).wait(PATIENCE).unwrap();
    sorted(values.try_iter())
}

/// The last value of a window that slides by count may be raised to the watermark, whose pace differs between runs.
fn without_watermark(line: &str) -> String {
    let has_it = line.contains("-by-count-sums ") || line.contains("-by-count-whole ");
    line.rsplit_once(',').filter(|_| has_it).map_or_else(|| line.to_owned(), |(rest, _)| format!("{rest},_]"))
}

impl Job {
    /// Runs the job, and returns its results, sorted. A run whose ids stop before `END` is killed.
    fn run(&self, store: &str, ids: Range<i64>, tasks: u32) -> Vec<String> {
        let (mut topology, (sender, results)) = (TopologyBuilder::new("sample"), mpsc::channel());
        topology.config("gale.state.store", store).config("topology.state.checkpoint.interval.ms", 100);
        topology.config("gale.watermark.idle.secs", 3600);
        for (id, gap) in SPOUTS {
            let ids = ids.clone();
            topology.spout(id, move || Events { ids: ids.clone(), gap, is_paused: false });
        }
        let sources = self.0(&mut topology, tasks);
        let mut lines = topology.bolt("lines", move || Lines(sender.clone()));
        sources.iter().for_each(|source| _ = lines.shuffle_grouping(source));
        let cluster = LocalCluster::start(&topology).unwrap();
        if ids.end == END {
            cluster.wait(PATIENCE).unwrap();
        } else {
            for (id, gap) in SPOUTS {
                let all = ids.clone().filter(|id| id % gap != 0).count() as u64;
                wait_until("the events", || cluster.report().component(id).unwrap().counts.emitted == all);
            }
            cluster.kill(PATIENCE).unwrap();
        }
        sorted(results.try_iter().map(|line| without_watermark(&line)))
    }

    /// Leaves a checkpoint in the store, and the results that are still to come in the folder's `expected`.
    pub fn start(&self, folder: &Cluster, store: &str) {
        let apart = |ids| self.run(tempfile::tempdir().unwrap().path().to_str().unwrap(), ids, 2);
        let (mut expected, forgetful) = (apart(0..END), apart(CUT..END));
        for given in self.run(store, 0..CUT, 2) {
            expected.remove(expected.binary_search(&given).expect(&given));
        }
        let source = |line: &String| line.split(' ').next().unwrap().to_owned();
        let need_state = expected.iter().filter(|line| !forgetful.contains(line)).map(source);
        assert_eq!(BTreeSet::from_iter(need_state), BTreeSet::from_iter(expected.iter().map(source)));
        folder.write("expected", expected.join("\n"));
    }

    /// Resumes with so many tasks, and checks the results.
    pub fn finish(&self, folder: &Cluster, store: &str, tasks: u32) {
        let results = self.run(store, 0..END, tasks);
        let expected = sorted(folder.read("expected").lines().map(without_watermark));
        let missing = Vec::from_iter(expected.iter().filter(|line| results.binary_search(line).is_err()));
        let extra = Vec::from_iter(results.iter().filter(|line| expected.binary_search(line).is_err()));
        assert!(missing.is_empty() && extra.is_empty(), "missing: {missing:#?}\nunexpected: {extra:#?}");
        assert!(results == expected, "some results came too often or too seldom");
    }

    /// Finishes each sample from its directory, and with more tasks from the file of `gale state save`.
    pub fn check_samples(&self, name: &str) {
        let store = |folder: &Cluster, name| folder.path(name).display().to_string();
        for folder in sample_folders(name, &["state", "saved", "expected"], |folder| {
            self.start(folder, &store(folder, "state"));
            folder.gale("state save sample saved -c gale.state.store=state".split(' ')).ok();
        }) {
            self.finish(&folder, &store(&folder, "state"), 2);
            folder.gale("state restore sample saved --offline -c gale.state.store=copy".split(' ')).ok();
            self.finish(&folder, &store(&folder, "copy"), 3);
        }
    }
}
