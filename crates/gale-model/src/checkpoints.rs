//! What components declare about their state, and what follows from that for a topology.

use crate::capabilities::KeptState;
use crate::config::{Config, ConfigError};
use crate::graph::{Component, Graph, Grouping, Kind};
use crate::manifest::Description;
use crate::validate::{Invalid, repeated, require};

/// The key that turns checkpoints on in a topology that keeps no state, for the sake of its sinks.
pub const CHECKPOINTS: &str = "gale.checkpoints";
/// The key that lets a topology start although its checkpoint holds state that nothing in it claims.
pub const DROP_UNCLAIMED: &str = "gale.state.drop.unclaimed";
/// The key that lists the components whose state may be dropped, since the topology no longer has them.
pub const DROP_COMPONENTS: &str = "gale.state.drop.components";
/// The key by which a bolt says that it keeps nothing in memory, or may lose that.
pub const STATELESS: &str = "gale.stateless";
/// What to do about a bolt that has said nothing of its memory.
pub const STATELESS_ADVICE: &str = "keep what it counts in keyed state or, if it has nothing or may lose it, say so: \
                                    `config: {gale.stateless: true}` on the bolt in YAML, or `.stateless()` in Rust";
/// Stands for a topology's checkpoint among the keys that it is known to have in its state store.
pub const CHECKPOINT: &str = "checkpoint";

/// Whether a topology takes checkpoints, and rolls back to them, instead of tracking trees.
pub fn is_checkpointed(graph: &Graph, config: &Config) -> bool {
    config.flag(CHECKPOINTS) == Ok(Some(true))
        || graph.components.iter().any(|component| component.capabilities.is_checkpointed)
}

/// The spouts whose tuples may count twice in a checkpointed topology, because no position is kept for them.
pub fn at_least_once_spouts(graph: &Graph) -> Vec<&str> {
    let spouts = graph.components.iter().filter(|component| component.kind == Kind::Spout);
    spouts.filter(|spout| !spout.capabilities.is_replayable).map(|spout| spout.id.as_str()).collect()
}

/// The bolts that may count in memory, by their groupings, and have not said what becomes of that. With each comes
/// whether it is grouped by fields.
pub fn undeclared_memory(
    Description { graph, config, .. }: &Description,
) -> impl Iterator<Item = (&Component, bool)> {
    graph.components.iter().filter_map(|bolt| {
        let has = |wanted: fn(&Grouping) -> bool| bolt.inputs.iter().any(|input| wanted(&input.grouping));
        let is_keyed = has(|it| matches!(it, Grouping::Fields(_) | Grouping::PartialKey(_)));
        let is_declared = bolt.capabilities.is_memory_declared()
            || bolt.capabilities.recovers_alone
            || config.merged(&bolt.config).flag(STATELESS) == Ok(Some(true));
        (!is_declared && (is_keyed || has(|it| matches!(it, Grouping::Global | Grouping::All))))
            .then_some((bolt, is_keyed))
    })
}

/// The rule that applies only when a topology is submitted.
pub fn check_new(topology: &Description) -> Result<(), Invalid> {
    let is_checkpointed = is_checkpointed(&topology.graph, &topology.config);
    let mut refused = undeclared_memory(topology).filter(|(_, is_keyed)| is_checkpointed && *is_keyed);
    refused.try_for_each(|(Component { id, .. }, _)| {
        Err(Invalid(format!(
            "bolt `{id}` is grouped by fields and names no state, but a rollback resets its memory; {STATELESS_ADVICE}"
        )))
    })
}

/// Checks the values of the keys that users set.
pub fn check_settings(config: &Config) -> Result<(), ConfigError> {
    config.get::<Vec<String>>(DROP_COMPONENTS)?;
    config.flag(CHECKPOINTS).and(config.flag(DROP_UNCLAIMED)).and(config.flag(STATELESS)).map(drop)
}

pub(crate) fn check(graph: &Graph, config: &Config) -> Result<(), Invalid> {
    check_settings(config)?;
    if !is_checkpointed(graph, config) {
        return Ok(());
    }
    for component in &graph.components {
        require!(
            !component.capabilities.recovers_alone,
            "`{}` works in batches, which cannot share a topology with checkpoints, keyed state or windows; \
             use Trident's own state and windows, or two topologies",
            component.id
        );
        component.config.flag(STATELESS)?;
        if let Some(state) = &component.capabilities.state {
            check_state(component, state)?;
        }
    }
    Ok(())
}

fn check_state(bolt: &Component, state: &KeptState) -> Result<(), Invalid> {
    let id = &bolt.id;
    if let Some(twice) = repeated(&state.names) {
        return Err(Invalid(format!("bolt `{id}` keeps two states called `{twice}`")));
    }
    if let Some(name) = state.names.iter().find(|name| name.starts_with("__")) {
        return Err(Invalid(format!("state `{name}` of `{id}`: names that start with `__` are reserved")));
    }
    if state.is_by_task {
        return Ok(());
    }
    // A stream that goes to every task, such as one of rules, may stand beside the keyed ones.
    let is_all_broadcast = bolt.inputs.iter().all(|input| input.grouping == Grouping::All);
    let mut key_lengths = Vec::new();
    for input in &bolt.inputs {
        match &input.grouping {
            Grouping::Fields(fields) => key_lengths.push(fields.len()),
            Grouping::Global => key_lengths.push(0),
            Grouping::All if !is_all_broadcast => {}
            _ => {
                return Err(Invalid(format!(
                    "bolt `{id}` keeps keyed state, so it needs a fields or global grouping on `{}`; a bolt whose \
                     only key is its `task_key` says so with `States::by_task`",
                    input.component
                )));
            }
        }
    }
    require!(
        key_lengths.is_sorted_by(|left, right| left == right),
        "bolt `{id}` keeps keyed state, so all of its inputs must be grouped by the same number of fields"
    );
    Ok(())
}
