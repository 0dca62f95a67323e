//! Flux files, read and run with components of the tests' own.

mod files;
mod objects;
mod placeholders;
mod refusals;
mod running;
mod windows;

use std::fs;
use std::sync::{Arc, Mutex};

use gale::Values;
use gale::flux::{Loaded, Loader, Registry};
use gale::prelude::*;

use gale_model::graph::Component;
use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;

/// The start of a file whose one bolt, `b`, has yet to be given.
const FEEDS_B: &str = "name: t
spouts: [{id: s, className: test-word-spout}]
streams: [{from: s, to: b, grouping: {type: SHUFFLE}}]
";

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Probe {
    topic: String,
    max_retries: u8,
    hosts: Vec<String>,
    start: Option<Start>,
    verbose: bool,
    extra: Value,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Start {
    UncommittedEarliest,
    Timestamp(u64),
}

impl Bolt for Probe {
    fn execute(&mut self, _: &Tuple, _: &mut Collector) -> Result<()> {
        Ok(())
    }
}

/// Emits an iterator's items, untracked, as tuples with these fields.
struct Items<I>(&'static [&'static str], I);

impl<I: Iterator<Item: Values> + 'static> Spout for Items<I> {
    type Id = ();

    fn declare(&self, streams: &mut Streams) {
        streams.declare(self.0.iter().copied());
    }

    fn next_tuple(&mut self, out: &mut SpoutCollector<()>) -> Result<()> {
        match self.1.next() {
            Some(item) => out.emit(item),
            None => out.finish(),
        }
        Ok(())
    }
}

/// A folder of files, of which `t.yaml` is loaded, with `filter` if there is one.
struct Project {
    folder: TempDir,
    registry: Registry,
    probed: Arc<Mutex<Probe>>,
}

impl Project {
    fn of(files: &[(&str, &str)]) -> Self {
        let (folder, mut registry, probed) =
            (TempDir::new().unwrap(), Registry::new(), Arc::<Mutex<Probe>>::default());
        for (name, text) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let seen = Arc::clone(&probed);
        let make = move |probe: Probe| {
            seen.lock().unwrap().clone_from(&probe);
            probe
        };
        let check =
            |probe: &Probe| if probe.topic == "-" { anyhow::bail!("`topic` is a dash") } else { Ok(()) };
        registry.bolt("probe", make).alias("com.acme.Probe").arguments(["topic", "hosts"]).check(check);
        Self { folder, registry, probed }
    }

    fn with_bolt(keys: &str) -> Self {
        Self::of(&[("t.yaml", &format!("{FEEDS_B}bolts: [{{id: b, {keys}}}]"))])
    }

    fn load(&self) -> Result<Loaded> {
        let (mut loader, filter) = (Loader::new(&self.registry), self.folder.path().join("filter"));
        if filter.exists() {
            loader.filter(filter)?.env_filter([("HOST".to_owned(), "db1".to_owned())]);
        }
        loader.load(self.folder.path().join("t.yaml"))
    }

    #[track_caller]
    fn topology(&self) -> TopologyBuilder {
        self.load().unwrap().topology
    }

    #[track_caller]
    fn component(&self, id: &str) -> Component {
        self.topology().description().graph.component(id).unwrap().clone()
    }

    #[track_caller]
    fn probe(&self) -> Probe {
        self.topology();
        self.probed.lock().unwrap().clone()
    }

    #[track_caller]
    fn refused(&self, expected: &str) -> String {
        let message =
            format!("{:#}", self.load().err().unwrap_or_else(|| panic!("it loaded, without `{expected}`")));
        assert!(message.contains(expected), "expected `{expected}` in: {message}");
        message
    }
}
