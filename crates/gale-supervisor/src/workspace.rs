//! One slot's folder: the unpacked package, the launch file, and what the next supervisor needs to know.

use std::fs;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use gale_cluster::authority::issue_worker;
use gale_cluster::blocking;
use gale_cluster::home::{read_document, write_document};
use gale_cluster::package::{self, PackageError};
use gale_model::format::Versioned;
use gale_model::launch::Launch;
use gale_rpc::credentials::Credentials;
use serde::{Deserialize, Serialize};

use crate::job::Job;
use crate::process::Fingerprint;

/// The job and process in a slot, stored so that the next supervisor can adopt the worker.
#[derive(Serialize, Deserialize)]
pub struct SlotRecord {
    pub job: Job,
    pub starts: u32,
    pub process: Fingerprint,
    #[serde(default)]
    pub log_writer: Option<Fingerprint>,
}

impl Versioned for SlotRecord {
    const KIND: &'static str = "gale-slot";
    const VERSION: u32 = 1;
}

pub struct Workspace {
    pub port: u16,
    folder: PathBuf,
    scratch: PathBuf,
}

/// The ports of the slots that have a folder in `slots`.
pub fn ports_in(slots: &Path) -> impl Iterator<Item = u16> {
    let entries = fs::read_dir(slots).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

impl Workspace {
    pub fn new(slots: &Path, port: u16, scratch: PathBuf) -> Self {
        Self { port, folder: slots.join(port.to_string()), scratch }
    }

    /// The worker's working directory.
    pub fn package(&self) -> PathBuf {
        self.folder.join("package")
    }

    pub fn slot_record(&self) -> Result<Option<SlotRecord>> {
        read_document(&self.folder.join("tenant"))
    }

    pub fn set_slot_record(&self, slot_record: &SlotRecord) -> Result<()> {
        write_document(&self.folder.join("tenant"), slot_record).map(drop)
    }

    /// Writes the launch file, and returns its path.
    pub fn set_launch(&self, launch: &Launch) -> Result<PathBuf> {
        write_document(&self.launch_file(), launch).map(|_| self.launch_file())
    }

    pub fn launch_file(&self) -> PathBuf {
        self.folder.join("launch")
    }

    /// Issues a topology's credentials from the supervisor's own, and returns their path.
    pub fn issue_credentials(&self, daemon: &Path, topology_id: &str) -> Result<PathBuf> {
        let path = self.folder.join("credentials");
        write_document(&path, &issue_worker(&Credentials::read(daemon)?, topology_id)?).map(|_| path)
    }

    /// Makes a heartbeat file that shows no heartbeat yet, and returns its path. A worker only sets its time,
    /// which works on a full disk too.
    pub fn reset_heartbeat(&self) -> Result<PathBuf> {
        let path = self.folder.join("heartbeat");
        let reset = fs::File::create(&path).and_then(|file| file.set_modified(UNIX_EPOCH));
        reset.with_context(|| format!("cannot write {}", path.display())).map(|()| path)
    }

    pub fn heartbeat(&self) -> Option<SystemTime> {
        fs::metadata(self.folder.join("heartbeat")).ok()?.modified().ok().filter(|&time| time != UNIX_EPOCH)
    }

    /// Replaces the working directory. If this is given up half way, what it has made deletes itself.
    pub async fn unpack(&self, archive: fs::File) -> Result<(), PackageError> {
        let failed = |error| PackageError::Local("cannot unpack the package".to_owned(), error);
        self.discard(&self.package()).await;
        let draft = tempfile::tempdir_in(&self.scratch).map_err(failed)?;
        let unpack = move || package::unpack(BufReader::new(archive), draft.path()).map(|_| draft);
        let mut draft = blocking(unpack).await?;
        fs::create_dir_all(&self.folder).and_then(|()| fs::rename(&draft, self.package())).map_err(failed)?;
        draft.disable_cleanup(true);
        Ok(())
    }

    pub async fn clear(&self) {
        self.discard(&self.folder).await;
    }

    /// The folder leaves its place at once, so that a slow deletion cannot take its replacement with it.
    async fn discard(&self, folder: &Path) {
        let bin =
            tempfile::tempdir_in(&self.scratch).and_then(|bin| fs::rename(folder, bin.path()).map(|()| bin));
        match bin {
            Ok(bin) => blocking(|| drop(bin)).await,
            // A full disk has no room even for the bin.
            Err(_) => drop(fs::remove_dir_all(folder)),
        }
    }
}
