//! One engine under one set of conditions, and the job that this comes to.

use std::fmt;
use std::path::Path;

use anyhow::Result;
use bench_common::{Job, Schedule, Shape, Style};
use clap::ValueEnum;

use crate::bench_path;
use crate::connectors::Case;
use crate::inputs::{self, Input};
use crate::options::Options;
use crate::recovery::Fault;
use crate::state;

pub const SOURCES: usize = 2;
/// Long enough for native code to fill its maps and buffers.
const NATIVE_WARM_UP_SECS: u64 = 1;
/// Long enough for the backlog of a flat-out warm-up to drain.
const SETTLE_SECS: u64 = 2;
const SPLIT_COMMAND: [&str; 2] = ["../target/tools/python/bin/python", "python/split.py"];
const OVERLOAD_SINK_PAUSE_US: u64 = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum)]
pub enum Engine {
    Gale,
    /// Storm's jar on Gale.
    GaleJava,
    Storm,
    Flink,
    Timely,
    TimelyInline,
    Loop,
    File,
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Gale => "Gale",
            Self::GaleJava => "Gale with Storm's jar",
            Self::Storm => "Storm",
            Self::Flink => "Flink",
            Self::Timely => "Timely with String",
            Self::TimelyInline => "Timely with inline strings",
            Self::Loop => "one-thread loop",
            Self::File => "fed from a file",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Load {
    FlatOut,
    /// Flat out, on ten times the input.
    TenTimesLonger,
    /// Flat out, into sinks that sleep.
    Overload,
    PerSecond(u32),
    HalfStormPeak,
    /// A light stream of its own, in place of the input, through a fault.
    Fault(Fault),
    /// Records of its own, in place of the input, through a connector.
    Connector(Case),
    /// Flat out, on a workload with state.
    State(state::Case),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Trial {
    pub engine: Engine,
    pub input: Input,
    pub style: Style,
    /// Tasks in each stage after the source.
    pub width: usize,
    pub acking: bool,
    pub workers: usize,
    pub load: Load,
    /// Whether a pystorm bolt splits the words.
    pub in_python: bool,
}

impl Trial {
    /// Gale flat out, acking, in one worker.
    pub fn gale(input: Input) -> Self {
        Self {
            engine: Engine::Gale,
            input,
            style: Style::Bolts,
            width: SOURCES,
            acking: true,
            workers: 1,
            load: Load::FlatOut,
            in_python: false,
        }
    }

    /// The same conditions on another engine. Only Gale and Storm can ack.
    pub fn on(self, engine: Engine) -> Self {
        Self {
            engine,
            acking: self.acking && matches!(engine, Engine::Gale | Engine::GaleJava | Engine::Storm),
            ..self
        }
    }

    pub fn unacked(self) -> Self {
        Self { acking: false, ..self }
    }

    pub fn on_two_workers(self) -> Self {
        Self { workers: 2, ..self }
    }

    pub fn under(self, load: Load) -> Self {
        Self { load, ..self }
    }

    /// Widens the bolts until the topology has this many executors.
    pub fn with_executors(self, executors: usize) -> Self {
        Self { width: (executors - SOURCES) / self.bolts(), ..self }
    }

    pub fn storm_peak(self) -> Self {
        self.on(Engine::Storm).under(Load::FlatOut)
    }

    fn bolts(self) -> usize {
        match self.input.shape() {
            Shape::Keys => 1,
            Shape::Words | Shape::Ads | Shape::Orders => 2,
            Shape::PassThrough => 3,
        }
    }

    pub fn job(self, options: &Options, reports: &Path, storm_peak: impl Fn() -> Result<f64>) -> Result<Job> {
        let rate = match self.load {
            Load::PerSecond(rate) => Some(f64::from(rate)),
            Load::HalfStormPeak => Some(storm_peak()? / 2.0),
            _ => None,
        };
        let warm_secs = match self.engine {
            Engine::Storm | Engine::GaleJava => options.storm_warm_up_secs(),
            Engine::Flink => options.storm_warm_up_secs() / 2,
            _ => NATIVE_WARM_UP_SECS,
        };
        let measure_secs = match self.load {
            Load::TenTimesLonger => 10 * options.measure_secs(),
            Load::Overload => options.overload_secs(),
            Load::State(case) => case.stretch() * options.measure_secs(),
            _ => options.measure_secs(),
        };
        let measure_from_secs = warm_secs + rate.map_or(0, |_| SETTLE_SECS);
        Ok(Job {
            shape: self.input.shape(),
            style: self.style,
            split_command: self
                .in_python
                .then(|| SPLIT_COMMAND.map(|part| bench_path(part).display().to_string()).into()),
            inputs: inputs::prepare(self.input)?,
            record_bytes: self.input.record_bytes(),
            // The loop has one sink whatever the width.
            width: if self.engine == Engine::Loop { 1 } else { self.width },
            acking: self.acking,
            workers: self.workers,
            sink_pause_us: if self.load == Load::Overload { OVERLOAD_SINK_PAUSE_US } else { 0 },
            schedule: Schedule {
                warm_until_us: warm_secs * 1_000_000,
                measure_from_us: measure_from_secs * 1_000_000,
                end_us: (measure_from_secs + measure_secs) * 1_000_000,
                rate,
            },
            stateful: if let Load::State(case) = self.load { Some(case.stateful()) } else { None },
            reports: reports.to_owned(),
        })
    }

    /// The engine and how it is deployed.
    pub fn setup(self) -> String {
        let acking = if self.acking { ", acking" } else { "" };
        let workers = if self.workers > 1 { format!(", {} workers", self.workers) } else { String::new() };
        format!("{}{acking}{workers}", self.engine)
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Load::Fault(fault) = self.load {
            return write!(f, "{}, {fault:?}", self.setup());
        }
        if let Load::Connector(case) = self.load {
            return write!(f, "{}, {case:?}", self.setup());
        }
        if let Load::State(case) = self.load {
            return write!(f, "{}, {case}", self.unacked().setup());
        }
        write!(f, "{}, {}", self.setup(), self.input.name())?;
        if self.in_python {
            write!(f, " in Python")?;
        }
        if self.style != Style::Bolts {
            write!(f, ", {:?}", self.style)?;
        } else if self.width != SOURCES {
            write!(f, ", {} executors", SOURCES + self.width * self.bolts())?;
        }
        match self.load {
            Load::FlatOut | Load::Fault(_) | Load::Connector(_) | Load::State(_) => Ok(()),
            Load::TenTimesLonger => write!(f, ", ten times the input"),
            Load::Overload => write!(f, ", overloaded"),
            Load::PerSecond(rate) => write!(f, ", {rate} a second"),
            Load::HalfStormPeak => write!(f, ", at half Storm's peak"),
        }
    }
}
