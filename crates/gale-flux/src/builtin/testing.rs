//! The components of `org.apache.storm.testing` that Flux's examples use.

use std::time::{Duration, Instant};

use gale_engine::{Context, Result, Spout, SpoutCollector, Streams};
use serde::Deserialize;

use super::counters::{GlobalCount, WordCounter};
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
    registry
        .bolt("global-count-bolt", |()| GlobalCount::default())
        .alias("org.apache.storm.testing.TestGlobalCount");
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
