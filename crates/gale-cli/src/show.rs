//! What the command prints.

use std::fmt::Display;
use std::io::Write;
use std::ops::RangeBounds;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use gale_proto::v1::{Ending, Problem, TopologySummary};
use serde_json::{Value, json};

/// A longer cell shifts the rest of its own row only.
const WIDEST_COLUMN: usize = 48;

/// Prints a result. A reader that has gone, as in `gale list | head`, is no reason to panic.
pub fn say(text: impl Display) {
    let _ = writeln!(std::io::stdout(), "{text}");
}

/// Prints progress, a warning or an error.
pub fn remark(text: impl Display) {
    let _ = writeln!(std::io::stderr(), "{text}");
}

pub fn warn(text: impl Display) {
    remark(format!("warning: {text}"));
}

/// Fails unless the user answers yes.
pub fn ask(question: &str) -> Result<()> {
    write!(std::io::stderr(), "{question} [y/N] ")?;
    let mut answer = String::new();
    if std::io::stdin().read_line(&mut answer)? == 0 {
        writeln!(std::io::stderr())?;
    }
    let is_agreed = ["y", "yes"].iter().any(|yes| yes.eq_ignore_ascii_case(answer.trim()));
    ensure!(is_agreed, "nothing was changed; --yes skips the question");
    Ok(())
}

/// The failure of a child process that has printed its own error.
#[derive(Debug)]
pub struct AlreadyShown;

impl std::fmt::Display for AlreadyShown {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the topology failed")
    }
}

/// Prints a command's error, if it has one.
pub fn exit_code(outcome: Result<()>) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    if !error.is::<AlreadyShown>() {
        remark(format!("error: {error:#}"));
    }
    ExitCode::FAILURE
}

/// The word by which JSON names an enum's variant.
pub fn label(variant: impl serde::Serialize) -> String {
    json!(variant).as_str().unwrap_or_default().to_owned()
}

pub fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / 1e6)
}

/// Keeps a topology's text from driving the terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|letter| if letter.is_control() { ' ' } else { letter }).collect()
}

/// What is said of a topology or the cluster, with any further lines indented.
pub fn about(subject: &str, text: &str) -> String {
    format!("{subject}: {}", Vec::from_iter(text.lines().map(printable)).join("\n    "))
}

/// A moment in UTC, as logs have it.
pub fn time(unix_ms: u64) -> String {
    format!("{:.0}", jiff::Timestamp::from_millisecond(unix_ms as i64).unwrap_or_default())
}

/// A problem's cause, and on a last line its start and its remedy.
pub fn problem(subject: &str, problem: &Problem) -> String {
    let Problem { cause, remedy, since_unix_ms, .. } = problem;
    let grade = if problem.is_error() { "" } else { "warning: " };
    about(subject, &format!("{grade}{cause}\nSince {}. {remedy}", time(*since_unix_ms)))
}

pub fn problems_json(problems: &[Problem]) -> Value {
    let given = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
    Value::from_iter(problems.iter().map(|problem| {
        json!({
            "kind": problem.kind_name(),
            "severity": problem.severity(),
            "component": given(&problem.component),
            "address": given(&problem.address),
            "since_unix_ms": problem.since_unix_ms,
            "cause": problem.cause,
            "remedy": problem.remedy,
        })
    }))
}

/// The last word of a protobuf enum's name, such as `ACTIVE`.
fn word(name: &str) -> &str {
    name.rsplit('_').next().unwrap_or(name)
}

pub fn cells<const N: usize>(row: [&dyn Display; N]) -> [String; N] {
    row.map(|cell| cell.to_string())
}

/// Columns as wide as their cells. Those of `figures` are aligned right.
pub fn table<const N: usize>(
    heading: [&str; N],
    figures: impl RangeBounds<usize>,
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    table_lines(heading, figures, rows).join("\n")
}

pub fn table_lines<const N: usize>(
    heading: [&str; N],
    figures: impl RangeBounds<usize>,
    rows: impl IntoIterator<Item = [String; N]>,
) -> Vec<String> {
    let rows = Vec::from_iter([heading.map(str::to_owned)].into_iter().chain(rows));
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).fold(0, usize::max).min(WIDEST_COLUMN)
    });
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).enumerate().map(|(column, (cell, width))| {
            if figures.contains(&column) { format!("{cell:>width$}") } else { format!("{cell:<width$}") }
        });
        printable(Vec::from_iter(cells).join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}

