//! Runs a jar's `main` in this process, and answers its calls of nimbus.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};
use gale_model::config::Config;
use jni::{jni_sig, jni_str};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;
use tempfile::TempDir;

use crate::jvm::{self, with_env};
use crate::local::LocalTopologies;
use crate::nimbus::{Cluster, Service};

static CLIENT: OnceLock<Client> = OnceLock::new();

struct Client {
    cluster: Service,
    local: Service,
    scratch: PathBuf,
}

/// A program to run, as `storm jar` or `storm local` would.
pub struct Main {
    /// The user's jar, and then its dependencies.
    pub jars: Vec<PathBuf>,
    /// The class that has `main`.
    pub class: String,
    /// The arguments of `main`.
    pub arguments: Vec<String>,
    /// What the program reads as its storm.yaml.
    pub config: Config,
    /// The settings from `-c`.
    pub overrides: Config,
    /// If set, topologies run in this process, for this long after `main` has returned.
    pub local_ttl: Option<Duration>,
    /// A private folder that has the jar's `resources/`. It is removed as the process ends.
    pub scratch: TempDir,
}

impl Main {
    /// Runs the program, and ends the process when the JVM does. Call it on a thread of its own.
    #[allow(unsafe_code, reason = "only destroying a JVM waits for its threads")]
    pub fn run(self, cluster: impl Cluster + 'static) -> Result<Infallible> {
        let config_file = self.scratch.path().join("storm.yaml");
        fs::write(&config_file, serde_json::to_vec(&self.config)?)
            .context("cannot write to a temporary folder")?;
        let pairs = self.overrides.iter().map(|(key, value)| format!("{key}={value}"));
        let pairs =
            Vec::from_iter(pairs.map(|pair| utf8_percent_encode(&pair, NON_ALPHANUMERIC).to_string()));
        let mut options = gale_model::jvm::split(&env::var("STORM_JAR_JVM_OPTS").unwrap_or_default());
        options.push(format!("-Dstorm.jar={}", self.jars[0].display()));
        options.push(format!("-Dstorm.conf.file={}", config_file.display()));
        options.extend((!pairs.is_empty()).then(|| format!("-Dstorm.options={}", pairs.join(","))));
        let vm = jvm::start(&self.jars, &options)?;

        let scratch = self.scratch.keep();
        let local = LocalTopologies::new(&scratch, &self.config, self.overrides);
        _ = CLIENT.set(Client { cluster: Service::new(cluster), local: Service::new(local), scratch });
        let ttl_secs = self.local_ttl.map(|ttl| ttl.as_secs_f64().ceil() as i64);
        let command = json!({"class": self.class, "arguments": self.arguments, "local_ttl_secs": ttl_secs});
        let status = with_env(|env| {
            let command = env.byte_array_from_slice(command.to_string().as_bytes())?;
            let arguments = [(&command).into()];
            env.call_static_method(
                jni_str!("gale/storm/Client"),
                jni_str!("run"),
                jni_sig!("([B)I"),
                &arguments,
            )?
            .i()
        })?;
        // SAFETY: it waits for the program's threads, and each `LocalCluster` has one until its executors have ended.
        unsafe { vm.destroy() }?;
        std::process::exit(status)
    }
}

/// Answers a call of `gale.storm.NimbusCalls`, whose method's name is JSON.
pub fn answer(is_local: bool, method: &[u8], arguments: &[u8]) -> Result<Vec<u8>> {
    let client = CLIENT.get().context("only a jar's `main` can call nimbus; a worker has no rights to it")?;
    let service = if is_local { &client.local } else { &client.cluster };
    service.answer(serde_json::from_slice(method)?, arguments)
}

pub fn clean_up() {
    CLIENT.get().inspect(|client| _ = fs::remove_dir_all(&client.scratch));
}
