//! The verbs that run until they are stopped.

use std::sync::Arc;

use anyhow::Result;
use gale_cluster::server::host_and_port;
use gale_cluster::settings::{DaemonSettings, EtcdSettings, etcd_key, nimbus_port};
use gale_cluster::store::{EmbeddedStore, EtcdStore, Store};
use gale_model::config::Config;
use gale_model::keys::{ETCD_ENDPOINTS, ZOOKEEPER_SERVERS};
use gale_nimbus::Nimbus;
use gale_supervisor::{OnStop, Supervisor};
use tokio::signal::unix::{SignalKind, signal};

pub async fn nimbus(config: &Config) -> Result<()> {
    let stop = start_daemon(None)?;
    Nimbus::bind(config, etcd(config).await?, "nimbus").await?.run(stop).await
}

pub async fn supervisor(config: &Config) -> Result<()> {
    let stop = start_daemon(None)?;
    Supervisor::bind(config, etcd(config).await?, "supervisor").await?.run(stop, OnStop::LeaveWorkers).await
}

pub async fn dev(config: &Config) -> Result<()> {
    // The records end with this process, so a closed terminal must not leave workers behind either.
    let stop = start_daemon(Some(SignalKind::hangup()))?;
    let mut config = config.clone();
    let address = host_and_port(&DaemonSettings::read(&config)?.hostname, nimbus_port(&config)?);
    config.set("nimbus.seeds", [address]);
    let store = Arc::new(EmbeddedStore::default());
    let nimbus = Nimbus::bind(&config, store.clone(), "dev-nimbus").await?;
    let supervisor = Supervisor::bind(&config, store, "dev-supervisor").await?;
    tracing::info!(
        "run a topology here with `gale submit EXECUTABLE`; Ctrl-C stops the cluster and its topologies"
    );
    let packages = nimbus.library();
    let result = tokio::select! {
        // First, so that the slots are on offer by the time that nimbus takes a submit.
        biased;
        stopped = supervisor.run(stop, OnStop::StopWorkers) => stopped,
        failed = nimbus.run(std::future::pending()) => failed,
    };
    packages.sweep([]);
    result
}

async fn etcd(config: &Config) -> Result<Arc<dyn Store>> {
    // What no daemon can run with is said first, and before any host is tried.
    DaemonSettings::read(config)?;
    let settings = EtcdSettings::read(config)?;
    if etcd_key(config) == ZOOKEEPER_SERVERS {
        let endpoints = settings.endpoints.join(", ");
        tracing::warn!(
            "{ETCD_ENDPOINTS} is not set, so etcd is tried on the hosts of {ZOOKEEPER_SERVERS}: {endpoints}"
        );
    }
    Ok(Arc::new(EtcdStore::new(&settings).await?))
}

/// Starts logging, and returns what waits for Ctrl-C, SIGTERM, or one more signal.
fn start_daemon(also: Option<SignalKind>) -> Result<impl Future<Output = ()>> {
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_target(false)
        .with_ansi(false)
        .log_internal_errors(false)
        .init();
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut other = also.map(signal).transpose()?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            Some(()) = async { other.as_mut()?.recv().await } => {}
        }
        tracing::info!("stopping");
    })
}
