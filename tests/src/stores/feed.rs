//! A running topology of one bolt, to which a test sends tuples.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

use gale::prelude::*;
use gale::{Config, LocalCluster, OwnedRow, Report, Values};

use crate::{PATIENCE, wait_until};

/// What has become of the tuples, which are numbered from 0 in the order in which they were sent.
#[derive(Default)]
pub struct Fed {
    /// How many have left the spout.
    pub emitted: usize,
    /// How many were acked.
    pub acked: usize,
    /// The tuples that failed, timed out or were refused. They are not replayed.
    pub failed: BTreeSet<usize>,
    /// Those of them that the bolt refused as bad records, with the causes.
    pub refused: BTreeMap<usize, String>,
    /// What the bolt has emitted on its default stream.
    pub output: Vec<OwnedRow>,
    waiting: VecDeque<OwnedRow>,
    has_ended: bool,
}

/// The bolt under test, between a spout and a bolt that keeps its output.
pub struct Feed {
    /// The topology.
    pub cluster: LocalCluster,
    state: Arc<Mutex<Fed>>,
}

impl Feed {
    /// Starts a bolt whose inputs have these fields.
    pub fn start<B: Bolt>(fields: &[&str], bolt: impl Fn() -> B + Send + Sync + 'static) -> Self {
        Self::with_config(fields, &Config::new(), bolt)
    }

    /// As [`start`](Self::start), with settings for the topology.
    pub fn with_config<B: Bolt>(
        fields: &[&str],
        config: &Config,
        bolt: impl Fn() -> B + Send + Sync + 'static,
    ) -> Self {
        Self::try_start(fields, config, bolt).unwrap()
    }

    /// Asserts that the topology is refused before it runs, and returns why.
    #[track_caller]
    pub fn refused<B: Bolt>(fields: &[&str], bolt: impl Fn() -> B + Send + Sync + 'static) -> String {
        format!("{:#}", Self::try_start(fields, &Config::new(), bolt).err().expect("it is running"))
    }

    fn try_start<B: Bolt>(
        fields: &[&str],
        config: &Config,
        bolt: impl Fn() -> B + Send + Sync + 'static,
    ) -> Result<Self> {
        let state = Arc::<Mutex<Fed>>::default();
        let fields = Vec::from_iter(fields.iter().map(|&field| field.to_owned()));
        let (for_spout, for_output) = (Arc::clone(&state), Arc::clone(&state));
        let mut topology = TopologyBuilder::new("feed");
        config.iter().for_each(|(key, value)| _ = topology.config(key, value.clone()));
        topology.spout("source", move || Source(Arc::clone(&for_spout), fields.clone()));
        topology.bolt("subject", bolt).shuffle_grouping("source");
        // With a reader of its dead letters, the spout hears of each bad record.
        topology.bolt_fn("letters", [], |_, _| Ok(())).shuffle_grouping(("source", "dead_letter"));
        let subject = topology.description().graph.component("subject");
        if subject.is_some_and(|subject| subject.stream("default").is_some()) {
            let keep = move |input: &Tuple, _: &mut Collector| {
                for_output.lock().unwrap().output.push(input.values().into());
                Ok(())
            };
            topology.bolt_fn("output", [], keep).shuffle_grouping("subject");
        }
        Ok(Self { cluster: LocalCluster::start(&topology)?, state })
    }

    /// Queues a tuple at the spout, and returns its number.
    pub fn send(&self, values: impl Values) -> usize {
        let row = values.to_row(&mut Vec::new()).unwrap().into();
        let mut state = self.state();
        state.waiting.push_back(row);
        state.emitted + state.waiting.len() - 1
    }

    /// Queues tuples, which the spout finds all at once.
    pub fn send_all(&self, tuples: impl IntoIterator<Item: Values>) {
        let mut scratch = Vec::new();
        let rows = tuples.into_iter().map(|values| OwnedRow::from(values.to_row(&mut scratch).unwrap()));
        let rows = Vec::from_iter(rows);
        self.state().waiting.extend(rows);
    }

