//! Keeping a copy of exactly the packages that the records name, whether or not this nimbus leads.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::time::{Duration, Instant};

use gale_cluster::package::Digest;
use gale_cluster::{client, sleep_until};
use gale_proto::v1::PackageName;
use tokio::task::JoinSet;

use crate::Shared;

/// A daemon that has a copy may be back without any record changing.
const RETRY: Duration = Duration::from_secs(5);

/// How long a submit waits for a standby to copy its package.
const COPY_PATIENCE: Duration = Duration::from_secs(60);

/// Returns once one standby holds the package, or none can. The others fetch it when a record names it.
pub async fn share(shared: &Shared, package: &Digest) {
    let mut copies = JoinSet::new();
    for standby in shared.mirror.state().nimbuses.values().filter(|nimbus| nimbus.id != shared.me.id) {
        let (address, name) = (standby.address.clone(), PackageName { sha256: package.to_string() });
        let credentials = shared.credentials.clone();
        let copy = async move {
            client::answer(client::connect(&address, credentials.as_deref()).await?.copy_package(name).await)
        };
        copies.spawn(async move { tokio::time::timeout(COPY_PATIENCE, copy).await? });
    }
    while let Some(Ok(Err(error))) = copies.join_next().await {
        tracing::warn!(%package, "a standby could not copy a package: {error}");
    }
}

/// Fetches what is missing and deletes what is spent, after every change to the records.
pub async fn keep(shared: &Shared) -> Infallible {
    let mut mirror = shared.mirror.clone();
    loop {
        let state = mirror.wait_for(|_| true).await;
        let needed: HashSet<_> = state.topologies.values().flat_map(|record| record.packages()).collect();
        if state.names_every_package() {
            shared.library.sweep(&state, needed.iter().copied());
        }
        let mut missing = HashMap::new();
        for package in needed.into_iter().filter(|package| !shared.library.holds(package)) {
            match shared.library.fetch(package, &state.package_sources(package, &shared.me.id)).await {
                Ok(()) => tracing::info!(%package, "fetched a copy of a package"),
                Err(error) => drop(missing.insert(package.clone(), error.to_string())),
            }
        }
        let wake_at = (!missing.is_empty()).then(|| Instant::now() + RETRY);
        shared.observed.lock().missing_packages = missing;
        tokio::select! {
            () = mirror.changed() => {}
            () = sleep_until(wake_at) => {}
        }
    }
}
