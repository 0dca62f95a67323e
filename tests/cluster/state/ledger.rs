//! A bolt that keeps the numbers that it gets in its state, so that a test can see what rollbacks leave of them.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::ensure;
use gale::prelude::*;
use gale::state::{Checkpoint, Keyed, List, States};
use gale_tests::wait_until;
use tempfile::TempDir;

#[derive(Default)]
pub struct Books {
    /// Those of the latest durable checkpoint, sorted.
    pub committed: Vec<i64>,
    /// How many tuples came, replays too.
    pub executed: usize,
    /// Each of these fails once, which rolls the topology back.
    pub refusals: BTreeSet<i64>,
}

/// The test's side, which lasts through several runs, as their state store does.
pub struct Ledger {
    books: Arc<Mutex<Books>>,
    store: TempDir,
}

impl Ledger {
    pub fn new(refusals: impl IntoIterator<Item = i64>) -> Self {
        let books = Books { refusals: refusals.into_iter().collect(), ..Books::default() };
        Self { books: Arc::new(Mutex::new(books)), store: TempDir::new().unwrap() }
    }

    /// A topology in which the ledger reads the last field of the component `source`.
    pub fn topology(&self, source: &str) -> TopologyBuilder {
        let (mut topology, books) = (TopologyBuilder::new("ledger"), Arc::clone(&self.books));
        topology.config("gale.state.store", self.store.path().to_str());
        topology.config("topology.state.checkpoint.interval.ms", 50);
        let keeper =
            move || Keeper { books: Arc::clone(&books), numbers: Keyed::default(), saved: Vec::new() };
        topology.bolt("ledger", keeper).global_grouping(source);
        topology
    }

    pub fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock().unwrap()
    }

    /// Waits for a checkpoint with as many numbers, and asserts that they are these.
    #[track_caller]
    pub fn wait_for(&self, numbers: impl IntoIterator<Item = i64>) {
        let mut expected = Vec::from_iter(numbers);
        expected.sort_unstable();
        wait_until("a checkpoint with every number", || self.books().committed.len() >= expected.len());
        let committed = self.books().committed.clone();
        let wrong = committed.iter().zip(&expected).find(|(found, expected)| found != expected);
        assert_eq!((wrong, committed.len()), (None, expected.len()));
    }
}

struct Keeper {
    books: Arc<Mutex<Books>>,
    numbers: Keyed<List<i64>>,
    saved: Vec<i64>,
}

impl Bolt for Keeper {
    fn state(&mut self, states: &mut States) {
        states.keep("numbers", &mut self.numbers);
    }

    fn execute(&mut self, input: &Tuple, _: &mut Collector) -> Result<()> {
        let last = input.values().count() - 1;
        let number = input.get(last).or_else(|_| anyhow::Ok(input.get::<&str>(last)?.parse::<i64>()?))?;
        self.numbers.get_or_default(&input.key()?).push(number);
        let mut books = self.books.lock().unwrap();
        books.executed += 1;
        ensure!(!books.refusals.remove(&number), "the ledger refuses {number}");
        Ok(())
    }

    fn checkpoint(&mut self, _: &mut Checkpoint, _: &mut Collector) -> Result<()> {
        self.saved = self.numbers.iter().flat_map(|(_, numbers)| numbers.iter().copied()).collect();
        self.saved.sort_unstable();
        Ok(())
    }

    fn committed(&mut self, _: &mut Collector) -> Result<()> {
        self.books.lock().unwrap().committed.clone_from(&self.saved);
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
