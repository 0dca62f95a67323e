//! A topology's record.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use gale_model::assignment::{Assignment, WorkerSpec};
use gale_model::format::Versioned;
use gale_model::launch::Status;
use gale_model::manifest::{Description, Program};
use gale_model::settings::STATE_STORE;
use serde::{Deserialize, Serialize};

use crate::package::Digest;

/// The generation of a topology's first assignment, and the epoch of a worker that has never moved.
pub const FIRST: u64 = 1;

/// A supervisor's id and one of its ports.
pub type Slot = (String, u16);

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
    /// Where it runs. It has no workers while it waits for slots.
    pub assignment: Assignment,
    /// The workers, by index, whose tasks an earlier assignment gave to a process that may have run.
    pub successors: BTreeSet<usize>,
    /// Whether the workers of the generation before this one all drained and ended their tasks.
    #[serde(default)]
    pub follows_drain: bool,
    /// The slots in which its workers could not start, which it gets no more until an operator changes it.
    pub shunned: BTreeSet<Slot>,
    /// When each worker of this generation, by index, was last moved because its peers could not reach it.
    pub cut_off_unix_ms: BTreeMap<usize, u64>,
    /// The change that is under way.
    pub transition: Option<Transition>,
    /// Why the operator's last change was undone.
    pub undone: Option<String>,
    /// What it ran before its code was last replaced.
    pub previous: Option<Release>,
    /// What `gale set_log_level` has set, by logger.
    pub log_levels: BTreeMap<String, LoggerLevel>,
    /// What its workers are known to have in each state store that it has named, by that setting.
    pub stored_keys: BTreeMap<String, BTreeSet<String>>,
}

/// One logger's level in a topology's workers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoggerLevel {
    /// One of Storm's names, in upper case.
    pub level: String,
    /// When it runs out, if ever.
    pub until_unix_ms: Option<u64>,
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

impl Release {
    /// Its state store, if that is a directory which nimbus can name.
    pub fn state_directory(&self) -> Option<String> {
        let place = self.topology.config.raw(STATE_STORE)?.as_str()?;
        let path = place.strip_prefix("file://").unwrap_or(place);
        path.starts_with('/').then(|| path.trim_end_matches('/').to_owned())
    }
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

/// A step on the way to a new generation of workers. Any leader can carry on from either.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Transition {
    /// The old workers drain.
    Draining {
        /// When draining is given up.
        deadline_unix_ms: u64,
        /// What an operator wants the new workers to run, and why. `None` if nimbus only wants other slots.
        next: Option<(Release, Purpose)>,
    },
    /// The new workers have yet to open every task.
    Proving {
        /// When they are given up.
        deadline_unix_ms: u64,
        /// What is put back if they fail, and why it was changed. `None` for a new topology, which is removed.
        fallback: Option<(Release, Purpose)>,
    },
}

/// Why an operator changes a release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// For other parallelism or settings.
    Rebalance,
    /// For other code, so that the old release is kept for a rollback.
    Replace,
}

impl TopologyRecord {
    /// An active topology that waits for its first assignment.
    pub fn new(id: String, release: Release, owner: String, submitted_unix_ms: u64) -> Self {
        Self {
            id,
            release,
            owner,
            submitted_unix_ms,
            state: TopologyState::Active,
            assignment: Assignment { generation: FIRST - 1, workers: Vec::new() },
            successors: BTreeSet::new(),
            follows_drain: false,
            shunned: BTreeSet::new(),
            cut_off_unix_ms: BTreeMap::new(),
            transition: None,
            undone: None,
            previous: None,
            log_levels: BTreeMap::new(),
            stored_keys: BTreeMap::new(),
        }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.release.topology.name
    }

    /// Its present setting of the state store.
    pub fn state_store(&self) -> String {
        self.release.topology.config.raw(STATE_STORE).map(ToString::to_string).unwrap_or_default()
    }

    /// What its workers must find in the state store that it names now.
    pub fn known_keys(&self) -> BTreeSet<String> {
        self.stored_keys.get(&self.state_store()).cloned().unwrap_or_default()
    }

    /// What its workers are to do.
    pub fn status(&self) -> Status {
        match self.state {
            _ if self.drain_deadline().is_some() => Status::Draining,
            TopologyState::Active => Status::Active,
            _ => Status::Inactive,
        }
    }

    /// When its workers must give up draining, if they are to drain.
    pub fn drain_deadline(&self) -> Option<u64> {
        match (self.state, &self.transition) {
            (TopologyState::Killed { deadline_unix_ms }, _)
            | (_, &Some(Transition::Draining { deadline_unix_ms, .. })) => Some(deadline_unix_ms),
            _ => None,
        }
    }

    /// The packages that it needs, or may need again.
    pub fn packages(&self) -> impl Iterator<Item = &Digest> {
        let other = self.transition.as_ref().and_then(|transition| match transition {
            Transition::Draining { next: other, .. } | Transition::Proving { fallback: other, .. } => {
                other.as_ref()
            }
        });
        let releases = [Some(&self.release), other.map(|(release, _)| release), self.previous.as_ref()];
        releases.into_iter().flatten().map(|release| &release.package)
    }

    /// The generation of its assignment.
    pub fn generation(&self) -> u64 {
        self.assignment.generation
    }

    /// Its workers, by index.
    pub fn workers(&self) -> &[WorkerSpec] {
        &self.assignment.workers
    }
}

impl Versioned for TopologyRecord {
    const KIND: &'static str = "gale-topology";
    const VERSION: u32 = 1;
}
