//! The keys that daemons and commands act on, typed, with their defaults stated once.

mod network;
pub mod review;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use gale_model::config::{Config, ConfigError, items, unquoted};
use gale_model::keys::{self, Meaning};
use gale_model::validate::listed;
pub use network::{
    CREDENTIALS_FILE, EtcdSettings, credentials_file, etcd_endpoints, etcd_key, host_of, nimbus_seeds,
};

use crate::logs::LogFolder;
use crate::resources::{Resources, amount};

/// The key of nimbus's gRPC port. The name is Storm's.
pub const NIMBUS_PORT: &str = "nimbus.thrift.port";
/// The key of a supervisor's gRPC port. The name is Storm's.
pub const SUPERVISOR_PORT: &str = "supervisor.thrift.port";

/// What every daemon needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DaemonSettings {
    /// `storm.local.hostname`: the name by which others reach this daemon and its workers.
    pub hostname: String,
    /// The address on which they listen.
    pub listen: IpAddr,
    /// See [`local_dir`].
    pub local_dir: PathBuf,
    /// See [`log_folder`].
    pub logs: LogFolder,
    /// `gale.etcd.lease.secs`: how long after its death a daemon still counts as alive.
    pub lease: Duration,
    /// See [`credentials_file`].
    pub credentials: Option<PathBuf>,
}

impl DaemonSettings {
    /// Reads and checks the settings.
    pub fn read(config: &Config) -> Result<Self> {
        check_access_control(config)?;
        let (hostname, listen) = network::hostname_and_listen_address(config)?;
        Ok(Self {
            credentials: network::daemon_credentials_file(config)?,
            listen,
            hostname,
            local_dir: local_dir(config)?,
            logs: log_folder(config)?,
            lease: Duration::from_secs(config.integer("gale.etcd.lease.secs", 2..=3600)?.unwrap_or(5).into()),
        })
    }
}

/// A daemon that ran on would leave its operator believing in a protection that is not there.
fn check_access_control(config: &Config) -> Result<()> {
    let asked = config.iter().filter(|(key, value)| keys::meaning(key, value) == Meaning::AccessControl);
    let asked = Vec::from_iter(asked.map(|(key, _)| key));
    ensure!(
        asked.is_empty(),
        "Gale cannot honour the access control that is asked for by {}, and will not run as if it did. It has no \
         Kerberos, Java plugins, keystores or users of its own: it keeps to loopback, or admits the holders of the \
         credentials that `gale init` makes. If that will do, remove those keys or set them to null",
        listed(asked)
    );
    Ok(())
}

/// `storm.local.dir`, made absolute.
pub fn local_dir(config: &Config) -> Result<PathBuf> {
    folder(config, "storm.local.dir", "storm-local")
}

/// Where `gale dev` keeps state unless `gale.state.store` is set.
pub fn dev_state_store(config: &Config) -> Result<PathBuf> {
    Ok(local_dir(config)?.join("gale/state"))
}

/// `storm.log.dir` and `storm.workers.artifacts.dir`.
pub fn log_folder(config: &Config) -> Result<LogFolder> {
    let (daemons, artifacts) =
        (folder(config, "storm.log.dir", "logs")?, config.text("storm.workers.artifacts.dir")?);
    Ok(LogFolder { workers: daemons.join(artifacts.as_deref().unwrap_or("workers-artifacts")), daemons })
}

/// `supervisor.worker.shutdown.sleep.secs`: the time between SIGTERM and SIGKILL.
pub fn shutdown_grace(config: &Config) -> Result<Duration, ConfigError> {
    Ok(Duration::from_secs(
        config.integer("supervisor.worker.shutdown.sleep.secs", 0..=3600)?.unwrap_or(3).into(),
    ))
}

/// What `gale node-health-check` runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HealthCheckSettings {
    /// `storm.health.check.dir`, made absolute.
    pub folder: PathBuf,
    /// `storm.health.check.timeout.ms`: how long each script may take.
    pub timeout: Duration,
    /// `storm.health.check.fail.on.timeouts`.
    pub timeouts_fail: bool,
}

