//! Keeping a copy of exactly the packages that the records name, whether or not this nimbus leads.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::time::{Duration, Instant};

use gale_cluster::sleep_until;

use crate::Shared;

/// A daemon that has a copy may be back without any record changing.
const RETRY: Duration = Duration::from_secs(5);

/// Fetches what is missing and deletes what is spent, after every change to the records.
pub async fn keep(shared: &Shared) -> Infallible {
    let mut mirror = shared.mirror.clone();
    loop {
        let state = mirror.wait_for(|_| true).await;
        let needed: HashSet<_> = state.topologies.values().flat_map(|record| record.packages()).collect();
        // A record that cannot be read may name any package.
        if state.unreadable.is_empty() {
            shared.library.sweep(needed.iter().copied());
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
