//! The one way in which a daemon listens for gRPC.

use std::io::ErrorKind;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tonic::service::Routes;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

/// The address on which a daemon that goes by `hostname` listens. Whoever can connect can run code, so it
/// must be a loopback address.
pub fn listen_address(hostname: &str) -> Result<IpAddr> {
    let addresses = (hostname, 0).to_socket_addrs().into_iter().flatten().map(|address| address.ip());
    addresses.filter(IpAddr::is_loopback).min_by_key(IpAddr::is_ipv6).with_context(|| {
        format!(
            "storm.local.hostname is `{hostname}`, which is not a loopback address, and Gale listens on \
             loopback only; leave it unset or use localhost"
        )
    })
}

/// A bound port that is not being served yet.
pub struct Listener {
    incoming: TcpIncoming,
    address: SocketAddr,
    health: Health,
}

/// Sets what the standard health service answers: for the server as a whole, and for its main service.
#[derive(Clone)]
pub struct Health {
    reporter: HealthReporter,
    service: &'static str,
}

impl Health {
    /// Says whether the daemon can do its job now.
    pub async fn set(&self, serving: bool) {
        let status = if serving { ServingStatus::Serving } else { ServingStatus::NotServing };
        for name in ["", self.service] {
            self.reporter.set_service_status(name, status).await;
        }
    }
}

impl Listener {
    /// Binds the port that the setting `key` gave, for the gRPC service of this name.
    pub async fn bind(address: SocketAddr, key: &str, service: &'static str) -> Result<Self> {
        let incoming = TcpIncoming::bind(address).map_err(|error| match error.kind() {
            ErrorKind::AddrInUse => anyhow!(
                "port {} is already in use; stop what listens on it, or choose another with -c {key}=PORT",
                address.port()
            ),
            _ => anyhow!("cannot listen on {address} (see {key}): {error}"),
        })?;
        let health = Health { reporter: HealthReporter::new(), service };
        health.set(false).await;
        // The server's own TCP options do not reach the sockets of a listener that it is handed.
        Ok(Self { address: incoming.local_addr()?, incoming: incoming.with_nodelay(Some(true)), health })
    }

    /// The address that was bound.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The health that this listener will report. It starts as not serving.
    pub fn health(&self) -> Health {
        self.health.clone()
    }

    /// Serves `routes`, health and reflection. It returns only if the server fails.
    pub async fn serve(self, routes: Routes) -> Result<()> {
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(gale_proto::DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        };
        let health = tonic_health::server::HealthService::from_health_reporter(self.health.reporter);
        let routes = routes
            .add_service(tonic_health::pb::health_server::HealthServer::new(health))
            .add_service(reflection().build_v1()?)
            .add_service(reflection().build_v1alpha()?);
        Server::builder()
            .http2_keepalive_interval(Some(Duration::from_secs(2)))
            .http2_keepalive_timeout(Some(Duration::from_secs(4)))
            .add_routes(routes)
            .serve_with_incoming(self.incoming)
            .await
            .context("the gRPC server failed")
    }
}

/// `host:port`, with an IPv6 address in brackets.
pub fn host_and_port(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_is_listened_on() {
        assert_eq!(listen_address("localhost").unwrap(), IpAddr::from([127, 0, 0, 1]));
        assert_eq!(listen_address("127.0.0.2").unwrap(), IpAddr::from([127, 0, 0, 2]));
        assert!(listen_address("0.0.0.0").unwrap_err().to_string().contains("loopback only"));
    }
}
