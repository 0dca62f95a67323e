//! All of the store's records together, decoded.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use gale_model::format::{FormatError, Versioned};

use super::*;
use crate::package::Digest;
use crate::store::{ABSENT, Change, Condition, Revision, Snapshot, Stored, UNSIGNED};

const NOT_SIGNED: &str = "it is not signed with the key in gale.etcd.key.file; if it is yours, as from an old backup, \
    start nimbus once with -c gale.etcd.adopt=true";

/// The store's records at one revision, decoded.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClusterState {
    /// The revision; [`ABSENT`] until the store has been read.
    pub revision: Revision,
    /// The leading nimbus.
    pub leader: Option<NimbusRecord>,
    /// Live nimbuses, the leader among them, by id.
    pub nimbuses: BTreeMap<String, Arc<NimbusRecord>>,
    /// The hosts that are to have no workers.
    pub drained: DrainedHosts,
    /// What outlasts every topology.
    pub cluster: ClusterRecord,
    /// The submit counter.
    pub submissions: SubmitCounter,
    /// Live supervisors, by id.
    pub supervisors: BTreeMap<String, Arc<SupervisorRecord>>,
    /// Topologies, by name.
    pub topologies: BTreeMap<String, Arc<TopologyRecord>>,
    /// Keys whose value is damaged, unsigned or from a later release, with the cause.
    pub unreadable: BTreeMap<String, String>,
    revisions: BTreeMap<String, Revision>,
}

impl ClusterState {
    /// Decodes a snapshot.
    pub fn from_snapshot(snapshot: Snapshot) -> Self {
        let mut state = Self::default();
        for (key, Stored { value, revision }) in snapshot.entries {
            state.apply(Change { key, value: Some(value), revision });
        }
        Self { revision: snapshot.revision, ..state }
    }

    /// Takes in one change. Keys that this release does not know are left to the one that does.
    pub fn apply(&mut self, Change { key, value, revision }: Change) {
        self.revision = revision;
        self.unreadable.remove(&key);
        match value {
            Some(_) => self.revisions.insert(key.clone(), revision),
            None => self.revisions.remove(&key),
        };
        if let Err(error) = self.decode(&key, value.as_deref()) {
            let is_unsigned = value.is_some_and(|value| value.starts_with(UNSIGNED));
            self.unreadable.insert(key, if is_unsigned { NOT_SIGNED.to_owned() } else { error.to_string() });
        }
    }

    fn decode(&mut self, key: &str, value: Option<&[u8]>) -> Result<(), FormatError> {
        if key == CLUSTER_KEY {
            self.cluster = value.map(ClusterRecord::decode).transpose()?.unwrap_or_default();
        } else if key == LEADER_KEY {
            self.leader = None;
            self.leader = value.map(NimbusRecord::decode).transpose()?;
        } else if key == COUNTER_KEY {
            self.submissions = value.map(SubmitCounter::decode).transpose()?.unwrap_or_default();
        } else if key == DRAINED_KEY {
            self.drained = value.map(DrainedHosts::decode).transpose()?.unwrap_or_default();
        } else if let Some(id) = key.strip_prefix(NIMBUSES) {
            replace(&mut self.nimbuses, id, value)?;
        } else if let Some(id) = key.strip_prefix(SUPERVISORS) {
            replace(&mut self.supervisors, id, value)?;
        } else if let Some(name) = key.strip_prefix(TOPOLOGIES) {
            replace(&mut self.topologies, name, value)?;
        }
        Ok(())
    }

    /// The revision that last wrote a key, or [`ABSENT`].
    pub fn revision_of(&self, key: &str) -> Revision {
        self.revisions.get(key).copied().unwrap_or(ABSENT)
    }

    /// The condition that a key is still as it is here.
    pub fn unchanged(&self, key: &str) -> Condition {
        Condition { key: key.to_owned(), revision: self.revision_of(key) }
    }

    /// Whether a package that no record names is spent. A record that cannot be read may name any, and a store that
    /// has seen no submit may stand in for one that is yet to be restored.
    pub fn names_every_package(&self) -> bool {
        self.unreadable.is_empty() && self.submissions.0 > 0
    }

    /// Where a daemon other than the one with this id may have a copy of a package, best first.
    pub fn package_sources(&self, package: &Digest, asking: &str) -> Vec<String> {
        let users = self.topologies.values().filter(|record| record.packages().any(|used| used == package));
        let hosts = users.flat_map(|record| record.workers()).map(|worker| &worker.supervisor);
        let supervisors = BTreeSet::from_iter(hosts).into_iter().filter_map(|id| self.supervisors.get(id));
        let standbys =
            self.nimbuses.values().map(Arc::as_ref).filter(|&nimbus| Some(nimbus) != self.leader.as_ref());
        let nimbuses = self.leader.iter().chain(standbys).map(|nimbus| (&nimbus.id, nimbus.address.clone()));
        let sources = nimbuses.chain(supervisors.map(|supervisor| (&supervisor.id, supervisor.address())));
        sources.filter(|(id, _)| *id != asking).map(|(_, address)| address).collect()
    }

    /// The topology with this id.
    pub fn topology_by_id(&self, id: &str) -> Option<&Arc<TopologyRecord>> {
        self.topologies.get(topology_name(id)?).filter(|record| record.id == id)
    }

    /// Whether the topology with this id may be behind a record that cannot be read. Its workers are then
    /// left alone.
    pub fn is_unreadable(&self, id: &str) -> bool {
        topology_name(id).is_some_and(|name| self.unreadable.contains_key(&topology_key(name)))
    }
}

fn replace<T: Versioned>(
    records: &mut BTreeMap<String, Arc<T>>,
    name: &str,
    value: Option<&[u8]>,
) -> Result<(), FormatError> {
    records.remove(name);
    records.extend(value.map(T::decode).transpose()?.map(|record| (name.to_owned(), Arc::new(record))));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_from_a_later_release_is_set_aside_until_it_is_deleted() {
        let key = topology_key("word-count");
        let mut state = ClusterState::default();
        state.apply(Change { key: key.clone(), value: Some(b"gale-topology 9\n{}".to_vec()), revision: 4 });
        assert!(state.unreadable[&key].contains("upgrade Gale"));
        assert!(state.is_unreadable("word-count-1-1798848000"));
        assert_eq!(state.revision_of(&key), 4);

        state.apply(Change { key, value: None, revision: 5 });
        assert_eq!(state, ClusterState { revision: 5, ..ClusterState::default() });
    }
}
