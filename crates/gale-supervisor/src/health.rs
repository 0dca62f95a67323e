//! The operator's scripts that say whether this host is fit to work.

use std::fs;
use std::io::{self, ErrorKind, Read, Seek};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use gale_cluster::settings::HealthCheckSettings;
use serde::Serialize;
use tokio::process::Command;

use crate::process::Process;

const MAX_OUTPUT_BYTES: u64 = 4096;

/// How a script ended, in Storm's words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckResult {
    /// It exited with 0.
    Success,
    /// It exited otherwise, or could not be started.
    Failed,
    /// It was killed for taking too long.
    Timeout,
}

/// One run of a script.
#[derive(Debug, Serialize)]
pub struct Check {
    /// The script.
    pub script: PathBuf,
    /// How it ended.
    pub status: CheckResult,
    /// The start of what it printed, or why it could not be started.
    pub output: String,
}

/// Runs each executable file of the folder, in the order of their names. A missing folder has none.
pub async fn check(settings: &HealthCheckSettings) -> Result<Vec<Check>> {
    let cannot_read = || format!("cannot read {} (see storm.health.check.dir)", settings.folder.display());
    let mut checks = Vec::new();
    for script in scripts(&settings.folder).with_context(cannot_read)? {
        let outcome = run(&script, settings.timeout).await;
        let (status, output) =
            outcome.unwrap_or_else(|error| (CheckResult::Failed, format!("cannot run it: {error}")));
        checks.push(Check { script, status, output });
    }
    Ok(checks)
}

fn scripts(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths: Vec<_> = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?,
    };
    paths.retain(|path| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    });
    paths.sort();
    Ok(paths)
}

async fn run(script: &Path, timeout: Duration) -> io::Result<(CheckResult, String)> {
    // Not a pipe, which a talkative script would fill and its children could hold open.
    let mut output = tempfile::tempfile()?;
    let mut command = Command::new(script);
    command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?);
    let mut process = Process::spawn(&mut command)?;
    let verdict = match tokio::time::timeout(timeout, process.exited()).await {
        Ok(Some(status)) if status.success() => CheckResult::Success,
        Ok(_) => CheckResult::Failed,
        Err(_) => {
            process.kill();
            CheckResult::Timeout
        }
    };
    let mut start = Vec::new();
    output.rewind()?;
    output.take(MAX_OUTPUT_BYTES).read_to_end(&mut start)?;
    Ok((verdict, String::from_utf8_lossy(&start).trim().to_owned()))
}
