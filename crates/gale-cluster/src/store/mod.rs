//! The coordination store: keys with revisions, conditional writes, watches and leases. It is etcd in a
//! cluster and a map in memory under `gale dev`. Keys are relative to the cluster's root.

mod embedded;
#[cfg(feature = "etcd")]
mod etcd;
#[cfg(feature = "etcd")]
mod signed;

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
pub use embedded::EmbeddedStore;
#[cfg(feature = "etcd")]
pub use {etcd::EtcdStore, signed::SignedStore};

/// What a value that should be signed, and is not, reads as starting with.
pub const UNSIGNED: &[u8] = b"unsigned\n";

/// The store's logical clock, which every commit advances.
pub type Revision = i64;

/// The revision that an absent key has in a [`Condition`].
pub const ABSENT: Revision = 0;

/// Most bytes in one value. etcd takes 1.5 MiB in a whole request.
pub const MAX_VALUE_BYTES: usize = 1400 * 1024;

/// A value, and the revision that last wrote it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stored<T> {
    /// The value.
    pub value: T,
    /// The revision that last wrote it.
    pub revision: Revision,
}

/// Every key at one revision.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    /// The revision.
    pub revision: Revision,
    /// The keys and their values.
    pub entries: BTreeMap<String, Stored<Vec<u8>>>,
}

/// One key's change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// The key.
    pub key: String,
    /// Its new value, or `None` if it was deleted.
    pub value: Option<Vec<u8>>,
    /// The revision of the commit.
    pub revision: Revision,
}

/// Holds while a key was last written at this revision, or is [`ABSENT`].
#[derive(Clone, Debug)]
pub struct Condition {
    /// The key.
    pub key: String,
    /// The revision that it must have.
    pub revision: Revision,
}

/// One part of a commit. A commit may not write a key twice.
#[derive(Clone, Debug)]
pub enum Write {
    /// Sets a key.
    Put {
        /// The key.
        key: String,
        /// Its value.
        value: Vec<u8>,
        /// The lease whose end deletes the key.
        lease: Option<Lease>,
    },
    /// Deletes a key, if it is there.
    Delete(String),
}

/// A promise to stay alive, which the holder must renew.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lease {
    /// The store's number for it.
    pub id: i64,
    /// How long it lasts after a renewal. The store may grant more than was asked.
    pub ttl: Duration,
}

/// Why the store gave no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// It is down, cut off or without a quorum. A commit that ends so may yet have been applied.
    #[error("{0}")]
    Unavailable(String),
    /// It turned the request down, and nothing was written.
    #[error("{0}")]
    Refused(String),
    /// It has forgotten the revision that was asked for; take a new snapshot.
    #[error("the store has compacted the revision that was asked for")]
    Compacted,
}

/// The operations that the cluster needs. Every call but [`Watch::next`] ends within seconds.
#[async_trait]
pub trait Store: Send + Sync {
    /// Reads every key, as of a moment during the call.
    async fn snapshot(&self) -> Result<Snapshot, StoreError>;

    /// Applies all of `writes` at one revision if every condition holds, and otherwise returns `None`.
    ///
    /// An attempt whose answer was lost is repeated, so `None` can also mean that this very commit went
    /// through; read the keys again to know.
    async fn commit(
        &self,
        conditions: &[Condition],
        writes: &[Write],
    ) -> Result<Option<Revision>, StoreError>;

    /// Follows every change made after a revision.
    async fn watch(&self, after: Revision) -> Result<Box<dyn Watch>, StoreError>;

    /// Starts a lease.
    async fn grant(&self, ttl: Duration) -> Result<Lease, StoreError>;

    /// Restarts a lease's time, or returns `false` if it has already ended.
    async fn renew(&self, lease: Lease) -> Result<bool, StoreError>;

    /// Ends a lease now.
    async fn revoke(&self, lease: Lease) -> Result<(), StoreError>;

    /// A known weakness of this store, for the operator's log.
    async fn caveat(&self) -> Option<String> {
        None
    }
}

/// Changes in order and without gaps. After an error it is spent.
#[async_trait]
pub trait Watch: Send {
    /// Waits for the changes of one or more whole commits.
    async fn next(&mut self) -> Result<Vec<Change>, StoreError>;
}

fn check_sizes(writes: &[Write]) -> Result<(), StoreError> {
    for write in writes {
        if let Write::Put { key, value, .. } = write
            && value.len() > MAX_VALUE_BYTES
        {
            let size = value.len();
            return Err(StoreError::Refused(format!(
                "the record `{key}` has {size} bytes, over the limit of {MAX_VALUE_BYTES}"
            )));
        }
    }
    Ok(())
}
