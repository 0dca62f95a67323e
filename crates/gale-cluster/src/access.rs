//! Who may call what. Every request to a daemon passes through here, and what is not listed is refused.

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll};

use gale_rpc::credentials::Role;
use gale_rpc::local::is_own_user;
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::sync::OnceCell;
use tonic::body::Body;
use tonic::codegen::{BoxFuture, Service, http};
use tonic::service::Routes;
use tonic::transport::server::{TcpConnectInfo, TlsConnectInfo};
use tonic::{Request, Status};

use crate::blocking;
use crate::entry::http::OWN_USER_ONLY;

/// Whether a role may call a method, given as `/package.Service/Method`.
fn may_call(role: &Role, path: &str) -> bool {
    let (service, method) = path.trim_start_matches('/').split_once('/').unwrap_or_default();
    let worker = matches!(role, Role::Worker(_));
    match (service.strip_prefix("gale.v1.").unwrap_or(service), method) {
        ("grpc.health.v1.Health", _) | ("NimbusService", "GetLeader") => true,
        ("WorkerService" | "DrpcInvocationService", "Attach") => worker,
        // The daemon's settings decide about readers.
        ("DrpcService", "Execute") => matches!(role, Role::Admin | Role::Reader),
        ("grpc.reflection.v1.ServerReflection" | "grpc.reflection.v1alpha.ServerReflection", _)
        | ("NimbusService", "ListTopologies" | "WatchTopology" | "ListSupervisors")
        | ("NimbusService", "GetClusterInfo" | "GetTopologyInfo" | "GetMetrics" | "GetTimeline")
        | ("SupervisorService", "ListSlots") => !worker,
        ("NimbusService", "ReportSlots" | "CopyPackage" | "CopyHistory" | "CopyTimeline")
        | ("PackageService", "DownloadPackage") => *role == Role::Daemon,
        // For the UI, which checks its own callers. A daemon can write to etcd, so it gains no power by these.
        (
            "NimbusService",
            "ActivateTopology" | "DeactivateTopology" | "KillTopology" | "RebalanceTopology",
        )
        | ("NimbusService", "RollbackTopology" | "DrainHost" | "RestartWorker" | "SetLogLevels" | "Tap")
        | ("NimbusService", "ClearLosses")
        | ("LogService", _) => matches!(role, Role::Admin | Role::Daemon),
        ("NimbusService", _) => *role == Role::Admin,
        _ => false,
    }
}

/// The caller's role, or `None` in a cluster without credentials, whose one user may do everything.
pub fn role_of<T>(request: &Request<T>) -> Option<Role> {
    request.extensions().get::<Role>().cloned()
}

async fn admit(request: &mut http::Request<Body>, callers: &LocalCallers) -> Result<(), Status> {
    if let Some(connection) = request.extensions().get::<TlsConnectInfo<TcpConnectInfo>>() {
        let role = connection.peer_certs().and_then(|chain| Role::of(&chain));
        let role = role.ok_or_else(|| Status::unauthenticated("the certificate names no role"))?;
        if !may_call(&role, request.uri().path()) {
            let (name, method) = (role.name(), request.uri().path().rsplit('/').next().unwrap_or_default());
            let kind = name.rsplit('.').nth(2).unwrap_or_default();
            return Err(Status::permission_denied(format!("{kind} credentials do not allow {method}")));
        }
        request.extensions_mut().insert(role);
        return Ok(());
    }
    let connection = request.extensions().get::<TcpConnectInfo>();
    let ends = connection.and_then(|connection| connection.local_addr().zip(connection.remote_addr()));
    match ends {
        Some((local, peer)) if callers.is_own_user(local, peer).await => Ok(()),
        _ => Err(Status::permission_denied(OWN_USER_ONLY)),
    }
}

/// What the kernel said of each connection's user. Asking takes far longer than a DRPC call.
#[derive(Clone, Default)]
pub(crate) struct LocalCallers(Arc<Mutex<HashMap<SocketAddr, Arc<OnceCell<()>>>>>);

impl LocalCallers {
    /// Closed connections are not noticed, so all are forgotten when there are this many.
    const MOST: usize = 4096;

    /// A new connection may have the address of an earlier one, but not its user.
    pub fn forget(&self, accepted: &TcpStream) {
        let mut known = self.0.lock();
        match accepted.peer_addr() {
            Ok(peer) if known.len() < Self::MOST => _ = known.remove(&peer),
            _ => known.clear(),
        }
    }

    async fn is_own_user(&self, local: SocketAddr, peer: SocketAddr) -> bool {
        let verdict = Arc::clone(self.0.lock().entry(peer).or_default());
        let ask = || blocking(move || is_own_user(local, peer).then_some(()).ok_or(()));
        verdict.get_or_try_init(ask).await.is_ok()
    }
}

/// A daemon's services, behind the check.
#[derive(Clone)]
pub(crate) struct Guarded(pub Routes, pub LocalCallers);

impl Service<http::Request<Body>> for Guarded {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<Self::Response, Infallible>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, mut request: http::Request<Body>) -> Self::Future {
        let Self(mut routes, callers) = self.clone();
        Box::pin(async move {
            match admit(&mut request, &callers).await {
                Ok(()) => routes.call(request).await,
                Err(refusal) => Ok(refusal.into_http()),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_role_has_only_what_it_needs() {
        let roles = [Role::Admin, Role::Reader, Role::Daemon, Role::worker("t-1-0")];
        let cases = [
            ("/gale.v1.NimbusService/SubmitTopology", [true, false, false, false]),
            ("/gale.v1.NimbusService/AddedLater", [true, false, false, false]),
            ("/gale.v1.NimbusService/ListTopologies", [true, true, true, false]),
            ("/gale.v1.NimbusService/GetMetrics", [true, true, true, false]),
            ("/gale.v1.NimbusService/Tap", [true, false, true, false]),
            ("/gale.v1.LogService/ReadLog", [true, false, true, false]),
            ("/gale.v1.PackageService/DownloadPackage", [false, false, true, false]),
            ("/gale.v1.WorkerService/Attach", [false, false, false, true]),
            ("/gale.v1.DrpcInvocationService/Attach", [false, false, false, true]),
            ("/gale.v1.DrpcService/Execute", [true, true, false, false]),
            ("/gale.v1.AddedLater/Anything", [false; 4]),
        ];
        for (path, expected) in cases {
            assert_eq!(roles.each_ref().map(|role| may_call(role, path)), expected, "{path}");
        }
    }
}
