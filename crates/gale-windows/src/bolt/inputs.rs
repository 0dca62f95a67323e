//! Checks a bolt's inputs and settings against what its windows need.

use anyhow::{Result, bail, ensure};
use gale_engine::Context;
use gale_model::graph::{Grouping, Input};
use gale_model::validate::listed;

/// How the keys begin by which Storm shapes a bolt's windows.
const STORMS_KEYS: [&str; 3] =
    ["topology.bolts.window.", "topology.bolts.tuple.timestamp.", "topology.bolts.late."];

/// To ignore one of those keys would give other results than Storm's.
pub fn check_settings(context: &Context) -> Result<()> {
    let set = context.config().iter().filter(|(_, value)| !value.is_null()).map(|(key, _)| key);
    let unread = Vec::from_iter(set.filter(|key| STORMS_KEYS.iter().any(|start| key.starts_with(start))));
    ensure!(
        unread.is_empty(),
        "windows are not shaped by settings; remove {}, and say the same on the bolt, in code or in its YAML",
        listed(unread)
    );
    Ok(())
}

pub fn inputs(context: &Context) -> &[Input] {
    context.graph().component(context.component_id()).map_or(&[], |own| &own.inputs)
}

/// The inputs whose fields are known, which those of the test kit are not.
pub fn declared(context: &Context) -> impl Iterator<Item = (&Input, &[String])> {
    inputs(context).iter().filter_map(|input| {
        let (_, stream) = context.graph().component(&input.component)?.stream(&input.stream)?;
        (!stream.fields.is_empty()).then_some((input, &stream.fields[..]))
    })
}

pub fn check_fields(context: &Context, wanted: &[String]) -> Result<()> {
    for (input, fields) in declared(context) {
        if let Some(missing) = wanted.iter().find(|field| !fields.contains(field)) {
            bail!("`{}` has no field `{missing}` (fields: {})", input.component, listed(fields));
        }
    }
    Ok(())
}

/// A source that lacks the key's names may be grouped by others in their place.
pub fn check_key(context: &Context, key: &[String]) -> Result<()> {
    for (input, fields) in declared(context) {
        let has_names = key.iter().all(|field| fields.contains(field));
        ensure!(
            matches!(&input.grouping, Grouping::Fields(by) if by == key || !has_names && by.len() == key.len()),
            "its windows are per {key:?}, so its input from `{}` needs a fields grouping by just that",
            input.component
        );
    }
    Ok(())
}
