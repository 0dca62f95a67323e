//! The UI and the log viewer.

use std::sync::Arc;

use anyhow::Result;
use gale_model::config::Config;
use gale_ui::{LagReader, WebDaemon};

use super::start_daemon;

pub async fn ui(config: &Config) -> Result<()> {
    serve(start_daemon(config, "ui", None)?, WebDaemon::ui(config, lag_reader(config)?).await?).await
}

pub async fn logviewer(config: &Config) -> Result<()> {
    serve(start_daemon(config, "logviewer", None)?, WebDaemon::logviewer(config).await?).await
}

async fn serve(stop: impl Future<Output = ()>, daemon: WebDaemon) -> Result<()> {
    tokio::select! {
        never = daemon.run() => match never {},
        () = stop => Ok(()),
    }
}

#[cfg(feature = "kafka")]
pub fn lag_reader(config: &Config) -> Result<LagReader> {
    let access = crate::offsets::access(config)?;
    Ok(Arc::new(move |published, timeout| {
        access.vet(gale_kafka::Subscription::read(published)?, &[])?.lag(timeout)
    }))
}

#[cfg(not(feature = "kafka"))]
pub fn lag_reader(_: &Config) -> Result<LagReader> {
    Ok(Arc::new(|_, _| Err(crate::features::missing("kafka"))))
}
