//! The two gRPC services: clients' calls, and the streams of topologies' tasks.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Instant;

use gale_cluster::access::role_of;
use gale_drpc::exchange::{Refusal, Session};
use gale_drpc::{DrpcError, MAX_TEXT_BYTES};
use gale_proto::v1::{DrpcCall, DrpcReport, DrpcRequest, DrpcRequests, DrpcResult};
use gale_rpc::credentials::Role;
use gale_rpc::v1::drpc_invocation_service_server::{DrpcInvocationService, DrpcInvocationServiceServer};
use gale_rpc::v1::drpc_service_server::{DrpcService, DrpcServiceServer};
use tokio::sync::mpsc;
use tokio_stream::Stream;
use tonic::service::Routes;
use tonic::{Code, Request, Response, Status, Streaming};

use crate::dispatcher::Dispatcher;

pub fn routes(dispatcher: &Arc<Dispatcher>) -> Routes {
    let calls = DrpcServiceServer::new(Service(Arc::clone(dispatcher)));
    let tasks = DrpcInvocationServiceServer::new(Service(Arc::clone(dispatcher)));
    Routes::new(calls.max_decoding_message_size(dispatcher.message_bytes()))
        .add_service(tasks.max_decoding_message_size(2 * MAX_TEXT_BYTES))
}

struct Service(Arc<Dispatcher>);

#[tonic::async_trait]
impl DrpcService for Service {
    async fn execute(&self, request: Request<DrpcCall>) -> Result<Response<DrpcResult>, Status> {
        if let Some(role) = role_of(&request) {
            self.0.settings.callers.admit(Some(&role)).map_err(Status::permission_denied)?;
        }
        let DrpcCall { function, args } = request.into_inner();
        let result = self.0.execute(&function, args).await;
        Ok(Response::new(DrpcResult {
            result: result.map_err(|error| Status::new(code(&error), error.to_string()))?,
        }))
    }
}

fn code(error: &DrpcError) -> Code {
    match error {
        DrpcError::UnknownFunction(_) => Code::NotFound,
        DrpcError::Deactivated | DrpcError::Killed | DrpcError::NoWorker => Code::FailedPrecondition,
        DrpcError::Overloaded => Code::ResourceExhausted,
        DrpcError::ArgsTooLarge(_) | DrpcError::ResultTooLarge => Code::OutOfRange,
        DrpcError::Failed => Code::Unknown,
        DrpcError::Lost => Code::Aborted,
        DrpcError::TimedOut => Code::DeadlineExceeded,
        DrpcError::ShuttingDown => Code::Unavailable,
    }
}

#[tonic::async_trait]
impl DrpcInvocationService for Service {
    type AttachStream = Batches;

    async fn attach(&self, request: Request<Streaming<DrpcReport>>) -> Result<Response<Batches>, Status> {
        let (role, mut reports) = (role_of(&request), request.into_inner());
        let hello = reports.message().await?.and_then(|report| report.hello);
        let hello = hello.ok_or_else(|| Status::invalid_argument("the first report must hold a hello"))?;
        if role.is_some_and(|role| role != Role::worker(&hello.topology_id)) {
            return Err(Status::permission_denied("these credentials are another topology's"));
        }
        let (push, pushed) = mpsc::unbounded_channel();
        let push = Box::new(move |request| _ = push.send(request));
        let attached = self.0.exchange.lock().attach(&hello, push, Instant::now());
        let session = attached.map_err(|refusal| match refusal {
            Refusal::Taken(_) => Status::already_exists(refusal.to_string()),
            Refusal::LongName => Status::invalid_argument(refusal.to_string()),
        })?;
        if !hello.function.is_empty() {
            tracing::info!("a spout of {:?} serves {:?}", hello.topology_id, hello.function);
        }
        Ok(Response::new(Batches { dispatcher: Arc::clone(&self.0), session, reports, pushed }))
    }
}

/// One task's stream, in both directions. Only a report makes room in its window, and none is read while requests
/// wait to leave, so those are bounded.
struct Batches {
    dispatcher: Arc<Dispatcher>,
    session: Session,
    reports: Streaming<DrpcReport>,
    pushed: mpsc::UnboundedReceiver<DrpcRequest>,
}

impl Stream for Batches {
    type Item = Result<DrpcRequests, Status>;

    /// Whatever has gathered since the last poll leaves as one message.
    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Self::Item>> {
        while self.pushed.is_empty()
            && let Poll::Ready(report) = Pin::new(&mut self.reports).poll_next(context)
        {
            let Some(Ok(report)) = report else { return Poll::Ready(None) };
            self.dispatcher.exchange.lock().hear(self.session, report, Instant::now());
        }
        let mut requests = Vec::new();
        let count = self.pushed.poll_recv_many(context, &mut requests, usize::MAX);
        count.map(|count| (count > 0).then_some(Ok(DrpcRequests { requests })))
    }
}

impl Drop for Batches {
    fn drop(&mut self) {
        self.dispatcher.exchange.lock().detach(self.session, Instant::now());
    }
}
