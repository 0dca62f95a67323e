//! What a component can know of its place in the graph before anything runs.

use std::sync::Arc;

use anyhow::bail;
use gale_model::graph::{Component, Graph, Input};
use gale_model::validate::listed;

use crate::Result;

pub(crate) type WiringCheck = Arc<dyn Fn(&Wiring) -> Result<()> + Send + Sync>;

/// A component's inputs, for a [check](crate::Streams::check).
pub struct Wiring<'a> {
    pub(crate) graph: &'a Graph,
    pub(crate) component: &'a Component,
}

impl<'a> Wiring<'a> {
    /// Each stream to which it subscribes, with that stream's fields.
    pub fn inputs(&self) -> impl Iterator<Item = (&'a Input, &'a [String])> + use<'a> {
        let graph = self.graph;
        self.component.inputs.iter().filter_map(|input| {
            Some((input, &graph.component(&input.component)?.stream(&input.stream)?.1.fields[..]))
        })
    }

    /// Checks that each input has these fields.
    pub fn require(&self, fields: &[String]) -> Result<()> {
        for (Input { component, stream, .. }, present) in self.inputs() {
            if let Some(field) = fields.iter().find(|field| !present.contains(field)) {
                bail!(
                    "stream `{stream}` of `{component}` has no field `{field}` (fields: {})",
                    listed(present)
                );
            }
        }
        Ok(())
    }

    /// Whether every stream to which it subscribes exists.
    pub(crate) fn is_resolved(&self) -> bool {
        self.inputs().count() == self.component.inputs.len()
    }
}
