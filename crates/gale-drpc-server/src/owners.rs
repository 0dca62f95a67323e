//! Which topology has which function, kept on disk so that a restart gives no other a chance to take it.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use gale_cluster::home::{LockedDir, read_document, write_document};
use gale_cluster::outage::Outage;
use gale_drpc::exchange::{Exchange, SWEEP_INTERVAL};
use gale_model::format::Versioned;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Document {
    /// Topology ids by function.
    owners: BTreeMap<String, String>,
}

impl Versioned for Document {
    const KIND: &'static str = "gale-drpc-owners";
    const VERSION: u32 = 1;
}

pub struct Owners {
    file: PathBuf,
    saved: Document,
    _home: LockedDir,
}

impl Owners {
    pub fn open(local_dir: &Path, port: u16) -> Result<Self> {
        let home = LockedDir::open(local_dir, &format!("drpc-{port}"))?;
        let file = home.folder("functions")?.join("owners");
        Ok(Self { saved: read_document(&file)?.unwrap_or_default(), file, _home: home })
    }

    pub fn restore(&self, exchange: &mut Exchange) {
        self.saved.owners.iter().for_each(|(name, owner)| exchange.restore(name, owner, Instant::now()));
    }

    pub async fn keep_saved(mut self, exchange: &Mutex<Exchange>) -> Infallible {
        let mut outage = Outage::default();
        loop {
            tokio::time::sleep(SWEEP_INTERVAL).await;
            let owners = exchange.lock().owners().map(|(name, owner)| (name.into(), owner.into())).collect();
            let (document, file) = (Document { owners }, self.file.clone());
            if document == self.saved {
                continue;
            }
            let write = move || anyhow::Ok(write_document(&file, &document)?.sync_all().map(|()| document)?);
            match gale_cluster::blocking(write).await {
                Ok(document) => (self.saved, _) = (document, outage.end()),
                Err(error) => outage.failed(format!("{error:#}")).await,
            }
        }
    }
}