    /// Forgets the tuples that have not left the spout, and returns how many have.
    pub fn withdraw(&self) -> usize {
        let mut state = self.state();
        state.waiting.clear();
        state.emitted
    }

    /// The state now. The spout waits while it is borrowed.
    pub fn state(&self) -> MutexGuard<'_, Fed> {
        self.state.lock().unwrap()
    }

    /// Waits until every tuple has been acked or failed, and returns those that failed.
    #[track_caller]
    pub fn settle(&self) -> Vec<usize> {
        let started = std::time::Instant::now();
        wait_until("every tuple's outcome", || {
            let is_healthy =
                !self.cluster.ends_within(Default::default()) && started.elapsed() < PATIENCE / 2;
            assert!(is_healthy, "{:?} {:?}", self.errors(), self.cluster.wait(Default::default()).err());
            let state = self.state();
            state.waiting.is_empty() && state.acked + state.failed.len() == state.emitted
        });
        self.state().failed.iter().copied().collect()
    }

    /// As [`settle`](Self::settle), where each tuple that is not acked must be refused as a bad record.
    #[track_caller]
    pub fn refused_tuples(&self) -> Vec<usize> {
        let (failed, refused) = (self.settle(), Vec::from_iter(self.state().refused.keys().copied()));
        assert_eq!(failed, refused, "{:?}", self.errors());
        refused
    }

    /// Waits until every tuple has been acked, and takes the output, each tuple as text such as `["a", 1]`.
    #[track_caller]
    pub fn acked(&self) -> Vec<String> {
        assert_eq!(self.settle(), [0; 0], "{:?}", self.errors());
        self.take_output()
    }

    /// Sends tuples, and then does as [`acked`](Self::acked).
    #[track_caller]
    pub fn deliver(&self, tuples: impl IntoIterator<Item: Values>) -> Vec<String> {
        self.send_all(tuples);
        self.acked()
    }

    /// Takes the output so far, each tuple as text.
    pub fn take_output(&self) -> Vec<String> {
        self.state().output.drain(..).map(|row| format!("{row:?}")).collect()
    }

    /// The bolt's latest errors.
    pub fn errors(&self) -> Vec<String> {
        let report = self.cluster.report();
        report.component("subject").unwrap().errors.iter().map(|error| error.message.clone()).collect()
    }

    /// Waits for an error that contains this text.
    #[track_caller]
    pub fn wait_for_error(&self, text: &str) {
        crate::wait_for_error(&self.cluster, text);
    }

    /// Ends the input after the queued tuples, and waits for the topology's end.
    pub fn finish(&self) -> Result<Report> {
        self.state().has_ended = true;
        self.cluster.wait(PATIENCE)
    }

    /// Asserts that the bolt cannot start, and returns why.
    #[track_caller]
    pub fn refusal(&self) -> String {
        format!("{:#}", self.finish().expect_err("the bolt has started"))
    }
}

struct Source(Arc<Mutex<Fed>>, Vec<String>);

impl Spout for Source {
    type Id = usize;

    fn declare(&self, streams: &mut Streams) {
        streams.declare(&self.1).declare_stream("dead_letter", ["error"]).replayable();
    }

    fn next_tuple(&mut self, out: &mut SpoutCollector<usize>) -> Result<()> {
        let mut state = self.0.lock().unwrap();
        match state.waiting.pop_front() {
            Some(row) => {
                out.emit_with_id(row, state.emitted);
                state.emitted += 1;
            }
            None if state.has_ended => out.finish(),
            None => {}
        }
        Ok(())
    }

    fn ack(&mut self, _: usize, _: &mut SpoutCollector<usize>) -> Result<()> {
        self.0.lock().unwrap().acked += 1;
        Ok(())
    }

    fn fail(&mut self, number: usize, out: &mut SpoutCollector<usize>) -> Result<()> {
        let mut state = self.0.lock().unwrap();
        state.failed.insert(number);
        state.refused.extend(out.take_refusal().map(|cause| (number, cause)));
        Ok(())
    }
}
