//! CPU and memory, as executors ask for them and supervisors offer them, under Storm's keys.

use std::fmt::{self, Display};
use std::iter::Sum;

use gale_model::assignment::ExecutorSpec;
use gale_model::config::{Config, ConfigError, unquoted};
use gale_model::manifest::Description;
use serde::{Deserialize, Serialize};

const CPU: &str = "topology.component.cpu.pcore.percent";
/// Gale has one kind of memory, so these add up.
const MEMORY: [&str; 2] =
    ["topology.component.resources.onheap.memory.mb", "topology.component.resources.offheap.memory.mb"];
const LARGEST_AMOUNT: f64 = 1e9;

/// An amount of CPU and memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Resources {
    /// Mebibytes.
    pub memory_mb: u64,
    /// 100 is one core.
    pub cpu_percent: u64,
}

impl Resources {
    /// What these executors of a topology ask for together. One that states no request asks for nothing.
    pub fn requested(topology: &Description, executors: &[ExecutorSpec]) -> Result<Self, ConfigError> {
        let of_component = |same: &[ExecutorSpec]| {
            let own = topology.graph.component(&same[0].component).map(|component| &component.config);
            let read = |key| {
                let layer = own.filter(|own| own.raw(key).is_some()).unwrap_or(&topology.config);
                Ok(amount(layer, key)?.unwrap_or(0) * same.len() as u64)
            };
            Ok(Self { cpu_percent: read(CPU)?, memory_mb: read(MEMORY[0])? + read(MEMORY[1])? })
        };
        executors.chunk_by(|a, b| a.component == b.component).map(of_component).sum()
    }

    /// `supervisor.cpu.capacity` and `supervisor.memory.capacity.mb`, or else what this machine has.
    pub fn offered(config: &Config) -> Result<Self, ConfigError> {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from) as u64;
        Ok(Self {
            cpu_percent: amount(config, "supervisor.cpu.capacity")?.unwrap_or_else(|| 100 * cores()),
            memory_mb: amount(config, "supervisor.memory.capacity.mb")?
                .or_else(installed_memory_mb)
                .unwrap_or(0),
        })
    }

    /// Whether there is room in this for `request`.
    pub fn covers(self, request: Self) -> bool {
        self.cpu_percent >= request.cpu_percent && self.memory_mb >= request.memory_mb
    }

    /// What is left of this after `request`.
    #[must_use]
    pub fn less(self, request: Self) -> Self {
        Self {
            cpu_percent: self.cpu_percent.saturating_sub(request.cpu_percent),
            memory_mb: self.memory_mb.saturating_sub(request.memory_mb),
        }
    }
}

/// Storm's amounts are floats; they are rounded up.
pub(crate) fn amount(config: &Config, key: &str) -> Result<Option<u64>, ConfigError> {
    let expected = || format!("a number from 0 to {LARGEST_AMOUNT}");
    let in_range = |amount: &f64| (0.0..=LARGEST_AMOUNT).contains(amount);
    config.read(key, expected, |value| unquoted(value).filter(in_range).map(|amount| amount.ceil() as u64))
}

fn installed_memory_mb() -> Option<u64> {
    let report = std::fs::read_to_string("/proc/meminfo").ok()?;
    let kilobytes: u64 = report.strip_prefix("MemTotal:")?.split_whitespace().next()?.parse().ok()?;
    Some(kilobytes / 1024)
}

impl Sum for Resources {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::default(), |sum, amount| Self {
            cpu_percent: sum.cpu_percent + amount.cpu_percent,
            memory_mb: sum.memory_mb + amount.memory_mb,
        })
    }
}

impl Display for Resources {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}% CPU and {} MB", self.cpu_percent, self.memory_mb)
    }
}
