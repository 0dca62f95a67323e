//! A worker's stream to the leading nimbus: reports go up, directives come down.

use std::convert::Infallible;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result};
use gale_engine::{Backoff, Engine};
use gale_model::launch::Launch;
use gale_proto::v1::worker_service_client::WorkerServiceClient;
use gale_proto::v1::{ComponentCounts, ComponentError, WorkerDirective, WorkerPhase, WorkerReport};
use tokio::sync::{mpsc, watch};
use tokio_stream::wrappers::ReceiverStream;

const REPORT_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_PAUSES: Backoff = Backoff::new(Duration::from_millis(20), Duration::from_millis(500));

/// Tries the seeds in turn for as long as the worker lives. The worker needs none of them to run.
pub async fn stay_attached(
    launch: &Launch,
    engine: &Engine,
    phases: watch::Receiver<WorkerPhase>,
    directives: mpsc::Sender<WorkerDirective>,
) -> Infallible {
    let mut stream = Stream { launch, engine, phases, directives, was_answered: true };
    let mut pauses = RETRY_PAUSES;
    loop {
        for seed in &launch.nimbus_seeds {
            let was_attached = std::mem::take(&mut stream.was_answered);
            let Err(error) = stream.attach(seed).await;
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

struct Stream<'a> {
    launch: &'a Launch,
    engine: &'a Engine,
    phases: watch::Receiver<WorkerPhase>,
    directives: mpsc::Sender<WorkerDirective>,
    was_answered: bool,
}

impl Stream<'_> {
    async fn attach(&mut self, seed: &str) -> Result<Infallible> {
        let mut client = WorkerServiceClient::new(gale_proto::connect(seed).await?);
        let (reports, outgoing) = mpsc::channel(4);
        reports.try_send(self.report())?;
        let mut incoming = client.attach(ReceiverStream::new(outgoing)).await?.into_inner();
        let mut interval = tokio::time::interval(REPORT_INTERVAL);
        interval.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                directive = incoming.message() => {
                    self.directives.send(directive?.context("it closed the stream")?).await?;
                    self.was_answered = true;
                    continue;
                }
                Ok(()) = self.phases.changed() => {}
                _ = interval.tick() => {}
            }
            // If nimbus is behind, the next report says all that this one would have.
            _ = reports.try_send(self.report());
        }
    }

    fn report(&mut self) -> WorkerReport {
        let (launch, phase) = (self.launch, *self.phases.borrow_and_update());
        let report = self.engine.report();
        let counts = report.components.iter().map(|component| ComponentCounts {
            component: component.id.clone(),
            emitted: component.counts.emitted,
            transferred: component.counts.transferred,
            executed: component.counts.executed,
            acked: component.counts.acked,
            failed: component.counts.failed,
        });
        let errors = report.components.iter().flat_map(|component| {
            component.errors.iter().map(|error| ComponentError {
                component: component.id.clone(),
                task: error.task,
                unix_ms: error.time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64,
                message: error.message.clone(),
            })
        });
        WorkerReport {
            topology_id: launch.topology_id.clone(),
            generation: launch.assignment.generation,
            worker: launch.worker as u32,
            epoch: launch.assignment.workers[launch.worker].epoch,
            pid: std::process::id(),
            phase: phase.into(),
            components: counts.collect(),
            errors: errors.collect(),
            running_ms: report.running.as_millis() as u64,
            losses: report.losses,
        }
    }
}
