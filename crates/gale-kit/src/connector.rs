//! What a batching connector implements, and the retries around it.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use gale_engine::{Context, Streams};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{sleep, timeout};

use super::background::ResultSender;
use super::{Batch, BatchOptions, Fault, FaultKind, Metrics, Outage};

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A service that takes records in batches. [`Batched`](super::Batched) makes it a bolt.
///
/// The async methods run one at a time, on a thread and Tokio runtime of the task's own, so they may also
/// block. A future that runs out of time is dropped, along with its session.
#[allow(async_fn_in_trait, reason = "the futures never leave their thread")]
#[allow(unused_variables)]
pub trait Connector: Send + 'static {
    /// An open connection or file.
    type Session;

    /// When batches leave.
    fn batch_options(&self) -> &BatchOptions;

    /// Declares the default stream, if the connector [emits](Batch::emit), and the fields that it [reads](Streams::reads).
    fn declare(&self, streams: &mut Streams) {}

    /// Checks the options, and names the input fields that make up a record.
    fn prepare(&mut self, context: &Context) -> Result<Vec<String>>;

    /// Opens a session: at the start, and after each fault that is not a record's.
    async fn connect(&self) -> Result<Self::Session, Fault>;

    /// Writes or looks up the [pending](Batch::pending) records. `Ok` acks those that were not rejected.
    ///
    /// After an outage it is called again, with those still pending. If one of them is bad but it cannot
    /// tell which, it must write none and return [`Fault::record`]: it is then called for ever smaller parts.
    async fn exchange(&self, session: &mut Self::Session, batch: &mut Batch) -> Result<(), Fault>;

    /// Ends the session when the task ends with nothing under way.
    async fn close(&self, session: Self::Session) -> Result<()> {
        Ok(())
    }
}

#[allow(clippy::large_enum_variant, reason = "nearly all of these are batches")]
pub(super) enum Job {
    Exchange(Batch),
    Close,
}

#[allow(clippy::large_enum_variant, reason = "nearly all of these are batches")]
pub(super) enum Done {
    /// The first attempt to connect found nothing wrong with the set-up.
    Started,
    Exchanged(Batch),
    Closed(Result<()>),
}

/// Keeps a session open, and retries each batch until all its records are done or rejected.
pub(super) struct Driver<C: Connector> {
    connector: C,
    session: Option<C::Session>,
    outage: Outage,
    metrics: Metrics,
}

impl<C: Connector> Driver<C> {
    pub fn new(connector: C, metrics: Metrics) -> Self {
        Self { connector, session: None, outage: Outage::new(&metrics), metrics }
    }

    pub async fn run(mut self, mut jobs: UnboundedReceiver<Job>, results: &ResultSender<Done>) -> Result<()> {
        let mut first = self.connect().await;
        if let Err(Fault { kind: FaultKind::Setup, error }) = first {
            return Err(error);
        }
        results.deliver(Done::Started);
        // Keep connecting while idle, so that the outage's metric clears even if no tuple comes.
        while let Err(fault) = first {
            self.back_off(fault, results).await;
            if !jobs.is_empty() {
                break;
            }
            first = self.connect().await.inspect(|()| self.outage.recovered());
        }
        while let Some(Job::Exchange(mut batch)) = jobs.recv().await {
            self.exchange_with_retries(&mut batch, results).await;
            results.deliver(Done::Exchanged(batch));
        }
        results.deliver(Done::Closed(match self.session {
            Some(session) => self.connector.close(session).await,
            None => Ok(()),
        }));
        Ok(())
    }

    async fn connect(&mut self) -> Result<(), Fault> {
        if self.session.is_none() {
            let mut connected = within(CONNECT_TIMEOUT, self.connector.connect()).await;
            if let Err(Fault { kind: kind @ FaultKind::Record, .. }) = &mut connected {
                *kind = FaultKind::Setup;
            }
            self.session = Some(connected?);
        }
        Ok(())
    }

    async fn exchange_with_retries(&mut self, batch: &mut Batch, results: &ResultSender<Done>) {
        // A batch that grew during an outage can be over its size.
        let (len, most) = (batch.len(), self.connector.batch_options().max_records);
        let mut parts =
            Vec::from_iter((0..len).step_by(most).rev().map(|start| start..len.min(start + most)));
        while let Some(part) = parts.pop() {
            batch.window = part.clone();
            if batch.pending().next().is_none() {
                continue;
            }
            let Err(fault) = self.attempt(batch).await else {
                self.outage.recovered();
                batch.attempt_succeeded();
                continue;
            };
            batch.attempt_failed();
            if fault.kind != FaultKind::Record {
                parts.push(part);
                self.back_off(fault, results).await;
                continue;
            }
            self.outage.recovered();
            match Vec::from_iter(batch.pending())[..] {
                [] => {}
                [bad] => batch.reject(bad, fault.error),
                ref suspects => {
                    let middle = suspects[suspects.len() / 2];
                    parts.extend([middle..part.end, part.start..middle]);
                }
            }
        }
    }

    async fn attempt(&mut self, batch: &mut Batch) -> Result<(), Fault> {
        self.connect().await?;
        let (session, started) = (self.session.as_mut().expect("it has just connected"), Instant::now());
        let limit = self.connector.batch_options().timeout();
        let result = within(limit, self.connector.exchange(session, batch)).await;
        self.metrics.request_took(started.elapsed());
        result
    }

    async fn back_off(&mut self, fault: Fault, results: &ResultSender<Done>) {
        self.session = None;
        sleep(self.outage.failed(fault, |error| results.report(error))).await;
    }
}

async fn within<T>(limit: Duration, request: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    let late = |_| Err(Fault::outage(anyhow!("the service gave no answer within {limit:?}")));
    timeout(limit, request).await.unwrap_or_else(late)
}
