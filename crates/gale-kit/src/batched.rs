//! The bolt that gathers tuples into batches for a connector, and acks them afterwards.

use std::collections::VecDeque;
use std::mem::{replace, take};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use gale_engine::{Bolt, Collector, Context, Ending, Receipt, Shape, Streams, Tuple};

use super::background::Background;
use super::connector::{CONNECT_TIMEOUT, Done, Driver, Job};
use super::{Backpressure, Batch, BatchOptions, Connector, Metrics, prepared, record_shape};

/// One batch is with the service and one is ready to follow at once, while a third fills.
const MAX_UNDER_WAY: usize = 2;

/// A [`Connector`] as a bolt.
///
/// It acks a tuple after its record was written, and sets a bad record aside. During an outage it holds its
/// tuples, keeps them from timing out, and pushes back on the topology.
pub struct Batched<C> {
    connector: Option<C>,
    running: Option<Running>,
}

struct Running {
    background: Background<Job, Done>,
    options: BatchOptions,
    /// The fields that make up a record.
    shape: Shape,
    scratch: Vec<u8>,
    open: Batch,
    open_receipts: Vec<Receipt>,
    /// When the open batch has waited long enough for more.
    open_due: Instant,
    under_way: VecDeque<Vec<Receipt>>,
    spare: Option<(Batch, Vec<Receipt>)>,
    backpressure: Backpressure,
    metrics: Metrics,
}

impl<C: Connector> From<C> for Batched<C> {
    fn from(connector: C) -> Self {
        Self { connector: Some(connector), running: None }
    }
}

impl<C: Connector> Bolt for Batched<C> {
    fn declare(&self, streams: &mut Streams) {
        self.connector.iter().for_each(|connector| connector.declare(streams.stateless()));
    }

    fn prepare(&mut self, context: &Context, out: &mut Collector) -> Result<()> {
        let mut connector = self.connector.take().context("the bolt was prepared before")?;
        let options = connector.batch_options().clone();
        options.check()?;
        let fields = connector.prepare(context)?;
        context.wiring().require(&fields)?;
        let metrics = Metrics::new(context);
        let driver_metrics = metrics.clone();
        let background = Background::start(context, out, async move |jobs, results| {
            Driver::new(connector, driver_metrics).run(jobs, results).await
        })?;
        // A bad set-up is an error here, which ends a local run.
        background.receive(out, Some(Instant::now() + CONNECT_TIMEOUT))?;
        self.running = Some(Running {
            background,
            options,
            shape: record_shape(context, fields),
            scratch: Vec::new(),
            open: Batch::default(),
            open_receipts: Vec::new(),
            open_due: Instant::now(),
            under_way: VecDeque::new(),
            spare: None,
            backpressure: Backpressure::new(context)?,
            metrics,
        });
        Ok(())
    }

    #[inline]
    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        if input.is_tick() { Ok(()) } else { prepared(&mut self.running)?.take_in(input, out) }
    }

    fn wake(&mut self, out: &mut Collector) -> Result<()> {
        prepared(&mut self.running)?.advance(out, None)
    }

    fn flush(&mut self, out: &mut Collector) -> Result<()> {
        let running = prepared(&mut self.running)?;
        running.open_due = Instant::now();
        running.advance(out, None)?;
        // If the input has ended, wait out any outage. On a kill, the engine enforces the time limit.
        let (is_patient, deadline) =
            (out.ending() == Some(Ending::InputEnded), running.backpressure.deadline());
        while !running.under_way.is_empty() && (is_patient || Instant::now() < deadline) {
            running.advance(out, Some(running.backpressure.deadline()))?;
        }
        Ok(())
    }

    fn cleanup(&mut self, out: &mut Collector) -> Result<()> {
        let Some(running) = self.running.take().filter(|running| running.under_way.is_empty()) else {
            return Ok(());
        };
        running.background.submit(Job::Close);
        match running.background.receive(out, Some(Instant::now() + running.options.timeout()))? {
            Some(Done::Closed(result)) => result,
            _ => Ok(()),
        }
    }
}

impl Running {
    #[inline]
    fn take_in(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        let record = input.select(self.shape.fields(), &mut self.scratch)?;
        self.open.push(record.finish()?);
        self.open_receipts.push(out.defer());
        if self.open.len() == 1 {
            self.open_due = Instant::now() + Duration::from_millis(self.options.max_wait_ms);
            out.wake_at(self.open_due.min(self.backpressure.next_reset()));
        }
        if self.open.is_full(&self.options) { self.make_room(out) } else { Ok(()) }
    }

    /// Blocks until the full batch has left, or the bolt may overdraw.
    #[cold]
    fn make_room(&mut self, out: &mut Collector) -> Result<()> {
        self.advance(out, None)?;
        while self.open.len() > 0 {
            self.advance(out, Some(self.backpressure.deadline()))?;
            if self.open.len() > 0 && self.backpressure.may_overdraw(self.scratch.len()) {
                break;
            }
        }
        Ok(())
    }

    /// Settles what the service has finished, waiting for that until the deadline, and sends what is due.
    fn advance(&mut self, out: &mut Collector, mut deadline: Option<Instant>) -> Result<()> {
        while let Some(done) = self.background.receive(out, deadline.take())? {
            if let Done::Exchanged(mut batch) = done {
                let mut receipts = self.under_way.pop_front().expect("each batch has its receipts");
                // The service gets its next batch before the time is spent on acks.
                self.send_if_due(Instant::now());
                batch.settle(&mut receipts, &self.shape, out, &self.metrics);
                self.spare = Some((batch, receipts));
            }
        }
        let now = Instant::now();
        self.send_if_due(now);
        if self.backpressure.is_reset_due(now) {
            self.under_way.iter().flatten().chain(&self.open_receipts).for_each(Receipt::reset_timeout);
        }
        let pending = self.open.len() + self.under_way.iter().map(Vec::len).sum::<usize>();
        self.metrics.pending.set(pending as f64);
        if pending > 0 {
            out.wake_at(self.backpressure.next_reset());
            if self.under_way.is_empty() {
                out.wake_at(self.open_due);
            }
        }
        Ok(())
    }

    fn send_if_due(&mut self, now: Instant) {
        let is_due = if self.open.is_full(&self.options) {
            self.under_way.len() < MAX_UNDER_WAY
        } else {
            self.under_way.is_empty() && self.open.len() > 0 && now >= self.open_due
        };
        if is_due {
            let (batch, receipts) = take(&mut self.spare).unwrap_or_default();
            self.background.submit(Job::Exchange(replace(&mut self.open, batch)));
            self.under_way.push_back(replace(&mut self.open_receipts, receipts));
            self.backpressure.has_room();
        }
    }
}
