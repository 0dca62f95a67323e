//! The verbs that say what a storm.yaml means.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use gale_cluster::settings::etcd_endpoints;
use gale_cluster::settings::review::{Finding, Reader, Review, Status};
use gale_cluster::storm_yaml;
use gale_model::keys::{self, ETCD_ENDPOINTS};
use serde_json::{Value, json};

use crate::settings::Settings;
use crate::show;

/// What reads the keys that the daemons do not share.
const READERS: &[Reader] = &[
    gale_drpc_server::check_settings,
    |config| Ok(gale_stores::check_settings(config)?),
    #[cfg(feature = "ui")]
    gale_ui::check_settings,
    #[cfg(feature = "kafka")]
    gale_kafka::check_settings,
    #[cfg(feature = "flux")]
    |config| Ok(gale_multilang::check_settings(config)?),
    #[cfg(feature = "flux")]
    |config| Ok(gale_trident::check_settings(config)?),
];

#[derive(Subcommand)]
pub enum Verb {
    /// List each key as used, translated, ignored or unknown, and fail if one would stop a daemon
    Check {
        /// The storm.yaml [default: the one that a daemon would read]
        file: Option<PathBuf>,
        /// Print a JSON object
        #[arg(long)]
        json: bool,
    },
}

impl Verb {
    pub fn file(&self) -> Option<&Path> {
        let Self::Check { file, .. } = self;
        file.as_deref()
    }

    pub fn run(self, settings: &Settings) -> Result<()> {
        let Self::Check { json, .. } = self;
        let review = Review::of(&settings.file, &settings.overrides, READERS);
        let path = settings.path.as_ref().map(|path| path.display().to_string());
        if json {
            let Review { keys, warnings, errors } = &review;
            let all = json!({"file": path, "keys": keys, "warnings": warnings, "errors": errors});
            show::say(format!("{all:#}"));
        } else {
            show::say(report(path.as_deref(), &review.keys));
            review.warnings.iter().for_each(show::warn);
        }
        ensure!(review.errors.is_empty(), "{}", review.errors.join("\nerror: "));
        Ok(())
    }
}

fn report(path: Option<&str>, findings: &[Finding]) -> String {
    let source = path.unwrap_or("No storm.yaml was found");
    if findings.is_empty() {
        return format!("{source}: no key is set, so each has its default.");
    }
    let statuses = [Status::Used, Status::Translated, Status::Ignored, Status::Unknown, Status::Refused];
    let counts = statuses.into_iter().filter_map(|status| {
        let count = findings.iter().filter(|finding| finding.status == status).count();
        (count > 0).then(|| format!("{count} {}", show::label(status)))
    });
    let rows = findings.iter().map(|Finding { key, line, status, value, note }| {
        let line = line.map_or_else(|| "-c".to_owned(), |line| line.to_string());
        let note = Vec::from_iter(value.iter().map(Value::to_string).chain(note.clone())).join(": ");
        [line, key.clone(), show::label(status), note]
    });
    let table = show::table(["Line", "Key", "Status", "Meaning"], ..1, rows);
    format!("{table}\n{source}: {}.", Vec::from_iter(counts).join(", "))
}

#[derive(Args)]
pub struct ConfValue {
    /// The setting's key
    key: String,
    /// Print it even if it looks like a secret
    #[arg(long)]
    reveal: bool,
}

impl ConfValue {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let (key, config) = (self.key.as_str(), &settings.all);
        let value = match config.raw(key) {
            Some(value) => value.clone(),
            None if key == ETCD_ENDPOINTS => etcd_endpoints(config)?.into(),
            None => storm_yaml::defaults().raw(key).cloned().unwrap_or_default(),
        };
        let may_show = self.reveal || value.is_null() || !keys::holds_secret(key, &value);
        ensure!(may_show, "`{key}` may hold a secret; --reveal prints it");
        let text = value.as_array().map_or_else(|| as_java_prints(&value), |items| joined(items, " "));
        show::say(format!("{key}: {text}"));
        Ok(())
    }
}

fn as_java_prints(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => format!("[{}]", joined(items, ", ")),
        Value::Object(map) => {
            let entries = map.iter().map(|(key, value)| format!("{key}={}", as_java_prints(value)));
            format!("{{{}}}", Vec::from_iter(entries).join(", "))
        }
        scalar => scalar.to_string(),
    }
}

fn joined(items: &[Value], separator: &str) -> String {
    Vec::from_iter(items.iter().map(as_java_prints)).join(separator)
}