impl HealthCheckSettings {
    /// Reads and checks the settings.
    pub fn read(config: &Config) -> Result<Self> {
        let timeout_ms = config.integer("storm.health.check.timeout.ms", 1..=u32::MAX)?.unwrap_or(5000);
        Ok(Self {
            folder: folder(config, "storm.health.check.dir", "healthchecks")?,
            timeout: Duration::from_millis(timeout_ms.into()),
            timeouts_fail: config.flag("storm.health.check.fail.on.timeouts")?.unwrap_or(true),
        })
    }
}

/// What a supervisor needs beside the [`DaemonSettings`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SupervisorSettings {
    /// `supervisor.thrift.port`.
    pub port: u16,
    /// `supervisor.slots.ports`, in order.
    pub slots: Vec<u16>,
    /// `storm.workers.artifacts.dir` under `storm.log.dir`, made absolute.
    pub artifacts_dir: PathBuf,
    /// See [`shutdown_grace`].
    pub shutdown_grace: Duration,
    /// See [`Resources::offered`].
    pub capacity: Resources,
    /// How much of workers' logs is kept.
    pub logs: LogLimits,
    /// See [`nimbus_seeds`].
    pub nimbus_seeds: Vec<String>,
}

impl SupervisorSettings {
    /// Reads and checks the settings.
    pub fn read(config: &Config) -> Result<Self> {
        let expected = || "a list of different ports, such as [6700, 6701]".to_owned();
        let slots = config.read("supervisor.slots.ports", expected, |value| {
            let ports = items(value).into_iter().map(|port| unquoted(&port).filter(|&port: &u16| port > 0));
            let ports: Vec<u16> = ports.collect::<Option<_>>()?;
            let distinct = BTreeSet::from_iter(ports.iter().copied());
            (distinct.len() == ports.len()).then(|| Vec::from_iter(distinct))
        })?;
        Ok(Self {
            port: config.port(SUPERVISOR_PORT)?.unwrap_or(6628),
            slots: slots.unwrap_or_else(|| (6700..=6703).collect()),
            artifacts_dir: log_folder(config)?.workers,
            shutdown_grace: shutdown_grace(config)?,
            capacity: Resources::offered(config)?,
            logs: LogLimits::read(config)?,
            nimbus_seeds: nimbus_seeds(config)?,
        })
    }
}

/// The caps on workers' logs. The names are those of Storm's logviewer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogLimits {
    /// `logviewer.max.per.worker.logs.size.mb`: all files of one worker.
    pub worker_bytes: u64,
    /// `logviewer.max.sum.worker.logs.size.mb`: all of a supervisor's, past which those of ended workers go.
    pub total_bytes: u64,
    /// `logviewer.cleanup.age.mins`: how long the log of a worker that has ended is kept.
    pub age: Duration,
}

impl LogLimits {
    fn read(config: &Config) -> Result<Self, ConfigError> {
        let read = |key, default| Ok(u64::from(config.integer(key, 1..=u32::MAX)?.unwrap_or(default)));
        Ok(Self {
            worker_bytes: read("logviewer.max.per.worker.logs.size.mb", 256)? << 20,
            total_bytes: read("logviewer.max.sum.worker.logs.size.mb", 4096)? << 20,
            age: Duration::from_secs(60 * read("logviewer.cleanup.age.mins", 10_080)?),
        })
    }
}

/// The keys of a topology's configuration that daemons act on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WorkerSettings {
    /// `topology.environment`: the variables that its workers get beside the supervisor's.
    pub environment: BTreeMap<String, String>,
    /// `gale.worker.memory.limit.mb`: what a worker and its children may have resident before they are killed.
    pub memory_limit_mb: Option<u64>,
    /// `supervisor.worker.timeout.secs`: how long a worker may be without a heartbeat before it is killed.
    pub silence_limit: Duration,
    /// `supervisor.worker.start.timeout.secs`: the same before its first heartbeat, and how long the workers of
    /// a changed topology have to open every task.
    pub start_limit: Duration,
}

