//! The store on etcd 3.4 or later.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use etcd_client::{
    Client, Compare, CompareOp, ConnectOptions, Error, EventType, GetOptions, KeyValue, PutOptions, Txn,
    TxnOp, WatchOptions, WatchStream,
};
use gale_rpc::credentials::Identity;
use tokio::sync::{Mutex, OnceCell};
use tonic::Code;

use super::{Change, Condition, Lease, Revision, Snapshot, Store, StoreError, Stored, Watch, Write};
use crate::settings::{EtcdSettings, host_of};
use crate::{root_cause, status_cause};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// Short enough to try another member before a lease runs out.
const RENEW_TIMEOUT: Duration = Duration::from_millis(1500);
const PAGE_KEYS: i64 = 64;
/// A page of the largest values fits, and so does a watch that has much to catch up on.
const MAX_REPLY_BYTES: usize = 256 << 20;

/// A store under one key prefix of an etcd cluster.
pub struct EtcdStore {
    settings: EtcdSettings,
    members: Mutex<Arc<Members>>,
    preferred: AtomicUsize,
    /// Ends with `/`.
    prefix: String,
}

/// A client for each member. The crate's own balancing would keep sending calls to a dead one.
struct Members {
    clients: Vec<Member>,
    identity: Option<Identity>,
}

struct Member {
    endpoint: String,
    options: ConnectOptions,
    /// Making one signs in, if there is a user. That must wait until the member is up.
    client: OnceCell<Client>,
}

impl Member {
    async fn client(&self) -> Result<Client, Error> {
        let connect = || Client::connect([&self.endpoint], Some(self.options.clone()));
        self.client.get_or_try_init(connect).await.cloned()
    }
}

impl Members {
    async fn new(settings: &EtcdSettings, identity: Option<Identity>) -> Result<Self, StoreError> {
        // etcd hangs up on clients that ping more often than each five seconds, or with no stream open.
        let mut options = ConnectOptions::new()
            .with_connect_timeout(RENEW_TIMEOUT)
            .with_keep_alive(Duration::from_secs(10), Duration::from_secs(5))
            .with_keep_alive_while_idle(false)
            .with_require_leader(true);
        if let Some((user, password)) = &settings.login {
            options = options.with_user(user, password).with_auto_token_refresh(true);
        }
        let mut clients = Vec::new();
        for endpoint in &settings.endpoints {
            let options = match &identity {
                Some(identity) => {
                    options.clone().with_tls(identity.grpc_config().domain_name(host_of(endpoint)))
                }
                None => options.clone(),
            };
            let member = Member { endpoint: endpoint.clone(), options, client: OnceCell::new() };
            if settings.login.is_none() {
                member.client().await.map_err(|error| {
                    StoreError::Refused(format!("`{endpoint}` in gale.etcd.endpoints is not usable: {error}"))
                })?;
            }
            clients.push(member);
        }
        Ok(Self { clients, identity })
    }
}

impl EtcdStore {
    /// Prepares the connections, which open on first use; so this succeeds while etcd is down.
    pub async fn new(settings: &EtcdSettings) -> anyhow::Result<Self> {
        Ok(Self {
            members: Mutex::new(Members::new(settings, settings.identity()?).await?.into()),
            settings: settings.clone(),
            preferred: AtomicUsize::new(0),
            prefix: format!("{}/", settings.root.trim_end_matches('/')),
        })
    }

    /// The clients, made anew if the credentials have been renewed.
    async fn members(&self) -> Arc<Members> {
        let mut members = self.members.lock().await;
        if let Some(renewed) = self.settings.identity().ok().filter(|identity| *identity != members.identity)
            && let Ok(new) = Members::new(&self.settings, renewed).await
        {
            *members = new.into();
        }
        members.clone()
    }

