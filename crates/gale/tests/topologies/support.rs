//! Spouts and bolts made of closures, and ways to watch them.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use gale::prelude::*;
use gale::{LocalCluster, Report};

/// No test comes near this time unless it hangs.
pub const DEADLINE: Duration = Duration::from_secs(120);
pub const ENDLESS: u64 = u64::MAX;
pub const TIMEOUT: &str = "topology.message.timeout.secs";

pub fn in_each_layout(test: impl Fn(usize)) {
    [1, 3].into_iter().for_each(test);
}

pub fn start(topology: &TopologyBuilder, workers: usize) -> LocalCluster {
    LocalCluster::start_on(topology, workers).unwrap()
}

pub fn run(topology: &TopologyBuilder, workers: usize) -> Report {
    start(topology, workers).wait(DEADLINE).unwrap()
}

pub fn run_with_losses(topology: &TopologyBuilder, workers: usize) -> Report {
    let cluster = start(topology, workers);
    assert!(cluster.wait(DEADLINE).unwrap_err().to_string().starts_with("results may be incomplete"));
    cluster.report()
}

/// Runs a topology that must fail, on one worker, and returns its error.
#[track_caller]
pub fn failure(topology: &TopologyBuilder) -> String {
    start(topology, 1).wait(DEADLINE).unwrap_err().to_string()
}

#[track_caller]
pub fn assert_says(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "expected {parts:?} in: {text}");
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T>, cause: &str) {
    let error = result.err().unwrap_or_else(|| panic!("no error, for `{cause}`"));
    assert_says(format!("{error:#}"), &[cause]);
}

pub fn errors(report: &Report, component: &str) -> Vec<String> {
    report.component(component).unwrap().errors.iter().map(|error| error.message.clone()).collect()
}

#[track_caller]
pub fn wait_until(is_met: impl Fn() -> bool) {
    let started = Instant::now();
    while !is_met() {
        assert!(started.elapsed() < DEADLINE, "the condition was never met");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Shared state for closures that must be `'static`; being `Copy`, it needs no cloning.
pub fn shared<T: Default>() -> &'static T {
    Box::leak(Box::default())
}

pub struct Log<T>(Mutex<Vec<T>>);

impl<T> Default for Log<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Log<T> {
    pub fn push(&self, entry: T) {
        self.0.lock().unwrap().push(entry);
    }

    pub fn len(&self) -> usize {
        self.0.lock().unwrap().len()
    }

    pub fn all(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }

    pub fn sorted(&self) -> Vec<T>
    where
        T: Ord,
    {
        let mut entries = self.all();
        entries.sort();
        entries
    }
}

#[derive(Default)]
pub struct Flag(AtomicBool);

impl Flag {
    /// Returns the flag's earlier value.
    pub fn set(&self, value: bool) -> bool {
        self.0.swap(value, SeqCst)
    }

    pub fn get(&self) -> bool {
        self.0.load(SeqCst)
    }
}

#[derive(Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self) -> u64 {
        self.0.fetch_add(1, SeqCst)
    }

    pub fn raise_to(&self, value: u64) {
        self.0.fetch_max(value, SeqCst);
    }

    pub fn get(&self) -> u64 {
        self.0.load(SeqCst)
    }
}

/// What a [`Numbers`] spout has done.
#[derive(Default)]
pub struct Tally {
    pub emitted: Counter,
    pub acked: Log<u64>,
    pub failed: Log<u64>,
    pub most_open: Counter,
}

/// Emits `n` from 0 up to `end`, with `key` as `n % 10` and some padding, and finishes.
#[derive(Clone)]
pub struct Numbers {
    next: u64,
    end: u64,
    open: u64,
    padding: Arc<str>,
    replays: bool,
    pub tally: &'static Tally,
}

impl Numbers {
    pub fn up_to(end: u64) -> Self {
        Self { next: 0, end, open: 0, padding: "".into(), replays: false, tally: shared() }
    }

    pub fn replaying(self) -> Self {
        Self { replays: true, ..self }
    }

    pub fn padded(self, bytes: usize) -> Self {
        Self { padding: "x".repeat(bytes).into(), ..self }
    }

    /// A topology with this as its spout `a`, which sorts first and so runs in the first worker.
    pub fn topology(self) -> (TopologyBuilder, &'static Tally) {
        let (mut topology, tally) = (TopologyBuilder::new("test"), self.tally);
        topology.spout("a", move || self.clone());
        (topology, tally)
    }

