//! A worker's log, whose levels an operator can change while it runs.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use gale_proto::v1::LogLevel;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Registry, reload};

const ROOT: &str = "ROOT";
/// These libraries carry the worker's reports, so below INFO they would flood the log. An operator can still set
/// their levels by name.
const TRANSPORT: [&str; 6] = ["h2", "hyper", "hyper_util", "rustls", "tonic", "tower"];

static FILTER: OnceLock<reload::Handle<Targets, Registry>> = OnceLock::new();

/// Logs to standard error from INFO up, unless the program has set a `tracing` subscriber of its own.
pub fn start_logging() {
    let (filter, handle) = reload::Layer::new(targets(&[]));
    let lines =
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false).with_ansi(false);
    if tracing_subscriber::registry().with(filter).with(lines).try_init().is_ok() {
        FILTER.get_or_init(|| handle);
    }
}

/// The levels that nimbus has ordered. They run out on this worker's clock, so nimbus need not be up for that.
#[derive(Default)]
pub struct Levels(Vec<LevelOverride>);

struct LevelOverride {
    logger: String,
    level: LevelFilter,
    until: Option<Instant>,
}

impl Levels {
    pub fn follow(&mut self, orders: &[LogLevel]) {
        let before = targets(&self.0);
        self.0 = Vec::from_iter(orders.iter().map(|LogLevel { logger, level, timeout_ms }| LevelOverride {
            logger: logger.replace('.', "::"),
            level: match level.as_str() {
                "ALL" => LevelFilter::TRACE,
                "FATAL" => LevelFilter::OFF,
                other => other.parse().unwrap_or(LevelFilter::INFO),
            },
            until: (*timeout_ms > 0).then(|| Instant::now() + Duration::from_millis(*timeout_ms)),
        }));
        if targets(&self.0) != before {
            self.apply();
        }
    }

    /// Waits until a level runs out, and resets it.
    pub async fn expire_next(&mut self) {
        let Some(next) = self.0.iter().filter_map(|entry| entry.until).min() else {
            return std::future::pending().await;
        };
        tokio::time::sleep_until(next.into()).await;
        self.0.retain(|entry| entry.until.is_none_or(|until| until > next));
        self.apply();
    }

    fn apply(&self) {
        let Some(filter) = FILTER.get() else {
            return tracing::warn!(
                "log levels cannot be changed, since the program has set up its own logging"
            );
        };
        _ = filter.reload(targets(&self.0));
        let levels = Vec::from_iter(self.0.iter().map(|entry| format!("{}={}", entry.logger, entry.level)));
        tracing::info!("the log levels are now [{}]", levels.join(", "));
    }
}

fn targets(orders: &[LevelOverride]) -> Targets {
    let root =
        orders.iter().find(|order| order.logger == ROOT).map_or(LevelFilter::INFO, |order| order.level);
    let transport = TRANSPORT.map(|library| (library, root.min(LevelFilter::INFO)));
    let named = orders.iter().filter(|order| order.logger != ROOT).map(|order| (&order.logger, order.level));
    // The HDFS client warns of each retry, and Gale already reports the outage.
    let hdfs = ("hdfs_native", root.min(LevelFilter::ERROR));
    Targets::new().with_default(root).with_targets(transport).with_targets([hdfs]).with_targets(named)
}
