//! Nimbus: the daemon that accepts topologies and decides where they run.
//!
//! Several may run, and one leads. The leader keeps nothing that a standby cannot rebuild from the store and
//! from what workers and supervisors report. The modules under `decide` are pure; the rest is the I/O
//! around them.

mod adoption;
mod api;
mod archive;
mod copies;
mod decide;
mod election;
mod reconcile;
mod taps;
mod term;
mod timeline;
mod upload;
mod workers;

use std::convert::Infallible;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use gale_cluster::client::MAX_MESSAGE_BYTES;
use gale_cluster::home::LockedDir;
use gale_cluster::lease::Registration;
use gale_cluster::mirror::Mirror;
use gale_cluster::package::Library;
use gale_cluster::records::{About, NimbusRecord, nimbus_key};
use gale_cluster::server::{Listener, host_and_port};
use gale_cluster::settings::{DaemonSettings, NIMBUS_PORT, nimbus_port};
use gale_cluster::store::Store;
use gale_model::config::Config;
use gale_model::format::Versioned;
use gale_model::manifest::Manifest;
use gale_proto::v1::EventKind;
use gale_rpc::v1::nimbus_service_server::{self, NimbusServiceServer};
use gale_rpc::v1::worker_service_server::WorkerServiceServer;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tonic::Status;
use tonic::service::Routes;

use crate::decide::observed::Observed;
use crate::term::Term;

/// How the refusal of a standby starts.
pub const STANDS_BY: &str = "this nimbus stands by";

/// Refuses a topology that a nimbus with these settings would refuse, whatever its cluster holds.
pub fn check_topology(nimbus: &Config, manifest: Manifest) -> Result<()> {
    decide::admission::check_alone(nimbus, manifest).map_err(|refusal| anyhow!("{}", refusal.message()))
}

/// A nimbus that holds its port and folder, and is ready to run.
pub struct Nimbus {
    shared: Arc<Shared>,
    listener: Listener,
    follower: Pin<Box<dyn Future<Output = Infallible> + Send>>,
    leadership: Registration,
    membership: Registration,
    _home: LockedDir,
}

/// What the parts of one nimbus have in common.
struct Shared {
    me: NimbusRecord,
    /// The weakest layer of every topology's settings.
    defaults: Config,
    /// Its own settings, as they may be shown.
    masked_config: Config,
    store: Arc<dyn Store>,
    mirror: Mirror,
    library: Library,
    credentials: Option<PathBuf>,
    /// This nimbus's term as the leader, or why it has none.
    term: watch::Sender<Result<Arc<Term>, String>>,
    observed: Mutex<Observed>,
    /// Wakes the reconciler when `observed` has changed in a way that may call for action.
    observed_changed: Notify,
    taps: taps::Taps,
    history_folder: PathBuf,
    timeline_file: PathBuf,
    adoption: adoption::Adoption,
}

impl Shared {
    /// The current term, or the answer for a caller who needs the leader.
    fn term(&self) -> Result<Arc<Term>, Status> {
        self.term.borrow().clone().map_err(Status::unavailable)
    }

    /// Adds to the timeline. An empty `topology_id` stands for the cluster.
    fn record(&self, kind: EventKind, topology_id: &str, text: &str) {
        self.observed.lock().timeline.record(gale_cluster::unix_ms(), kind, topology_id, text);
    }
}

impl Nimbus {
    /// Checks the settings and takes the port and the folder. `role` starts the folder's name, which keeps
    /// the files of clusters on different stores apart.
    pub async fn bind(config: &Config, store: Arc<dyn Store>, role: &str) -> Result<Self> {
        let (settings, port) = (DaemonSettings::read(config)?, nimbus_port(config)?);
        let defaults = decide::admission::defaults(config)?;

        let listener =
            Listener::bind(&settings, port, NIMBUS_PORT, nimbus_service_server::SERVICE_NAME).await?;
        let home = LockedDir::open(&settings.local_dir, &format!("{role}-{port}"))?;
        let (mirror, follower) = Mirror::new(store.clone());
        let (history_folder, mut observed) = (home.folder("history")?, Observed::default());
        observed.histories = archive::load(&history_folder);
        let timeline_file = home.path().join("timeline");
        observed.timeline.merge(timeline::load(&timeline_file));
        let shared = Shared {
            me: NimbusRecord {
                id: home.id().to_owned(),
                address: host_and_port(&settings.hostname, port),
                about: About::this_process(),
            },
            defaults,
            store: store.clone(),
            mirror,
            library: Library::new(&home, settings.credentials.clone())?,
            credentials: settings.credentials.clone(),
            term: watch::Sender::new(Err("it is still waiting for etcd".to_owned())),
            observed: Mutex::new(observed),
            masked_config: gale_model::keys::masked(config),
            taps: taps::Taps::default(),
            history_folder,
            timeline_file,
            adoption: adoption::Adoption::new(config, home.path())?,
            observed_changed: Notify::new(),
        };
        let [leadership, membership] = [(); 2].map(|()| Registration::new(store.clone(), settings.lease));
        let (shared, follower) = (Arc::new(shared), Box::pin(follower));
        Ok(Self { shared, listener, follower, leadership, membership, _home: home })
    }

    /// Its packages.
    pub fn library(&self) -> Library {
        self.shared.library.clone()
    }

    /// Serves until `stop`, then hands the lead to a standby at once. Topologies run on.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<()> {
        let shared = &self.shared;
        tracing::info!("nimbus listens on {}", self.listener.address());
        let workers = WorkerServiceServer::new(workers::Workers(shared.clone()));
        let routes = Routes::new(NimbusServiceServer::new(api::Api(shared.clone())))
            .add_service(workers.max_decoding_message_size(MAX_MESSAGE_BYTES))
            .add_service(shared.library.service());
        let (health, key) = (self.listener.health(), nimbus_key(&shared.me.id));
        let result = tokio::select! {
            failed = self.listener.serve(routes) => failed,
            never = self.follower => match never {},
            never = election::run(shared, &self.leadership, health) => match never {},
            never = self.membership.maintain(&shared.mirror, &key, shared.me.encode(), None) => match never {},
            never = copies::keep(shared) => match never {},
            never = archive::keep(shared) => match never {},
            never = timeline::keep(shared) => match never {},
            () = stop => Ok(()),
        };
        tokio::join!(self.leadership.withdraw(), self.membership.withdraw());
        if let Err(error) = archive::save(shared).await.and(timeline::save(shared).await) {
            tracing::warn!("{error:#}");
        }
        result
    }
}
