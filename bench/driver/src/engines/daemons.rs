//! What a Gale cluster and a Storm cluster have in common.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::process::Process;

pub struct Ports {
    /// Of etcd or ZooKeeper.
    pub store: u16,
    nimbus: u16,
    supervisor: u16,
    slots: [u16; 2],
}

impl From<[u16; 5]> for Ports {
    fn from([store, nimbus, supervisor, slots @ ..]: [u16; 5]) -> Self {
        Self { store, nimbus, supervisor, slots }
    }
}

impl Ports {
    /// The lines of `storm.yaml` that both engines read alike.
    pub fn settings(&self) -> String {
        format!(
            "nimbus.thrift.port: {}\nsupervisor.thrift.port: {}\nsupervisor.slots.ports: {:?}\n",
            self.nimbus, self.supervisor, self.slots
        )
    }
}

/// In the order in which they are stopped.
pub struct Daemons {
    supervisor: Process,
    nimbus: Process,
    _store: Process,
}

impl Daemons {
    pub fn start(
        home: &Path,
        ports: &Ports,
        store: Command,
        nimbus: Command,
        supervisor: Command,
    ) -> Result<Self> {
        let start = |name: &str, mut command: Command, port| -> Result<Process> {
            let mut daemon = Process::spawn(&mut command, &home.join(format!("{name}.log")))?;
            daemon.wait_for_port(port)?;
            Ok(daemon)
        };
        Ok(Self {
            _store: start("store", store, ports.store)?,
            nimbus: start("nimbus", nimbus, ports.nimbus)?,
            supervisor: start("supervisor", supervisor, ports.supervisor)?,
        })
    }

    /// Of nimbus and the supervisor. The store is another project's, and often shared.
    pub fn resident_bytes(&self) -> Result<u64> {
        Ok(self.nimbus.resident_bytes()? + self.supervisor.resident_bytes()?)
    }
}
