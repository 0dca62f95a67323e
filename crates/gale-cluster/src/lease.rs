//! A key that lasts only as long as its daemon does.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout_at};

use crate::mirror::Mirror;
use crate::outage::Outage;
use crate::server::Health;
use crate::store::{ABSENT, Condition, Lease, Revision, Store, StoreError, Write};

/// A daemon's one lease and the key under it.
pub struct Registration {
    store: Arc<dyn Store>,
    ttl: Duration,
    /// The lease, and the time at which it was asked for.
    held: Mutex<Option<(Lease, Instant)>>,
}

impl Registration {
    /// A registration that has claimed nothing yet.
    pub fn new(store: Arc<dyn Store>, ttl: Duration) -> Self {
        Self { store, ttl, held: Mutex::new(None) }
    }

    /// Writes a key under a new lease, if the conditions hold. An earlier lease is left to run out.
    pub async fn claim(
        &self,
        conditions: &[Condition],
        key: &str,
        value: Vec<u8>,
    ) -> Result<Option<Revision>, StoreError> {
        let asked = Instant::now();
        let lease = self.store.grant(self.ttl).await?;
        *self.held.lock() = Some((lease, asked));
        self.store.commit(conditions, &[Write::Put { key: key.to_owned(), value, lease: Some(lease) }]).await
    }

    /// Renews the lease, and returns once it has ended or may have.
    pub async fn keep(&self) {
        let Some((lease, mut renewed)) = *self.held.lock() else { return };
        let renew = || async {
            sleep(lease.ttl / 3).await;
            let mut outage = Outage::default();
            loop {
                // The store restarts the lease's time no earlier than the request is sent.
                let sent = Instant::now();
                match self.store.renew(lease).await {
                    Ok(alive) => return alive.then_some(sent),
                    Err(_) => outage.pause().await,
                }
            }
        };
        while let Ok(Some(sent)) = timeout_at(renewed + lease.ttl, renew()).await {
            renewed = sent;
        }
    }

    /// Keeps a key that only this daemon writes in the store, writing it again whenever it is lost. The
    /// daemon's health, if given, follows.
    pub async fn maintain(
        &self,
        mirror: &Mirror,
        key: &str,
        value: Vec<u8>,
        health: Option<Health>,
    ) -> Infallible {
        let mut outage = Outage::default();
        let set_health = async |serving| {
            if let Some(health) = &health {
                health.set(serving).await;
            }
        };
        loop {
            match self.claim(&[], key, value.clone()).await {
                Ok(revision) => {
                    outage.end();
                    set_health(true).await;
                    let deleted = async {
                        let _ = mirror.catch_up(revision.unwrap_or_default()).await;
                        mirror.wait_for(|state| state.revision_of(key) == ABSENT).await;
                    };
                    tokio::select! {
                        () = self.keep() => {}
                        () = deleted => {}
                    }
                    set_health(false).await;
                    outage.pause().await;
                }
                Err(error @ StoreError::Refused(_)) => outage.failed(error).await,
                // The mirror has told the log.
                Err(_) => outage.pause().await,
            }
        }
    }

    /// Deletes the key now. If the store is down, the lease runs out by itself.
    pub async fn withdraw(&self) {
        let held = self.held.lock().take();
        if let Some((lease, _)) = held {
            let _ = self.store.revoke(lease).await;
        }
    }
}
