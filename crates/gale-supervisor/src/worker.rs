//! A running worker: how it is started, checked on, and accounted for when it exits.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow};
use gale_cluster::blocking;
use gale_cluster::records::FIRST;
use gale_cluster::settings::WorkerSettings;
use gale_model::checkpoints::CHECKPOINT;
use gale_model::launch::{CACHE_VARIABLE, LAUNCH_VARIABLE, Launch};
use gale_model::manifest::DESCRIBE_VARIABLE;
use tokio::process::Command;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};

use crate::job::Job;
use crate::logs::WorkerLog;
use crate::machine::Failure;
use crate::process::{Process, resident_bytes};
use crate::watchdog::{self, Watchdog};
use crate::workspace::{SlotRecord, Workspace};
use crate::{Shared, log_writer};

const TUNABLES: &str = "GLIBC_TUNABLES";
/// How long the last lines of a worker are waited for. A child that has left its group may keep the log open.
const LOG_PATIENCE: Duration = Duration::from_millis(250);

pub struct Worker {
    pub process: Process,
    log: WorkerLog,
    log_writer: Option<Process>,
    watchdog: Watchdog,
    checks: Interval,
    /// Why the supervisor has killed it.
    verdict: Option<String>,
    /// When the supervisor's credentials had last changed, as of the latest that this worker got from them.
    issued_from: Option<SystemTime>,
}

impl Worker {
    pub fn new(
        process: Process,
        log: WorkerLog,
        log_writer: Option<Process>,
        settings: WorkerSettings,
    ) -> Self {
        let mut checks = interval_at(Instant::now() + watchdog::PERIOD, watchdog::PERIOD);
        checks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Self {
            process,
            log,
            log_writer,
            watchdog: Watchdog::new(settings),
            checks,
            verdict: None,
            issued_from: None,
        }
    }