impl WorkerSettings {
    /// Reads and checks the settings.
    pub fn read(config: &Config) -> Result<Self, ConfigError> {
        let seconds = |key, default| {
            Ok(Duration::from_secs(config.integer(key, 2..=u32::MAX)?.unwrap_or(default).into()))
        };
        Ok(Self {
            environment: gale_model::launch::environment(config)?,
            memory_limit_mb: amount(config, "gale.worker.memory.limit.mb")?.filter(|&limit| limit > 0),
            silence_limit: seconds("supervisor.worker.timeout.secs", 10)?,
            start_limit: seconds("supervisor.worker.start.timeout.secs", 120)?,
        })
    }
}

/// `gale.etcd.adopt`.
pub fn adopts_records(config: &Config) -> Result<bool, ConfigError> {
    Ok(config.flag("gale.etcd.adopt")?.unwrap_or(false))
}

/// `nimbus.thrift.port`.
pub fn nimbus_port(config: &Config) -> Result<u16, ConfigError> {
    Ok(config.port(NIMBUS_PORT)?.unwrap_or(6627))
}

/// Workers run in another directory than their supervisor, so paths are made absolute at once.
fn folder(config: &Config, key: &str, default: &str) -> Result<PathBuf> {
    std::path::absolute(config.text(key)?.as_deref().unwrap_or(default))
        .with_context(|| format!("cannot resolve {key}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storm_yaml::{self, StormYaml};

    fn config(arguments: &[&str]) -> Config {
        storm_yaml::overrides(&arguments.iter().map(|&argument| argument.to_owned()).collect::<Vec<_>>())
            .unwrap()
    }

    #[test]
    fn wrong_values_name_their_key() {
        let wrong = [
            "supervisor.slots.ports=[1,1]",
            "supervisor.slots.ports=[70000]",
            "supervisor.thrift.port=http",
            "nimbus.seeds=[]",
            "nimbus.seeds=a/b",
            "nimbus.seeds=elsewhere",
            "storm.log.dir=",
        ];
        for argument in wrong {
            let message = SupervisorSettings::read(&config(&[argument])).unwrap_err().to_string();
            assert!(message.contains(argument.split('=').next().unwrap()), "{message}");
        }
    }

    #[test]
    fn the_environment_takes_scalars_only() {
        let read = |value| WorkerSettings::read(&config(&[&format!("topology.environment={value}")]));
        assert_eq!(read(r#"{"THREADS": 2}"#).unwrap().environment["THREADS"], "2");
        for wrong in ["A=1", r#"{"A": []}"#, r#"{"A=B": "1"}"#] {
            assert!(read(wrong).is_err());
        }
    }

    #[test]
    fn the_shipped_file_states_the_defaults() {
        let (stated, unset) = (storm_yaml::defaults(), Config::new());
        assert!(stated.iter().count() > 10);
        assert!(stated.iter().all(|(key, _)| keys::USED.contains(&key)));
        assert_eq!(StormYaml::parse(storm_yaml::SHIPPED.as_bytes()).unwrap().config, unset);
        assert_eq!(HealthCheckSettings::read(&stated).unwrap(), HealthCheckSettings::read(&unset).unwrap());
        let component = gale_model::settings::ComponentSettings::read;
        assert_eq!(component(&stated), component(&unset));
        assert_eq!(EtcdSettings::read(&stated).unwrap(), EtcdSettings::read(&unset).unwrap());
        assert_eq!(DaemonSettings::read(&stated).unwrap(), DaemonSettings::read(&unset).unwrap());
        assert_eq!(SupervisorSettings::read(&stated).unwrap(), SupervisorSettings::read(&unset).unwrap());
        assert_eq!(WorkerSettings::read(&stated), WorkerSettings::read(&unset));
        let topology = gale_model::settings::TopologySettings::read;
        assert_eq!(topology(&stated), topology(&unset));
    }
}