/// Storm's table, to the column.
pub fn topologies(topologies: &[TopologySummary]) -> String {
    if topologies.is_empty() {
        return "No topologies running.".to_owned();
    }
    let row = |[name, status, tasks, workers, uptime, id, owner]: [&dyn Display; 7]| {
        format!("{name:<20} {status:<10} {tasks:<10} {workers:<12} {uptime:<12} {id:<20} {owner:<20}")
    };
    let titles =
        ["Topology_name", "Status", "Num_tasks", "Num_workers", "Uptime_secs", "Topology_Id", "Owner"];
    let heading = row(titles.each_ref().map(|title| title as &dyn Display));
    let rows = topologies.iter().map(|topology| {
        let TopologySummary { name, tasks, workers, uptime_secs, id, owner, .. } = topology;
        row([name, &word(topology.status().as_str_name()), tasks, &workers.len(), uptime_secs, id, owner])
    });
    Vec::from_iter([heading, "-".repeat(88)].into_iter().chain(rows)).join("\n")
}

pub fn json(topology: &TopologySummary) -> Value {
    let workers = topology.workers.iter().map(|worker| {
        let attached = worker.pid != 0;
        json!({
            "supervisor": worker.supervisor_id,
            "host": worker.host,
            "port": worker.port,
            "executors": worker.executors,
            "pid": attached.then_some(worker.pid),
            "phase": attached.then(|| word(worker.phase().as_str_name())),
            "restarts": worker.restarts,
        })
    });
    let components = topology.components.iter().map(|counts| {
        let figures = json!({
            "emitted": counts.emitted,
            "transferred": counts.transferred,
            "executed": counts.executed,
            "acked": counts.acked,
            "failed": counts.failed,
        });
        (counts.component.clone(), figures)
    });
    let errors = topology.errors.iter().map(|error| {
        json!({"component": error.component, "task": error.task, "unix_ms": error.unix_ms, "message": error.message,
               "bad_record": error.is_bad_record})
    });
    json!({
        "name": topology.name,
        "id": topology.id,
        "status": word(topology.status().as_str_name()),
        "owner": topology.owner,
        "uptime_secs": topology.uptime_secs,
        "tasks": topology.tasks,
        "executors": topology.executors,
        "workers": Value::from_iter(workers),
        "components": Value::from_iter(components),
        "errors": Value::from_iter(errors),
        "health": problems_json(&topology.health),
        "problems": topology.problems,
        "losses": topology.losses,
        "undone": Some(&topology.undone).filter(|cause| !cause.is_empty()),
    })
}

/// Each component's totals.
pub fn counts(topology: &TopologySummary) -> String {
    let components = topology.components.iter();
    let rows = components.map(|it| cells([&it.component, &it.emitted, &it.executed, &it.acked, &it.failed]));
    table(["Component", "Emitted", "Executed", "Acked", "Failed"], 1.., rows)
}

/// How a topology ended, from its last summary.
pub fn ending(last: &TopologySummary) -> String {
    let (name, seconds) = (&last.name, last.running_ms as f64 / 1000.0);
    match last.ending() {
        Ending::Finished => format!("{name} finished in {seconds:.3} s."),
        Ending::Killed => format!("{name} was killed, and has stopped."),
        _ => format!("{name} was killed, and removed before every worker had stopped its tasks."),
    }
}

pub fn check_complete(last: &TopologySummary) -> Result<()> {
    ensure!(last.losses.is_empty(), "its results may be incomplete: {}", last.losses.join("; "));
    ensure!(last.ending() != Ending::Abandoned, "its results may be incomplete: it did not drain");
    Ok(())
}

#[cfg(test)]
mod tests {
    use gale_proto::v1::TopologyStatus;

    use super::*;

    #[test]
    fn the_table_has_storms_columns() {
        let topology = TopologySummary {
            name: "t".into(),
            id: "t-1-9".into(),
            status: TopologyStatus::Inactive.into(),
            tasks: 5,
            uptime_secs: 60,
            owner: "me".into(),
            ..Default::default()
        };
        assert_eq!(
            topologies(&[topology]).lines().nth(2).unwrap().trim_end(),
            "t                    INACTIVE   5          0            60           t-1-9                me"
        );
    }
}
