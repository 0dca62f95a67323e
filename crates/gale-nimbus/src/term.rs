//! One spell as the leader, and the only way in which nimbus writes to the store.

use std::sync::Arc;
use std::time::Instant;

use gale_cluster::mirror::Mirror;
use gale_cluster::records::{CLUSTER_KEY, COUNTER_KEY, ClusterState, DRAINED_KEY, LEADER_KEY, topology_key};
use gale_cluster::store::{Condition, Revision, Store, StoreError, Write};
use gale_model::format::Versioned;
use tokio::sync::{Mutex, watch};
use tonic::Status;

use crate::decide::Edit;

/// The right to write, for as long as the leader key keeps the revision at which this nimbus wrote it.
pub struct Term {
    store: Arc<dyn Store>,
    mirror: Mirror,
    fence: Revision,
    pub started: Instant,
    /// Each decision sees the writes of all earlier ones, so two never give away the same slot or name.
    writing: Mutex<()>,
    ended: watch::Sender<bool>,
}

impl Term {
    pub fn new(store: Arc<dyn Store>, mirror: Mirror, fence: Revision) -> Self {
        Self {
            store,
            mirror,
            fence,
            started: Instant::now(),
            writing: Mutex::new(()),
            ended: watch::Sender::new(false),
        }
    }

    pub fn end(&self) {
        self.ended.send_replace(true);
    }

    /// Waits for the term's end, and returns what to tell the streams that it cuts short.
    pub async fn ended(&self) -> Status {
        let _ = self.ended.subscribe().wait_for(|&ended| ended).await;
        deposed()
    }

    /// Commits what `decide` makes of the latest state, asking again if that state proves stale. Returns a
    /// state that holds the result.
    pub async fn edit(
        &self,
        mut decide: impl FnMut(&ClusterState) -> Result<Option<Edit>, Status>,
    ) -> Result<Arc<ClusterState>, Status> {
        let _writing = self.writing.lock().await;
        let mut state = self.mirror.state();
        loop {
            let Some(edit) = decide(&state)? else { return Ok(state) };
            let (conditions, writes) = self.transaction(&state, &edit);
            if let Some(revision) = self.store.commit(&conditions, &writes).await.map_err(failed)? {
                return self.mirror.catch_up(revision).await.map_err(failed);
            }
            state = self.mirror.refresh().await.map_err(failed)?;
            // An earlier attempt, whose answer was lost, may be what broke the conditions.
            if edit.is_done_in(&state) {
                return Ok(state);
            }
            if state.revision_of(LEADER_KEY) != self.fence {
                return Err(deposed());
            }
        }
    }

    fn transaction(&self, state: &ClusterState, edit: &Edit) -> (Vec<Condition>, Vec<Write>) {
        let put = |key: &str, value| Write::Put { key: key.to_owned(), value, lease: None };
        let mut writes = match edit {
            Edit::Submit(record, counter) => {
                vec![put(&topology_key(record.name()), record.encode()), put(COUNTER_KEY, counter.encode())]
            }
            Edit::Update(record) => vec![put(&topology_key(record.name()), record.encode())],
            Edit::Drain(hosts) => vec![put(DRAINED_KEY, hosts.encode())],
            Edit::Remove(name) => vec![Write::Delete(topology_key(name))],
        };
        writes.extend(edit.cluster_record(state).map(|cluster| put(CLUSTER_KEY, cluster.encode())));
        let mut conditions = vec![Condition { key: LEADER_KEY.to_owned(), revision: self.fence }];
        conditions
            .extend(writes.iter().map(|(Write::Put { key, .. } | Write::Delete(key))| state.unchanged(key)));
        (conditions, writes)
    }
}

fn deposed() -> Status {
    Status::unavailable("this nimbus no longer leads; try again")
}

fn failed(error: StoreError) -> Status {
    match error {
        StoreError::Refused(cause) => Status::failed_precondition(cause),
        _ => Status::unknown(format!("{error}; once it is back, `gale list` shows whether this took effect")),
    }
}

#[cfg(test)]
mod tests {
    use gale_cluster::store::EmbeddedStore;

    use super::*;
    use crate::decide::samples::topology;

    #[tokio::test]
    async fn a_deposed_leader_cannot_write() {
        let store = Arc::new(EmbeddedStore::default());
        let (mirror, follower) = Mirror::new(store.clone());
        tokio::spawn(follower);
        let claim = [Write::Put { key: LEADER_KEY.into(), value: vec![], lease: None }];
        let term = Term::new(store.clone(), mirror, store.commit(&[], &claim).await.unwrap().unwrap());
        let state = term.edit(|_| Ok(Some(Edit::Update(topology("kept", &[1], 1))))).await.unwrap();
        assert!(state.topologies.contains_key("kept"));

        store.commit(&[], &claim).await.unwrap();
        let refusal = term.edit(|_| Ok(Some(Edit::Remove("kept".into())))).await.unwrap_err();
        assert!(refusal.message().contains("no longer leads"));
        assert!(store.snapshot().await.unwrap().entries.contains_key(&topology_key("kept")));
    }
}
