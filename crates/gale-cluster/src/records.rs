//! What the store holds. Nimbus writes all of it but the supervisors' own records.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use gale_model::assignment::{Assignment, WorkerSpec};
use gale_model::config::{Config, ConfigError};
use gale_model::format::{FormatError, Versioned};
use gale_model::launch::Status;
use gale_model::manifest::{Description, Program};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::package::Digest;
use crate::server::host_and_port;
use crate::store::{ABSENT, Change, Condition, Revision, Snapshot, Stored};

/// The key of the leader's [`NimbusRecord`].
pub const LEADER_KEY: &str = "leader";
/// The key of the [`SubmitCounter`].
pub const COUNTER_KEY: &str = "submissions";
const SUPERVISORS: &str = "supervisors/";
const TOPOLOGIES: &str = "topologies/";

/// The generation of a topology's first assignment, and the epoch of a worker that has never moved.
pub const FIRST: u64 = 1;

/// The key of a [`SupervisorRecord`].
pub fn supervisor_key(id: &str) -> String {
    format!("{SUPERVISORS}{id}")
}

/// The key of a [`TopologyRecord`]. Filing by name is what keeps names unique.
pub fn topology_key(name: &str) -> String {
    format!("{TOPOLOGIES}{name}")
}

/// A nimbus, under its lease. The leader's is written once a term, so its revision fences that term.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NimbusRecord {
    /// The nimbus's id, which it keeps across restarts.
    pub id: String,
    /// Where it serves, as `host:port`.
    pub address: String,
}

/// How many topologies have been submitted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SubmitCounter(pub u64);

/// A live supervisor, under its lease.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SupervisorRecord {
    /// Its id, which it keeps across restarts.
    pub id: String,
    /// The name by which it and its workers are reached.
    pub host: String,
    /// Its gRPC port.
    pub port: u16,
    /// The programs that it can run, such as `x86_64-linux`.
    pub platform: String,
    /// The ports of its slots.
    pub slots: Vec<u16>,
}

impl SupervisorRecord {
    /// Where it serves, as `host:port`.
    pub fn address(&self) -> String {
        host_and_port(&self.host, self.port)
    }
}

/// All that is known of a topology. It is one key, so no crash can leave it half written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TopologyRecord {
    /// `<name>-<submit counter>-<unix seconds>`.
    pub id: String,
    /// What it runs.
    pub release: Release,
    /// Who submitted it, by their own account.
    pub owner: String,
    /// When it was submitted.
    pub submitted_unix_ms: u64,
    /// What the operator wants of it.
    pub state: TopologyState,
    /// Where it runs; `None` while it waits for slots.
    pub assignment: Option<Assignment>,
    /// The workers, by index, whose tasks an earlier assignment gave to a process that may have run.
    pub successors: BTreeSet<usize>,
}

/// A topology's code and settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Release {
    /// Its name, its graph, and every layer of its configuration merged.
    pub topology: Description,
    /// Its code.
    pub package: Digest,
    /// The program in that package, if there is one.
    pub program: Option<Program>,
    /// The directory in which it was submitted.
    pub submit_dir: PathBuf,
}

/// What the operator wants of a topology.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TopologyState {
    /// Spouts run.
    Active,
    /// Spouts are paused.
    Inactive,
    /// It drains, and is then removed.
    Killed {
        /// When draining is given up.
        deadline_unix_ms: u64,
    },
}

impl TopologyRecord {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.release.topology.name
    }

    /// What its workers are to do.
    pub fn status(&self) -> Status {
        match self.state {
            TopologyState::Active => Status::Active,
            TopologyState::Inactive => Status::Inactive,
            TopologyState::Killed { .. } => Status::Draining,
        }
    }

    /// When its workers must give up draining, if they are to drain.
    pub fn drain_deadline(&self) -> Option<u64> {
        match self.state {
            TopologyState::Killed { deadline_unix_ms } => Some(deadline_unix_ms),
            _ => None,
        }
    }

    /// The packages that it needs, or may need again.
    pub fn packages(&self) -> impl Iterator<Item = &Digest> {
        std::iter::once(&self.release.package)
    }

    /// The generation of its assignment, or 0 while it has none.
    pub fn generation(&self) -> u64 {
        self.assignment.as_ref().map_or(0, |assignment| assignment.generation)
    }

    /// Its workers, by index.
    pub fn workers(&self) -> &[WorkerSpec] {
        self.assignment.as_ref().map_or(&[], |assignment| &assignment.workers)
    }
}

