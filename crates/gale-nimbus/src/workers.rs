//! Nimbus's end of each worker's stream.

use std::sync::Arc;

use gale_cluster::access::role_of;
use gale_cluster::client::CALL_TIMEOUT;
use gale_cluster::server::host_and_port;
use gale_cluster::unix_ms;
use gale_model::assignment::WorkerSpec;
use gale_proto::v1::{EventKind, WorkerDirective, WorkerReport};
use gale_rpc::credentials::Role;
use gale_rpc::v1::worker_service_server::WorkerService;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use crate::Shared;
use crate::decide::Now;
use crate::decide::directive::{Membership, membership};
use crate::decide::observed::StreamId;

type Directives = mpsc::Sender<Result<WorkerDirective, Status>>;

pub struct Workers(pub Arc<Shared>);

#[tonic::async_trait]
impl WorkerService for Workers {
    type AttachStream = ReceiverStream<Result<WorkerDirective, Status>>;

    async fn attach(
        &self,
        request: Request<Streaming<WorkerReport>>,
    ) -> Result<Response<Self::AttachStream>, Status> {
        let (shared, term) = (self.0.clone(), self.0.term()?);
        let (directives, stream) = mpsc::channel(4);
        tokio::spawn(async move {
            let failure = tokio::select! {
                result = converse(&shared, request, &directives) => result.err(),
                deposed = term.ended() => Some(deposed),
            };
            if let Some(status) = failure {
                let _ = directives.send(Err(status)).await;
            }
        });
        Ok(Response::new(stream.into()))
    }
}

async fn converse(
    shared: &Shared,
    request: Request<Streaming<WorkerReport>>,
    directives: &Directives,
) -> Result<(), Status> {
    let (role, mut reports) = (role_of(&request), request.into_inner());
    let first = tokio::time::timeout(CALL_TIMEOUT, reports.message()).await;
    let Some(first) = first.map_err(|_| Status::deadline_exceeded("no report came"))?? else { return Ok(()) };
    if role.is_some_and(|role| role != Role::worker(&first.topology_id)) {
        return Err(Status::permission_denied("these credentials are another topology's"));
    }
    let mut mirror = shared.mirror.clone();
    if matches!(membership(&mirror.state(), &first), Membership::Dismissed) {
        // Its supervisor may have seen the assignment before this nimbus's own watch did.
        mirror.refresh().await.map_err(|error| Status::unavailable(error.to_string()))?;
    }
    let (mut attachment, mut sent, mut taps) = (None, None, shared.taps.subscribe());
    loop {
        let mut orders = match membership(&mirror.state(), &first) {
            Membership::Assigned(orders) => orders,
            Membership::Unknown => return Err(Status::unavailable("the topology's record cannot be read")),
            Membership::Dismissed => {
                let _ = directives.send(Ok(WorkerDirective { dismissed: true, ..Default::default() })).await;
                if let Some(attachment) = &attachment {
                    _ = tokio::time::timeout(CALL_TIMEOUT, hear_last(&mut reports, attachment)).await;
                }
                return Ok(());
            }
        };
        let attachment = attachment.get_or_insert_with(|| Attachment::new(shared, &first));
        orders.taps = shared.taps.orders(&first.topology_id);
        if sent.as_ref() != Some(&orders) {
            let _ = directives.send(Ok(orders.directive(Now::read()))).await;
            sent = Some(orders);
        }
        loop {
            tokio::select! {
                () = mirror.changed() => break,
                _ = taps.changed() => break,
                report = reports.message() => match report? {
                    Some(mut report) => {
                        shared.taps.deliver(&first.topology_id, std::mem::take(&mut report.tapped));
                        attachment.hear(report);
                    }
                    None => return Ok(()),
                },
            }
        }
    }
}

/// A dismissed worker's last report has the counts since its previous one.
async fn hear_last(reports: &mut Streaming<WorkerReport>, attachment: &Attachment<'_>) {
    while let Ok(Some(report)) = reports.message().await {
        attachment.hear(report);
    }
}

/// Counts a worker as attached until it is dropped, however its stream ends.
struct Attachment<'a> {
    shared: &'a Shared,
    stream: StreamId,
    /// Where the worker runs. Its errors keep that after a rebalance has moved their tasks.
    spec: Option<WorkerSpec>,
}

impl<'a> Attachment<'a> {
    fn new(shared: &'a Shared, first: &WorkerReport) -> Self {
        let state = shared.mirror.state();
        let record = state.topology_by_id(&first.topology_id);
        let spec = record.and_then(|record| record.workers().get(first.worker as usize)).cloned();
        let mut observed = shared.observed.lock();
        if let Some((record, spec)) = record.zip(spec.as_ref()).filter(|_| observed.is_restart(first)) {
            let failure = observed.slot(record, first.worker as usize).map(|slot| &slot.failure);
            let cause =
                failure.filter(|it| !it.is_empty()).map(|it| format!(", after it {it}")).unwrap_or_default();
            let text = format!("worker {} has started again{cause}", host_and_port(&spec.host, spec.port));
            observed.timeline.record(unix_ms(), EventKind::Restart, &record.id, &text);
        }
        let stream = observed.attach(located(first.clone(), spec.as_ref()));
        shared.observed_changed.notify_one();
        Self { shared, stream, spec }
    }

    fn hear(&self, report: WorkerReport) {
        if self.shared.observed.lock().hear(&self.stream, located(report, self.spec.as_ref())) {
            self.shared.observed_changed.notify_one();
        }
    }
}

fn located(mut report: WorkerReport, spec: Option<&WorkerSpec>) -> WorkerReport {
    if let Some(WorkerSpec { supervisor, host, port, .. }) = spec {
        for error in &mut report.errors {
            (error.supervisor_id, error.host, error.port) =
                (supervisor.clone(), host.clone(), (*port).into());
        }
    }
    report
}

impl Drop for Attachment<'_> {
    fn drop(&mut self) {
        self.shared.observed.lock().detach(&self.stream);
        self.shared.observed_changed.notify_one();
    }
}
