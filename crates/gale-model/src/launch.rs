//! The file from which a supervisor starts a worker. It holds all that the worker needs to run without
//! nimbus.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::assignment::Assignment;
use crate::config::{Config, ConfigError};
use crate::format::Versioned;
use crate::manifest::Description;

/// When this variable names a [`Launch`] file, `gale::run` becomes that worker.
pub const LAUNCH_VARIABLE: &str = "GALE_LAUNCH";

/// The folder in which a worker keeps what outlasts its topology, such as Python environments.
pub const CACHE_VARIABLE: &str = "GALE_CACHE_DIR";

/// How long halted tasks get to return from their call and clean up.
pub const CLEANUP_TIME: Duration = Duration::from_secs(3);

/// What the operator wants a topology to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Spouts are polled.
    Active,
    /// Spouts are not polled, but still hear acks and fails.
    Inactive,
    /// Spouts are not polled, and the topology ends once it has drained.
    Draining,
}

/// One worker's orders.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    /// The topology's id: `<name>-<submit counter>-<unix seconds>`.
    pub topology_id: String,
    /// The topology as submitted, with every layer of its configuration merged.
    pub topology: Description,
    /// Where every executor runs.
    pub assignment: Assignment,
    /// This worker's index in the assignment.
    pub worker: usize,
    /// The local address on which to listen, at the assignment's port.
    pub listen_host: String,
    /// The status until nimbus says otherwise.
    pub status: Status,
    /// Whether an earlier process of this topology may have held these tasks, whose memory is then lost.
    pub restarted: bool,
    /// Whether those processes drained and ended their tasks, so that no tuple was lost with them.
    #[serde(default)]
    pub follows_drain: bool,
    /// Whether this topology has stored a checkpoint, so that a store without one is the wrong store.
    pub has_checkpoint: bool,
    /// The same for the progress that spouts store by themselves, each as `scope/key`.
    pub known_keys: Vec<String>,
    /// The nimbuses to ask in turn, each as `host:port`.
    pub nimbus_seeds: Vec<String>,
    /// The directory in which the topology was submitted.
    pub submit_dir: PathBuf,
    /// The worker sets this file's modification time each second. Its supervisor kills one that stops doing so.
    pub heartbeat_file: Option<PathBuf>,
    /// The worker's credentials, good for its own topology only. With them, every connection must use TLS.
    /// The supervisor renews the file, so it is read again for each connection.
    pub credentials_file: Option<PathBuf>,
}

impl Versioned for Launch {
    const KIND: &'static str = "gale-launch";
    const VERSION: u32 = 1;
}

/// `topology.environment`: the variables that a topology's processes get beside those that they inherit.
pub fn environment(config: &Config) -> Result<BTreeMap<String, String>, ConfigError> {
    let expected = || "a map of variable names to text".to_owned();
    let variables = |map: &Value| map.as_object()?.iter().map(variable).collect();
    Ok(config.read("topology.environment", expected, variables)?.unwrap_or_default())
}

fn variable((name, value): (&String, &Value)) -> Option<(String, String)> {
    let text = match value {
        Value::String(text) => text.clone(),
        Value::Number(_) | Value::Bool(_) => value.to_string(),
        _ => return None,
    };
    (!name.is_empty() && !name.contains(['=', '\0']) && !text.contains('\0')).then(|| (name.clone(), text))
}
