//! The fields that a connector reads, checked before the first tuple.

use anyhow::{Context as _, Result, bail, ensure};
use gale_engine::Context;
use gale_model::graph::Stream;
use gale_model::validate::listed;

/// The streams to which a task's component subscribes, each with its component.
fn inputs(context: &Context) -> impl Iterator<Item = (&str, &Stream)> {
    let graph = context.graph();
    let inputs = graph.component(context.component_id()).into_iter().flat_map(|own| &own.inputs);
    inputs.filter_map(|input| {
        Some((input.component.as_str(), graph.component(&input.component)?.stream(&input.stream)?.1))
    })
}

/// The fields of a bolt's input. It is an error if its streams have different ones.
pub fn input_fields(context: &Context) -> Result<Vec<String>> {
    let (_, first) = inputs(context).next().context("there is no input to take field names from")?;
    ensure!(
        inputs(context).all(|(_, other)| other.fields.len() == first.fields.len()),
        "the inputs have different fields, so name those to use"
    );
    check_inputs_have(context, &first.fields)?;
    Ok(first.fields.clone())
}

/// Checks that each of a bolt's input streams has these fields.
pub fn check_inputs_have(context: &Context, fields: &[String]) -> Result<()> {
    for (component, Stream { id, fields: present, .. }) in inputs(context) {
        if let Some(field) = fields.iter().find(|field| !present.contains(field)) {
            bail!("stream `{id}` of `{component}` has no field `{field}` (fields: {})", listed(present));
        }
    }
    Ok(())
}

/// Checks that no name occurs twice in `place`.
pub fn check_distinct<'a>(place: &str, names: impl IntoIterator<Item = &'a String>) -> Result<()> {
    let mut seen = foldhash::HashSet::default();
    match names.into_iter().find(|name| !seen.insert(*name)) {
        Some(name) => bail!("`{name}` is named twice in {place}"),
        None => Ok(()),
    }
}
