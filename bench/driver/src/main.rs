//! Runs Gale and its peers in turn, checks their results, and judges each row against its target.

mod chart;
mod connectors;
mod engines;
mod groups;
mod inputs;
mod measure;
mod options;
mod process;
mod recovery;
mod requests;
mod results;
mod row;
mod state;
mod table;
mod trial;
mod verify;
mod watch;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use bench_common::Style;
use clap::Parser;

use crate::connectors::Stage;
use crate::engines::Engines;
use crate::measure::{Metric, Outcome};
use crate::options::Options;
use crate::results::Results;
use crate::row::{Row, Verdict};
use crate::trial::{Engine, Load, Trial};

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let rows = options.selected_rows()?;
    if options.list {
        rows.iter().for_each(|row| println!("{:32} {}", row.id, row.title));
        return Ok(ExitCode::SUCCESS);
    }
    process::catch_interrupts()?;
    let results = run_rounds(&options, &plan(&options, &rows))?;

    let markdown = table::markdown(&rows, &results, &options)?;
    println!("\n{markdown}");
    let out = options.out.clone().unwrap_or_else(|| bench_path("target/report"));
    fs::create_dir_all(&out)?;
    fs::write(out.join("results.md"), markdown)?;
    fs::write(out.join("word-count.svg"), chart::word_count(&results))?;

    let failed = rows.iter().any(|row| matches!(row.verdict(&results), Verdict::Missed | Verdict::Failed));
    Ok(if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// A path within the benchmark's own folder.
fn bench_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(relative)
}

/// The trials of one round, each once, with a peer's next to Gale's.
fn plan(options: &Options, rows: &[Row]) -> Vec<Trial> {
    let mut plan = Vec::new();
    for trial in rows.iter().flat_map(Row::trials).filter(|trial| options.runs(trial.engine)) {
        let needs_peak = trial.load == Load::HalfStormPeak && options.storm_peak.is_none();
        if needs_peak && !options.runs(Engine::Storm) {
            continue;
        }
        for trial in needs_peak.then(|| trial.storm_peak()).into_iter().chain([trial]) {
            if !plan.contains(&trial) {
                plan.push(trial);
            }
        }
    }
    plan
}

fn run_rounds(options: &Options, plan: &[Trial]) -> Result<Results> {
    let mut scratch =
        tempfile::Builder::new().prefix("gale-bench-").disable_cleanup(options.keep).tempdir()?;
    eprintln!("Logs and reports go to {}", scratch.path().display());
    let mut engines = Engines::new(scratch.path());
    let mut stage = Stage::default();
    let mut results = Results::default();
    for round in 1..=options.repeats() {
        for (number, &trial) in plan.iter().enumerate() {
            // It is long, and compares a run with itself.
            if trial.load == Load::Overload && round > 1 {
                continue;
            }
            eprint!("[round {round}, {} of {}] {trial}: ", number + 1, plan.len());
            let folder = scratch.path().join(format!("run-{round}-{}", number + 1));
            let outcome = run_trial(trial, options, &results, &mut engines, &mut stage, &folder);
            process::check_interrupt()?;
            match &outcome {
                Ok(outcome) => eprintln!("{outcome}"),
                Err(error) => {
                    eprintln!("FAILED: {error:#}; logs are kept in {}", scratch.path().display());
                    scratch.disable_cleanup(true);
                    engines.stop(trial.engine);
                }
            }
            results.record(trial, outcome.ok());
        }
    }
    Ok(results)
}

fn run_trial(
    trial: Trial,
    options: &Options,
    results: &Results,
    engines: &mut Engines,
    stage: &mut Stage,
    folder: &Path,
) -> Result<Outcome> {
    if let Load::Connector(case) = trial.load {
        return stage.run(trial.engine, case, options.measure_secs(), folder);
    }
    stage.stop_server();
    if let Load::Fault(fault) = trial.load {
        return recovery::run(trial.engine, fault, folder);
    }
    let storm_peak = || {
        let measured = || Some(results.summary(trial.storm_peak(), Metric::Throughput)?.median);
        options.storm_peak.or_else(measured).context("Storm's peak rate is not known")
    };
    let job = trial.job(options, folder, storm_peak)?;
    if let Load::State(case) = trial.load {
        return state::run(trial.engine, case, &job, engines);
    }
    if job.style == Style::Drpc {
        return requests::run(engines.get(trial.engine)?, &job);
    }
    let observed = watch::run(engines.get(trial.engine)?, &job)?;
    verify::check(&job, &observed)?;
    Ok(Outcome::of(&job, &observed))
}
