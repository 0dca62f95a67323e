//! What nimbus, the supervisor and the `gale` command share: the cluster's records and the store that
//! holds them, the package format, settings, and the parts of which a daemon is made.

pub mod access;
pub mod authority;
pub mod client;
pub mod entry;
pub mod home;
pub mod lease;
pub mod logs;
pub mod mirror;
pub mod outage;
pub mod package;
pub mod records;
pub mod resources;
pub mod server;
pub mod settings;
pub mod state_figures;
pub mod store;
pub mod storm_yaml;

/// The innermost cause of an error. The layers that gRPC libraries wrap around it tell a user nothing.
pub fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}

/// What a failed gRPC call has to say: the server's message, or the reason why it was not reached.
pub fn status_cause(status: &tonic::Status) -> String {
    std::error::Error::source(status).map_or_else(|| status.message().to_owned(), root_cause)
}

/// Sleeps until `deadline`, or for ever if there is none.
pub async fn sleep_until(deadline: Option<std::time::Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
        None => std::future::pending().await,
    }
}

/// The wall clock, for times that are stored or shown.
pub fn unix_ms() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

/// Runs file or compression work where it cannot hold up leases and streams.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(result) => result,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down, and drops the caller next.
        Err(_) => std::future::pending().await,
    }
}
