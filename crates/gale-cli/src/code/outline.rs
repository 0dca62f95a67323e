//! What `--dry-run` prints. It has no options, and no settings but the workers, since they may be secrets.

use anyhow::Result;
use gale_cluster::settings::WorkerSettings;
use gale_model::graph::{Component, DEFAULT_STREAM, Grouping, Input, Kind};
use gale_model::manifest::Description;
use gale_model::settings::TopologySettings;

use super::contents::Code;
use super::flux::FluxFlags;
use crate::show;

pub fn show(code: &Code, flags: &FluxFlags) -> Result<()> {
    let Description { graph, config, .. } = &code.manifest.topology;
    WorkerSettings::read(config)?;
    let name = code.manifest.topology.running_name();
    if !flags.no_detail {
        show::say(format!("topology {name}, workers: {}", TopologySettings::read(config)?.workers));
        graph.components.iter().flat_map(lines).for_each(show::say);
    }
    show::say(format!("{name} is valid. This was a dry run."));
    Ok(())
}

fn lines(component: &Component) -> impl Iterator<Item = String> {
    let kind = if component.kind == Kind::Spout { "spout" } else { "bolt" };
    let heading = format!("{kind} {}, parallelism: {}", component.id, component.parallelism);
    let streams = (component.streams.iter())
        .map(|stream| format!("  emits {} [{}]", stream.id, stream.fields.join(", ")));
    [heading].into_iter().chain(component.inputs.iter().map(input_line)).chain(streams)
}

fn input_line(Input { component, stream, grouping }: &Input) -> String {
    let name = match grouping {
        Grouping::Shuffle => "SHUFFLE",
        Grouping::LocalOrShuffle => "LOCAL_OR_SHUFFLE",
        Grouping::Fields(_) => "FIELDS",
        Grouping::PartialKey(_) => "PARTIAL_KEY",
        Grouping::All => "ALL",
        Grouping::Global => "GLOBAL",
        Grouping::None => "NONE",
        Grouping::Direct => "DIRECT",
        Grouping::Custom => "CUSTOM",
    };
    let stream = if stream == DEFAULT_STREAM { String::new() } else { format!(" ({stream})") };
    let key = grouping.key_fields().map(|fields| format!(" [{}]", fields.join(", "))).unwrap_or_default();
    format!("  reads {component}{stream} by {name}{key}")
}
