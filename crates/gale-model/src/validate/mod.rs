//! Refuses a topology that cannot run, naming the cause, before anything starts.

#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

use crate::assignment::{ExecutorSpec, plan_executors};
use crate::config::{Config, ConfigError};
use crate::graph::{Component, Graph, Grouping, Input, Kind};
use crate::settings::{DEAD_LETTERS, TopologySettings};
use crate::{checkpoints, time};

/// Most streams of one component. A tuple's header has eleven bits for its stream.
pub const MAX_STREAMS: usize = 2047;
/// Most executors in one topology. A root id has fourteen bits for its spout's executor.
pub const MAX_EXECUTORS: usize = 10_000;
/// Most pairs of a sending and a receiving executor in one topology.
pub const MAX_CHANNELS: usize = 1_000_000;
const MAX_NAME_BYTES: usize = 128;

/// Why a topology was refused.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

impl From<ConfigError> for Invalid {
    fn from(error: ConfigError) -> Self {
        Self(error.to_string())
    }
}

macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use require;

/// Checks a topology's name, which becomes part of keys and folder names.
pub fn check_name(name: &str) -> Result<(), Invalid> {
    require!(!name.trim().is_empty(), "the topology's name is empty");
    require!(name.len() <= MAX_NAME_BYTES, "a topology's name may have at most {MAX_NAME_BYTES} bytes");
    match name.chars().find(|&c| c.is_control() || "/.:\\".contains(c)) {
        Some(c) => Err(Invalid(format!("the topology name {name:?} may not contain {c:?}"))),
        None => Ok(()),
    }
}

/// Checks wiring, settings and size, and returns the executors that the topology needs.
pub fn check(graph: &Graph, config: &Config) -> Result<Vec<ExecutorSpec>, Invalid> {
    TopologySettings::read(config)?;
    require!(graph.components.len() <= MAX_EXECUTORS, "a topology may have {MAX_EXECUTORS} components");
    let mut by_id = HashMap::new();
    for component in &graph.components {
        check_declarations(component)?;
        let id = component.id.as_str();
        require!(by_id.insert(id, component).is_none(), "two components are called `{id}`");
    }
    require!(graph.components.iter().any(|c| c.kind == Kind::Spout), "the topology has no spout");
    let mut stream_is_direct = HashMap::new();
    for bolt in &graph.components {
        for input in &bolt.inputs {
            check_input(bolt, input, &by_id)?;
            let direct = input.grouping == Grouping::Direct;
            require!(
                bolt.capabilities.is_foreign
                    || *stream_is_direct.entry((&input.component, &input.stream)).or_insert(direct) == direct,
                "stream `{}` of `{}` has both direct and other subscribers; use two streams",
                input.stream,
                input.component
            );
        }
    }
    check_acyclic(graph, &by_id)?;
    let executors = plan_executors(graph, config)?;
    check_channels(graph, &executors)?;
    require!(
        config.raw(DEAD_LETTERS).is_none(),
        "{DEAD_LETTERS} is for one bolt, not for the whole topology"
    );
    check_undivided_inputs(graph, &executors)?;
    let has_java = graph.components.iter().any(|it| it.capabilities.is_foreign);
    require!(
        !(has_java && checkpoints::is_checkpointed(graph, config)),
        "Java components keep their state as in Storm, so their topology cannot have Gale's checkpoints"
    );
    checkpoints::check(graph, config)?;
    time::check(graph, &executors)?;
    Ok(executors)
}

fn check_declarations(component: &Component) -> Result<(), Invalid> {
    let id = &component.id;
    require!(!id.is_empty(), "a component has an empty id");
    // Storm's own metrics consumers and their streams have such ids.
    let is_reserved = |id: &str| id.starts_with("__") && !component.capabilities.is_foreign;
    require!(!is_reserved(id), "component `{id}`: ids that start with `__` are reserved");
    require!(component.parallelism > 0, "component `{id}`: parallelism must be at least 1");
    require!(component.streams.len() <= MAX_STREAMS, "component `{id}` has over {MAX_STREAMS} streams");
    match component.kind {
        Kind::Spout => require!(component.inputs.is_empty(), "spout `{id}` cannot have inputs"),
        Kind::Bolt => require!(
            !component.inputs.is_empty(),
            "bolt `{id}` has no input; give it a grouping on another component"
        ),
    }
    if let Some(twice) = repeated(component.streams.iter().map(|stream| &stream.id)) {
        return Err(Invalid(format!("component `{id}` declares stream `{twice}` twice")));
    }
    if let Some((source, stream)) = repeated(component.inputs.iter().map(|i| (&i.component, &i.stream))) {
        return Err(Invalid(format!("bolt `{id}` subscribes to stream `{stream}` of `{source}` twice")));
    }
    for stream in &component.streams {
        let name = &stream.id;
        require!(!is_reserved(name), "stream `{name}` of `{id}`: ids that start with `__` are reserved");
        if let Some(twice) = repeated(&stream.fields) {
            return Err(Invalid(format!("stream `{name}` of `{id}` has two fields called `{twice}`")));
        }
    }
    Ok(())
}

