//! Counts the words in a Kafka topic three times, into the maps `opaque`, `transactional` and `inexact`, and copies
//! the topic to `<topic>-copy`.
//!
//! A file in the directory in which it was submitted sets a fault for the next commit to a map: `kill-<map>` kills the
//! worker when half of the keys are written, and `freeze-<map>` stops it just before it writes.

use std::fs;
use std::path::PathBuf;

use clap::Parser;
use gale::connectors::redis::RedisServer;
use gale::connectors::sql::SqlServer;
use gale::connectors::state::{RedisMap, SqlMap};
use gale::kafka::{KafkaBatchSpout, KafkaBoltOptions, KafkaSink, KafkaSpoutOptions};
use gale::prelude::*;
use gale::trident::{Count, Intent, Map, MapEntry, MapStore, MapStoreFactory, Partitioned, Trident};
use gale_tests::{Signal, send};

#[derive(Parser)]
struct Arguments {
    brokers: String,
    topic: String,
    /// The URL of Redis or a database.
    store: String,
}

struct FaultyStore<T> {
    inner: T,
    folder: PathBuf,
    map: &'static str,
}

impl MapStoreFactory for FaultyStore<Box<dyn MapStoreFactory>> {
    fn open(&self, context: &Context) -> Result<Box<dyn MapStore>> {
        let inner = self.inner.open(context)?;
        Ok(Box::new(FaultyStore { inner, folder: self.folder.clone(), map: self.map }))
    }
}

impl<T> FaultyStore<T> {
    /// Whether this fault is set. Only one task can remove its file, so only one meets it.
    fn take_fault(&self, fault: &str) -> bool {
        fs::remove_file(self.folder.join(format!("{fault}-{}", self.map))).is_ok()
    }
}

impl MapStore for FaultyStore<Box<dyn MapStore>> {
    fn get(&mut self, keys: &[String]) -> Result<Vec<Option<MapEntry>>> {
        self.inner.get(keys)
    }

    fn put(&mut self, entries: &[(String, MapEntry)]) -> Result<bool> {
        let pid = std::process::id();
        if self.take_fault("kill") {
            self.inner.put(&entries[..entries.len().div_ceil(2)])?;
            send(pid, Signal::KILL);
        }
        if self.take_fault("freeze") {
            fs::write(self.folder.join("frozen"), pid.to_string())?;
            send(pid, Signal::STOP);
            while self.folder.join("frozen").exists() {
                std::thread::yield_now();
            }
            let result = self.inner.put(entries);
            fs::write(self.folder.join("woken"), format!("{result:?}"))?;
            return result;
        }
        self.inner.put(entries)
    }

    fn announce(&mut self, intent: &Intent) -> Result<Vec<Intent>> {
        self.inner.announce(intent)
    }
}

pub fn main() -> Result<()> {
    let (Arguments { brokers, topic, store }, folder) = (Arguments::parse(), gale::submit_dir()?);
    let trident = Trident::new("exact-counts");
    trident.allow_inexact();
    let lines = |id: &str, promise: fn(KafkaBatchSpout) -> Partitioned<KafkaBatchSpout>| {
        let options = KafkaSpoutOptions::new(&brokers, format!("{topic}-{id}"), [&topic]);
        trident.stream(id, move || promise(KafkaBatchSpout::new(options.clone()))).parallelism(2)
    };
    let count = |map: &'static str, spout, state: fn(_) -> Map<u64>| {
        let inner: Box<dyn MapStoreFactory> = match store.starts_with("redis") {
            true => Box::new(RedisMap::new(RedisServer::new(&*store), map)),
            false => Box::new(SqlMap::new(SqlServer::new(&*store), map)),
        };
        let words = lines(map, spout).flat_map(["word"], |input, out| {
            input.get::<&str>("value")?.split(' ').for_each(|word| out.emit((word,)));
            Ok(())
        });
        let state = state(FaultyStore { inner, folder: folder.clone(), map });
        let counts = words.group_by(["word"]).persistent_aggregate(state, Count, "count").parallelism(3);
        counts.new_values().name(format!("{map}-counts"));
    };
    count("opaque", Partitioned::opaque, Map::opaque);
    count("transactional", Partitioned::transactional, Map::transactional);
    count("inexact", Partitioned::transactional, Map::non_transactional);
    let copies = KafkaSink::new(&topic, KafkaBoltOptions::new(&brokers, format!("{topic}-copy")));
    copies.write(&lines("copied", Partitioned::transactional))?;
    let mut topology = trident.build()?;
    topology.config("gale.state.store", store);
    gale::run(topology)
}
