//! A daemon's copy of the store, kept current by a watch.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot, watch};

use crate::outage::Outage;
use crate::records::ClusterState;
use crate::store::{ABSENT, Revision, Store, StoreError};

/// Older etcd releases can lose watch events, so the watch is not trusted for longer than this.
const SNAPSHOT_PERIOD: Duration = Duration::from_secs(60);
/// A watch's delay has no bound; past this, a snapshot is quicker.
const WATCH_PATIENCE: Duration = Duration::from_millis(500);

type Refresh = oneshot::Sender<Result<(), StoreError>>;

/// The cluster's records as last heard. While the store is down, they stay as they were.
#[derive(Clone)]
pub struct Mirror {
    state: watch::Receiver<Arc<ClusterState>>,
    refreshes: mpsc::Sender<Refresh>,
}

impl Mirror {
    /// An empty mirror, and the future that fills it and keeps it current.
    pub fn new(store: Arc<dyn Store>) -> (Self, impl Future<Output = Infallible> + Send) {
        let (publisher, state) = watch::channel(Arc::default());
        let (refreshes, requests) = mpsc::channel(64);
        (Self { state, refreshes }, Follower { store, publisher, requests, waiting: Vec::new() }.run())
    }

    /// The latest state.
    pub fn state(&self) -> Arc<ClusterState> {
        self.state.borrow().clone()
    }

    /// Waits for a state that this handle has not been woken for yet.
    pub async fn changed(&mut self) {
        if self.state.changed().await.is_err() {
            std::future::pending().await
        }
    }

    /// Waits until the store has been read and `condition` holds.
    pub async fn wait_for(&self, mut condition: impl FnMut(&ClusterState) -> bool) -> Arc<ClusterState> {
        let mut mirror = self.clone();
        loop {
            let state = mirror.state();
            if state.revision != ABSENT && condition(&state) {
                return state;
            }
            mirror.changed().await;
        }
    }

    /// Returns a state that holds every commit made before this call.
    pub async fn refresh(&self) -> Result<Arc<ClusterState>, StoreError> {
        let stopping = || StoreError::Unavailable("the daemon is stopping".to_owned());
        let (request, answer) = oneshot::channel();
        self.refreshes.send(request).await.map_err(|_| stopping())?;
        answer.await.map_err(|_| stopping())??;
        Ok(self.state())
    }

    /// Returns a state that holds the commit with this revision.
    pub async fn catch_up(&self, revision: Revision) -> Result<Arc<ClusterState>, StoreError> {
        match tokio::time::timeout(WATCH_PATIENCE, self.wait_for(|state| state.revision >= revision)).await {
            Ok(state) => Ok(state),
            Err(_) => self.refresh().await,
        }
    }
}

/// The only writer of the state, so that a snapshot and a watch event can never overtake each other.
struct Follower {
    store: Arc<dyn Store>,
    publisher: watch::Sender<Arc<ClusterState>>,
    requests: mpsc::Receiver<Refresh>,
    waiting: Vec<Refresh>,
}

impl Follower {
    async fn run(mut self) -> Infallible {
        let mut outage = Outage::default();
        let mut first = true;
        loop {
            let revision = match self.load().await {
                Ok(revision) => revision,
                Err(error) => {
                    outage.failed(error).await;
                    continue;
                }
            };
            if outage.end() {
                tracing::info!("etcd answers again");
            }
            if std::mem::take(&mut first)
                && let Some(caveat) = self.store.caveat().await
            {
                tracing::warn!("{caveat}");
            }
            if let Err(error) = self.follow(revision).await {
                tracing::debug!(%error, "taking a new snapshot");
                outage.pause().await;
            }
        }
    }

    /// Replaces the state whatever its revision, which goes back when etcd is restored from a backup.
    async fn load(&mut self) -> Result<Revision, StoreError> {
        while let Ok(request) = self.requests.try_recv() {
            self.waiting.push(request);
        }
        let loaded = self.store.snapshot().await.map(|snapshot| {
            let revision = snapshot.revision;
            self.publisher.send_replace(Arc::new(ClusterState::from_snapshot(snapshot)));
            revision
        });
        for request in self.waiting.drain(..) {
            let _ = request.send(loaded.clone().map(drop));
        }
        loaded
    }

    /// Applies changes until a snapshot is due or asked for.
    async fn follow(&mut self, after: Revision) -> Result<(), StoreError> {
        let mut watch = self.store.watch(after).await?;
        let due = tokio::time::Instant::now() + SNAPSHOT_PERIOD;
        loop {
            tokio::select! {
                changes = watch.next() => {
                    let changes = changes?;
                    self.publisher.send_modify(|state| {
                        let state = Arc::make_mut(state);
                        changes.into_iter().for_each(|change| state.apply(change));
                    });
                }
                Some(request) = self.requests.recv() => {
                    self.waiting.push(request);
                    return Ok(());
                }
                () = tokio::time::sleep_until(due) => return Ok(()),
            }
        }
    }
}