fn check_input(bolt: &Component, input: &Input, by_id: &HashMap<&str, &Component>) -> Result<(), Invalid> {
    let (id, source_id, stream_id) = (&bolt.id, &input.component, &input.stream);
    let Some(source) = by_id.get(source_id.as_str()) else {
        let known = listed(by_id.keys());
        return Err(Invalid(format!("bolt `{id}` reads unknown component `{source_id}` (known: {known})")));
    };
    require!(
        bolt.capabilities.is_foreign == source.capabilities.is_foreign,
        "bolt `{id}` reads `{source_id}`, but only one of them is in Java"
    );
    let Some((_, stream)) = source.stream(stream_id) else {
        let known = listed(source.streams.iter().map(|stream| &stream.id));
        return Err(Invalid(format!(
            "bolt `{id}` reads stream `{stream_id}`, which `{source_id}` does not declare (declared: {known})"
        )));
    };
    require!(
        !stream.direct || input.grouping == Grouping::Direct || bolt.capabilities.is_foreign,
        "stream `{stream_id}` of `{source_id}` is direct, so bolt `{id}` needs a direct grouping on it"
    );
    let Some(key) = input.grouping.key_fields() else { return Ok(()) };
    require!(!key.is_empty(), "bolt `{id}` groups `{source_id}` by no fields; name one, or use global");
    for field in key {
        require!(
            stream.fields.contains(field),
            "bolt `{id}` groups by field `{field}`, which stream `{stream_id}` of `{source_id}` lacks \
             (fields: {})",
            listed(&stream.fields)
        );
    }
    Ok(())
}

fn check_acyclic(graph: &Graph, by_id: &HashMap<&str, &Component>) -> Result<(), Invalid> {
    let mut waiting: HashSet<&str> = by_id.keys().copied().collect();
    graph.in_flow_order().iter().for_each(|component| _ = waiting.remove(&*component.id));
    let Some(mut at) = waiting.iter().min().copied() else { return Ok(()) };
    let mut path = Vec::new();
    while !path.contains(&at) {
        path.push(at);
        let mut sources = by_id[at].inputs.iter().map(|input| input.component.as_str());
        at = sources.find(|source| waiting.contains(source)).expect("a waiting bolt has a waiting source");
    }
    let cycle: Vec<_> = path.iter().rev().copied().take_while(|id| *id != at).chain([at]).collect();
    Err(Invalid(format!(
        "the topology has a cycle, which would deadlock under load: {at} -> {}",
        cycle.join(" -> ")
    )))
}

fn check_channels(graph: &Graph, executors: &[ExecutorSpec]) -> Result<(), Invalid> {
    let mut count: HashMap<&str, usize> = HashMap::new();
    for executor in executors {
        *count.entry(&executor.component).or_default() += 1;
    }
    let mut channels = 0;
    for bolt in &graph.components {
        let sources: HashSet<&str> = bolt.inputs.iter().map(|input| input.component.as_str()).collect();
        channels += count[bolt.id.as_str()] * sources.iter().map(|source| count[source]).sum::<usize>();
    }
    require!(
        channels <= MAX_CHANNELS,
        "the topology connects {channels} pairs of executors, over the limit of {MAX_CHANNELS}; \
         lower its parallelism"
    );
    Ok(())
}

fn check_undivided_inputs(graph: &Graph, executors: &[ExecutorSpec]) -> Result<(), Invalid> {
    for Component { id, inputs, .. } in graph.components.iter().filter(|it| it.capabilities.needs_all_input) {
        let own = executors.iter().filter(|executor| executor.component == *id);
        let tasks: u32 = own.map(|executor| executor.last_task - executor.first_task + 1).sum();
        let all_are = |grouping: Grouping| inputs.iter().all(|input| input.grouping == grouping);
        require!(
            tasks == 1 || all_are(Grouping::Global) || all_are(Grouping::All),
            "the {tasks} tasks of `{id}` would each get part of a window, and give a partial result; give its windows \
             a key or its input a global grouping, or say `per_task` if a later bolt adds the parts up"
        );
    }
    Ok(())
}

pub(crate) fn repeated<T: Copy + Eq + std::hash::Hash>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut seen = HashSet::new();
    items.into_iter().find(|&item| !seen.insert(item))
}

/// Names for an error message: sorted, and cut short if there are many.
pub fn listed(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const SHOWN: usize = 20;
    let mut names: Vec<String> = names.into_iter().map(|name| format!("`{}`", name.as_ref())).collect();
    names.sort();
    match names.len() {
        0 => "none".to_owned(),
        1..=SHOWN => names.join(", "),
        count => format!("{} and {} more", names[..SHOWN].join(", "), count - SHOWN),
    }
}
