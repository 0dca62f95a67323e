//! Turns a graph of batch bolts into an ordinary topology, with the streams that carry marks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use gale_drpc::Function;
use gale_engine::{BoltDeclarer, Shape, TopologyBuilder};
use gale_model::config::Config;

use super::task::BatchTask;
use super::{BatchBolt, COMMIT_STREAM, PLAN_STREAM};
use crate::Partitioning;
use crate::coordinator::{Coordinator, SpoutGroup};

pub const REPLY_FIELDS: [&str; 2] = ["result", "return-info"];

/// Streams that share one sequence of batches, as in Storm. It is the index of their `Origin`.
pub type BatchGroup = usize;

/// Where a batch group's batches come from.
pub enum Origin {
    Spouts(SpoutGroup),
    Requests(Function),
}

impl Origin {
    fn component(&self) -> String {
        match self {
            Self::Spouts(spouts) => format!("{}-coordinator", spouts.sources[0].id),
            Self::Requests(function) => format!("{}-requests", function.name()),
        }
    }
}

#[derive(Clone)]
pub struct Output {
    pub stream: String,
    pub fields: Vec<String>,
    pub group: BatchGroup,
}

#[derive(Clone)]
pub struct Input {
    pub component: String,
    pub stream: String,
    pub partitioning: Partitioning,
}

type Add = Box<dyn for<'a> FnOnce(&'a mut TopologyBuilder, &str, Arc<Wiring>) -> BoltDeclarer<'a>>;

/// One batch bolt and its place in the graph.
pub struct BoltSpec {
    pub id: String,
    pub parallelism: u32,
    pub config: Config,
    pub outputs: Vec<Output>,
    pub inputs: Vec<Input>,
    /// The batch group whose batches start here, with one tuple: the spouts' plans, or a request's arguments.
    pub starts: Option<BatchGroup>,
    pub commits: BTreeSet<BatchGroup>,
    pub replies: BTreeSet<BatchGroup>,
    /// Whether it keeps state in memory.
    pub is_volatile: bool,
    add: Add,
}

impl BoltSpec {
    pub fn new<B: BatchBolt>(id: String, make: impl Fn() -> B + Send + Sync + 'static) -> Self {
        Self {
            id,
            parallelism: 1,
            config: Config::new(),
            outputs: Vec::new(),
            inputs: Vec::new(),
            starts: None,
            commits: BTreeSet::new(),
            replies: BTreeSet::new(),
            is_volatile: false,
            add: Box::new(|topology, id, wiring| {
                topology.bolt(id, move || BatchTask::new(make(), wiring.clone()))
            }),
        }
    }

    /// Takes the streams and settings from the bolt's `declare`.
    pub fn declared<B: BatchBolt>(
        id: String,
        group: BatchGroup,
        make: impl Fn() -> B + Send + Sync + 'static,
    ) -> Self {
        let mut streams = gale_engine::Streams::default();
        make().declare(&mut streams);
        let (streams, config) = streams.into_parts();
        let outputs =
            streams.into_iter().map(|stream| Output { stream: stream.id, fields: stream.fields, group });
        Self { outputs: outputs.collect(), config, ..Self::new(id, make) }
    }
}

/// What one batch bolt's tasks need to know.
#[derive(Default)]
pub struct Wiring {
    pub outputs: Vec<Output>,
    /// By component and stream.
    pub arrivals: Vec<(String, String, Arrival)>,
    pub groups: BTreeMap<BatchGroup, GroupWiring>,
    pub is_volatile: bool,
}

impl Wiring {
    fn group(&mut self, group: BatchGroup) -> &mut GroupWiring {
        self.groups.entry(group).or_default()
    }

    fn receives(&mut self, component: &str, stream: &str, arrival: Arrival) {
        self.arrivals.push((component.to_owned(), stream.to_owned(), arrival));
    }
}

pub enum Arrival {
    Tuple { group: BatchGroup, input: usize, shape: Shape },
    Mark { group: BatchGroup, is_late: bool },
    Plan { group: BatchGroup, shape: Shape },
    Request { group: BatchGroup, shape: Shape },
}

#[derive(Default)]
pub struct GroupWiring {
    /// The senders of early marks, and those of late marks. `Some` is every task of a component, and `None` is one
    /// task.
    pub senders: [Vec<Option<String>>; 2],
    pub readers: BTreeSet<String>,
    pub is_of_requests: bool,
    pub takes_requests: bool,
    pub commits: bool,
    pub replies: bool,
}

pub fn mark_stream(group: BatchGroup) -> String {
    format!("$marks-{group}")
}

pub fn reply_stream(group: BatchGroup) -> String {
    format!("$reply-{group}")
}

/// The output that an input reads. The engine refuses the topology if there is none.
fn source_of<'a>(specs: &'a [BoltSpec], input: &Input) -> Option<(usize, &'a Output)> {
    let source = specs.iter().position(|spec| spec.id == input.component)?;
    Some((source, specs[source].outputs.iter().find(|output| output.stream == input.stream)?))
}

