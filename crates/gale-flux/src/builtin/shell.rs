//! Multilang children, also under the names of Flux's wrappers.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use gale_multilang::Shell;
use serde::Deserialize;

use crate::{Registration, Registry};

#[derive(Clone, Deserialize)]
struct ShellOptions {
    command: Vec<String>,
    fields: Option<Vec<String>>,
    #[serde(default)]
    streams: BTreeMap<String, Vec<String>>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    in_resources: Option<bool>,
}

impl ShellOptions {
    fn check(&self) -> Result<()> {
        ensure!(self.command.first().is_some_and(|first| !first.is_empty()), "`command` names no program");
        Ok(())
    }

    fn into_shell(self) -> Shell {
        let shell = self.fields.into_iter().fold(Shell::new(self.command), Shell::fields);
        let shell = self.in_resources.into_iter().fold(shell, Shell::in_resources);
        let shell = self.streams.into_iter().fold(shell, |shell, (id, fields)| shell.stream(id, fields));
        self.env.into_iter().fold(shell, |shell, (key, value)| shell.env(key, value))
    }
}

pub fn register(registry: &mut Registry) {
    let spout = registry.spout("shell-spout", |options: ShellOptions| options.into_shell().spout());
    as_wrapper(spout, "org.apache.storm.flux.wrappers.spouts.FluxShellSpout");
    let bolt = registry.bolt("shell-bolt", |options: ShellOptions| options.into_shell().bolt());
    as_wrapper(bolt, "org.apache.storm.flux.wrappers.bolts.FluxShellBolt");
}

fn as_wrapper(mut class: Registration<ShellOptions>, name: &str) {
    class
        .alias(name)
        .check(ShellOptions::check)
        .arguments(["command", "fields"])
        .property("defaultStream", "fields")
        .property("namedStream", "streams")
        .property("changeChildCWD", "in_resources");
}
