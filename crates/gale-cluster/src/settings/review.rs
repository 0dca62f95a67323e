//! What `gale config check` finds: each key's meaning, and what would stop a daemon. No host is looked up.

use std::collections::BTreeMap;

use gale_model::checkpoints;
use gale_model::config::{Config, ConfigError, boolean, unquoted};
use gale_model::keys::{self, Meaning, ZOOKEEPER_SERVERS};
use gale_model::settings::{ComponentSettings, TopologySettings};
use serde::Serialize;
use serde_json::Value;

use super::network::{check_reach, hostname_and_listen_address};
use super::{
    CREDENTIALS_FILE, DaemonSettings, EtcdSettings, HealthCheckSettings, SupervisorSettings, WorkerSettings,
    check_access_control, etcd_key, nimbus_seeds,
};
use crate::resources::amount;
use crate::storm_yaml::StormYaml;

const UI_HOST: &str = "ui.host";

/// Reads the keys of another crate. Only a [`ConfigError`] counts, since it gets each key without the others.
pub type Reader = fn(&Config) -> anyhow::Result<()>;

/// What becomes of a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// Gale acts on it.
    Used,
    /// Gale acts on it as on another key.
    Translated,
    /// It is Storm's, and has no meaning here.
    Ignored,
    /// It is neither Storm's nor Gale's.
    Unknown,
    /// It stops a daemon.
    Refused,
}

/// One key.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    /// The key as it was written.
    pub key: String,
    /// Its line in the file, unless `-c` gave it.
    pub line: Option<usize>,
    /// What becomes of it.
    pub status: Status,
    /// Its value, if Gale acts on it and it can hold no secret.
    pub value: Option<Value>,
    /// Why, in words.
    pub note: Option<String>,
}

/// A whole configuration.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Review {
    /// The file's keys in its order, and then those of `-c`.
    pub keys: Vec<Finding>,
    /// What may not be as its author meant.
    pub warnings: Vec<String>,
    /// What stops a daemon.
    pub errors: Vec<String>,
}

impl Review {
    /// Reviews a file with `overrides` laid over it.
    pub fn of(file: &StormYaml, overrides: &Config, readers: &[Reader]) -> Self {
        let (config, mut review, mut lines) =
            (file.config.merged(overrides), Self::default(), BTreeMap::new());
        for (key, line) in &file.lines {
            if let Some(earlier) = lines.insert(key.as_str(), *line) {
                review
                    .warnings
                    .push(format!("line {line}: `{key}` is set again, so line {earlier} has no effect"));
            }
        }
        for (key, _) in overrides.iter() {
            lines.remove(key);
        }
        let mut settings =
            Vec::from_iter(config.iter().map(|(key, value)| (lines.get(key).copied(), key, value)));
        settings.sort_by_key(|&(line, ..)| line.unwrap_or(usize::MAX));
        for (line, key, value) in settings {
            review.add(&config, line, key, value, readers);
        }
        review.errors.extend(check_access_control(&config).err().map(|error| error.to_string()));
        review.warnings.extend(needs_credentials(&config));
        review
    }

    fn add(&mut self, config: &Config, line: Option<usize>, key: &str, value: &Value, readers: &[Reader]) {
        let place = line.map(|line| format!("line {line}: ")).unwrap_or_default();
        let (mut status, mut note) = judge(config, key, value);
        if let Some(slip) = keys::slip(key, value) {
            self.warnings.push(format!("{place}`{key}` has no effect: {slip}"));
            note = Some(slip);
        }
        let has_effect = matches!(status, Status::Used | Status::Translated);
        if has_effect && let Some(error) = wrong_value(key, value, readers) {
            self.errors.push(format!("{place}{error}"));
            (status, note) = (Status::Refused, Some("its value is wrong".to_owned()));
        }
        let value = (has_effect && !keys::holds_secret(key, value)).then(|| as_read(key, value, readers));
        self.keys.push(Finding { key: key.to_owned(), line, status, value, note });
    }
}

fn judge(config: &Config, key: &str, value: &Value) -> (Status, Option<String>) {
    let (status, note) = match keys::meaning(key, value) {
        Meaning::Used => return (Status::Used, None),
        Meaning::Translated(_) if value.is_null() => (Status::Ignored, "it is empty".to_owned()),
        Meaning::Translated(to) if key == etcd_key(config) => {
            (Status::Translated, format!("read as {to}, on etcd's port"))
        }
        Meaning::Translated(to) if key == ZOOKEEPER_SERVERS || config.given_name(to) != key => {
            (Status::Ignored, format!("{to} is set"))
        }
        Meaning::Translated(to) => (Status::Translated, format!("read as {to}")),
        Meaning::AccessControl => (Status::Refused, "access control that Gale cannot honour".to_owned()),
        Meaning::Ignored(reason) => (Status::Ignored, reason.to_owned()),
        Meaning::Misspelt(_) | Meaning::Unknown => (Status::Unknown, "passed on to topologies".to_owned()),
    };
    (status, Some(note))
}

/// The value without the quotes round numbers and booleans, for a key that takes those.
fn as_read(key: &str, value: &Value, readers: &[Reader]) -> Value {
    let bare = |value: &Value| {
        let typed = unquoted(value).map(Value::Number).or_else(|| boolean(value).map(Value::Bool));
        typed.unwrap_or_else(|| value.clone())
    };
    let typed = value.as_array().map_or_else(|| bare(value), |items| items.iter().map(bare).collect());
    if wrong_value(key, &typed, readers).is_none() { typed } else { value.clone() }
}

/// Gives the key alone to each reader, so that one wrong value does not hide the next.
fn wrong_value(key: &str, value: &Value, readers: &[Reader]) -> Option<ConfigError> {
    let alone = Config::from_iter([(key, value.clone())]);
    // The file need not be on the host where the check runs.
    if key == CREDENTIALS_FILE {
        return alone.text(key).err();
    }
    if key.starts_with("topology.component.") {
        return amount(&alone, key).err();
    }
    let own: [Reader; 10] = [
        |config| Ok(super::adopts_records(config).map(drop)?),
        |config| DaemonSettings::read(config).map(drop),
        |config| EtcdSettings::read(config).map(drop),
        |config| SupervisorSettings::read(config).map(drop),
        |config| HealthCheckSettings::read(config).map(drop),
        |config| Ok(TopologySettings::read(config).map(drop)?),
        |config| Ok(ComponentSettings::read(config).map(drop)?),
        |config| Ok(WorkerSettings::read(config).map(drop)?),
        |config| Ok(gale_model::jvm::JvmSettings::read(config).map(drop)?),
        |config| Ok(checkpoints::check_settings(config)?),
    ];
    own.iter().chain(readers).find_map(|read| read(&alone).err()?.downcast().ok())
}

/// Only a warning, since a file that daemons and commands share may leave the credentials to `-c`.
fn needs_credentials(config: &Config) -> Option<String> {
    if config.raw(CREDENTIALS_FILE).is_some() {
        return None;
    }
    let ui_host = config.raw(UI_HOST).and_then(Value::as_str);
    let refusals = [
        nimbus_seeds(config).err(),
        EtcdSettings::read(config).err(),
        hostname_and_listen_address(config).err(),
        check_reach(config, UI_HOST, ui_host.map(|host| host.trim().trim_matches(['[', ']']))).err(),
    ];
    refusals.into_iter().flatten().find(|error| !error.is::<ConfigError>()).map(|error| error.to_string())
}
