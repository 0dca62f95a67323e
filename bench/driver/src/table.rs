//! The results as a Markdown table, padded so that it also reads well in a terminal.

use std::process::Command;

use anyhow::Result;
use procfs::{CpuInfo, Current, Meminfo};

use crate::measure::{Metric, three_digits};
use crate::options::Options;
use crate::results::Results;
use crate::row::{Row, Target, Verdict};

/// What idle daemons and the driver stay below.
const QUIET_CORES: f64 = 0.2;
const HEADINGS: [&str; 7] = ["row", "what", "Gale", "against", "ratio", "target", "verdict"];

pub fn markdown(rows: &[Row], results: &Results, options: &Options) -> Result<String> {
    let mut lines = vec![HEADINGS.map(String::from)];
    lines.extend(rows.iter().map(|row| cells(row, results)));
    let widths: [usize; HEADINGS.len()] = std::array::from_fn(|column| {
        lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0)
    });
    lines.insert(1, widths.map(|width| "-".repeat(width)));

    let mut text = String::new();
    for line in lines {
        let padded: Vec<_> = line.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        text += &format!("| {} |\n", padded.join(" | "));
    }
    text += &format!("\n{}\n", conditions(options)?);
    if let Some(share) = results.highest(Metric::OtherCpu).filter(|&share| share > QUIET_CORES) {
        let share = Metric::OtherCpu.format(share);
        text += &format!("\nThe machine was not quiet: other processes took up to {share} of a core.\n");
    }
    Ok(text)
}

fn cells(row: &Row, results: &Results) -> [String; HEADINGS.len()] {
    let figure = |trial| {
        let summary = results.summary(trial, row.metric)?;
        let spread = summary.spread.map(|spread| format!(" ±{:.0}%", spread * 100.0));
        Some(row.metric.format(summary.median) + &spread.unwrap_or_default())
    };
    let bound = |bound: f64| row.baseline.map_or_else(|| row.metric.format(bound), |_| format!("{bound}x"));
    let target = row.target.map(|target| match target {
        Target::AtLeast(least) => format!("≥ {}", bound(least)),
        Target::AtMost(most) => format!("≤ {}", bound(most)),
    });
    let verdict = match row.verdict(results) {
        Verdict::Met => "met",
        Verdict::MetOtherwise => "other target met",
        Verdict::Missed => "MISSED",
        Verdict::Failed => "FAILED",
        Verdict::NotRun => "not run",
        Verdict::PeerWins => "peer wins",
        Verdict::NoTarget => "",
    };
    let ratio = row.baseline.and(row.score(results)).map(|ratio| three_digits(ratio) + "x");
    [
        row.id.clone(),
        row.title.clone(),
        figure(row.subject).unwrap_or_default(),
        row.baseline.and_then(figure).unwrap_or_default(),
        ratio.unwrap_or_default(),
        target.unwrap_or_default(),
        verdict.into(),
    ]
}

fn conditions(options: &Options) -> Result<String> {
    Ok(format!(
        "Rates are source records a second. Medians of {} round(s) of {} s, ± half the range; \
         Storm warms up for {} s and Flink for half that; overload lasts {} s.\n{} cores of {}, {} GiB; {}.",
        options.repeats(),
        options.measure_secs(),
        options.storm_warm_up_secs(),
        options.overload_secs(),
        std::thread::available_parallelism()?,
        CpuInfo::current()?.model_name(0).unwrap_or(std::env::consts::ARCH),
        Meminfo::current()?.mem_total.div_ceil(1 << 30),
        java_version().as_deref().unwrap_or("no Java"),
    ))
}

fn java_version() -> Option<String> {
    let output = Command::new("java").arg("--version").output().ok()?;
    String::from_utf8_lossy(&output.stdout).lines().next().map(String::from)
}
