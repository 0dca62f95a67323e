//! One slot's task, which does what its state machine decides.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use gale_cluster::package::{FetchError, PackageError};
use gale_cluster::records::worker_environment;
use gale_cluster::sleep_until;
use gale_model::launch::LAUNCH_VARIABLE;
use gale_model::manifest::DESCRIBE_VARIABLE;
use tokio::process::Command;

use crate::Shared;
use crate::job::{Job, Wanted};
use crate::logs::WorkerLog;
use crate::machine::{Action, Failure, Machine};
use crate::process::Process;
use crate::workspace::{Tenant, Workspace};

/// How long the restart of a worker that exited by itself waits for the latest records.
const REFRESH_PATIENCE: Duration = Duration::from_millis(500);

pub struct Slot {
    shared: Arc<Shared>,
    workspace: Workspace,
    machine: Machine,
    worker: Option<Worker>,
}

struct Worker {
    process: Process,
    log: WorkerLog,
}

fn cannot_start(cause: impl std::fmt::Display, host_at_fault: bool) -> Failure {
    Failure { message: format!("cannot start: {cause:#}"), host_at_fault }
}

impl Slot {
    /// The slot as an earlier supervisor left it, with its worker if that still runs.
    pub fn recover(shared: Arc<Shared>, workspace: Workspace) -> Self {
        let (port, mut machine) = (workspace.port, Machine::new(shared.settings.shutdown_grace));
        let tenant = workspace.tenant().unwrap_or_else(|error| {
            tracing::warn!(port, "{error:#}");
            None
        });
        let worker = tenant.and_then(|Tenant { job, starts, process: fingerprint }| {
            let log = WorkerLog::new(&shared.settings.artifacts_dir, &job.record.id, port);
            let process = Process::adopt(&fingerprint);
            match &process {
                Some(process) => {
                    tracing::info!(port, pid = process.pid(), "adopted a worker of {}", job.record.id)
                }
                None => fingerprint.kill_leftovers(&workspace.package()),
            }
            machine.inherit(job, starts, process.is_some(), Instant::now());
            Some(Worker { process: process?, log })
        });
        Self { shared, workspace, machine, worker }
    }

    pub async fn run(mut self) {
        let (mut mirror, mut closing) = (self.shared.mirror.clone(), self.shared.closing.subscribe());
        if self.machine.job().is_none() {
            self.workspace.clear().await;
        }
        loop {
            let action = self.machine.next(self.wanted(), Instant::now());
            self.publish();
            match action {
                Action::Start { unpack } => self.start(unpack).await,
                Action::Terminate => self.worker.iter().for_each(|worker| worker.process.terminate()),
                Action::Kill => self.worker.iter().for_each(|worker| worker.process.kill()),
                Action::Clear => self.workspace.clear().await,
                Action::Wait(_) if self.machine.job().is_none() && *closing.borrow() => return,
                Action::Wait(until) => tokio::select! {
                    Some(status) = async { Some(self.worker.as_mut()?.process.exited().await) } => {
                        self.exited(status).await;
                    }
                    () = mirror.changed() => {}
                    _ = closing.changed() => {}
                    () = sleep_until(until) => {}
                },
            }
        }
    }

    fn wanted(&self) -> Wanted {
        let Shared { closing, mirror, home, .. } = &*self.shared;
        if *closing.borrow() {
            return Wanted::Nothing;
        }
        Wanted::of(&mirror.state(), home.id(), self.workspace.port, self.machine.job())
    }

    fn publish(&self) {
        let (port, pid) = (self.workspace.port, self.worker.as_ref().map(|worker| worker.process.pid()));
        let state = self.machine.state(port, pid);
        self.shared.slots.send_if_modified(|slots| slots.insert(port, state.clone()) != Some(state));
    }

    async fn start(&mut self, unpack: bool) {
        let Some(job) = self.machine.job().cloned() else { return };
        let (mut mirror, mut closing) = (self.shared.mirror.clone(), self.shared.closing.subscribe());
        let withdrawn = async {
            while self.wanted().allows(&job) {
                tokio::select! {
                    () = mirror.changed() => {}
                    _ = closing.changed() => {}
                }
            }
        };
        let prepared = tokio::select! {
            biased;
            () = withdrawn => return,
            prepared = self.prepare(&job, unpack) => prepared,
        };
        // The status or a peer may have changed during a download.
        let job = if let Wanted::Run(latest) = self.wanted() { latest } else { job };
        match prepared.and_then(|()| self.spawn(&job).map_err(|error| cannot_start(error, true))) {
            Ok(worker) => {
                let (port, pid) = (self.workspace.port, worker.process.pid());
                tracing::info!(port, pid, "started a worker of {}", job.record.id);
                self.machine.started(Instant::now());
                self.worker = Some(worker);
            }
            Err(failure) => self.fail(failure),
        }
    }

