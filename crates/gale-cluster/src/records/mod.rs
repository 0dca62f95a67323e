//! What the store holds. Nimbus writes all of it but the daemons' own records.

mod state;
mod topology;

use std::collections::BTreeSet;

use gale_model::format::Versioned;
use serde::{Deserialize, Serialize};
pub use state::ClusterState;
pub use topology::{FIRST, LoggerLevel, Purpose, Release, Slot, TopologyRecord, TopologyState, Transition};

use crate::resources::Resources;
use crate::server::host_and_port;

/// The key of the leader's [`NimbusRecord`].
pub const LEADER_KEY: &str = "leader";
/// The key of the [`SubmitCounter`].
pub const COUNTER_KEY: &str = "submissions";
/// The key of the [`ClusterRecord`].
pub const CLUSTER_KEY: &str = "cluster";
/// The key of the [`DrainedHosts`].
pub const DRAINED_KEY: &str = "drained";
const NIMBUSES: &str = "nimbuses/";
const SUPERVISORS: &str = "supervisors/";
const TOPOLOGIES: &str = "topologies/";

/// The key of the [`NimbusRecord`] that each nimbus has, whether or not it leads.
pub fn nimbus_key(id: &str) -> String {
    format!("{NIMBUSES}{id}")
}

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
    /// Its version and age.
    pub about: About,
}

/// The name within an id, which is `<name>-<submit counter>-<unix seconds>`.
pub fn topology_name(id: &str) -> Option<&str> {
    id.rsplitn(3, '-').nth(2)
}

/// What a daemon says of its own process. It is empty in a record from a release that did not say.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct About {
    /// Its version of Gale.
    pub version: String,
    /// When it started.
    pub started_unix_ms: Option<u64>,
}

impl About {
    /// This process, which is just starting.
    pub fn this_process() -> Self {
        Self { version: env!("CARGO_PKG_VERSION").to_owned(), started_unix_ms: Some(crate::unix_ms()) }
    }

    /// Its age at this time.
    pub fn uptime_secs(&self, unix_ms: u64) -> u64 {
        self.started_unix_ms.map_or(0, |started| unix_ms.saturating_sub(started) / 1000)
    }
}

/// How many topologies have been submitted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SubmitCounter(pub u64);

/// What outlasts every topology.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClusterRecord {
    /// Made at the first submit, to tell this etcd from one that replaces it. Version 0.1.0 made none.
    pub id: Option<String>,
    /// The directories in which topologies have stored state.
    pub used_stores: BTreeSet<String>,
}

impl Versioned for ClusterRecord {
    const KIND: &'static str = "gale-cluster";
    const VERSION: u32 = 1;
}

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
    /// What its workers may ask for together.
    pub capacity: Resources,
    /// Its version and age.
    pub about: About,
}

impl SupervisorRecord {
    /// Where it serves, as `host:port`.
    pub fn address(&self) -> String {
        host_and_port(&self.host, self.port)
    }

    /// Whether an operator who names this `host` or `host:port` means this supervisor.
    pub fn goes_by(&self, name: &str) -> bool {
        name == self.host || name == self.address()
    }
}

/// What `gale drain` has emptied, each as `host` or a supervisor's `host:port`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DrainedHosts(pub BTreeSet<String>);

impl DrainedHosts {
    /// Whether this supervisor is to have no workers.
    pub fn covers(&self, supervisor: &SupervisorRecord) -> bool {
        self.0.iter().any(|name| supervisor.goes_by(name))
    }
}

impl Versioned for DrainedHosts {
    const KIND: &'static str = "gale-drained";
    const VERSION: u32 = 1;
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
