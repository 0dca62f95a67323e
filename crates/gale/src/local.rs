//! A run in this one process, by hand or under `gale local`.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use gale_model::format::Versioned;
use gale_model::settings::TopologySettings;
use serde::{Deserialize, Serialize};

use crate::{Config, LocalCluster, Result, TopologyBuilder, interrupt};

/// When this variable names a [`LocalRun`] file, `gale::run` follows it.
pub const LOCAL_VARIABLE: &str = "GALE_LOCAL";

const POLL: Duration = Duration::from_millis(50);

/// What `gale local` asks of a topology's program.
#[derive(Default, Serialize, Deserialize)]
pub struct LocalRun {
    /// Laid over the topology's settings.
    pub config: Config,
    /// When to drain a topology that has not ended by itself.
    pub time_limit: Option<Duration>,
    /// Where the command was given.
    pub submit_dir: PathBuf,
}

impl Versioned for LocalRun {
    const KIND: &'static str = "gale-local";
    const VERSION: u32 = 1;
}

impl LocalRun {
    /// Runs the topology until it ends, is interrupted, or is out of time.
    pub(crate) fn run(&self, mut topology: TopologyBuilder) -> Result<()> {
        for (key, value) in self.config.iter() {
            topology.config(key, value.clone());
        }
        let drain_time = TopologySettings::read(&topology.description().config)?.message_timeout;
        let interrupts = interrupt::Watch::new()?;
        let (cluster, started) = (LocalCluster::start_from(&topology, 1, &self.submit_dir)?, Instant::now());
        while !cluster.ends_within(POLL) {
            let cause = if interrupts.has_come() {
                tracing::info!("draining; interrupt again to stop at once");
                "interrupted"
            } else if self.time_limit.is_some_and(|limit| started.elapsed() >= limit) {
                tracing::warn!("the time is up before the input has ended; `--local-ttl 0` sets no limit");
                "stopped"
            } else {
                continue;
            };
            let report = cluster.kill(drain_time)?;
            tracing::info!("{cause} and drained: {report}");
            if let Some(failures) = report.failure_summary().filter(|_| !interrupts.has_come()) {
                anyhow::bail!("the time was up before the input had ended, and {failures}");
            }
            return Ok(());
        }
        let report = cluster.wait(Duration::ZERO)?;
        tracing::info!("done: {report}");
        Ok(())
    }
}
