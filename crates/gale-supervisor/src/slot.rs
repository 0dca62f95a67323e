//! One slot's task, which does what its state machine decides.

use std::process::ExitStatus;
use std::sync::Arc;
use std::time::{Duration, Instant};

use gale_cluster::package::{FetchError, PackageError};
use gale_cluster::settings::WorkerSettings;
use gale_cluster::sleep_until;

use crate::Shared;
use crate::job::{Job, Wanted};
use crate::machine::{Action, Failure, Machine};
use crate::process::{Process, kill_launched_with};
use crate::worker::Worker;
use crate::workspace::{SlotRecord, Workspace};

/// How long the restart of a worker that exited by itself waits for the latest records.
const REFRESH_PATIENCE: Duration = Duration::from_millis(500);

pub struct Slot {
    shared: Arc<Shared>,
    workspace: Workspace,
    machine: Machine,
    worker: Option<Worker>,
}

fn cannot_start(cause: impl std::fmt::Display, host_at_fault: bool) -> Failure {
    Failure { message: format!("cannot start: {cause:#}"), host_at_fault }
}

impl Slot {
    /// The slot as an earlier supervisor left it, with its worker if that still runs.
    pub fn recover(shared: Arc<Shared>, workspace: Workspace) -> Self {
        let (port, mut machine) = (workspace.port, Machine::new(shared.settings.shutdown_grace));
        let slot_record = workspace.slot_record().unwrap_or_else(|error| {
            tracing::warn!(port, "{error:#}");
            None
        });
        if slot_record.is_none() && kill_launched_with(&workspace.launch_file()) > 0 {
            tracing::warn!(port, "killed a worker whose record is lost");
        }
        let worker = slot_record.and_then(|SlotRecord { job, starts, process: fingerprint, log_writer }| {
            let log = shared.logs.of_worker(&job.record.id, port);
            let settings = WorkerSettings::read(&job.record.release.topology.config).ok()?;
            let process = Process::adopt(&fingerprint);
            match &process {
                Some(process) => {
                    tracing::info!(port, pid = process.pid(), "adopted a worker of {}", job.record.id)
                }
                None => fingerprint.kill_leftovers(&workspace.package()),
            }
            machine.inherit(job, starts, process.is_some(), Instant::now());
            Some(Worker::new(process?, log, log_writer.as_ref().and_then(Process::adopt), settings))
        });
        Self { shared, workspace, machine, worker }
    }

    pub async fn run(mut self) {
        let (mut mirror, mut closing) = (self.shared.mirror.clone(), self.shared.closing.subscribe());
        let mut too_large = self.shared.too_large.subscribe();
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
                    Some(exit) = async { Some(self.worker.as_mut()?.wait().await) } => match exit {
                        Some(status) => self.exited(status).await,
                        None => self.check().await,
                    },
                    () = mirror.changed() => {}
                    _ = closing.changed() => {}
                    Ok(()) = too_large.changed() => {
                        let (pid, verdict) = too_large.borrow().clone();
                        if let Some(worker) = self.worker.as_mut().filter(|worker| worker.process.pid() == pid) {
                            worker.kill_since(verdict);
                        }
                    }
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
        let start = || Worker::start(&self.shared, &self.workspace, &job, self.machine.starts());
        match prepared.and_then(|()| start().map_err(|error| cannot_start(error, true))) {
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

    async fn check(&mut self) {
        let Some((worker, job)) = self.worker.as_mut().zip(self.machine.job()) else { return };
        if let Some(own) = &self.shared.daemon.credentials {
            worker.renew_credentials(own, &self.workspace, &job.record.id);
        }
        worker.check(&self.workspace).await;
    }

    async fn exited(&mut self, status: Option<ExitStatus>) {
        let Some(worker) = self.worker.take() else { return };
        let wanted = |slot: &Self| slot.machine.job().is_some_and(|job| slot.wanted().allows(job));
        if wanted(self) && status.is_none_or(|status| status.code().is_some()) {
            // Nimbus may have dismissed it before the watch brought the reason. Starting it again would repeat
            // a finished job.
            let _ = tokio::time::timeout(REFRESH_PATIENCE, self.shared.mirror.refresh()).await;
        }
        let failure = worker.into_failure(status).await;
        if wanted(self) {
            return self.fail(failure);
        }
        tracing::info!(port = self.workspace.port, "stopped a worker");
        self.machine.failed(failure, Instant::now());
    }

    fn fail(&mut self, failure: Failure) {
        if let Some(failure) = self.machine.failed(failure, Instant::now()) {
            tracing::warn!("the worker on port {} {}", self.workspace.port, failure.message);
        }
    }
}
