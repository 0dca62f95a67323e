//! The fields that a connector reads, checked before the first tuple.

use anyhow::{Context as _, Result, bail, ensure};
use gale_engine::Context;

/// The fields of a bolt's input. It is an error if its streams have different ones.
pub fn input_fields(context: &Context) -> Result<Vec<String>> {
    let wiring = context.wiring();
    let (_, first) = wiring.inputs().next().context("there is no input to take field names from")?;
    let are_alike = wiring.inputs().all(|(_, other)| other.len() == first.len());
    ensure!(are_alike, "the inputs have different fields, so name those to use");
    wiring.require(first).map(|()| first.to_vec())
}

/// Checks that no name occurs twice in `place`.
pub fn check_distinct<'a>(place: &str, names: impl IntoIterator<Item = &'a String>) -> Result<()> {
    let mut seen = foldhash::HashSet::default();
    match names.into_iter().find(|name| !seen.insert(*name)) {
        Some(name) => bail!("`{name}` is named twice in {place}"),
        None => Ok(()),
    }
}

/// The shape in which a sink's dead letters show the fields that it has kept of its inputs.
pub fn record_shape(context: &Context, fields: impl IntoIterator<Item: Into<String>>) -> gale_engine::Shape {
    let input = context.wiring().inputs().next().map(|(input, _)| (&*input.component, &*input.stream));
    let (component, stream) = input.unwrap_or_default();
    gale_engine::Shape::new(component, stream, fields)
}
