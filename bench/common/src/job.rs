//! The description of one run, which the driver writes and an engine reads.

use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::state::Stateful;

/// The graph between the sources and the sinks.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Shape {
    /// Split lines into words; count by word.
    Words,
    /// Relay each record twice, unchanged; add up the sizes.
    PassThrough,
    /// Parse JSON events and keep the views; count by campaign.
    Ads,
    /// Parse orders into wide tuples; add up every field by customer.
    Orders,
    /// Count the records themselves, by key.
    Keys,
}

/// The API that the job is written in.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Style {
    Bolts,
    /// For word count only.
    Trident,
    /// A function named after the job, which needs no input.
    Drpc,
}

/// One run of one engine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub shape: Shape,
    pub style: Style,
    /// The multilang bolt that splits lines into words, if the engine's own code does not.
    pub split_command: Option<Vec<String>>,
    /// One file of records per source task.
    pub inputs: Vec<PathBuf>,
    /// The size of a typical record, for peers that size their queues in tuples.
    pub record_bytes: usize,
    /// Tasks in each stage after the source.
    pub width: usize,
    pub acking: bool,
    pub workers: usize,
    /// How long a sink sleeps each time it reads the clock, to make it the bottleneck.
    pub sink_pause_us: u64,
    pub schedule: Schedule,
    /// The workload with state that runs in place of the shape, if any.
    pub stateful: Option<Stateful>,
    /// Where tasks write their reports.
    pub reports: PathBuf,
}

impl Job {
    /// Reads the job that the program's last argument names.
    pub fn from_args() -> Result<Self> {
        let path = std::env::args_os().skip(1).next_back().context("no job file given")?;
        crate::report::read(path.as_ref())
    }

    /// Each run's folder has a name of its own, which serves for its topology too.
    pub fn name(&self) -> String {
        self.reports.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }
}

/// When sources emit. Times count from the first record of the run.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Schedule {
    /// Sources run flat out until here, so that even a slow run measures compiled code.
    pub warm_until_us: u64,
    pub measure_from_us: u64,
    pub end_us: u64,
    /// Records per second from all sources after the warm-up; flat out if absent.
    pub rate: Option<f64>,
}

/// The wall clock, which is the one clock that all processes and languages share.
pub fn now_us() -> u64 {
    let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH);
    since_epoch.unwrap_or_default().as_micros() as u64
}
