//! `gale init`.

use std::fs::{self, DirBuilder};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use gale_cluster::authority::Authority;
use gale_cluster::home::read_document;
use gale_cluster::settings::{CREDENTIALS_FILE, etcd_endpoints, host_of};
use gale_model::format::Versioned;
use gale_rpc::credentials::Role;

use crate::settings::Settings;
use crate::show;

#[derive(Args)]
pub struct Init {
    /// Where to put them. If it holds a cluster's credentials, those are renewed
    #[arg(value_name = "DIR", default_value = "gale-credentials")]
    folder: PathBuf,
    /// How long they are valid
    #[arg(long, default_value_t = 730, value_parser = clap::value_parser!(u64).range(1..=36_500))]
    days: u64,
}

impl Init {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let endpoints = etcd_endpoints(&settings.all)?;
        let (authority, verb) = match read_document(&self.folder.join("authority"))? {
            Some(authority) => (authority, "Renewed"),
            None => (self.found_cluster()?, "Made"),
        };
        let expires_unix_secs = gale_cluster::unix_ms() / 1000 + self.days * 86_400;
        for (file, role) in [("daemon", Role::Daemon), ("admin", Role::Admin), ("reader", Role::Reader)] {
            write_secret(&self.folder, file, &authority.issue(&role, expires_unix_secs)?.encode())?;
        }
        for host in endpoints.iter().map(|endpoint| host_of(endpoint)) {
            let member = authority.issue_etcd_member(host, expires_unix_secs)?;
            for (file, pem) in
                [("ca.pem", member.authority), ("cert.pem", member.certificate), ("key.pem", member.key)]
            {
                write_secret(&self.folder.join(format!("etcd-{host}")), file, pem.as_bytes())?;
            }
        }
        show::say(format!(
            "{verb} the cluster's credentials in {}, valid for {} days.

  daemon      for each host of a nimbus or supervisor  \\
  admin       for those who submit and manage           > name the file in {CREDENTIALS_FILE}
  reader      for those who only look                  /
  authority   for `gale init` alone, to renew the others; keep it off the cluster
  etcd-HOST/  for each host in gale.etcd.endpoints; start etcd there on https URLs, with
      --client-cert-auth --trusted-ca-file ca.pem --cert-file cert.pem --key-file key.pem
      --peer-client-cert-auth --peer-trusted-ca-file ca.pem --peer-cert-file cert.pem --peer-key-file key.pem",
            self.folder.display(),
            self.days
        ));
        Ok(())
    }

    fn found_cluster(&self) -> Result<Authority> {
        let is_empty = fs::read_dir(&self.folder).into_iter().flatten().next().is_none();
        let folder = self.folder.display();
        ensure!(is_empty, "{folder} holds other files and no `authority`; name a new folder");
        let authority = Authority::generate()?;
        write_secret(&self.folder, "authority", &authority.encode()).map(|()| authority)
    }
}

/// Replaces a file in one step, with one that only its owner can read.
fn write_secret(folder: &Path, name: &str, contents: &[u8]) -> Result<()> {
    let write = || {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(contents)?;
        draft.as_file().sync_all()?;
        anyhow::Ok(draft.persist(folder.join(name))?)
    };
    write().map(drop).with_context(|| format!("cannot write {}", folder.join(name).display()))
}
