//! The supervisor: the daemon that makes one host run the workers assigned to it.
//!
//! Each slot is a task that drives a pure state machine. Workers do not depend on their supervisor: they run
//! on when it stops, and the next one adopts them.

mod eviction;
pub mod health;
mod job;
pub mod log_writer;
mod logs;
mod machine;
mod memory;
mod process;
mod slot;
mod status;
mod watchdog;
mod worker;
mod workspace;

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use gale_cluster::home::LockedDir;
use gale_cluster::lease::Registration;
use gale_cluster::mirror::Mirror;
use gale_cluster::package::{Library, this_platform};
use gale_cluster::records::{About, SupervisorRecord, supervisor_key};
use gale_cluster::server::Listener;
use gale_cluster::settings::{DaemonSettings, SUPERVISOR_PORT, SupervisorSettings};
use gale_cluster::store::Store;
use gale_model::config::Config;
use gale_model::format::Versioned;
use gale_proto::v1::SlotState;
use gale_rpc::v1::supervisor_service_server::{self, SupervisorServiceServer};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tonic::service::Routes;

pub use crate::eviction::{Evicted, kill_workers};
use crate::logs::Logs;
use crate::slot::Slot;
use crate::workspace::Workspace;

/// The name under which a supervisor starts its own executable again, for a package that has no program.
pub const WORKER_NAME: &str = "gale-worker";

const LOG_CLEANING_PERIOD: Duration = Duration::from_secs(60);

/// What becomes of the workers when their supervisor stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnStop {
    /// They run on, for the next supervisor to adopt.
    LeaveWorkers,
    /// They stop too, because the whole cluster does.
    StopWorkers,
}

/// A supervisor that holds its port and folder, and is ready to run.
pub struct Supervisor {
    shared: Arc<Shared>,
    listener: Listener,
    follower: Pin<Box<dyn Future<Output = Infallible> + Send>>,
    registration: Registration,
    workspaces: Vec<Workspace>,
}

/// What the parts of one supervisor have in common.
struct Shared {
    home: LockedDir,
    daemon: DaemonSettings,
    settings: SupervisorSettings,
    mirror: Mirror,
    library: Library,
    logs: Logs,
    /// What each slot is doing, by port.
    slots: watch::Sender<BTreeMap<u16, SlotState>>,
    /// The worker that is to be killed for the sake of the others, by pid, and why.
    too_large: watch::Sender<(u32, String)>,
    /// Tells every slot to stop its worker and end.
    closing: watch::Sender<bool>,
}

impl Supervisor {
    /// Checks the settings and takes the port and the folder. `role` starts the folder's name, which keeps
    /// the files of clusters on different stores apart.
    pub async fn bind(config: &Config, store: Arc<dyn Store>, role: &str) -> Result<Self> {
        let (daemon, settings) = (DaemonSettings::read(config)?, SupervisorSettings::read(config)?);

        let listener =
            Listener::bind(&daemon, settings.port, SUPERVISOR_PORT, supervisor_service_server::SERVICE_NAME)
                .await?;
        let home = LockedDir::open(&daemon.local_dir, &format!("{role}-{}", settings.port))?;

        // A slot that has left the settings may still have a worker to look after.
        let slots = home.folder("slots")?;
        let ports: BTreeSet<u16> =
            workspace::ports_in(&slots).chain(settings.slots.iter().copied()).collect();
        let workspaces = ports.into_iter().map(|port| Workspace::new(&slots, port, home.scratch())).collect();
        let (mirror, follower) = Mirror::new(store.clone());
        let registration = Registration::new(store, daemon.lease);
        let shared = Shared {
            library: Library::new(&home, daemon.credentials.clone())?,
            logs: Logs::new(&settings.artifacts_dir, home.id(), settings.logs)?,
            home,
            daemon,
            settings,
            mirror,
            slots: watch::Sender::default(),
            too_large: watch::Sender::default(),
            closing: watch::Sender::new(false),
        };
        let shared = Arc::new(shared);
        Ok(Self { shared, listener, follower: Box::pin(follower), registration, workspaces })
    }

    /// Serves until `stop`.
    pub async fn run(self, stop: impl Future<Output = ()>, on_stop: OnStop) -> Result<()> {
        let shared = &self.shared;
        let (address, ports) = (self.listener.address(), &shared.settings.slots);
        tracing::info!("supervisor {} listens on {address}, with slots {ports:?}", shared.home.id());
        let mut slots = JoinSet::new();
        for workspace in self.workspaces {
            slots.spawn(Slot::recover(shared.clone(), workspace).run());
        }
        let record = SupervisorRecord {
            id: shared.home.id().to_owned(),
            host: shared.daemon.hostname.clone(),
            port: shared.settings.port,
            platform: this_platform(),
            slots: ports.clone(),
            capacity: shared.settings.capacity,
            about: About::this_process(),
        };
        let (key, health) = (supervisor_key(&record.id), self.listener.health());
        let routes = Routes::new(SupervisorServiceServer::new(status::Api(shared.clone())))
            .add_service(shared.library.service());
        let result = tokio::select! {
            failed = self.listener.serve(routes) => failed,
            Some(Err(panic)) = slots.join_next() => Err(panic.into()),
            never = self.follower => match never {},
            never = self.registration.maintain(&shared.mirror, &key, record.encode(), Some(health)) => match never {},
            never = status::report(shared) => match never {},
            never = sweep_packages(shared) => match never {},
            never = clean_logs(shared) => match never {},
            never = memory::guard(shared) => match never {},
            () = stop => Ok(()),
        };
        self.registration.withdraw().await;
        if on_stop == OnStop::StopWorkers {
            shared.closing.send_replace(true);
            slots.join_all().await;
            shared.library.clear();
        }
        result
    }
}

/// Keeps only the packages of topologies that have a worker here.
async fn sweep_packages(shared: &Shared) -> Infallible {
    let (mut mirror, mut slots) = (shared.mirror.clone(), shared.slots.subscribe());
    loop {
        let state = mirror.wait_for(|state| state.names_every_package()).await;
        let records = state.topologies.values();
        let ours = records.filter(|record| record.workers().iter().any(|w| w.supervisor == shared.home.id()));
        shared.library.sweep(&state, ours.flat_map(|record| record.packages()));
        tokio::select! {
            () = mirror.changed() => {}
            _ = slots.changed() => {}
        }
    }
}

async fn clean_logs(shared: &Shared) -> Infallible {
    loop {
        tokio::time::sleep(LOG_CLEANING_PERIOD).await;
        let folder = |(&port, slot): (&u16, &SlotState)| shared.logs.folder(&slot.topology_id, port);
        let (logs, in_use) = (shared.logs.clone(), Vec::from_iter(shared.slots.borrow().iter().map(folder)));
        gale_cluster::blocking(move || logs.clean(&in_use, SystemTime::now())).await;
    }
}
