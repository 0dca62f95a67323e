//! Checks a bolt's inputs and settings against what its windows need.

use anyhow::{Result, ensure};
use gale_engine::{Context, Wiring};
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

/// The inputs whose fields are known, which those of the test kit are not.
pub fn declared<'a>(wiring: &Wiring<'a>) -> impl Iterator<Item = (&'a Input, &'a [String])> + use<'a> {
    wiring.inputs().filter(|(_, fields)| !fields.is_empty())
}

pub fn check_fields(wiring: &Wiring, wanted: &[String]) -> Result<()> {
    declared(wiring).next().map_or(Ok(()), |_| wiring.require(wanted))
}

/// While one source has the key's names, another that lacks them may be grouped by others in their place.
pub fn check_key(wiring: &Wiring, key: &[String]) -> Result<()> {
    let has_names = |fields: &[String]| key.iter().all(|field| fields.contains(field));
    let is_named = declared(wiring).any(|(_, fields)| has_names(fields));
    for (input, fields) in declared(wiring) {
        let may_differ = is_named && !has_names(fields);
        ensure!(
            matches!(&input.grouping, Grouping::Fields(by) if by == key || may_differ && by.len() == key.len()),
            "its windows are per {key:?}, so its input from `{}` needs a fields grouping by just that, in that order",
            input.component
        );
    }
    Ok(())
}
