//! The daemon's keys.

use anyhow::Result;
use gale_cluster::entry::PublicTls;
use gale_cluster::settings::{DaemonSettings, nimbus_seeds};
use gale_drpc::MAX_TEXT_BYTES;
use gale_drpc::exchange::Limits;
use gale_drpc::servers::Server;
use gale_model::config::{Config, ConfigError, unquoted};
use gale_rpc::credentials::Role;
use serde_json::Value;

pub const THRIFT_PORT: &str = "drpc.port";
pub const HTTP_PORT: &str = "drpc.http.port";

/// `gale.drpc.callers`: the least that a client must be. A function may show or change any of its topology's
/// data, which a reader otherwise cannot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callers {
    Admin,
    Reader,
    Anyone,
}

impl Callers {
    /// For a caller who has proved a role.
    pub fn admit(self, role: Option<&Role>) -> Result<(), &'static str> {
        match (self, role) {
            (Self::Anyone, _) | (_, Some(Role::Admin)) | (Self::Reader, Some(Role::Reader)) => Ok(()),
            _ => Err("these credentials may not call DRPC functions; see gale.drpc.callers"),
        }
    }
}

pub struct Settings {
    pub daemon: DaemonSettings,
    pub nimbus_seeds: Vec<String>,
    pub limits: Limits,
    pub callers: Callers,
    pub tls: PublicTls,
}

impl Settings {
    pub fn read(config: &Config) -> Result<Self> {
        let (daemon, defaults) = (DaemonSettings::read(config)?, Limits::default());
        let count = |key| config.integer(key, 1..=u32::MAX).map(|count| count.map(|count| count as usize));
        let limits = Limits {
            timeout: config.seconds("drpc.request.timeout.secs")?.unwrap_or(defaults.timeout),
            wait: config.seconds("gale.drpc.wait.secs")?.unwrap_or(defaults.wait),
            queue: count("drpc.queue.size")?.unwrap_or(defaults.queue),
            args_bytes: count("drpc.max_buffer_size")?.unwrap_or(defaults.args_bytes).min(MAX_TEXT_BYTES),
        };
        let callers = |value: &Value| match &*value.as_str()?.trim().to_lowercase() {
            "admin" => Some(Callers::Admin),
            "reader" => Some(Callers::Reader),
            "anyone" => Some(Callers::Anyone),
            _ => None,
        };
        let callers = config.read("gale.drpc.callers", || "admin, reader or anyone".to_owned(), callers)?;
        let tls = PublicTls::read(config, "gale.drpc.tls.dir", daemon.credentials.as_deref())?;
        tls.config()?;
        let (nimbus_seeds, callers) = (nimbus_seeds(config)?, callers.unwrap_or(Callers::Admin));
        Ok(Self { daemon, nimbus_seeds, limits, callers, tls })
    }
}

/// A port, unless it is turned off with 0 or less.
pub fn port(config: &Config, key: &str, default: u16) -> Result<Option<u16>, ConfigError> {
    let number = |value: &Value| u16::try_from(unquoted::<i64>(value)?.max(0)).ok();
    let port = config.read(key, || "a port, or -1 for none".to_owned(), number)?;
    Ok(Some(port.unwrap_or(default)).filter(|&port| port != 0))
}

/// Reads the keys of the daemon and of its clients, and takes no port.
pub fn check_settings(config: &Config) -> Result<()> {
    port(config, THRIFT_PORT, 0).and(port(config, HTTP_PORT, 0))?;
    Server::all(config, true)?;
    Settings::read(config).map(drop)
}
