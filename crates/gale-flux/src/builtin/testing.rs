//! The components of `org.apache.storm.testing` that Flux's examples use.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use gale_engine::{Bolt, Collector, Context, Result, Spout, SpoutCollector, Streams, Tuple};
use serde::Deserialize;

use crate::Registry;

const NAMES: [&str; 5] = ["nathan", "mike", "jackson", "golda", "bertels"];
const PERIOD: Duration = Duration::from_millis(100);

pub fn register(registry: &mut Registry) {
    registry
        .spout("test-word-spout", |options| WordSpout { options, due: None })
        .alias("org.apache.storm.testing.TestWordSpout")
        .arguments(["distributed"]);
    registry
        .bolt("word-count-bolt", |()| WordCounter::default())
        .alias("org.apache.storm.testing.TestWordCounter");
    registry.bolt("global-count-bolt", |()| GlobalCount(0)).alias("org.apache.storm.testing.TestGlobalCount");
}

#[derive(Clone, Deserialize)]
struct WordOptions {
    /// If false, only the first task emits.
    distributed: Option<bool>,
}

struct WordSpout {
    options: WordOptions,
    due: Option<Instant>,
}

impl Spout for WordSpout {
    type Id = ();

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["word"]);
    }

    fn open(&mut self, context: &Context, _: &mut SpoutCollector<()>) -> Result<()> {
        self.due = (context.task_index() == 0 || self.options.distributed != Some(false)).then(Instant::now);
        Ok(())
    }

    fn next_tuple(&mut self, out: &mut SpoutCollector<()>) -> Result<()> {
        let now = Instant::now();
        if let Some(due) = self.due.as_mut().filter(|due| **due <= now) {
            // On the beat, but with no burst after a pause.
            *due = (*due + PERIOD).max(now + PERIOD / 2);
            out.emit((NAMES[fastrand::usize(..NAMES.len())],));
        }
        Ok(())
    }
}

#[derive(Default)]
struct WordCounter(HashMap<String, u64>);

impl Bolt for WordCounter {
    fn declare(&self, streams: &mut Streams) {
        streams.declare(["word", "count"]);
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        if input.is_tick() {
            return Ok(());
        }
        let word: &str = input.get(0)?;
        let count = match self.0.get_mut(word) {
            Some(count) => count,
            None => self.0.entry(word.to_owned()).or_default(),
        };
        *count += 1;
        out.emit((word, *count));
        Ok(())
    }
}

struct GlobalCount(u64);

impl Bolt for GlobalCount {
    fn declare(&self, streams: &mut Streams) {
        streams.declare(["global-count"]);
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        if !input.is_tick() {
            self.0 += 1;
            out.emit((self.0,));
        }
        Ok(())
    }
}