    /// Tries each member once, starting with the one that last answered.
    async fn call<T, F>(&self, timeout: Duration, request: impl Fn(Client) -> F) -> Result<T, StoreError>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let (members, first) = (self.members().await, self.preferred.load(Ordering::Relaxed));
        let mut causes = Vec::new();
        for index in (first..members.clients.len()).chain(0..first) {
            let member @ Member { endpoint, .. } = &members.clients[index];
            self.preferred.store(index, Ordering::Relaxed);
            let cause =
                match tokio::time::timeout(timeout, async { request(member.client().await?).await }).await {
                    Ok(Ok(answer)) => return Ok(answer),
                    Ok(Err(error)) => match classify(error) {
                        StoreError::Unavailable(cause) => cause,
                        definite => return Err(definite),
                    },
                    Err(_) => format!("no answer in {timeout:?}"),
                };
            causes.push(format!("{endpoint}: {cause}"));
        }
        let how = if members.identity.is_some() { " with TLS, as `gale init` describes" } else { "" };
        Err(StoreError::Unavailable(format!(
            "cannot reach etcd at {}; check that it runs{how}, and gale.etcd.endpoints",
            causes.join(", or at ")
        )))
    }

    async fn read_pages(&self) -> Result<Snapshot, StoreError> {
        // `0` is the byte after `/`.
        let end = format!("{}0", self.prefix.trim_end_matches('/'));
        let mut start = self.prefix.clone().into_bytes();
        let mut snapshot = Snapshot::default();
        loop {
            // Revision 0 is the latest; later pages are pinned to the first one's.
            let options = GetOptions::new().with_range(&*end).with_limit(PAGE_KEYS);
            let options = options.with_revision(snapshot.revision);
            let read = |client: Client| {
                let (start, options) = (start.clone(), options.clone());
                let mut client = client.kv_client().max_decoding_message_size(MAX_REPLY_BYTES);
                async move { client.get(start, Some(options)).await }
            };
            let page = self.call(REQUEST_TIMEOUT, read).await?;
            if snapshot.revision == 0 {
                snapshot.revision = page.header().map_or(0, |header| header.revision());
            }
            for pair in page.kvs() {
                let stored = Stored { value: pair.value().to_vec(), revision: pair.mod_revision() };
                snapshot.entries.insert(relative_key(pair, &self.prefix), stored);
            }
            match page.kvs().last() {
                Some(last) if page.more() => start = [last.key(), b"\0"].concat(),
                _ => return Ok(snapshot),
            }
        }
    }

    fn key(&self, relative: &str) -> String {
        format!("{}{relative}", self.prefix)
    }
}

fn relative_key(pair: &KeyValue, prefix: &str) -> String {
    String::from_utf8_lossy(pair.key().strip_prefix(prefix.as_bytes()).unwrap_or(pair.key())).into_owned()
}

fn classify(error: Error) -> StoreError {
    let status = match error {
        Error::GRpcStatus(status) => status,
        Error::TransportError(error) => return StoreError::Unavailable(root_cause(&error)),
        other => return StoreError::Unavailable(other.to_string()),
    };
    let cause = status_cause(&status);
    match status.code() {
        // An oversized reply has the same code.
        Code::OutOfRange if cause.contains("compacted") => StoreError::Compacted,
        Code::ResourceExhausted if cause.contains("space exceeded") => StoreError::Refused(
            "etcd is full; run `etcdctl compact`, `etcdctl defrag` and `etcdctl alarm disarm`, \
             and start etcd with --auto-compaction-retention"
                .to_owned(),
        ),
        _ if cause.contains("user name is empty") || cause.contains("authentication failed") => {
            StoreError::Refused(format!(
                "etcd refused a request: {cause}; see gale.etcd.user and gale.etcd.password"
            ))
        }
        Code::InvalidArgument | Code::NotFound | Code::PermissionDenied | Code::Unauthenticated => {
            StoreError::Refused(format!("etcd refused a request: {cause}"))
        }
        _ => StoreError::Unavailable(cause),
    }
}

/// Whether this release can lose watch events or drop healthy leases.
fn has_known_faults(version: &str) -> bool {
    let numbers: Vec<u32> = version.split('.').map_while(|part| part.parse().ok()).collect();
    matches!(numbers[..], [3, ..=3, _] | [3, 4, ..36] | [3, 5, ..18])
}

#[async_trait]
impl Store for EtcdStore {
    async fn snapshot(&self) -> Result<Snapshot, StoreError> {
        match self.read_pages().await {
            Err(StoreError::Compacted) => self.read_pages().await,
            other => other,
        }
    }

    async fn commit(
        &self,
        conditions: &[Condition],
        writes: &[Write],
    ) -> Result<Option<Revision>, StoreError> {
        super::check_sizes(writes)?;
        let compare = |c: &Condition| Compare::mod_revision(self.key(&c.key), CompareOp::Equal, c.revision);
        let operation = |write: &Write| match write {
            Write::Put { key, value, lease } => {
                let options = lease.map(|lease| PutOptions::new().with_lease(lease.id));
                TxnOp::put(self.key(key), value.clone(), options)
            }
            Write::Delete(key) => TxnOp::delete(self.key(key), None),
        };
        let txn = &Txn::new()
            .when(conditions.iter().map(compare).collect::<Vec<_>>())
            .and_then(writes.iter().map(operation).collect::<Vec<_>>());
        let reply =
            self.call(REQUEST_TIMEOUT, |mut client| async move { client.txn(txn.clone()).await }).await?;
        Ok(reply.header().filter(|_| reply.succeeded()).map(|header| header.revision()))
    }

