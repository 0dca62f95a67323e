//! A run in this one process, by hand or under `gale local`.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Context as _;
use gale_model::format::Versioned;
use gale_model::settings::TopologySettings;
pub use gale_worker::start_logging;
use serde::{Deserialize, Serialize};

use crate::{Config, LocalCluster, Result, TopologyBuilder, interrupt};

/// When this variable names a [`LocalRun`] file, `gale::run` follows it.
pub const LOCAL_VARIABLE: &str = "GALE_LOCAL";

const POLL: Duration = Duration::from_millis(50);
const TIME_WAS_UP: &str = "the time was up before the input had ended";

/// What `gale local` asks of a topology's program.
#[derive(Default, Serialize, Deserialize)]
pub struct LocalRun {
    /// Laid over the topology's settings.
    pub config: Config,
    /// When to drain a topology that has not ended by itself.
    pub time_limit: Option<Duration>,
    /// Whether the user gave that limit. The default one does not apply to a job whose input ends.
    #[serde(default)]
    pub is_limit_given: bool,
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
        let is_finite = topology.description().graph.is_finite();
        let time_limit = self.time_limit.filter(|_| self.is_limit_given || !is_finite);
        let interrupts = interrupt::Watch::new()?;
        let (cluster, started) = (LocalCluster::start_from(&topology, 1, &self.submit_dir)?, Instant::now());
        while !cluster.ends_within(POLL) {
            let cause = if interrupts.has_come() {
                tracing::info!("draining; interrupt again to stop at once");
                "interrupted"
            } else if time_limit.is_some_and(|limit| started.elapsed() >= limit) {
                tracing::warn!("the time is up before the input has ended; `--local-ttl 0` sets no limit");
                "stopped"
            } else {
                continue;
            };
            let drained =
                cluster.kill(drain_time).inspect(|report| tracing::info!("{cause} and drained: {report}"));
            if interrupts.has_come() {
                return drained.map(drop);
            }
            if let Some(failures) = drained.context(TIME_WAS_UP)?.failure_summary() {
                anyhow::bail!("{TIME_WAS_UP}, and {failures}");
            }
            anyhow::ensure!(!is_finite, "{TIME_WAS_UP}, so results are missing");
            return Ok(());
        }
        let report = cluster.wait(Duration::ZERO)?;
        tracing::info!("done: {report}");
        Ok(())
    }
}

/// Shells and containers often allow 1,024 open files unless a program asks for more. Children inherit the limit.
pub fn raise_open_file_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    // Some programs close every possible descriptor as they start, so a far higher limit would slow children down.
    const WANTED: u64 = 65_536;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let raised = current.map(|current| current.max(maximum.unwrap_or(WANTED).min(WANTED)));
    _ = setrlimit(Resource::Nofile, Rlimit { current: raised, maximum });
}