/// `topology.environment`: the variables that a topology's workers get beside the supervisor's.
pub fn worker_environment(config: &Config) -> Result<BTreeMap<String, String>, ConfigError> {
    let variable = |(name, value): (&String, &Value)| {
        let text = match value {
            Value::String(text) => text.clone(),
            Value::Number(_) | Value::Bool(_) => value.to_string(),
            _ => return None,
        };
        (!name.is_empty() && !name.contains(['=', '\0']) && !text.contains('\0'))
            .then(|| (name.clone(), text))
    };
    let expected = || "a map of variable names to text".to_owned();
    let read =
        config.read("topology.environment", expected, |map| map.as_object()?.iter().map(variable).collect());
    Ok(read?.unwrap_or_default())
}

impl Versioned for NimbusRecord {
    const KIND: &'static str = "gale-nimbus";
    const VERSION: u32 = 1;
}

impl Versioned for SubmitCounter {
    const KIND: &'static str = "gale-submissions";
    const VERSION: u32 = 1;
}

impl Versioned for SupervisorRecord {
    const KIND: &'static str = "gale-supervisor";
    const VERSION: u32 = 1;
}

impl Versioned for TopologyRecord {
    const KIND: &'static str = "gale-topology";
    const VERSION: u32 = 1;
}

/// The store's records at one revision, decoded.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClusterState {
    /// The revision; [`ABSENT`] until the store has been read.
    pub revision: Revision,
    /// The leading nimbus.
    pub leader: Option<NimbusRecord>,
    /// The submit counter.
    pub submissions: SubmitCounter,
    /// Live supervisors, by id.
    pub supervisors: BTreeMap<String, Arc<SupervisorRecord>>,
    /// Topologies, by name.
    pub topologies: BTreeMap<String, Arc<TopologyRecord>>,
    /// Keys whose value is damaged or from a later release, with the cause.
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
            self.unreadable.insert(key, error.to_string());
        }
    }

    fn decode(&mut self, key: &str, value: Option<&[u8]>) -> Result<(), FormatError> {
        if key == LEADER_KEY {
            self.leader = None;
            self.leader = value.map(NimbusRecord::decode).transpose()?;
        } else if key == COUNTER_KEY {
            self.submissions = value.map(SubmitCounter::decode).transpose()?.unwrap_or_default();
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

    /// Where a daemon other than the one with this id may have a copy of a package, best first.
    pub fn package_sources(&self, package: &Digest, asking: &str) -> Vec<String> {
        let users = self.topologies.values().filter(|record| record.packages().any(|used| used == package));
        let hosts = users.flat_map(|record| record.workers()).map(|worker| &worker.supervisor);
        let supervisors = BTreeSet::from_iter(hosts).into_iter().filter_map(|id| self.supervisors.get(id));
        let nimbuses = self.leader.iter().map(|nimbus| (&nimbus.id, nimbus.address.clone()));
        let sources = nimbuses.chain(supervisors.map(|supervisor| (&supervisor.id, supervisor.address())));
        sources.filter(|(id, _)| *id != asking).map(|(_, address)| address).collect()
    }

    /// The topology with this id.
    pub fn topology_by_id(&self, id: &str) -> Option<&Arc<TopologyRecord>> {
        self.topologies.get(name_in(id)?).filter(|record| record.id == id)
    }

    /// Whether the topology with this id may be behind a record that cannot be read. Its workers are then
    /// left alone.
    pub fn is_unreadable(&self, id: &str) -> bool {
        name_in(id).is_some_and(|name| self.unreadable.contains_key(&topology_key(name)))
    }
}

fn name_in(topology_id: &str) -> Option<&str> {
    topology_id.rsplitn(3, '-').nth(2)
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
    use serde_json::json;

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

    #[test]
    fn the_environment_takes_scalars_only() {
        let read = |value| worker_environment(&Config::from_iter([("topology.environment", value)]));
        assert_eq!(read(json!({"THREADS": 2})).unwrap()["THREADS"], "2");
        for wrong in [json!("A=1"), json!({"A": []}), json!({"A=B": "1"})] {
            assert!(read(wrong).is_err());
        }
    }
}
