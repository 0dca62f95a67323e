//! The `topology.*` keys that Gale acts on, typed, with their defaults stated once.

use std::time::Duration;

use crate::config::{Config, ConfigError};

/// Most worker processes in one topology.
pub const MAX_WORKERS: u32 = 1024;
/// Most tasks of one component. A tuple's header has twelve bits for a task's place in its component.
pub const MAX_TASKS: u32 = 4096;

/// The key that says where progress and managed state are kept.
pub const STATE_STORE: &str = "gale.state.store";
/// The key by which nimbus says that the cluster has stored state in this directory, so that it cannot be empty.
pub const STORE_IN_USE: &str = "gale.state.store.in.use";
/// The key by which a user says that it is empty all the same.
pub const STORE_IS_NEW: &str = "gale.state.store.is.new";
/// The key that sends the inputs that a bolt fails to its dead-letter stream.
pub const DEAD_LETTERS: &str = "gale.dead.letters";
/// The key that lists the origins of records which a spout sets aside unread.
pub const SKIPPED_RECORDS: &str = "gale.skipped.records";

/// Settings that hold for a whole topology.
#[derive(Clone, Debug, PartialEq)]
pub struct TopologySettings {
    /// `topology.workers`: worker processes wanted.
    pub workers: u32,
    /// Whether tuple trees are tracked; `topology.acker.executors: 0` turns it off.
    pub acking: bool,
    /// `topology.message.timeout.secs`: a tree's deadline, and the default wait of a kill.
    pub message_timeout: Duration,
    /// `topology.enable.message.timeouts`.
    pub timeouts_enabled: bool,
    /// Whether shuffle steers round a slow task; `topology.disable.loadaware.messaging` turns it off.
    pub load_aware: bool,
    /// `topology.state.checkpoint.interval.ms`.
    pub checkpoint_interval: Duration,
    /// `gale.watermark.idle.secs`: how long a partition with nothing to read still holds event time back.
    pub idle_after: IdleAfter,
    /// `gale.dead.letters.limit.mb`: the job waits once the refused records that are kept take more.
    pub dead_letter_limit_bytes: u64,
    /// `gale.late.tuples.limit.mb`: further late tuples are dropped once those that are kept take this much.
    pub late_limit_bytes: u64,
    /// `gale.input.stall.secs`: for how long a spout may emit nothing before that is a warning. 0 is for ever.
    pub stall_secs: u32,
}

/// When a partition with nothing to read stops holding event time back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct IdleAfter {
    /// For one that has delivered nothing.
    pub empty: Duration,
    /// For one that was delivering, and whose producer may only have paused.
    pub paused: Duration,
}

impl IdleAfter {
    /// The user's setting holds for both.
    pub fn of(setting: Option<Duration>) -> Self {
        let or_secs = |secs| setting.unwrap_or(Duration::from_secs(secs));
        Self { empty: or_secs(5), paused: or_secs(60) }
    }
}

impl TopologySettings {
    /// Reads and checks the settings.
    pub fn read(config: &Config) -> Result<Self, ConfigError> {
        let megabytes =
            |key, default| config.integer(key, 0..=u32::MAX).map(|it| u64::from(it.unwrap_or(default)) << 20);
        Ok(Self {
            workers: config.integer("topology.workers", 1..=MAX_WORKERS)?.unwrap_or(1),
            acking: config.integer("topology.acker.executors", 0..=u32::MAX)? != Some(0),
            message_timeout: config
                .seconds("topology.message.timeout.secs")?
                .unwrap_or(Duration::from_secs(30)),
            timeouts_enabled: config.flag("topology.enable.message.timeouts")?.unwrap_or(true),
            load_aware: config.flag("topology.disable.loadaware.messaging")? != Some(true),
            checkpoint_interval: Duration::from_millis(
                config.integer("topology.state.checkpoint.interval.ms", 1..=u32::MAX)?.unwrap_or(1000).into(),
            ),
            idle_after: IdleAfter::of(config.seconds("gale.watermark.idle.secs")?),
            dead_letter_limit_bytes: megabytes("gale.dead.letters.limit.mb", 256)?,
            late_limit_bytes: megabytes("gale.late.tuples.limit.mb", 64)?,
            stall_secs: config.integer("gale.input.stall.secs", 0..=u32::MAX)?.unwrap_or(120),
        })
    }
}

/// Settings that a component may override.
#[derive(Clone, Debug, PartialEq)]
pub struct ComponentSettings {
    /// `topology.debug`: log every emit, ack and fail.
    pub debug: bool,
    /// `topology.max.spout.pending`: open trees per spout task. Unset or 0 leaves it to backpressure.
    pub max_spout_pending: Option<u32>,
    /// `topology.tasks`.
    pub tasks: Option<u32>,
    /// `topology.max.task.parallelism`.
    pub max_task_parallelism: Option<u32>,
    /// `topology.tick.tuple.freq.secs`.
    pub tick: Option<Duration>,
    /// [`DEAD_LETTERS`].
    pub has_dead_letters: bool,
    /// [`SKIPPED_RECORDS`].
    pub skipped_records: Vec<String>,
}

impl ComponentSettings {
    /// Reads and checks the settings from the topology's config with the component's laid over it.
    pub fn read(config: &Config) -> Result<Self, ConfigError> {
        Ok(Self {
            debug: config.flag("topology.debug")?.unwrap_or(false),
            max_spout_pending: config
                .integer("topology.max.spout.pending", 0..=u32::MAX)?
                .filter(|&limit| limit > 0),
            tasks: config.integer("topology.tasks", 1..=MAX_TASKS)?,
            max_task_parallelism: config.integer("topology.max.task.parallelism", 1..=u32::MAX)?,
            tick: config.seconds("topology.tick.tuple.freq.secs")?,
            has_dead_letters: config.flag(DEAD_LETTERS)?.unwrap_or(false),
            skipped_records: config.get(SKIPPED_RECORDS)?.unwrap_or_default(),
        })
    }
}
