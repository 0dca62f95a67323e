//! What the records ask of one slot.

use std::sync::Arc;

use gale_cluster::records::{ClusterState, TopologyRecord};
use gale_cluster::store::ABSENT;

use serde::{Deserialize, Serialize};

/// One worker of one topology.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub record: Arc<TopologyRecord>,
    /// The worker's index in the record's assignment.
    pub worker: usize,
}

/// What a slot should hold.
#[derive(Debug)]
pub enum Wanted {
    Run(Job),
    Nothing,
    /// The records have not been read, or cannot be; whatever runs is kept running.
    Unknown,
}

impl Wanted {
    /// What the records ask of a supervisor's slot, which holds `current` now.
    pub fn of(state: &ClusterState, supervisor: &str, port: u16, current: Option<&Job>) -> Self {
        let job = state.topologies.values().find_map(|record| {
            let worker =
                record.workers().iter().position(|w| w.port == port && w.supervisor == supervisor)?;
            Some(Job { record: record.clone(), worker })
        });
        match job {
            Some(job) => Self::Run(job),
            None if state.revision == ABSENT => Self::Unknown,
            None if current.is_some_and(|job| state.is_unreadable(&job.record.id)) => Self::Unknown,
            None => Self::Nothing,
        }
    }

    /// Whether a process that was started for `job` may stay.
    pub fn allows(&self, job: &Job) -> bool {
        match self {
            Self::Run(wanted) => wanted.identity() == job.identity(),
            Self::Nothing => false,
            Self::Unknown => true,
        }
    }
}

impl Job {
    pub fn epoch(&self) -> u64 {
        self.record.workers().get(self.worker).map_or(0, |worker| worker.epoch)
    }

    /// What needs a new process when it changes. A worker hears of every other change from nimbus.
    fn identity(&self) -> (&str, u64, usize, u64) {
        (&self.record.id, self.record.generation(), self.worker, self.epoch())
    }
}
