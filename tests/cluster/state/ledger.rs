//! A bolt that keeps the numbers that it gets in its state, so that a test can see what rollbacks leave of them.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::ensure;
use gale::prelude::*;
use gale::state::{Checkpoint, Keyed, List, States};
use gale_tests::wait_until;
use tempfile::TempDir;

#[derive(Default)]
pub struct Seen {
    /// The numbers in the latest durable checkpoint, sorted.
    pub committed: Vec<i64>,
    /// How many tuples came, replays too.
    pub executed: usize,
    /// Each of these fails once, which rolls the topology back.
    pub refusals: BTreeSet<i64>,
}

/// A test's view of the bolt. It lasts through several runs, as their state store does.
pub struct Ledger {
    seen: Arc<Mutex<Seen>>,
    store: TempDir,
}

impl Ledger {
    pub fn new(refusals: impl IntoIterator<Item = i64>) -> Self {
        let seen = Seen { refusals: refusals.into_iter().collect(), ..Seen::default() };
        Self { seen: Arc::new(Mutex::new(seen)), store: TempDir::new().unwrap() }
    }

    /// A topology in which the ledger reads the last field of the component `source`.
    pub fn topology(&self, source: &str) -> TopologyBuilder {
        let (mut topology, seen) = (TopologyBuilder::new("ledger"), Arc::clone(&self.seen));
        topology.config("gale.state.store", self.store.path().to_str());
        topology.config("topology.state.checkpoint.interval.ms", 50);
        let bolt =
            move || LedgerBolt { seen: Arc::clone(&seen), numbers: Keyed::default(), saved: Vec::new() };
        topology.bolt("ledger", bolt).global_grouping(source);
        topology
    }

    pub fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap()
    }

    /// Waits for a checkpoint with as many numbers, and asserts that they are these.
    #[track_caller]
    pub fn wait_for(&self, numbers: impl IntoIterator<Item = i64>) {
        let mut expected = Vec::from_iter(numbers);
        expected.sort_unstable();
        wait_until("a checkpoint with every number", || self.seen().committed.len() >= expected.len());
        let committed = self.seen().committed.clone();
        let wrong = committed.iter().zip(&expected).find(|(found, expected)| found != expected);
        assert_eq!((wrong, committed.len()), (None, expected.len()));
    }
}

struct LedgerBolt {
    seen: Arc<Mutex<Seen>>,
    numbers: Keyed<List<i64>>,
    saved: Vec<i64>,
}

impl Bolt for LedgerBolt {
    fn state(&mut self, states: &mut States) {
        states.keep("numbers", &mut self.numbers);
    }

    fn execute(&mut self, input: &Tuple, _: &mut Collector) -> Result<()> {
        let last = input.values().count() - 1;
        let number = input.get(last).or_else(|_| anyhow::Ok(input.get::<&str>(last)?.parse::<i64>()?))?;
        self.numbers.get_or_default(&input.key()?).push(number);
        let mut seen = self.seen.lock().unwrap();
        seen.executed += 1;
        ensure!(!seen.refusals.remove(&number), "the ledger refuses {number}");
        Ok(())
    }

    fn checkpoint(&mut self, _: &mut Checkpoint, _: &mut Collector) -> Result<()> {
        self.saved = self.numbers.iter().flat_map(|(_, numbers)| numbers.iter().copied()).collect();
        self.saved.sort_unstable();
        Ok(())
    }

    fn committed(&mut self, _: &mut Collector) -> Result<()> {
        self.seen.lock().unwrap().committed.clone_from(&self.saved);
        Ok(())
    }
}

/// A replayable spout of the numbers below `end`, slow enough for checkpoints to fall among them.
pub struct Numbers {
    next: i64,
    end: i64,
}

impl Numbers {
    pub fn below(end: i64) -> Self {
        Self { next: 0, end }
    }
}

impl Spout for Numbers {
    type Id = ();

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["n"]).replayable();
    }

    fn open(&mut self, context: &Context, _: &mut SpoutCollector<()>) -> Result<()> {
        self.next = context.restored()?.pop().unwrap_or(0);
        Ok(())
    }

    fn next_tuple(&mut self, out: &mut SpoutCollector<()>) -> Result<()> {
        if self.next == self.end {
            out.finish();
            return Ok(());
        }
        out.emit((self.next,));
        self.next += 1;
        std::thread::sleep(std::time::Duration::from_micros(200));
        Ok(())
    }

    fn checkpoint(&mut self, checkpoint: &mut Checkpoint, _: &mut SpoutCollector<()>) -> Result<()> {
        checkpoint.save(&self.next)
    }
}