    async fn prepare(&self, job: &Job, unpack: bool) -> Result<(), Failure> {
        if !unpack && self.workspace.package().exists() {
            return Ok(());
        }
        let Shared { library, mirror, home, .. } = &*self.shared;
        let package = &job.record.release.package;
        let fetched = library.fetch(package, &mirror.state().package_sources(package, home.id())).await;
        fetched.map_err(|error| cannot_start(&error, matches!(error, FetchError::Local(_))))?;
        let archive = library.open(package).map_err(|error| cannot_start(error, true))?;
        self.workspace.unpack(archive).await.map_err(|error| match error {
            PackageError::Damaged(_) => {
                library.discard(package);
                cannot_start("this host's copy of its package was damaged, and will be fetched again", false)
            }
            _ => cannot_start(error, true),
        })
    }

    fn spawn(&self, job: &Job) -> Result<Worker> {
        let Shared { daemon, settings, .. } = &*self.shared;
        let (port, release, starts) = (self.workspace.port, &job.record.release, self.machine.starts());
        drop(TcpListener::bind((daemon.listen, port)).map_err(|error| match error.kind() {
            ErrorKind::AddrInUse => anyhow!("port {port} is already in use (see supervisor.slots.ports)"),
            _ => anyhow!("cannot listen on port {port}: {error}"),
        })?);
        let launch =
            job.launch(starts, daemon.listen, &settings.nimbus_seeds).context("it is not assigned")?;
        let log = WorkerLog::new(&settings.artifacts_dir, &job.record.id, port);
        let output = log.open()?;
        let program = match &release.program {
            Some(program) => self.workspace.package().join(&program.file),
            None => std::env::current_exe()?.with_file_name("gale-worker"),
        };
        let mut command = Command::new(&program);
        command
            .args(release.program.iter().flat_map(|program| &program.arguments))
            .current_dir(self.workspace.package())
            .envs(worker_environment(&release.topology.config)?)
            .env_remove(DESCRIBE_VARIABLE)
            .env(LAUNCH_VARIABLE, self.workspace.set_launch(&launch)?)
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output);
        let process =
            Process::spawn(&mut command).with_context(|| format!("cannot run {}", program.display()))?;
        // A worker that is not on record could never be adopted.
        let tenant = Tenant { job: job.clone(), starts: starts + 1, process: process.fingerprint().clone() };
        self.workspace.set_tenant(&tenant).inspect_err(|_| process.kill())?;
        Ok(Worker { process, log })
    }

    async fn exited(&mut self, status: Option<ExitStatus>) {
        let Some(Worker { log, .. }) = self.worker.take() else { return };
        let wanted = |slot: &Self| slot.machine.job().is_some_and(|job| slot.wanted().allows(job));
        if wanted(self) && status.is_none_or(|status| status.code().is_some()) {
            // Nimbus may have dismissed it before the watch brought the reason. Starting it again would repeat
            // a finished job.
            let _ = tokio::time::timeout(REFRESH_PATIENCE, self.shared.mirror.refresh()).await;
        }
        let mut message = status.map_or_else(|| "exited".to_owned(), |status| format!("exited ({status})"));
        message += &format!("; see {}", log.path.display());
        if let Some(tail) = log.tail().ok().filter(|tail| !tail.is_empty()) {
            message += &format!(", which ends:\n{tail}");
        }
        let failure = Failure { message, host_at_fault: false };
        if wanted(self) {
            return self.fail(failure);
        }
        tracing::info!(port = self.workspace.port, "stopped a worker");
        self.machine.failed(failure, Instant::now());
    }

    fn fail(&mut self, failure: Failure) {
        if let Some(failure) = self.machine.failed(failure, Instant::now()) {
            tracing::warn!(port = self.workspace.port, "the worker {}", failure.message);
        }
    }
}
