//! Reads a YAML topology as Flux's flags say.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use gale::TopologyBuilder;
use gale::flux::{Definition, Loaded, Loader, Registry};
use gale_cluster::home::read_document;
use gale_model::format::Versioned;
use gale_model::graph::Component;
use gale_model::manifest::Description;

use super::flux::FluxFlags;
use crate::show;

/// Checks `file`, and writes the definition that a package holds.
pub fn compile(flags: &FluxFlags, file: &Path, class_path: Option<&Path>, out: &Path) -> Result<Description> {
    let loaded = load(flags, file, class_path)?;
    loaded.topology.check_new()?;
    std::fs::write(out, loaded.definition.encode()).context("cannot write to a temporary folder")?;
    Ok(loaded.topology.description().clone())
}

/// Reads `file`. The class path is an unpacked jar.
fn load(flags: &FluxFlags, file: &Path, class_path: Option<&Path>) -> Result<Loaded> {
    let locate = |path: &Path| -> Result<PathBuf> {
        if !flags.resource {
            return Ok(path.to_owned());
        }
        let jar = class_path.context("--resource reads from a jar; leave it out for a file")?;
        let inside = Some(jar.join(path.strip_prefix("/").unwrap_or(path))).filter(|inside| inside.is_file());
        inside.with_context(|| format!("the jar has no {}", path.display()))
    };
    let registry = Registry::new();
    let mut loader = Loader::new(&registry);
    if let Some(jar) = class_path {
        loader.class_path(jar);
    }
    if let Some(filter) = &flags.filter {
        loader.filter(locate(filter)?)?;
    }
    if flags.env_filter {
        let as_text = |(key, value): (std::ffi::OsString, std::ffi::OsString)| {
            key.into_string().ok().zip(value.into_string().ok())
        };
        loader.env_filter(std::env::vars_os().filter_map(as_text));
    }
    let loaded = loader.load(locate(file)?)?;
    loaded.warnings.iter().for_each(|warning| show::remark(format!("warning: {warning}")));
    Ok(loaded)
}

/// The topology of a definition that was made for a package.
pub fn build(definition: &Path) -> Result<TopologyBuilder> {
    let definition: Definition = read_document(definition)?.context("the package has no YAML topology")?;
    Ok(Registry::new().build(&definition)?)
}

pub fn check_multilang(topology: &Description) -> Result<()> {
    gale_multilang::check_settings(&topology.config)?;
    for Component { id, config, .. } in &topology.graph.components {
        gale_multilang::check_settings(config).with_context(|| format!("component `{id}`"))?;
    }
    Ok(())
}
