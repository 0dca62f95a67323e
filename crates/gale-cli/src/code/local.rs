//! `gale local`.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use gale::local::{LOCAL_VARIABLE, LocalRun};
use gale_cluster::package::{self, DEFINITION_ENTRY, this_platform};
use gale_cluster::settings::WorkerSettings;
use gale_model::format::Versioned;
use gale_model::launch::LAUNCH_VARIABLE;
use gale_model::manifest::DESCRIBE_VARIABLE;
use gale_supervisor::WORKER_NAME;
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};

use super::contents::{Code, Contents, RESOURCES};
use super::submit::Delivery;
use super::{java, outline};
use crate::manage::milliseconds;
use crate::settings::{Settings, topology_defaults};

/// As in Storm.
const DEFAULT_TTL_MS: u64 = 20_000;

#[derive(Args)]
pub struct Local {
    #[command(flatten)]
    contents: Contents,
    /// Drain and stop after this long, unless the input ends first. 0 is no limit [default: none for input that ends, else 20]
    #[arg(long = "local-ttl", value_name = "SECS", value_parser = milliseconds)]
    ttl_ms: Option<u64>,
    #[arg(short, long, hide = true)]
    local: bool,
}

impl Local {
    /// What Flux's `--local` asks for.
    pub fn for_flux(contents: Contents) -> Self {
        Self { contents, ttl_ms: None, local: true }
    }

    pub async fn run(self, settings: &Settings) -> Result<()> {
        let Contents { flux, program, .. } = &self.contents;
        ensure!(program.is_none(), "--program is for another platform, so it has no use in a local run");
        let ttl_ms = self.ttl_ms.or(flux.sleep).unwrap_or(DEFAULT_TTL_MS);
        if let Some(command) = self.contents.java_command().await? {
            let ttl = if ttl_ms > 0 { Duration::from_millis(ttl_ms) } else { Duration::MAX };
            return java::run((&self.contents, command), Delivery::default(), Some(ttl), settings).await;
        }
        let code = self.contents.read(&settings.overrides).await?;
        if flux.dry_run {
            return outline::show(&code, flux);
        }
        // On a cluster, nimbus's storm.yaml gives these defaults.
        let defaults = topology_defaults(&settings.all);
        let run = LocalRun {
            config: defaults.merged(&code.manifest.topology.config),
            time_limit: (ttl_ms > 0).then(|| Duration::from_millis(ttl_ms)),
            is_limit_given: self.ttl_ms.or(flux.sleep).is_some(),
            submit_dir: std::env::current_dir()?,
        };
        supervise(worker(&code, &run)?).await
    }
}

/// The command that runs the topology, as a supervisor would start it.
fn worker(code: &Code, run: &LocalRun) -> Result<Command> {
    let (folder, file) = workplace(code)?;
    let mut command = match &code.manifest.program {
        Some(program) => {
            let (theirs, ours) = (&program.platform, this_platform());
            ensure!(*theirs == ours, "the package is for {theirs}, but this machine is {ours}");
            let mut command = Command::new(file);
            command.args(&program.arguments);
            command
        }
        None => {
            let mut command = Command::new("/proc/self/exe");
            command.arg0(WORKER_NAME).arg(file);
            command
        }
    };
    let instructions = code.scratch.path().join("local");
    fs::write(&instructions, run.encode()).context("cannot write to a temporary folder")?;
    command.current_dir(folder).envs(WorkerSettings::read(&run.config)?.environment);
    command.env(LOCAL_VARIABLE, instructions).env_remove(LAUNCH_VARIABLE).env_remove(DESCRIBE_VARIABLE);
    Ok(command)
}

/// The folder to run in, which has `resources/`, and the executable or definition to run.
fn workplace(code: &Code) -> Result<(PathBuf, PathBuf)> {
    let stand_in = code.scratch.path().join("package");
    fs::create_dir(&stand_in)?;
    if code.is_package {
        package::unpack(BufReader::new(File::open(&code.file)?), &stand_in)?;
        let entry = code.manifest.program.as_ref().map_or(DEFINITION_ENTRY, |program| &program.file);
        return Ok((stand_in.clone(), stand_in.join(entry)));
    }
    let folder = match code.resources.as_deref().map(std::path::absolute).transpose()? {
        None => code.home.clone(),
        Some(resources) if resources.ends_with(RESOURCES) => resources.with_file_name(""),
        Some(resources) => {
            std::os::unix::fs::symlink(resources, stand_in.join(RESOURCES))?;
            stand_in
        }
    };
    Ok((folder, std::path::absolute(&code.file)?))
}

/// Runs the worker to its end. It has a process group of its own, so that it hears of each Ctrl-C once, from here.
async fn supervise(mut command: Command) -> Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut child =
        command.stdin(Stdio::null()).process_group(0).spawn().context("cannot start the topology")?;
    let pid = child.id().and_then(|id| Pid::from_raw(id as i32)).context("the topology has no process")?;
    loop {
        let signal = tokio::select! {
            status = child.wait() => {
                let status = status?;
                ensure!(status.code() != Some(1), crate::show::AlreadyShown);
                ensure!(status.success(), "the topology failed ({status})");
                return Ok(());
            }
            _ = interrupt.recv() => Signal::INT,
            _ = terminate.recv() => Signal::TERM,
        };
        kill_process(pid, signal)?;
    }
}
