//! What the store holds. Nimbus writes all of it but the daemons' own records.

mod state;
mod topology;

use std::collections::BTreeSet;

use gale_model::format::Versioned;
use serde::{Deserialize, Serialize};
pub use state::ClusterState;
pub use topology::{FIRST, Purpose, Release, Slot, TopologyRecord, TopologyState, Transition};

use crate::resources::Resources;
use crate::server::host_and_port;

/// The key of the leader's [`NimbusRecord`].
pub const LEADER_KEY: &str = "leader";
/// The key of the [`SubmitCounter`].
pub const COUNTER_KEY: &str = "submissions";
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
    /// What its workers may ask for together.
    pub capacity: Resources,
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
