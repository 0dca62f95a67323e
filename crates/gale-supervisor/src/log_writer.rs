//! The process that copies a worker's output to its log. It outlives the supervisor, as the worker does, and ends when
//! the worker and its children have.

use std::io::{self, Read, Write};
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result};
use gale_cluster::logs::RotatingLog;
use tokio::process::Command;

use crate::process::Process;

/// The name under which a supervisor starts its own executable again, to be a log writer.
pub const NAME: &str = "gale-log-writer";
/// A file can be over its size by so much.
const STEP_BYTES: usize = 32 << 10;

pub(crate) fn start(output: impl Into<Stdio>, path: &Path, file_bytes: u64) -> Result<Process> {
    let mut command = Command::new("/proc/self/exe");
    command.arg0(NAME).arg(path).arg(file_bytes.to_string()).current_dir("/");
    command.stdin(output).stdout(Stdio::null()).stderr(Stdio::null());
    Process::spawn(&mut command).context("cannot start the writer of its log")
}

/// Copies standard input to the log that the arguments name.
pub fn run() -> Result<()> {
    let mut arguments = std::env::args_os().skip(1);
    let (path, file_bytes) =
        arguments.next().zip(arguments.next()).context("a supervisor starts this program")?;
    let mut log = RotatingLog::open(path.into(), file_bytes.to_string_lossy().parse()?)?;
    let (mut input, mut bytes) = (io::stdin().lock(), vec![0; STEP_BYTES]);
    while let count @ 1.. = input.read(&mut bytes)? {
        // A full disk must not stop the worker.
        _ = log.write_all(&bytes[..count]);
    }
    Ok(())
}
