//! The one way in which a daemon listens for gRPC.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use gale_rpc::credentials::Credentials;
use gale_rpc::v1::log_service_server::LogServiceServer;
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_stream::wrappers::ReceiverStream;
use tokio_stream::{Stream, StreamExt};
use tonic::service::Routes;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use crate::access::{Guarded, LocalCallers};
use crate::entry::listen;
use crate::logs::LogFolder;
use crate::outage::Outage;
use crate::settings::DaemonSettings;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(3);
/// Callers that have proved nothing yet cannot use up the daemon's descriptors.
const MAX_HANDSHAKES: usize = 128;
/// What an HTTP/2 client sends first. From then on, pings find one that is silent.
const PREFACE_BYTES: usize = 24;
const PREFACE_POLL: Duration = Duration::from_millis(50);
const WARNING_PAUSE: Duration = Duration::from_secs(600);

/// A bound port that is not being served yet.
pub struct Listener {
    incoming: TcpIncoming,
    address: SocketAddr,
    health: Health,
    credentials: Option<PathBuf>,
    logs: LogFolder,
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
    pub async fn bind(daemon: &DaemonSettings, port: u16, key: &str, service: &'static str) -> Result<Self> {
        // The server's own TCP options do not reach the sockets of a listener that it is handed.
        let incoming = listen(SocketAddr::new(daemon.listen, port), key)?;
        let health = Health { reporter: HealthReporter::new(), service };
        health.set(false).await;
        let (credentials, logs) = (daemon.credentials.clone(), daemon.logs.clone());
        Ok(Self { address: incoming.local_addr()?, incoming, health, credentials, logs })
    }

    /// The address that was bound.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The health that this listener will report. It starts as not serving.
    pub fn health(&self) -> Health {
        self.health.clone()
    }

    /// Serves `routes`, the host's logs, health and reflection to those who may call them, until the server fails.
    pub async fn serve(self, routes: Routes) -> Result<()> {
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(gale_rpc::DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        };
        let health = tonic_health::server::HealthService::from_health_reporter(self.health.reporter);
        let routes = routes
            .add_service(LogServiceServer::new(self.logs))
            .add_service(tonic_health::pb::health_server::HealthServer::new(health))
            .add_service(reflection().build_v1()?)
            .add_service(reflection().build_v1alpha()?);
        // Together as long as a lease, so that both signs of a lost host come at about the same time.
        let server = Server::builder()
            .http2_keepalive_interval(Some(Duration::from_secs(2)))
            .http2_keepalive_timeout(Some(Duration::from_secs(3)));
        let callers = LocalCallers::default();
        let routes = Guarded(routes.prepare(), callers.clone());
        let served = match self.credentials {
            None => {
                let greet = |stream| {
                    callers.forget(&stream);
                    Ok(await_preface(stream))
                };
                let (connections, accepting) = accept_each(self.incoming, greet);
                tokio::select! {
                    served = server.serve_with_incoming(routes, connections) => served,
                    never = accepting => match never {},
                }
            }
            Some(credentials) => {
                // Tonic's own TLS keeps the certificate that it started with, so it could not be renewed.
                let greet = |stream| Ok(acceptor(&credentials)?.accept(stream));
                let (connections, accepting) = accept_each(self.incoming, greet);
                tokio::select! {
                    served = server.serve_with_incoming(routes, connections) => served,
                    never = accepting => match never {},
                }
            }
        };
        served.context("the gRPC server failed")
    }
}

/// The connections that get through `greet` in time, and the future that accepts them.
fn accept_each<T: Send + 'static, F: Future<Output = io::Result<T>> + Send + 'static>(
    mut incoming: TcpIncoming,
    greet: impl Fn(TcpStream) -> Result<F>,
) -> (impl Stream<Item = Result<T, Infallible>>, impl Future<Output = Infallible>) {
    let (greeted, connections) = tokio::sync::mpsc::channel(16);
    let accepting = async move {
        let (mut handshakes, mut outage, mut next_warning) =
            (JoinSet::new(), Outage::default(), Instant::now());
        loop {
            tokio::select! {
                Some(accepted) = incoming.next(), if handshakes.len() < MAX_HANDSHAKES => {
                    match accepted.map_err(anyhow::Error::from).and_then(&greet) {
                        Ok(handshake) => {
                            outage.end();
                            handshakes.spawn(tokio::time::timeout(HANDSHAKE_TIMEOUT, handshake));
                        }
                        Err(error) => outage.failed(format!("cannot accept a connection: {error}")).await,
                    }
                }
                // The caller hears why a handshake failed. Logging each would let anyone fill the disk.
                Some(handshake) = handshakes.join_next() => match handshake {
                    Ok(Ok(Ok(stream))) => _ = greeted.send(Ok(stream)).await,
                    Ok(Err(_)) if Instant::now() >= next_warning => {
                        next_warning = Instant::now() + WARNING_PAUSE;
                        tracing::warn!("closing connections that have been silent for {HANDSHAKE_TIMEOUT:?}");
                    }
                    _ => {}
                },
            }
        }
    };
    (ReceiverStream::new(connections), accepting)
}

async fn await_preface(stream: TcpStream) -> io::Result<TcpStream> {
    while (1..PREFACE_BYTES).contains(&stream.peek(&mut [0; PREFACE_BYTES]).await?) {
        tokio::time::sleep(PREFACE_POLL).await;
    }
    Ok(stream)
}

fn acceptor(credentials: &Path) -> Result<TlsAcceptor> {
    let mut config =
        Credentials::read(credentials)?.identity.server_config().map_err(anyhow::Error::from_boxed)?;
    config.alpn_protocols = vec![b"h2".to_vec()];
    Ok(Arc::new(config).into())
}

/// `host:port`, with an IPv6 address in brackets.
pub fn host_and_port(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}
