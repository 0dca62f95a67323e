//! Every decision that nimbus makes, as functions of the records, what it has heard, and the time.

pub mod admission;
pub mod changes;
pub mod commands;
pub mod directive;
pub mod health;
pub mod inspection;
pub mod metrics;
pub mod observed;
pub mod plan;
#[cfg(test)]
pub mod samples;
pub mod scheduler;
pub mod summary;
pub mod supervisors;
pub mod timeline;

use std::time::{Duration, Instant};

use gale_cluster::records::{
    ClusterRecord, ClusterState, DrainedHosts, SubmitCounter, TopologyRecord, topology_key,
};
use gale_cluster::store::ABSENT;

/// One moment on both clocks. Stored deadlines use the wall clock, since another nimbus may inherit them.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub instant: Instant,
    pub unix_ms: u64,
}

impl Now {
    pub fn read() -> Self {
        Self { instant: Instant::now(), unix_ms: gale_cluster::unix_ms() }
    }

    /// The time left until a stored deadline.
    pub fn until(self, deadline_unix_ms: u64) -> Duration {
        Duration::from_millis(deadline_unix_ms.saturating_sub(self.unix_ms))
    }
}

/// A change to the records.
#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    Submit(TopologyRecord, SubmitCounter),
    Update(TopologyRecord),
    Remove(String),
    Drain(DrainedHosts),
}

impl Edit {
    /// The cluster's own record, if this edit changes it.
    pub fn cluster_record(&self, state: &ClusterState) -> Option<ClusterRecord> {
        let mut cluster = state.cluster.clone();
        match self {
            Self::Submit(record, _) if state.submissions.0 == 0 => {
                cluster.id = Some(format!("{}-{}", record.submitted_unix_ms, record.release.package));
            }
            Self::Update(record) if !record.known_keys().is_empty() => {
                cluster.used_stores.extend(record.release.state_directory());
            }
            _ => {}
        }
        (cluster != state.cluster).then_some(cluster)
    }

    pub fn is_done_in(&self, state: &ClusterState) -> bool {
        match self {
            Self::Submit(record, _) | Self::Update(record) => {
                state.topologies.get(record.name()).is_some_and(|stored| **stored == *record)
            }
            Self::Remove(name) => state.revision_of(&topology_key(name)) == ABSENT,
            Self::Drain(hosts) => state.drained == *hosts,
        }
    }
}