/// These nodes, and all to which a path of edges leads from them.
pub fn reachable<T: Copy + Ord>(starts: impl IntoIterator<Item = T>, edges: &[(T, T)]) -> BTreeSet<T> {
    let mut reached = BTreeSet::from_iter(starts);
    while edges.iter().any(|(from, to)| reached.contains(from) && reached.insert(*to)) {}
    reached
}

/// The bolts that finish a group's batches in the commit phase: committers, and all that follow them.
fn late_bolts(specs: &[BoltSpec]) -> BTreeSet<(usize, BatchGroup)> {
    let (mut committers, mut edges) = (Vec::new(), Vec::new());
    for (at, spec) in specs.iter().enumerate() {
        committers.extend(spec.commits.iter().map(|&group| (at, group)));
        let sources = spec.inputs.iter().filter_map(|input| source_of(specs, input));
        edges.extend(sources.map(|(source, output)| ((source, output.group), (at, output.group))));
    }
    reachable(committers, &edges)
}

fn wire(origins: &[Origin], specs: &[BoltSpec]) -> Vec<Wiring> {
    let late = late_bolts(specs);
    let mut all = Vec::from_iter(specs.iter().map(|spec| Wiring {
        outputs: spec.outputs.clone(),
        is_volatile: spec.is_volatile,
        ..Wiring::default()
    }));
    let is_of_requests = |group: BatchGroup| matches!(origins[group], Origin::Requests(_));
    for (at, spec) in specs.iter().enumerate() {
        for (index, input) in spec.inputs.iter().enumerate() {
            let Some((source, &Output { group, ref fields, .. })) = source_of(specs, input) else { continue };
            let (component, is_late) = (&input.component, late.contains(&(source, group)));
            let shape = Shape::new(component, &input.stream, fields);
            all[at].receives(component, &input.stream, Arrival::Tuple { group, input: index, shape });
            if all[source].group(group).readers.insert(spec.id.clone()) {
                // One task takes a request, while all of them share a spout's batch.
                let is_alone = is_of_requests(group) && specs[source].starts == Some(group);
                all[at].group(group).senders[usize::from(is_late)]
                    .push((!is_alone).then(|| component.clone()));
                all[at].receives(component, &mark_stream(group), Arrival::Mark { group, is_late });
            }
        }
        let wiring = &mut all[at];
        if let Some(group) = spec.starts {
            let (origin, own) = (origins[group].component(), wiring.group(group));
            own.senders[0].push(None);
            own.takes_requests = is_of_requests(group);
            let shape = Shape::new(&origin, "default", ["args"]);
            match is_of_requests(group) {
                true => wiring.receives(&origin, "default", Arrival::Request { group, shape }),
                false => wiring.receives(&origin, PLAN_STREAM, Arrival::Plan { group, shape }),
            }
        }
        for &group in &spec.commits {
            let own = wiring.group(group);
            own.senders[1].push(None);
            own.commits = true;
            let coordinator = origins[group].component();
            wiring.receives(&coordinator, COMMIT_STREAM, Arrival::Mark { group, is_late: true });
        }
        spec.replies.iter().for_each(|&group| wiring.group(group).replies = true);
    }
    for (&group, own) in all.iter_mut().flat_map(|wiring| &mut wiring.groups) {
        own.is_of_requests = is_of_requests(group);
    }
    all
}

pub fn add_all(topology: &mut TopologyBuilder, origins: Vec<Origin>, specs: Vec<BoltSpec>) {
    let wirings = wire(&origins, &specs);
    for (group, origin) in origins.into_iter().enumerate() {
        let id = origin.component();
        match origin {
            Origin::Spouts(spouts) => _ = topology.spout(id, Coordinator::factory(spouts)),
            Origin::Requests(function) => {
                let returning = function.clone();
                let mut returner =
                    topology.bolt(format!("{}-answers", function.name()), move || returning.returner());
                for spec in specs.iter().filter(|spec| spec.replies.contains(&group)) {
                    returner.recovers_alone().local_or_shuffle_grouping((&*spec.id, reply_stream(group)));
                }
                topology.spout(id, move || function.spout()).recovers_alone();
            }
        }
    }
    for (spec, wiring) in specs.into_iter().zip(wirings.into_iter().map(Arc::new)) {
        let mut bolt = (spec.add)(topology, &spec.id, wiring.clone());
        bolt.parallelism(spec.parallelism);
        spec.config.iter().for_each(|(key, value)| _ = bolt.config(key, value.clone()));
        for Input { component, stream, partitioning } in spec.inputs {
            partitioning.subscribe(&mut bolt, (&component, &stream));
        }
        for (component, stream, arrival) in &wiring.arrivals {
            match arrival {
                Arrival::Tuple { .. } => continue,
                Arrival::Request { .. } => bolt.local_or_shuffle_grouping(component),
                _ if stream == PLAN_STREAM || stream == COMMIT_STREAM => {
                    bolt.all_grouping((component, stream))
                }
                _ => bolt.direct_grouping((component, stream)),
            };
        }
    }
}
