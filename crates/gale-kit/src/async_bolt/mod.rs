//! Bolts whose `execute` is an `async fn`.

mod calls;

use std::time::{Duration, Instant};

use anyhow::{Context as _, Error, Result, ensure};
use gale_engine::{BadRecord, Bolt, Collector, Context, Ending, Held, Streams, Tuple};
use gale_model::value::{Rows, Values};

use crate::background::Background;
use crate::{Backpressure, Metrics, prepared};
use calls::{Calls, Done};

const MAX_CONCURRENCY: usize = 1_000_000;

/// A bolt that waits for the network. [`Async`] runs many calls of it at once.
///
/// The calls share one thread and Tokio runtime of the task's own. They need not be `Send`, and must not
/// block. A panic fails all tuples under way and makes the task anew.
#[allow(async_fn_in_trait, reason = "the futures never leave their thread")]
#[allow(unused_variables)]
pub trait AsyncBolt: Send + 'static {
    /// As [`Bolt::declare`].
    fn declare(&self, streams: &mut Streams) {}

    /// Called first, inside the runtime: make clients and pools here.
    async fn prepare(&mut self, context: &Context) -> Result<()> {
        Ok(())
    }

    /// Processes one tuple. `Ok` sends what was emitted and acks it. `Err` fails it, except that after
    /// [`Fault::outage`](crate::Fault::outage) the tuple is held and the call is made again.
    async fn execute(&self, input: &Tuple<'_>, out: &mut Emits) -> Result<()>;
}

/// What one call of an [`AsyncBolt`] emits. It leaves if the call succeeds, anchored to the input.
#[derive(Default)]
pub struct Emits {
    rows: Rows,
    /// Each row's stream, if that is not the default.
    streams: Vec<Option<String>>,
    scratch: Vec<u8>,
    error: Option<Error>,
}

impl Emits {
    /// Emits on the default stream.
    pub fn emit(&mut self, values: impl Values) {
        self.push(None, values);
    }

    /// Emits on a named stream.
    pub fn emit_on(&mut self, stream: impl Into<String>, values: impl Values) {
        self.push(Some(stream.into()), values);
    }

    fn push(&mut self, stream: Option<String>, values: impl Values) {
        match values.to_row(&mut self.scratch) {
            Ok(row) => {
                self.rows.push(row);
                self.streams.push(stream);
            }
            Err(error) => _ = self.error.get_or_insert(error.into()),
        }
    }

    fn send(&self, anchor: &Held, out: &mut Collector) -> Result<()> {
        for (index, stream) in self.streams.iter().enumerate() {
            let emit = out.unanchored().anchored([anchor]);
            // A refusal by `emit` would also fail whichever input the bolt is taking in just now.
            match stream {
                Some(stream) => emit.stream(stream).try_emit(self.rows.at(index))?,
                None => emit.try_emit(self.rows.at(index))?,
            };
        }
        Ok(())
    }
}

/// An [`AsyncBolt`] as a bolt: `topology.bolt("price", || Async::new(Price::default()).concurrency(200))`.
pub struct Async<B> {
    bolt: Option<B>,
    limits: Limits,
    running: Option<Running>,
}

#[derive(Clone, Copy)]
struct Limits {
    concurrency: usize,
    timeout: Duration,
    is_ordered: bool,
}

struct Running {
    background: Background<Held, Done>,
    under_way: usize,
    backpressure: Backpressure,
    metrics: Metrics,
}

impl<B: AsyncBolt> Async<B> {
    /// Runs up to 100 calls at once, for up to 10 s each, and emits as they finish.
    pub fn new(bolt: B) -> Self {
        let limits = Limits { concurrency: 100, timeout: Duration::from_secs(10), is_ordered: false };
        Self { bolt: Some(bolt), limits, running: None }
    }

    /// Sets the most calls that one task runs at once.
    pub fn concurrency(mut self, calls: usize) -> Self {
        self.limits.concurrency = calls;
        self
    }

    /// Sets the time after which a call is dropped and its tuple fails.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.limits.timeout = timeout;
        self
    }

    /// Emits in the order of the inputs. A slow call then holds back those after it.
    pub fn ordered(mut self) -> Self {
        self.limits.is_ordered = true;
        self
    }
}

impl<B: AsyncBolt> Bolt for Async<B> {
    fn declare(&self, streams: &mut Streams) {
        self.bolt.iter().for_each(|bolt| bolt.declare(streams));
    }

    fn prepare(&mut self, context: &Context, out: &mut Collector) -> Result<()> {
        let (limits, mut bolt) = (self.limits, self.bolt.take().context("the bolt was prepared before")?);
        let concurrency = limits.concurrency;
        ensure!((1..=MAX_CONCURRENCY).contains(&concurrency), "the concurrency must be 1 to 1,000,000");
        let (own_context, backpressure) = (context.clone(), Backpressure::new(context)?);
        let background = Background::start(context, out, async move |inputs, results| {
            bolt.prepare(&own_context).await?;
            results.deliver(Done::Prepared);
            let calls = Calls::new(&bolt, limits, &own_context, results);
            calls.run(inputs, Backpressure::new(&own_context)?).await;
            Ok(())
        })?;
        while background.receive(out, Some(backpressure.deadline()))?.is_none() {}
        self.running =
            Some(Running { background, under_way: 0, backpressure, metrics: Metrics::new(context) });
        Ok(())
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        // Queue as many inputs as there are calls, so that a call starts as soon as another ends.
        let room = 2 * self.limits.concurrency;
        let running = prepared(&mut self.running)?;
        running.background.submit(out.hold(input));
        running.under_way += 1;
        while running.under_way > room {
            let settled = running.settle(out, Some(running.backpressure.deadline()))?;
            if settled == 0 && running.backpressure.may_overdraw(input.values().as_bytes().len()) {
                return Ok(());
            }
        }
        running.backpressure.has_room();
        Ok(())
    }

    fn wake(&mut self, out: &mut Collector) -> Result<()> {
        prepared(&mut self.running)?.settle(out, None).map(drop)
    }

    fn flush(&mut self, out: &mut Collector) -> Result<()> {
        let running = prepared(&mut self.running)?;
        let (is_patient, deadline) =
            (out.ending() == Some(Ending::InputEnded), running.backpressure.deadline());
        while running.under_way > 0 && (is_patient || Instant::now() < deadline) {
            running.settle(out, Some(running.backpressure.deadline()))?;
        }
        Ok(())
    }
}

impl Running {
    /// Settles the calls that have ended, waiting for one until the deadline, and says how many.
    fn settle(&mut self, out: &mut Collector, mut deadline: Option<Instant>) -> Result<usize> {
        let before = self.under_way;
        while let Some(Done::Call(input, result)) = self.background.receive(out, deadline.take())? {
            self.under_way -= 1;
            match result.and_then(|emits| emits.send(&input, out)) {
                Ok(()) => {
                    self.metrics.records.add(1);
                    self.metrics.bytes.add(input.tuple().values().as_bytes().len() as u64);
                    out.ack(input);
                }
                Err(error) => {
                    self.metrics.bad_records.add(1);
                    if error.is::<BadRecord>() {
                        out.refuse(input, error)
                    } else {
                        out.fail_with(input, error)
                    }
                }
            }
        }
        self.metrics.pending.set(self.under_way as f64);
        Ok(before - self.under_way)
    }
}
