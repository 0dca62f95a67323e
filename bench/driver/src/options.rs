//! What to run, and for how long. Each flag is also a variable of `make`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;
use clap::builder::FalseyValueParser;

use crate::groups::Group;
use crate::row::Row;
use crate::trial::Engine;

/// Runs Gale and its peers in turn and judges each row against its target.
#[derive(Parser)]
pub struct Options {
    /// Groups of rows [default: all]
    #[arg(long, env = "ONLY", value_delimiter = ',')]
    only: Vec<Group>,
    /// Row ids; one that ends in `*` is a prefix
    #[arg(long, env = "ROWS", value_delimiter = ',')]
    rows: Vec<String>,
    /// Engines to run [default: all]
    #[arg(long, env = "ENGINES", value_delimiter = ',')]
    engines: Vec<Engine>,
    /// Add the rows that have no target, and run longer and more often
    #[arg(long, env = "FULL", value_parser = FalseyValueParser::new())]
    full: bool,
    /// Print the ids of the selected rows and stop
    #[arg(long, env = "LIST", value_parser = FalseyValueParser::new())]
    pub list: bool,
    /// Rounds [default: 1, or 3 if full]
    #[arg(long, env = "REPEATS", value_parser = clap::value_parser!(u64).range(1..))]
    repeats: Option<u64>,
    /// Seconds measured in each run [default: 3, or 10 if full]
    #[arg(long, env = "MEASURE", value_parser = clap::value_parser!(u64).range(1..))]
    measure: Option<u64>,
    /// Seconds left out while Storm's JVM compiles; Flink needs half [default: 20, or 40 if full]
    #[arg(long, env = "WARM_UP")]
    warm_up: Option<u64>,
    /// Seconds of overload [default: 8, or 600 if full]
    #[arg(long, env = "OVERLOAD", value_parser = clap::value_parser!(u64).range(1..))]
    overload: Option<u64>,
    /// Storm's peak in lines a second, to save measuring it for the latency row
    #[arg(long, env = "STORM_PEAK")]
    pub storm_peak: Option<f64>,
    /// Keep the logs and reports of all runs, not only after a failure
    #[arg(long, env = "KEEP", value_parser = FalseyValueParser::new())]
    pub keep: bool,
    /// The folder for results.md and word-count.svg [default: target/report]
    #[arg(long, env = "OUT")]
    pub out: Option<PathBuf>,
}

impl Options {
    pub fn selected_rows(&self) -> Result<Vec<Row>> {
        let mut rows = Group::rows_of(&self.only);
        for pattern in &self.rows {
            let known = rows.iter().any(|row| row.matches(pattern));
            ensure!(known, "no row matches `{pattern}`; FULL=1 LIST=1 lists them all");
        }
        rows.retain(|row| match self.rows.as_slice() {
            [] => self.full || !row.detail,
            patterns => patterns.iter().any(|pattern| row.matches(pattern)),
        });
        rows.retain(|row| row.trials().any(|trial| self.runs(trial.engine)));
        ensure!(!rows.is_empty(), "none of these rows uses these engines");
        Ok(rows)
    }

    pub fn runs(&self, engine: Engine) -> bool {
        self.engines.is_empty() || self.engines.contains(&engine)
    }

    pub fn repeats(&self) -> u64 {
        self.repeats.unwrap_or(if self.full { 3 } else { 1 })
    }

    pub fn measure_secs(&self) -> u64 {
        self.measure.unwrap_or(if self.full { 10 } else { 3 })
    }

    pub fn storm_warm_up_secs(&self) -> u64 {
        self.warm_up.unwrap_or(if self.full { 40 } else { 20 })
    }

    pub fn overload_secs(&self) -> u64 {
        self.overload.unwrap_or(if self.full { 600 } else { 8 })
    }
}
