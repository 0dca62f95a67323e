//! Signs, once, the records that were stored before nimbus signed them.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};
use gale_cluster::records::{LEADER_KEY, TopologyRecord};
use gale_cluster::settings::adopts_records;
use gale_cluster::store::{Condition, Revision, UNSIGNED, Write};
use gale_model::config::Config;
use gale_model::format::Versioned;

use crate::Shared;

pub struct Adoption {
    /// An empty file, which is there once this nimbus or another has led and adopted what it found.
    marker: PathBuf,
    /// Whether an operator has asked for it, and it has yet to be done.
    is_ordered: AtomicBool,
}

impl Adoption {
    pub fn new(config: &Config, home: &Path) -> Result<Self> {
        Ok(Self { marker: home.join("adopted"), is_ordered: adopts_records(config)?.into() })
    }

    pub fn note_done(&self) -> Result<()> {
        Ok(std::fs::write(&self.marker, "")?)
    }

    /// Unless it was ordered, a record whose package is not on this nimbus's disk is left unsigned, as a stranger's.
    pub async fn run(&self, shared: &Shared, fence: Revision) -> Result<()> {
        let is_ordered = self.is_ordered.swap(false, Ordering::Relaxed);
        if self.marker.exists() && !is_ordered {
            return Ok(());
        }
        for (key, stored) in shared.store.snapshot().await?.entries {
            let Some(value) = stored.value.strip_prefix(UNSIGNED) else { continue };
            if TopologyRecord::decode(value)
                .is_ok_and(|record| is_ordered || shared.library.holds(&record.release.package))
            {
                let conditions = [(LEADER_KEY, fence), (&key, stored.revision)];
                let conditions =
                    conditions.map(|(key, revision)| Condition { key: key.to_owned(), revision });
                let signed = Write::Put { key: key.clone(), value: value.to_vec(), lease: None };
                ensure!(shared.store.commit(&conditions, &[signed]).await?.is_some(), "`{key}` has changed");
                tracing::info!("signed the record `{key}`");
            } else {
                tracing::warn!("the record `{key}` is left unsigned; see gale.etcd.adopt");
            }
        }
        shared.mirror.refresh().await?;
        self.note_done()
    }
}
