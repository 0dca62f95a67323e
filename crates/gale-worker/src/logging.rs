//! A worker's log, whose levels an operator can change while it runs.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use gale_proto::v1::LogLevel;
use tracing::level_filters::LevelFilter;
use tracing::subscriber::Interest;
use tracing::{Metadata, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::Context;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Layer, Registry, reload};

const ROOT: &str = "ROOT";
/// These libraries carry the worker's reports, so below INFO they would flood the log. An operator can still set
/// their levels by name.
const TRANSPORT: [&str; 6] = ["h2", "hyper", "hyper_util", "rustls", "tonic", "tower"];

static FILTER: OnceLock<reload::Handle<Filter, Registry>> = OnceLock::new();

/// Logs to standard error from INFO up, unless the program has set a `tracing` subscriber of its own.
pub fn start_logging() {
    let (filter, handle) = reload::Layer::new(Filter::of(&[]));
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
        let before = Filter::of(&self.0);
        self.0 = Vec::from_iter(orders.iter().map(|LogLevel { logger, level, timeout_ms }| LevelOverride {
            logger: logger.clone(),
            level: match level.as_str() {
                "ALL" => LevelFilter::TRACE,
                "FATAL" => LevelFilter::OFF,
                other => other.parse().unwrap_or(LevelFilter::INFO),
            },
            until: (*timeout_ms > 0).then(|| Instant::now() + Duration::from_millis(*timeout_ms)),
        }));
        if Filter::of(&self.0) != before {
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
        _ = filter.reload(Filter::of(&self.0));
        let levels = Vec::from_iter(self.0.iter().map(|entry| format!("{}={}", entry.logger, entry.level)));
        tracing::info!("the log levels are now [{}]", levels.join(", "));
    }
}

/// A logger's name stands for the modules whose paths start with it, and for the component that has it.
#[derive(PartialEq)]
struct Filter {
    modules: Targets,
    /// By the name as it is written in the names of a component's threads.
    components: Vec<(String, LevelFilter)>,
}

impl Filter {
    fn of(orders: &[LevelOverride]) -> Self {
        let named = orders.iter().filter(|order| order.logger != ROOT);
        let components = named.map(|order| (order.logger.escape_debug().to_string(), order.level));
        Self { modules: targets(orders), components: components.collect() }
    }

    /// A task's threads are called `COMPONENT-TASK` and `COMPONENT-TASK-io`.
    fn level_of_this_thread(&self) -> Option<LevelFilter> {
        let thread = std::thread::current();
        let (component, task) = thread.name()?.trim_end_matches("-io").rsplit_once('-')?;
        let own = self.components.iter().find(|(id, _)| id == component && task.parse::<u32>().is_ok());
        own.map(|&(_, level)| level)
    }
}

impl<S: Subscriber> Layer<S> for Filter {
    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        match self.components.is_empty() {
            true => Layer::<S>::register_callsite(&self.modules, metadata),
            false => Interest::sometimes(),
        }
    }

    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        match self.level_of_this_thread() {
            Some(level) => *metadata.level() <= level,
            None => self.modules.would_enable(metadata.target(), metadata.level()),
        }
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Layer::<S>::max_level_hint(&self.modules)
    }
}

fn targets(orders: &[LevelOverride]) -> Targets {
    let root =
        orders.iter().find(|order| order.logger == ROOT).map_or(LevelFilter::INFO, |order| order.level);
    let transport = TRANSPORT.map(|library| (library, root.min(LevelFilter::INFO)));
    let named = orders.iter().filter(|order| order.logger != ROOT);
    let named = named.map(|order| (order.logger.replace('.', "::"), order.level));
    // The HDFS client warns of each retry, and Gale already reports the outage.
    let hdfs = ("hdfs_native", root.min(LevelFilter::ERROR));
    Targets::new().with_default(root).with_targets(transport).with_targets([hdfs]).with_targets(named)
}
