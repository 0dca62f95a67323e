//! Carries a link's messages to a daemon and back, and connects again whenever the stream breaks.

use std::mem::take;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, anyhow};
use gale_engine::{Backoff, Receipt};
use gale_model::format::Versioned;
use gale_model::launch::{LAUNCH_VARIABLE, Launch};
use gale_proto::v1::{DrpcHello, DrpcReport};
use gale_rpc::v1::drpc_invocation_service_client::DrpcInvocationServiceClient;
use parking_lot::Mutex;
use tokio::runtime::{Builder, Runtime};
use tokio::task::AbortHandle;
use tokio_stream::{Stream, StreamExt};
use tonic::{Code, Status};

use super::MAX_TEXT_BYTES;
use super::link::{Phase, Shared};
use super::servers::{SERVERS, Server};

const RETRY_PAUSES: Backoff = Backoff::new(Duration::from_millis(20), Duration::from_millis(500));
/// A daemon that restarts, or a function that changes hands, is not worth an error.
const QUIET_OUTAGE: Duration = Duration::from_secs(2);

/// One thread serves all of a process's links.
static RUNTIME: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).thread_name("drpc").enable_all().build());

pub fn start(
    server: &Server,
    hello: &DrpcHello,
    credentials: Option<PathBuf>,
    shared: &Arc<Shared>,
) -> Result<AbortHandle> {
    let runtime = RUNTIME.as_ref().map_err(|error| anyhow!("cannot start the DRPC thread: {error}"))?;
    let remote =
        Remote { address: server.to_string(), hello: hello.clone(), credentials, shared: Arc::clone(shared) };
    Ok(runtime.spawn(remote.stay_attached()).abort_handle())
}

/// Those of the worker that this process is, if it is one.
pub fn credentials() -> Result<Option<PathBuf>> {
    let Some(launch) = std::env::var_os(LAUNCH_VARIABLE) else { return Ok(None) };
    Ok(Launch::decode(&std::fs::read(launch).context("cannot read the launch file")?)?.credentials_file)
}

struct Remote {
    address: String,
    hello: DrpcHello,
    credentials: Option<PathBuf>,
    shared: Arc<Shared>,
}

impl Remote {
    async fn stay_attached(self) {
        let (mut pauses, mut outage) = (RETRY_PAUSES, Some(Instant::now()));
        loop {
            let error = self.attach().await.err().unwrap_or_else(|| anyhow!("it closed the stream"));
            let pause = {
                let mut state = self.shared.state.lock();
                if state.phase == Phase::Attached {
                    pauses.reset();
                    outage = Some(Instant::now());
                }
                let status = error.downcast_ref::<Status>();
                state.phase = match state.phase {
                    _ if state.is_leaving => Phase::Closed,
                    // The function's last topology may be just going.
                    Phase::Starting if status.map(Status::code) == Some(Code::AlreadyExists) => {
                        Phase::Starting
                    }
                    _ => Phase::Detached,
                };
                if outage.take_if(|since| since.elapsed() > QUIET_OUTAGE).is_some() {
                    let cause = status
                        .map_or_else(|| error.root_cause().to_string(), |status| status.message().into());
                    let address = &self.address;
                    state.problem =
                        Some(anyhow!("cannot attach to the DRPC server {address} (see {SERVERS}): {cause}"));
                    self.shared.task.wake_by_ref();
                }
                state.reset().into_iter().for_each(Receipt::fail);
                self.shared.changed.notify_all();
                if state.is_leaving {
                    return;
                }
                pauses.step()
            };
            _ = tokio::time::timeout(pause, self.shared.hurry.notified()).await;
        }
    }

    async fn attach(&self) -> Result<()> {
        let channel = gale_rpc::connect(&self.address, self.credentials.as_deref()).await?;
        let mut client =
            DrpcInvocationServiceClient::new(channel).max_decoding_message_size(2 * MAX_TEXT_BYTES);
        let attempt =
            Attempt { shared: Arc::clone(&self.shared), stage: Arc::new(Mutex::new(Stage::Greeting(None))) };
        let hello = DrpcReport { hello: Some(self.hello.clone()), ..DrpcReport::default() };
        let reports = Reports { shared: Arc::clone(&self.shared), stage: Arc::clone(&attempt.stage) };
        let mut incoming = client.attach(tokio_stream::once(hello).chain(reports)).await?.into_inner();
        attempt.succeed();
        while let Some(batch) = incoming.message().await? {
            self.shared.receive(batch.requests);
        }
        Ok(())
    }
}

/// How far one stream has come. The connection polls its reports from a task of its own, which outlives it.
enum Stage {
    Greeting(Option<Waker>),
    Open,
    Over,
}

/// Dropping it ends the stream's reports.
struct Attempt {
    shared: Arc<Shared>,
    stage: Arc<Mutex<Stage>>,
}

impl Attempt {
    fn succeed(&self) {
        let receipts = {
            let mut state = self.shared.state.lock();
            state.phase = Phase::Attached;
            state.report.turn = Some(state.turn);
            state.report.leaving = state.is_leaving;
            state.is_due = true;
            take(&mut state.receipts)
        };
        receipts.into_iter().for_each(Receipt::ack);
        self.shared.changed.notify_all();
        self.advance(Stage::Open);
    }

    fn advance(&self, stage: Stage) {
        let carrier = match std::mem::replace(&mut *self.stage.lock(), stage) {
            Stage::Greeting(carrier) => carrier,
            Stage::Open | Stage::Over => None,
        };
        carrier.or_else(|| self.shared.state.lock().carrier.take()).into_iter().for_each(Waker::wake);
    }
}

impl Drop for Attempt {
    fn drop(&mut self) {
        self.advance(Stage::Over);
    }
}

/// A report is cut only when the connection can take it, so reports grow under load.
struct Reports {
    shared: Arc<Shared>,
    stage: Arc<Mutex<Stage>>,
}

impl Stream for Reports {
    type Item = DrpcReport;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<DrpcReport>> {
        match &mut *self.stage.lock() {
            Stage::Greeting(carrier) => {
                *carrier = Some(context.waker().clone());
                return Poll::Pending;
            }
            Stage::Open => {}
            Stage::Over => return Poll::Ready(None),
        }
        let mut state = self.shared.state.lock();
        if !state.is_due {
            state.carrier = Some(context.waker().clone());
            return Poll::Pending;
        }
        self.shared.changed.notify_all();
        Poll::Ready(Some(state.take_report()))
    }
}
