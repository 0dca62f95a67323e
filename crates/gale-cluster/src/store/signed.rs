//! Signs the records that say what runs and who leads, for an etcd without TLS, to which any local user can write.
//!
//! The signature is one more field at the end of a record's JSON, which version 0.1.0 passes over.

use std::fs;
use std::io::{ErrorKind, Write as _};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use async_trait::async_trait;
use ring::hmac;

use super::{Change, Condition, Lease, Revision, Snapshot, Store, StoreError, UNSIGNED, Watch, Write};
use crate::records::{LEADER_KEY, topology_key};

const FIELD: &[u8] = b",\"signature\":\"";
const END: &[u8] = b"\"}";
const SIGNATURE_DIGITS: usize = 64;
const KEY_BYTES: usize = 32;

/// A store in which a record with no good signature reads as [`UNSIGNED`] and then its bytes.
pub struct SignedStore<S> {
    store: S,
    signer: Arc<Signer>,
}

struct Signer(hmac::Key);

impl<S> SignedStore<S> {
    /// Signs with the key in this file, which is made if it is missing.
    pub fn new(store: S, key_file: &Path) -> Result<Self> {
        let key = provide_key(key_file)
            .with_context(|| format!("cannot use {} (see gale.etcd.key.file)", key_file.display()))?;
        Ok(Self { store, signer: Arc::new(Signer(hmac::Key::new(hmac::HMAC_SHA256, &key))) })
    }
}

fn provide_key(path: &Path) -> Result<Vec<u8>> {
    if !path.exists() {
        let folder = path.parent().context("it is no file")?;
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let random = ring::rand::generate::<[u8; KEY_BYTES]>(&ring::rand::SystemRandom::new());
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(
            draft,
            "gale-etcd-key 1\n{}",
            hex::encode(random.map_err(|_| anyhow!("there are no random bytes"))?.expose())
        )?;
        draft.as_file().sync_all()?;
        match draft.persist_noclobber(path) {
            // Daemons that start together all take the first one's key.
            Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => {
                return Err(failure.error.into());
            }
            _ => fs::File::open(folder)?.sync_all()?,
        }
    }
    let text = fs::read_to_string(path)?;
    let key = hex::decode(
        text.strip_prefix("gale-etcd-key 1").context("it is not a key that Gale has made")?.trim(),
    )?;
    ensure!(key.len() == KEY_BYTES, "it is cut off");
    Ok(key)
}

fn needs_signature(key: &str) -> bool {
    key == LEADER_KEY || key.starts_with(&topology_key(""))
}

/// A record without its signature, and that signature.
fn split(value: &[u8]) -> Option<(Vec<u8>, Vec<u8>)> {
    let (rest, signature) = value.strip_suffix(END)?.split_last_chunk::<SIGNATURE_DIGITS>()?;
    Some(([rest.strip_suffix(FIELD)?, b"}"].concat(), hex::decode(signature).ok()?))
}

impl Signer {
    fn sign(&self, key: &str, value: &[u8]) -> Vec<u8> {
        let signature = hex::encode(hmac::sign(&self.0, &[key.as_bytes(), b"\0", value].concat()));
        [value.strip_suffix(b"}").unwrap_or(value), FIELD, signature.as_bytes(), END].concat()
    }

    fn check(&self, key: &str, value: &mut Vec<u8>) {
        if needs_signature(key) {
            let (record, signature) = split(value).unwrap_or_else(|| (std::mem::take(value), Vec::new()));
            let is_good =
                hmac::verify(&self.0, &[key.as_bytes(), b"\0", &record].concat(), &signature).is_ok();
            *value = if is_good { record } else { [UNSIGNED, &record].concat() };
        }
    }
}

#[async_trait]
impl<S: Store> Store for SignedStore<S> {
    async fn snapshot(&self) -> Result<Snapshot, StoreError> {
        let mut snapshot = self.store.snapshot().await?;
        snapshot.entries.iter_mut().for_each(|(key, stored)| self.signer.check(key, &mut stored.value));
        Ok(snapshot)
    }

    async fn commit(
        &self,
        conditions: &[Condition],
        writes: &[Write],
    ) -> Result<Option<Revision>, StoreError> {
        let mut writes = writes.to_vec();
        for write in &mut writes {
            if let Write::Put { key, value, .. } = write
                && needs_signature(key)
            {
                *value = self.signer.sign(key, value);
            }
        }
        self.store.commit(conditions, &writes).await
    }

    async fn watch(&self, after: Revision) -> Result<Box<dyn Watch>, StoreError> {
        Ok(Box::new(SignedWatch(self.store.watch(after).await?, self.signer.clone())))
    }

    async fn grant(&self, ttl: Duration) -> Result<Lease, StoreError> {
        self.store.grant(ttl).await
    }

    async fn renew(&self, lease: Lease) -> Result<bool, StoreError> {
        self.store.renew(lease).await
    }

    async fn revoke(&self, lease: Lease) -> Result<(), StoreError> {
        self.store.revoke(lease).await
    }

    async fn caveat(&self) -> Option<String> {
        self.store.caveat().await
    }
}

struct SignedWatch(Box<dyn Watch>, Arc<Signer>);

#[async_trait]
impl Watch for SignedWatch {
    async fn next(&mut self) -> Result<Vec<Change>, StoreError> {
        let mut changes = self.0.next().await?;
        for Change { key, value, .. } in &mut changes {
            value.iter_mut().for_each(|value| self.1.check(key, value));
        }
        Ok(changes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_of_the_first_format_holds_for_its_own_record_and_key_only() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, format!("gale-etcd-key 1\n{}\n", "07".repeat(KEY_BYTES))).unwrap();
        let signer = SignedStore::new((), file.path()).unwrap().signer;
        let signature = "3d7846e3a6c539b9388c2bce62de5ceff742b22ea61f8d788ee859ab1fe0ed1d";
        let signed = format!("gale-topology 1\n{{\"id\":\"t\",\"signature\":\"{signature}\"}}");
        let read = |key, text: &str| {
            let mut value = Vec::from(text);
            signer.check(key, &mut value);
            value
        };
        assert_eq!(signer.sign("topologies/t", &read("topologies/t", &signed)), signed.as_bytes());
        assert!(read("topologies/u", &signed).starts_with(UNSIGNED));
        assert!(read("topologies/t", &signed.replace("\"t\"", "\"u\"")).starts_with(UNSIGNED));
    }
}
