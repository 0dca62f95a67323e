//! Who may call what. Every request to a daemon passes through here, and what is not listed is refused.

use std::convert::Infallible;
use std::task::{Context, Poll};

use gale_proto::credentials::Role;
use gale_proto::local::is_own_user;
use tonic::body::Body;
use tonic::codegen::{BoxFuture, Service, http};
use tonic::service::Routes;
use tonic::transport::server::{TcpConnectInfo, TlsConnectInfo};
use tonic::{Request, Status};

use crate::blocking;

/// Whether a role may call a method, given as `/package.Service/Method`.
fn may_call(role: &Role, path: &str) -> bool {
    let (service, method) = path.trim_start_matches('/').split_once('/').unwrap_or_default();
    let worker = matches!(role, Role::Worker(_));
    match (service.strip_prefix("gale.v1.").unwrap_or(service), method) {
        ("grpc.health.v1.Health", _) | ("NimbusService", "GetLeader") => true,
        ("WorkerService", "Attach") => worker,
        ("grpc.reflection.v1.ServerReflection" | "grpc.reflection.v1alpha.ServerReflection", _)
        | ("NimbusService", "ListTopologies" | "WatchTopology" | "ListSupervisors")
        | ("NimbusService", "GetClusterInfo" | "GetTopologyInfo" | "GetMetrics")
        | ("SupervisorService", "ListSlots") => !worker,
        ("NimbusService", "ReportSlots" | "CopyPackage" | "CopyHistory")
        | ("PackageService", "DownloadPackage") => *role == Role::Daemon,
        // For the UI, which checks its own callers. A daemon can write to etcd, so it gains no power by these.
        (
            "NimbusService",
            "ActivateTopology" | "DeactivateTopology" | "KillTopology" | "RebalanceTopology",
        )
        | ("NimbusService", "RollbackTopology" | "DrainHost" | "RestartWorker" | "SetLogLevels" | "Tap")
        | ("LogService", _) => matches!(role, Role::Admin | Role::Daemon),
        ("NimbusService", _) => *role == Role::Admin,
        _ => false,
    }
}

/// The caller's role, or `None` in a cluster without credentials, whose one user may do everything.
pub fn role_of<T>(request: &Request<T>) -> Option<Role> {
    request.extensions().get::<Role>().cloned()
}

async fn admit(request: &mut http::Request<Body>) -> Result<(), Status> {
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
    if blocking(move || ends.is_some_and(|(local, peer)| is_own_user(local, peer))).await {
        return Ok(());
    }
    Err(Status::permission_denied(
        "this cluster has no credentials, so it serves only the user who started it; see `gale init`",
    ))
}

/// A daemon's services, behind the check.
#[derive(Clone)]
pub(crate) struct Guarded(pub Routes);

impl Service<http::Request<Body>> for Guarded {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<Self::Response, Infallible>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, mut request: http::Request<Body>) -> Self::Future {
        let mut routes = self.0.clone();
        Box::pin(async move {
            match admit(&mut request).await {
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
            ("/gale.v1.AddedLater/Anything", [false; 4]),
        ];
        for (path, expected) in cases {
            assert_eq!(roles.each_ref().map(|role| may_call(role, path)), expected, "{path}");
        }
    }
}
