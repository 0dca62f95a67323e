//! The calls of an async bolt that are under way, on their own thread.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Instant;

use anyhow::{Result, anyhow};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use gale_engine::{Context, Held};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{sleep_until, timeout};

use super::{AsyncBolt, Emits, Limits};
use crate::background::ResultSender;
use crate::{Backpressure, Fault, FaultKind, Metrics, Outage};

#[allow(clippy::large_enum_variant, reason = "all but one of these are calls")]
pub enum Done {
    Prepared,
    Call(Held, Result<Emits>),
}

pub struct Calls<'a, B> {
    bolt: &'a B,
    limits: Limits,
    results: &'a ResultSender<Done>,
    metrics: Metrics,
    outage: RefCell<Outage>,
    /// Calls that meet one outage share its pause.
    retry_at: Cell<Instant>,
}

impl<'a, B: AsyncBolt> Calls<'a, B> {
    pub fn new(bolt: &'a B, limits: Limits, context: &Context, results: &'a ResultSender<Done>) -> Self {
        let metrics = Metrics::new(context);
        let outage = RefCell::new(Outage::new(&metrics));
        Self { bolt, limits, results, metrics, outage, retry_at: Cell::new(Instant::now()) }
    }

    pub async fn run(&self, mut inputs: UnboundedReceiver<Held>, mut backpressure: Backpressure) {
        // Inputs by their number in order of arrival, each with its result until that may leave.
        let mut open = BTreeMap::<u64, (Rc<Held>, Option<Result<Emits>>)>::new();
        let (mut arrived, mut started) = (0, 0);
        let mut calls = FuturesUnordered::new();
        let mut reset = std::pin::pin!(sleep_until(backpressure.next_reset().into()));
        loop {
            while started < arrived && calls.len() < self.limits.concurrency {
                let (number, input) = (started, Rc::clone(&open[&started].0));
                calls.push(async move { (number, self.call(&input).await) });
                started += 1;
            }
            tokio::select! {
                input = inputs.recv() => {
                    let Some(input) = input else { return };
                    open.insert(arrived, (Rc::new(input), None));
                    arrived += 1;
                }
                Some((number, result)) = calls.next() => {
                    open.get_mut(&number).expect("a call's input is open").1 = Some(result);
                    self.deliver(&mut open, number);
                }
                () = &mut reset => {
                    if backpressure.is_reset_due(Instant::now()) {
                        open.values().for_each(|(input, _)| input.reset_timeout());
                    }
                    reset.as_mut().reset(backpressure.next_reset().into());
                }
            }
        }
    }

    /// Hands back what may leave now that this call has ended.
    fn deliver(&self, open: &mut BTreeMap<u64, (Rc<Held>, Option<Result<Emits>>)>, ended: u64) {
        let next = |open: &BTreeMap<_, _>| open.keys().next().copied();
        while let Some(number) = if self.limits.is_ordered { next(open) } else { Some(ended) }
            && let Some(result) = open.get_mut(&number).and_then(|(_, result)| result.take())
        {
            let input = open.remove(&number).and_then(|(input, _)| Rc::into_inner(input));
            self.results.deliver(Done::Call(input.expect("the call has let go of its input"), result));
        }
    }

    async fn call(&self, input: &Held) -> Result<Emits> {
        loop {
            let (mut emits, started, limit) = (Emits::default(), Instant::now(), self.limits.timeout);
            let result = timeout(limit, self.bolt.execute(&input.tuple(), &mut emits)).await;
            self.metrics.request_took(started.elapsed());
            let Err(error) = result.map_err(|_| anyhow!("the call did not end within {limit:?}"))? else {
                self.outage.borrow_mut().recovered();
                return emits.error.take().map_or(Ok(emits), Err);
            };
            if error.downcast_ref::<Fault>().is_none_or(|fault| fault.kind == FaultKind::Record) {
                return Err(error);
            }
            let now = Instant::now();
            if self.retry_at.get() <= now {
                self.retry_at
                    .set(now + self.outage.borrow_mut().failed(error, |error| self.results.report(error)));
            }
            sleep_until(self.retry_at.get().into()).await;
        }
    }
}