    async fn watch(&self, after: Revision) -> Result<Box<dyn Watch>, StoreError> {
        let open = |client: Client| async move {
            let options = WatchOptions::new().with_prefix().with_start_revision(after + 1);
            let mut client = client.watch_client().max_decoding_message_size(MAX_REPLY_BYTES);
            client.watch(&*self.prefix, Some(options)).await
        };
        let stream = self.call(REQUEST_TIMEOUT, open).await?;
        Ok(Box::new(EtcdWatch { stream, prefix: self.prefix.clone() }))
    }

    async fn grant(&self, ttl: Duration) -> Result<Lease, StoreError> {
        let secs = ttl.as_secs_f64().ceil() as i64;
        let grant = |mut client: Client| async move { client.lease_grant(secs, None).await };
        let reply = self.call(REQUEST_TIMEOUT, grant).await?;
        Ok(Lease { id: reply.id(), ttl: Duration::from_secs(reply.ttl().unsigned_abs()) })
    }

    async fn renew(&self, lease: Lease) -> Result<bool, StoreError> {
        // Opening the stream renews once and reads the reply, so there is no stream to keep alive or reopen.
        let renew = |mut client: Client| async move {
            match client.lease_keep_alive(lease.id).await {
                Err(Error::LeaseKeepAliveError(cause)) if cause.contains("not found") => Ok(false),
                other => other.map(|_| true),
            }
        };
        self.call(RENEW_TIMEOUT, renew).await
    }

    async fn revoke(&self, lease: Lease) -> Result<(), StoreError> {
        let revoke = |mut client: Client| async move {
            match client.lease_revoke(lease.id).await {
                Err(Error::GRpcStatus(status)) if status.code() == Code::NotFound => Ok(()),
                other => other.map(drop),
            }
        };
        self.call(RENEW_TIMEOUT, revoke).await
    }

    async fn caveat(&self) -> Option<String> {
        let status =
            self.call(REQUEST_TIMEOUT, |mut client| async move { client.status().await }).await.ok()?;
        let version = status.version();
        has_known_faults(version).then(|| {
            format!("etcd {version} can lose watch events, which delays Gale; prefer 3.4.36, 3.5.18 or later")
        })
    }
}

struct EtcdWatch {
    stream: WatchStream,
    prefix: String,
}

#[async_trait]
impl Watch for EtcdWatch {
    async fn next(&mut self) -> Result<Vec<Change>, StoreError> {
        let ended = |reason: &str| StoreError::Unavailable(format!("the watch on etcd ended: {reason}"));
        loop {
            let reply = self.stream.message().await.map_err(|error| ended(&classify(error).to_string()))?;
            let reply = reply.ok_or_else(|| ended("the stream was closed"))?;
            if reply.compact_revision() > 0 {
                return Err(StoreError::Compacted);
            }
            if reply.canceled() {
                return Err(ended(reply.cancel_reason()));
            }
            let changes = reply.events().iter().filter_map(|event| {
                let pair = event.kv()?;
                let value = (event.event_type() == EventType::Put).then(|| pair.value().to_vec());
                Some(Change { key: relative_key(pair, &self.prefix), value, revision: pair.mod_revision() })
            });
            let changes: Vec<_> = changes.collect();
            if !changes.is_empty() {
                return Ok(changes);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_releases_are_recognised() {
        assert!(["3.3.27", "3.4.23", "3.5.17"].into_iter().all(has_known_faults));
        assert!(!["3.4.36", "3.5.18", "3.6.0", "4.0.0", "?"].into_iter().any(has_known_faults));
    }

    #[test]
    fn errors_are_told_apart_by_code_and_message() {
        let of = |code, message| classify(Error::GRpcStatus(tonic::Status::new(code, message)));
        assert_eq!(of(Code::OutOfRange, "mvcc: required revision has been compacted"), StoreError::Compacted);
        assert!(matches!(of(Code::OutOfRange, "message length too large"), StoreError::Unavailable(_)));
        assert!(of(Code::ResourceExhausted, "mvcc: database space exceeded").to_string().contains("defrag"));
    }
}
