//! Stopping this host's workers from outside their supervisor, which need not be running.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::task::JoinSet;

use crate::process::Process;
use crate::workspace::{Workspace, ports_in};

/// A worker that has been stopped.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Evicted {
    /// Its slot.
    pub port: u16,
    /// Its topology.
    pub topology_id: String,
    /// Its process.
    pub pid: u32,
}

/// Stops the workers that supervisors have on record in `local_dir`, and their children: SIGTERM, and after
/// `grace` SIGKILL. If any record cannot be read, none is stopped.
pub async fn kill_workers(local_dir: &Path, grace: Duration) -> Result<Vec<Evicted>> {
    let mut stops = JoinSet::new();
    for (worker, mut process) in running_workers(local_dir)? {
        stops.spawn(async move {
            process.terminate();
            if tokio::time::timeout(grace, process.exited()).await.is_err() {
                process.kill();
                process.exited().await;
            }
            worker
        });
    }
    let mut evicted = stops.join_all().await;
    evicted.sort();
    Ok(evicted)
}

fn running_workers(local_dir: &Path) -> Result<Vec<(Evicted, Process)>> {
    let cannot_read = |folder: &Path| format!("cannot read {} (see storm.local.dir)", folder.display());
    let (homes, mut workers) = (local_dir.join("gale"), Vec::new());
    for home in fs::read_dir(&homes).with_context(|| cannot_read(&homes))? {
        let home = home?.path();
        let slots = home.join("slots");
        // Another user's folder must not pass for one without workers.
        if !home.is_dir() || !slots.try_exists().with_context(|| cannot_read(&home))? {
            continue;
        }
        for port in ports_in(&slots) {
            let workspace = Workspace::new(&slots, port, home.join("tmp"));
            let Some(slot_record) = workspace.slot_record()? else { continue };
            if let Some(process) = Process::adopt(&slot_record.process) {
                let topology_id = slot_record.job.record.id.clone();
                workers.push((Evicted { port, topology_id, pid: process.pid() }, process));
            }
        }
    }
    Ok(workers)
}
