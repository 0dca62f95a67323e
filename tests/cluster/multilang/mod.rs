//! Spouts and bolts in Python, Ruby and Node.

#[cfg(feature = "all")]
mod adapters;
mod bolts;
mod checkpoints;
mod faults;
#[cfg(feature = "all")]
mod hosts;
mod spouts;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use gale::multilang::Shell;
use gale::prelude::*;
use gale::{LocalCluster, Report};
use gale_tests::{PATIENCE, sorted};
use serde_json::Value;

pub const CHILDREN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/cluster/multilang/children");
/// Where `make needs` installs Python and Storm's adapters.
pub const TOOLS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../target/tools");

/// A class of components.py.
fn pystorm(class: &str, serializer: &str) -> Shell {
    let (python, script) = (format!("{TOOLS}/python/bin/python"), format!("{CHILDREN}/components.py"));
    Shell::new([&python, &script, class, serializer]).fields(["n"])
}

/// Emits each value, and again if it fails.
struct Source {
    due: Vec<Value>,
    is_tracked: bool,
}

impl Spout for Source {
    type Id = (Value,);

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["n"]);
    }

    fn next_tuple(&mut self, out: &mut SpoutCollector<Self::Id>) -> Result<()> {
        match self.due.pop() {
            Some(value) if self.is_tracked => out.emit_as_id((value,)),
            Some(value) => out.emit((value,)),
            None => out.finish(),
        }
        Ok(())
    }

    fn fail(&mut self, tuple: Self::Id, out: &mut SpoutCollector<Self::Id>) -> Result<()> {
        out.emit_as_id(tuple);
        Ok(())
    }
}

/// A bolt that keeps what it gets, for the test to see.
#[derive(Clone, Default)]
struct Sink {
    values: Arc<Mutex<Vec<Value>>>,
    /// Each of these is failed once.
    refusals: Arc<Mutex<BTreeSet<i64>>>,
}

impl Bolt for Sink {
    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        let value: Value = input.get(0)?;
        if value.as_i64().is_some_and(|number| self.refusals.lock().unwrap().remove(&number)) {
            let receipt = out.defer();
            out.fail(receipt);
        } else {
            self.values.lock().unwrap().push(value);
        }
        Ok(())
    }
}

impl Sink {
    fn after(source: &str, topology: &mut TopologyBuilder) -> Self {
        let sink = Self::default();
        let copy = sink.clone();
        topology.bolt("sink", move || copy.clone()).shuffle_grouping(source);
        sink
    }

    fn refuse_once(&self, numbers: impl IntoIterator<Item = i64>) {
        self.refusals.lock().unwrap().extend(numbers);
    }

    fn values(&self) -> Vec<Value> {
        self.values.lock().unwrap().clone()
    }

    fn sorted_numbers(&self) -> Vec<i64> {
        sorted(self.values().iter().map(|value| value.as_i64().unwrap()))
    }
}

/// `source`, with these values in order, feeds `shell`, which feeds `sink`.
fn through(
    shell: Shell,
    values: impl IntoIterator<Item: Into<Value>>,
    is_tracked: bool,
) -> (TopologyBuilder, Sink) {
    let mut due: Vec<Value> = values.into_iter().map(Into::into).collect();
    due.reverse();
    let mut topology = TopologyBuilder::new("shells");
    topology.spout("source", move || Source { due: due.clone(), is_tracked });
    topology.bolt("shell", move || shell.bolt()).shuffle_grouping("source");
    let sink = Sink::after("shell", &mut topology);
    (topology, sink)
}

/// The spout `shell` feeds `sink`.
fn from(shell: Shell) -> (TopologyBuilder, Sink) {
    let mut topology = TopologyBuilder::new("shells");
    topology.spout("shell", move || shell.spout());
    let sink = Sink::after("shell", &mut topology);
    (topology, sink)
}

fn doubles(count: i64) -> Vec<i64> {
    (0..count).map(|n| 2 * n).collect()
}

fn errors(report: &Report) -> String {
    gale_tests::errors(report).iter().map(|error| format!("{error}\n")).collect()
}

/// Runs a topology to its end, with no error or loss.
#[track_caller]
fn run(topology: &TopologyBuilder) -> Report {
    let cluster = LocalCluster::start(topology).unwrap();
    let outcome = cluster.wait(PATIENCE);
    assert_eq!(errors(&cluster.report()), "");
    outcome.unwrap()
}

/// Runs a topology that must fail, and returns its error.
#[track_caller]
fn failure(topology: &TopologyBuilder) -> String {
    LocalCluster::run(topology, PATIENCE).unwrap_err().to_string()
}
