//! The DRPC daemon. Clients call over HTTP, gRPC or Storm's Thrift, and topologies' tasks attach over gRPC. It
//! runs on one thread, so that a request changes threads only inside its topology.

mod dispatcher;
mod grpc;
mod http;
mod owners;
mod phases;
mod settings;
mod thrift;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use gale_cluster::entry::Port;
use gale_cluster::server::{Listener, host_and_port};
use gale_drpc::servers::{INVOCATIONS_PORT, invocations_port};
use gale_model::config::Config;
use gale_rpc::v1::drpc_service_server::SERVICE_NAME;

use crate::dispatcher::Dispatcher;
use crate::owners::Owners;
pub use crate::settings::check_settings;
use crate::settings::{HTTP_PORT, Settings, THRIFT_PORT, port};

/// On each of the Thrift and HTTP ports. It is more than a function's queue and window, so that overload is
/// answered rather than left in the kernel's queue.
const MAX_CONNECTIONS: usize = 4096;
/// How long a request may take to arrive once it has begun, and a Thrift reply to leave.
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(30);
/// Lets the last errors reach their callers.
const SHUTDOWN_GRACE: Duration = Duration::from_millis(200);

/// The daemon, holding its ports.
pub struct Drpc {
    settings: Settings,
    grpc: Listener,
    thrift: Option<Port>,
    http: Option<Port>,
    /// `None` in `gale dev`, whose topologies end with it.
    owners: Option<Owners>,
}

impl Drpc {
    /// Checks the settings and takes the ports.
    pub async fn bind(config: &Config) -> Result<Self> {
        let drpc = Self::bind_ports(config, false).await?;
        let owners = Owners::open(&drpc.settings.daemon.local_dir, drpc.grpc.address().port())?;
        Ok(Self { owners: Some(owners), ..drpc })
    }

    /// The same for `gale dev`, which takes any free port for one that it cannot have.
    pub async fn bind_any(config: &Config) -> Result<Self> {
        Self::bind_ports(config, true).await
    }

    async fn bind_ports(config: &Config, any: bool) -> Result<Self> {
        let settings = Settings::read(config)?;
        let daemon = &settings.daemon;
        let grpc = async |port| Listener::bind(daemon, port, INVOCATIONS_PORT, SERVICE_NAME).await;
        let grpc = take(INVOCATIONS_PORT, invocations_port(config)?, any, grpc).await?;
        let optional = async |key, default| {
            let bind = async |port| Port::bind(SocketAddr::new(daemon.listen, port), key);
            let Some(wanted) = port(config, key, default)? else { return Ok(None) };
            take(key, wanted, any, bind).await.map(Some)
        };
        let (thrift, http) = (optional(THRIFT_PORT, 3772).await?, optional(HTTP_PORT, 3774).await?);
        Ok(Self { settings, grpc, thrift, http, owners: None })
    }

    /// Its entry in `drpc.servers`.
    pub fn address(&self) -> String {
        host_and_port(&self.settings.daemon.hostname, self.grpc.address().port())
    }

    /// Serves until `stop`, and then fails the open requests.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<()> {
        let shown =
            |port: &Option<Port>| port.as_ref().map_or("off".into(), |port| port.address.port().to_string());
        tracing::info!(
            "DRPC listens: {INVOCATIONS_PORT}={} {THRIFT_PORT}={} {HTTP_PORT}={}",
            self.grpc.address().port(),
            shown(&self.thrift),
            shown(&self.http)
        );
        let dispatcher = Arc::new(Dispatcher::new(self.settings));
        self.owners.iter().for_each(|owners| owners.restore(&mut dispatcher.exchange.lock()));
        let shutdown = async {
            stop.await;
            dispatcher.exchange.lock().close();
            tokio::time::sleep(SHUTDOWN_GRACE).await;
        };
        self.grpc.health().set(true).await;
        tokio::select! {
            () = shutdown => Ok(()),
            failed = self.grpc.serve(grpc::routes(&dispatcher)) => failed,
            never = if_any(self.thrift, |port| thrift::serve(port, &dispatcher)) => match never {},
            never = if_any(self.http, |port| http::serve(port, &dispatcher)) => match never {},
            never = if_any(self.owners, |owners| owners.keep_saved(&dispatcher.exchange)) => match never {},
            never = dispatcher.sweep() => match never {},
            never = phases::follow(&dispatcher) => match never {},
        }
    }
}

async fn take<T>(key: &str, wanted: u16, any: bool, bind: impl AsyncFn(u16) -> Result<T>) -> Result<T> {
    match bind(wanted).await {
        Err(_) if any => {
            tracing::warn!("port {wanted} is not free, so DRPC takes another; -c {key}=PORT chooses one");
            bind(0).await
        }
        bound => bound,
    }
}

async fn if_any<T, F: Future<Output = Infallible>>(part: Option<T>, run: impl FnOnce(T) -> F) -> Infallible {
    match part {
        Some(part) => run(part).await,
        None => std::future::pending().await,
    }
}
