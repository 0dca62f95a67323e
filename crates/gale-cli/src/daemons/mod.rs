//! The verbs that run until they are stopped.

#[cfg(feature = "ui")]
pub mod web;

use std::convert::Infallible;
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use gale_cluster::logs::DaemonLog;
use gale_cluster::server::host_and_port;
use gale_cluster::settings::{DaemonSettings, dev_state_store, nimbus_port};
use gale_cluster::store::{EmbeddedStore, Store};
use gale_drpc::servers::SERVERS;
use gale_drpc_server::Drpc;
use gale_model::config::Config;
use gale_model::settings::STATE_STORE;
use gale_nimbus::Nimbus;
use gale_supervisor::{OnStop, Supervisor};
use sd_notify::NotifyState;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::fmt::writer::MakeWriterExt;

pub async fn nimbus(config: &Config) -> Result<()> {
    let stop = start_daemon(config, "nimbus", None)?;
    Nimbus::bind(config, etcd(config).await?, "nimbus").await?.run(stop).await
}

pub async fn supervisor(config: &Config) -> Result<()> {
    let stop = start_daemon(config, "supervisor", None)?;
    Supervisor::bind(config, etcd(config).await?, "supervisor").await?.run(stop, OnStop::LeaveWorkers).await
}

pub async fn drpc(config: &Config) -> Result<()> {
    let stop = start_daemon(config, "drpc", None)?;
    Drpc::bind(config).await?.run(stop).await
}

pub async fn dev(config: &Config) -> Result<()> {
    // The records end with this process, so a closed terminal must not leave workers behind either.
    let stop = start_daemon(config, "dev", Some(SignalKind::hangup()))?;
    let mut config = config.clone();
    let address = host_and_port(&DaemonSettings::read(&config)?.hostname, nimbus_port(&config)?);
    config.set("nimbus.seeds", [address]);
    if config.raw(STATE_STORE).is_none() {
        let folder = dev_state_store(&config)?;
        config.set(STATE_STORE, folder.to_string_lossy());
    }
    let drpc = Drpc::bind_any(&config).await?;
    config.set(SERVERS, [drpc.address()]);
    let store = Arc::new(EmbeddedStore::default());
    let nimbus = Nimbus::bind(&config, store.clone(), "dev-nimbus").await?;
    let supervisor = Supervisor::bind(&config, store, "dev-supervisor").await?;
    let ui = cfg_select! {
        feature = "ui" => gale_ui::WebDaemon::dev_ui(&config, web::lag_reader(&config)?).await?.run(),
        _ => async {
            tracing::warn!("there is no UI: {}", crate::features::missing("ui"));
            std::future::pending::<Infallible>().await
        },
    };
    tracing::info!(
        "run a topology here with `gale submit EXECUTABLE`; Ctrl-C stops the cluster and its topologies"
    );
    let packages = nimbus.library();
    let result = tokio::select! {
        // First, so that the slots are on offer by the time that nimbus takes a submit.
        biased;
        stopped = supervisor.run(stop, OnStop::StopWorkers) => stopped,
        failed = nimbus.run(std::future::pending()) => failed,
        failed = drpc.run(std::future::pending()) => failed,
        never = ui => match never {},
    };
    packages.clear();
    result
}

#[cfg(not(feature = "etcd"))]
async fn etcd(_: &Config) -> Result<Arc<dyn Store>> {
    Err(crate::features::missing("etcd"))
}

#[cfg(feature = "etcd")]
async fn etcd(config: &Config) -> Result<Arc<dyn Store>> {
    use gale_cluster::settings::{EtcdSettings, etcd_key};
    use gale_model::keys::{ETCD_ENDPOINTS, ZOOKEEPER_SERVERS};
    let settings = EtcdSettings::read(config)?;
    if etcd_key(config) == ZOOKEEPER_SERVERS {
        let endpoints = settings.endpoints.join(", ");
        tracing::warn!(
            "{ETCD_ENDPOINTS} is not set, so etcd is tried on the hosts of {ZOOKEEPER_SERVERS}: {endpoints}"
        );
    }
    let etcd = gale_cluster::store::EtcdStore::new(&settings).await?;
    Ok(match &settings.key_file {
        Some(key_file) => Arc::new(gale_cluster::store::SignedStore::new(etcd, key_file)?),
        None => Arc::new(etcd),
    })
}

/// Starts logging, and returns what waits for Ctrl-C, SIGTERM, or one more signal. A daemon first polls that when it
/// holds its ports, which is when systemd hears that it has started.
fn start_daemon(
    config: &Config,
    role: &str,
    also: Option<SignalKind>,
) -> Result<impl Future<Output = ()> + use<>> {
    // What no daemon can run with is said first, before any file is made or any host is tried.
    start_logging(&DaemonSettings::read(config)?.logs.daemons, role);
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut other = also.map(signal).transpose()?;
    Ok(async move {
        tokio::select! {
            never = report_to_systemd() => match never {},
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            Some(()) = async { other.as_mut()?.recv().await } => {}
        }
        tracing::info!("stopping");
    })
}

/// It shares the daemon's one thread, so whatever holds that up makes the watchdog restart the daemon.
async fn report_to_systemd() -> Infallible {
    let report = |state| {
        if let Err(error) = sd_notify::notify(&[state]) {
            tracing::warn!("cannot report to systemd: {error}");
        }
    };
    report(NotifyState::Ready);
    let Some(timeout) = sd_notify::watchdog_enabled() else { return std::future::pending().await };
    loop {
        tokio::time::sleep(timeout / 3).await;
        report(NotifyState::Watchdog);
    }
}

/// Logs to standard error, and to a file for the UI and `gale logs`.
fn start_logging(folder: &Path, role: &str) {
    let format = tracing_subscriber::fmt().with_target(false).with_ansi(false).log_internal_errors(false);
    match DaemonLog::open(folder, role) {
        Ok(file) => format.with_writer(Mutex::new(file).and(std::io::stderr)).init(),
        Err(error) => {
            format.with_writer(std::io::stderr).init();
            tracing::warn!(
                "this log is not kept, since {} cannot be written to (see storm.log.dir): {error}",
                folder.display()
            );
        }
    }
}
