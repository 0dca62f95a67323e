//! A worker's ties to the daemons: a stream to the leading nimbus, on which reports go up and directives come
//! down, and a heartbeat for its supervisor.

use std::convert::Infallible;
use std::fs::File;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use gale_engine::Backoff;
use gale_model::launch::Launch;
use gale_proto::v1::{ComponentError, TapOrder, WorkerDirective, WorkerPhase, WorkerReport};
use gale_rpc::v1::worker_service_client::WorkerServiceClient;
use tokio::sync::{mpsc, watch};
use tokio_stream::wrappers::ReceiverStream;

use crate::health::{self, OpenProgress, TOO_LONG};
use crate::node::Node;
use crate::transport::PeerAddress;

const REPORT_INTERVAL: Duration = Duration::from_secs(1);
const TAPPED_REPORT_INTERVAL: Duration = Duration::from_millis(250);
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_PAUSES: Backoff = Backoff::new(Duration::from_millis(20), Duration::from_millis(500));
const OPENING_POLLS: Backoff = Backoff::new(Duration::from_millis(2), Duration::from_millis(20));

/// Keeps both up until the worker is `leaving`, and then sends a last report. The worker needs neither daemon to run.
pub async fn stay_attached(
    launch: &Launch,
    node: &Node,
    phases: watch::Receiver<WorkerPhase>,
    directives: mpsc::Sender<WorkerDirective>,
    leaving: watch::Receiver<bool>,
) {
    let stream = Stream {
        launch,
        node,
        phases,
        directives,
        leaving,
        reported: OpenProgress::default(),
        was_answered: true,
        started: SystemTime::now(),
        taps: Vec::new(),
    };
    tokio::select! {
        () = try_seeds_in_turn(stream) => {}
        never = beat(launch) => match never {},
    }
}

/// On the worker's main thread, so that it stops when the worker can no longer be directed.
async fn beat(launch: &Launch) -> Infallible {
    let file = launch.heartbeat_file.as_ref().and_then(|path| File::options().write(true).open(path).ok());
    loop {
        // The supervisor deals with a worker whose heartbeat fails.
        _ = file.as_ref().map(|file| file.set_modified(SystemTime::now()));
        tokio::time::sleep(HEARTBEAT_INTERVAL).await;
    }
}

async fn try_seeds_in_turn(mut stream: Stream<'_>) {
    let mut pauses = RETRY_PAUSES;
    loop {
        for seed in &stream.launch.nimbus_seeds {
            let was_attached = std::mem::take(&mut stream.was_answered);
            let Err(error) = stream.attach(seed).await else { return };
            if *stream.leaving.borrow() {
                return;
            }
            if stream.was_answered {
                tracing::warn!("lost nimbus {seed}; carrying on as last directed: {error:#}");
                pauses.reset();
            } else if was_attached {
                tracing::info!("nimbus {seed} did not take this worker; trying again: {error:#}");
            }
        }
        tokio::time::sleep(pauses.step()).await;
    }
}

/// Returns once tasks have opened or failed to, so that a command need not wait for the next report.
async fn change_from(reported: &OpenProgress, node: &Node) {
    let mut polls = OPENING_POLLS;
    while node.open_progress() == *reported {
        if reported.unopened_tasks == 0 {
            return std::future::pending().await;
        }
        tokio::time::sleep(polls.step()).await;
    }
}

struct Stream<'a> {
    launch: &'a Launch,
    node: &'a Node,
    phases: watch::Receiver<WorkerPhase>,
    directives: mpsc::Sender<WorkerDirective>,
    leaving: watch::Receiver<bool>,
    reported: OpenProgress,
    was_answered: bool,
    started: SystemTime,
    taps: Vec<TapOrder>,
}

impl Stream<'_> {
    async fn attach(&mut self, seed: &str) -> Result<()> {
        let channel = gale_rpc::connect(seed, self.launch.credentials_file.as_deref()).await?;
        let mut client = WorkerServiceClient::new(channel);
        let (reports, outgoing) = mpsc::channel(4);
        self.taps.clear();
        reports.try_send(self.report())?;
        let mut incoming = client.attach(ReceiverStream::new(outgoing)).await?.into_inner();
        let mut interval = tokio::time::interval(REPORT_INTERVAL);
        interval.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                biased;
                _ = self.leaving.changed() => break,
                directive = incoming.message() => {
                    let directive = directive?.context("it closed the stream")?;
                    let (dismissed, taps) = (directive.dismissed, directive.taps.clone());
                    self.directives.send(directive).await?;
                    if dismissed {
                        _ = self.leaving.changed().await;
                        break;
                    }
                    self.was_answered = true;
                    if std::mem::replace(&mut self.taps, taps) == self.taps {
                        continue;
                    }
                }
                Ok(()) = self.phases.changed() => {}
                () = change_from(&self.reported, self.node) => {}
                _ = interval.tick() => {}
                () = tokio::time::sleep(TAPPED_REPORT_INTERVAL), if !self.taps.is_empty() => {}
            }
            // If nimbus is behind, the next report says all that this one would have.
            _ = reports.try_send(self.report());
        }
        reports.send(self.report()).await?;
        drop(reports);
        // Nimbus ends its side once it has read the report.
        while incoming.message().await?.is_some() {}
        Ok(())
    }

    fn report(&mut self) -> WorkerReport {
        let (launch, phase) = (self.launch, *self.phases.borrow_and_update());
        let (engine, unreachable) = (self.node.engine(), self.node.unreachable_peers());
        self.reported = self.node.open_progress();
        let report = engine.report();
        let errors = report.components.iter().flat_map(|component| {
            component.errors.iter().map(|error| {
                let (input_source, input_values) = error.input.clone().unwrap_or_default();
                ComponentError {
                    component: component.id.clone(),
                    task: error.task,
                    unix_ms: health::unix_ms(error.time),
                    message: error.message.clone(),
                    is_bad_record: error.is_bad_record,
                    input_source,
                    input_values,
                    ..Default::default()
                }
            })
        });
        let own = PeerAddress::of(&launch.assignment.workers[launch.worker]);
        WorkerReport {
            topology_id: launch.topology_id.clone(),
            generation: launch.assignment.generation,
            worker: launch.worker as u32,
            epoch: own.epoch,
            pid: std::process::id(),
            phase: phase.into(),
            errors: errors.collect(),
            running_ms: report.running.as_millis() as u64,
            losses: report.losses,
            loss_unix_ms: report.loss_times.into_iter().map(health::unix_ms).collect(),
            unopened_tasks: self.reported.unopened_tasks as u32,
            open_failure: self.reported.failure.clone().unwrap_or_default(),
            problems: Vec::new(),
            health: health::problems(&own.to_string(), &engine.health(TOO_LONG), &unreachable),
            unreachable_peers: unreachable.iter().map(|peer| peer.worker as u32).collect(),
            executors: engine.metrics(),
            started_unix_us: self.started.duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as u64,
            tapped: engine.tap(&self.taps),
            wire_version: gale_engine::wire::VERSION,
            known_keys: engine.known_keys().names(),
        }
    }
}