    /// Starts the process that follows `earlier_starts` others for this job, in a workspace that is unpacked.
    pub fn start(shared: &Shared, workspace: &Workspace, job: &Job, earlier_starts: u32) -> Result<Self> {
        let (port, record, release) = (workspace.port, &job.record, &job.record.release);
        drop(TcpListener::bind((shared.daemon.listen, port)).map_err(|error| match error.kind() {
            ErrorKind::AddrInUse => anyhow!("port {port} is already in use (see supervisor.slots.ports)"),
            _ => anyhow!("cannot listen on port {port}: {error}"),
        })?);
        let issue = |own| workspace.issue_credentials(own, &record.id);
        let mut known_keys = record.known_keys();
        let launch = Launch {
            topology_id: record.id.clone(),
            topology: release.topology.clone(),
            assignment: record.assignment.clone(),
            worker: job.worker,
            listen_host: shared.daemon.listen.to_string(),
            status: record.status(),
            restarted: earlier_starts > 0 || record.successors.contains(&job.worker),
            follows_drain: record.follows_drain && earlier_starts == 0 && job.epoch() == FIRST,
            has_checkpoint: known_keys.remove(CHECKPOINT),
            known_keys: Vec::from_iter(known_keys),
            nimbus_seeds: shared.settings.nimbus_seeds.clone(),
            submit_dir: release.submit_dir.clone(),
            heartbeat_file: Some(workspace.reset_heartbeat()?),
            credentials_file: shared.daemon.credentials.as_deref().map(issue).transpose()?,
        };
        let (settings, log) =
            (WorkerSettings::read(&release.topology.config)?, shared.logs.of_worker(&record.id, port));
        log.open()?;
        let (logged, output) = std::io::pipe()?;
        let log_writer = log_writer::start(logged, &log.path(), log.file_bytes)?;
        let program = match &release.program {
            Some(program) => workspace.package().join(&program.file),
            // This name still opens the supervisor's own executable after an upgrade has replaced the file.
            None => "/proc/self/exe".into(),
        };
        let mut command = Command::new(&program);
        if release.program.is_none() {
            command.arg0(crate::WORKER_NAME);
        }
        command
            .args(release.program.iter().flat_map(|program| &program.arguments))
            .current_dir(workspace.package())
            // Huge pages for large allocations make a bolt's big hash map about a tenth faster.
            .env(TUNABLES, std::env::var_os(TUNABLES).unwrap_or("glibc.malloc.hugetlb=1".into()))
            .env(CACHE_VARIABLE, shared.home.folder("cache")?)
            .envs(&settings.environment)
            .env_remove(DESCRIBE_VARIABLE)
            .env(LAUNCH_VARIABLE, workspace.set_launch(&launch)?)
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output);
        let process =
            Process::spawn(&mut command).with_context(|| format!("cannot run {}", program.display()))?;
        let starts = earlier_starts + 1;
        let slot_record = SlotRecord {
            job: job.clone(),
            starts,
            process: process.fingerprint().clone(),
            log_writer: Some(log_writer.fingerprint().clone()),
        };
        // A worker that is not on record could never be adopted.
        workspace.set_slot_record(&slot_record).inspect_err(|_| process.kill())?;
        Ok(Self::new(process, log, Some(log_writer), settings))
    }

    /// Waits for the exit, or returns `None` when a check is due.
    pub async fn wait(&mut self) -> Option<Option<ExitStatus>> {
        tokio::select! {
            status = self.process.exited() => Some(status),
            _ = self.checks.tick() => None,
        }
    }

    /// Kills the worker if it is frozen or too large, and keeps its log within bounds.
    pub async fn check(&mut self, workspace: &Workspace) {
        if let Some(verdict) =
            self.watchdog.verdict(workspace.heartbeat(), || resident_bytes(self.process.pid()) >> 20)
        {
            self.kill_since(verdict);
        }
        if !self.log_writer.as_ref().is_some_and(Process::is_running)
            && let Err(error) = self.mend_log(workspace).await
        {
            tracing::warn!("cannot keep {} within its size: {error:#}", self.log.path().display());
        }
    }

    pub fn kill_since(&mut self, verdict: String) {
        self.verdict.get_or_insert(verdict);
        self.process.kill();
    }

    /// Gives the worker new credentials if the supervisor's own have been renewed. A failure is tried again at the
    /// next check, and the listener tells the log of a file that cannot be used.
    pub fn renew_credentials(&mut self, own: &Path, workspace: &Workspace, topology_id: &str) {
        let changed = std::fs::metadata(own).and_then(|file| file.modified()).ok();
        if changed != self.issued_from && workspace.issue_credentials(own, topology_id).is_ok() {
            self.issued_from = changed;
        }
    }

    /// Replaces a log writer that has died, or rotates the log of a worker that never had one.
    async fn mend_log(&mut self, workspace: &Workspace) -> Result<()> {
        let log = self.log.clone();
        if let Some(output) = self.process.output_pipe() {
            let writer = self.log_writer.insert(log_writer::start(output, &log.path(), log.file_bytes)?);
            let log_writer = Some(writer.fingerprint().clone());
            let record = workspace.slot_record()?.context("the slot has no record")?;
            workspace.set_slot_record(&SlotRecord { log_writer, ..record })?;
        } else if log.is_full() {
            blocking(move || log.rotate()).await?;
        }
        Ok(())
    }

    /// What to tell the operator about its exit.
    pub async fn into_failure(mut self, status: Option<ExitStatus>) -> Failure {
        if let Some(writer) = &mut self.log_writer {
            _ = tokio::time::timeout(LOG_PATIENCE, writer.exited()).await;
        }
        let mut message = match (&self.verdict, status) {
            (Some(verdict), _) => format!("was killed, since it {verdict}"),
            (None, Some(status)) => format!("exited ({status})"),
            (None, None) => "exited".to_owned(),
        };
        message += &format!("; see {}", self.log.path().display());
        if let Some(tail) = self.log.tail().ok().filter(|tail| !tail.is_empty()) {
            message += &format!(", which ends:\n{tail}");
        }
        Failure { message, host_at_fault: false }
    }
}