    fn emit(&mut self, n: u64, out: &mut SpoutCollector<u64>) {
        self.open += 1;
        self.tally.most_open.raise_to(self.open);
        self.tally.emitted.add();
        out.emit_with_id((n, n % 10, &*self.padding), n);
    }
}

impl Spout for Numbers {
    type Id = u64;

    fn declare(&self, streams: &mut Streams) {
        streams.declare(FIELDS);
    }

    fn next_tuple(&mut self, out: &mut SpoutCollector<u64>) -> Result<()> {
        if self.next == self.end {
            out.finish();
        } else {
            self.emit(self.next, out);
            self.next += 1;
        }
        Ok(())
    }

    fn ack(&mut self, n: u64, _: &mut SpoutCollector<u64>) -> Result<()> {
        self.open -= 1;
        self.tally.acked.push(n);
        Ok(())
    }

    fn fail(&mut self, n: u64, out: &mut SpoutCollector<u64>) -> Result<()> {
        self.open -= 1;
        self.tally.failed.push(n);
        if self.replays {
            self.emit(n, out);
        }
        Ok(())
    }
}

pub const FIELDS: [&str; 3] = ["n", "key", "padding"];

pub fn numbers(range: std::ops::Range<u64>) -> Vec<u64> {
    range.collect()
}

/// A bolt whose `execute` is a closure. Its default stream, and the streams `odd` and `picked` (direct),
/// have the fields of [`Numbers`].
pub struct Step<F> {
    execute: F,
    context: Option<Context>,
}

pub fn step<F>(execute: F) -> impl Fn() -> Step<F> + Send + Sync + 'static
where
    F: FnMut(&Context, &Tuple, &mut Collector) -> Result<()> + Clone + Send + Sync + 'static,
{
    move || Step { execute: execute.clone(), context: None }
}

impl<F: FnMut(&Context, &Tuple, &mut Collector) -> Result<()> + 'static> Bolt for Step<F> {
    fn declare(&self, streams: &mut Streams) {
        streams.declare(FIELDS).declare_stream("odd", FIELDS).declare_direct("picked", FIELDS);
    }

    fn prepare(&mut self, context: &Context, _: &mut Collector) -> Result<()> {
        self.context = Some(context.clone());
        Ok(())
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        (self.execute)(self.context.as_ref().unwrap(), input, out)
    }
}

pub fn relay() -> impl Bolt {
    repeat(1)
}

/// Emits each input this many times.
pub fn repeat(copies: usize) -> impl Bolt {
    step(move |_, input, out| {
        (0..copies).for_each(|_| out.emit(input.values()));
        Ok(())
    })()
}

/// Fails each input whose `n` meets the condition.
pub fn failing_if(is_bad: impl Fn(u64) -> bool + Clone + Send + Sync + 'static) -> impl Bolt {
    step(move |_, input, _| if is_bad(input.get("n")?) { anyhow::bail!("it is planned") } else { Ok(()) })()
}

/// Which task, by index, got which `n`.
pub type Arrivals = Log<(usize, u64)>;

pub fn sink(arrivals: &'static Arrivals) -> impl Bolt {
    let record = move |context: &Context, input: &Tuple, _: &mut Collector| {
        arrivals.push((context.task_index(), input.get("n")?));
        Ok(())
    };
    step(record)()
}

impl Arrivals {
    pub fn at(&self, task: usize) -> Vec<u64> {
        self.all().into_iter().filter(|arrival| arrival.0 == task).map(|arrival| arrival.1).collect()
    }

    pub fn numbers(&self) -> Vec<u64> {
        let mut numbers: Vec<_> = self.all().into_iter().map(|arrival| arrival.1).collect();
        numbers.sort();
        numbers
    }
}

/// Holds every input, and passes them on and acks them only when flushed.
#[derive(Default)]
pub struct HoldUntilFlush(Vec<Held>);

impl Bolt for HoldUntilFlush {
    fn declare(&self, streams: &mut Streams) {
        streams.declare(FIELDS);
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        self.0.push(out.hold(input));
        Ok(())
    }

    fn flush(&mut self, out: &mut Collector) -> Result<()> {
        for held in self.0.drain(..) {
            out.anchored([&held]).emit(held.tuple().values());
            out.ack(held);
        }
        Ok(())
    }
}
