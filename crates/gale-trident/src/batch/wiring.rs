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

/// A sequence of batches, by its position among a topology's origins. Each stream belongs to one.
pub type Lane = usize;

/// Where a lane's batches come from.
pub enum Origin {
    Spouts(SpoutGroup),
    Requests(Function),
}

impl Origin {
    fn component(&self) -> String {
        match self {
            Self::Spouts(group) => format!("{}-coordinator", group.sources[0].id),
            Self::Requests(function) => format!("{}-requests", function.name()),
        }
    }
}

#[derive(Clone)]
pub struct Output {
    pub stream: String,
    pub fields: Vec<String>,
    pub lane: Lane,
}

#[derive(Clone)]
pub struct Input {
    pub component: String,
    pub stream: String,
    pub partitioning: Partitioning,
}

type Add = Box<dyn for<'a> FnOnce(&'a mut TopologyBuilder, &str, Arc<Wiring>) -> BoltDeclarer<'a>>;

/// One batch bolt and its place in the graph.
pub struct Part {
    pub id: String,
    pub parallelism: u32,
    pub config: Config,
    pub outputs: Vec<Output>,
    pub inputs: Vec<Input>,
    /// The lane whose batches start here, with one tuple: the spouts' plans, or a request's arguments.
    pub starts: Option<Lane>,
    pub commits: BTreeSet<Lane>,
    pub replies: BTreeSet<Lane>,
    /// Whether it keeps state in memory.
    pub is_volatile: bool,
    add: Add,
}

impl Part {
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

    /// A part that has the streams and settings that its bolt declares.
    pub fn declared<B: BatchBolt>(
        id: String,
        lane: Lane,
        make: impl Fn() -> B + Send + Sync + 'static,
    ) -> Self {
        let mut streams = gale_engine::Streams::default();
        make().declare(&mut streams);
        let (streams, config) = streams.into_parts();
        let outputs =
            streams.into_iter().map(|stream| Output { stream: stream.id, fields: stream.fields, lane });
        Self { outputs: outputs.collect(), config, ..Self::new(id, make) }
    }
}

/// What one part's tasks need to know.
#[derive(Default)]
pub struct Wiring {
    pub outputs: Vec<Output>,
    /// By component and stream.
    pub arrivals: Vec<(String, String, Arrival)>,
    pub lanes: BTreeMap<Lane, LaneWiring>,
    pub is_volatile: bool,
}

impl Wiring {
    fn lane(&mut self, lane: Lane) -> &mut LaneWiring {
        self.lanes.entry(lane).or_default()
    }

    fn receives(&mut self, component: &str, stream: &str, arrival: Arrival) {
        self.arrivals.push((component.to_owned(), stream.to_owned(), arrival));
    }
}

pub enum Arrival {
    Tuple { lane: Lane, input: usize, shape: Shape },
    Mark { lane: Lane, is_late: bool },
    Plan { lane: Lane, shape: Shape },
    Request { lane: Lane, shape: Shape },
}

#[derive(Default)]
pub struct LaneWiring {
    /// Who sends early marks, and who late ones: every task of a component, or else just one task.
    pub senders: [Vec<Option<String>>; 2],
    pub readers: BTreeSet<String>,
    pub is_of_requests: bool,
    pub starts_here: bool,
    pub commits: bool,
    pub replies: bool,
}

pub fn mark_stream(lane: Lane) -> String {
    format!("$marks-{lane}")
}

pub fn reply_stream(lane: Lane) -> String {
    format!("$reply-{lane}")
}

/// The output that an input reads. The engine refuses the topology if there is none.
fn source_of<'a>(parts: &'a [Part], input: &Input) -> Option<(usize, &'a Output)> {
    let source = parts.iter().position(|part| part.id == input.component)?;
    Some((source, parts[source].outputs.iter().find(|output| output.stream == input.stream)?))
}

/// The parts that finish a lane's batches in the commit phase.
fn late_parts(parts: &[Part]) -> BTreeSet<(usize, Lane)> {
    let mut late = BTreeSet::from_iter(
        (0..).zip(parts).flat_map(|(at, part)| part.commits.iter().map(move |&lane| (at, lane))),
    );
    let edges =
        (0..).zip(parts).flat_map(|(reader, part)| part.inputs.iter().map(move |input| (reader, input)));
    let edges = Vec::from_iter(edges.filter_map(|(reader, input)| {
        source_of(parts, input).map(|(source, output)| (source, reader, output.lane))
    }));
    while edges
        .iter()
        .any(|&(source, reader, lane)| late.contains(&(source, lane)) && late.insert((reader, lane)))
    {}
    late
}

fn wire(origins: &[Origin], parts: &[Part]) -> Vec<Wiring> {
    let late = late_parts(parts);
    let mut all = Vec::from_iter(parts.iter().map(|part| Wiring {
        outputs: part.outputs.clone(),
        is_volatile: part.is_volatile,
        ..Wiring::default()
    }));
    let is_of_requests = |lane: Lane| matches!(origins[lane], Origin::Requests(_));
    for (at, part) in parts.iter().enumerate() {
        for (index, input) in part.inputs.iter().enumerate() {
            let Some((source, &Output { lane, ref fields, .. })) = source_of(parts, input) else { continue };
            let (component, is_late) = (&input.component, late.contains(&(source, lane)));
            let shape = Shape::new(component, &input.stream, fields);
            all[at].receives(component, &input.stream, Arrival::Tuple { lane, input: index, shape });
            if all[source].lane(lane).readers.insert(part.id.clone()) {
                // One task takes a request, while all of them share a spout's batch.
                let is_alone = is_of_requests(lane) && parts[source].starts == Some(lane);
                all[at].lane(lane).senders[usize::from(is_late)].push((!is_alone).then(|| component.clone()));
                all[at].receives(component, &mark_stream(lane), Arrival::Mark { lane, is_late });
            }
        }
        let wiring = &mut all[at];
        if let Some(lane) = part.starts {
            let (origin, own) = (origins[lane].component(), wiring.lane(lane));
            own.senders[0].push(None);
            own.starts_here = true;
            let shape = Shape::new(&origin, "default", ["args"]);
            match is_of_requests(lane) {
                true => wiring.receives(&origin, "default", Arrival::Request { lane, shape }),
                false => wiring.receives(&origin, PLAN_STREAM, Arrival::Plan { lane, shape }),
            }
        }
        for &lane in &part.commits {
            let own = wiring.lane(lane);
            own.senders[1].push(None);
            own.commits = true;
            wiring.receives(&origins[lane].component(), COMMIT_STREAM, Arrival::Mark { lane, is_late: true });
        }
        part.replies.iter().for_each(|&lane| wiring.lane(lane).replies = true);
    }
    for (&lane, own) in all.iter_mut().flat_map(|wiring| &mut wiring.lanes) {
        own.is_of_requests = is_of_requests(lane);
    }
    all
}

pub fn add_all(topology: &mut TopologyBuilder, origins: Vec<Origin>, parts: Vec<Part>) {
    let wirings = wire(&origins, &parts);
    for (lane, origin) in origins.into_iter().enumerate() {
        let id = origin.component();
        match origin {
            Origin::Spouts(group) => _ = topology.spout(id, Coordinator::factory(group)),
            Origin::Requests(function) => {
                let returning = function.clone();
                let mut returner =
                    topology.bolt(format!("{}-answers", function.name()), move || returning.returner());
                for part in parts.iter().filter(|part| part.replies.contains(&lane)) {
                    returner.recovers_alone().local_or_shuffle_grouping((&*part.id, reply_stream(lane)));
                }
                topology.spout(id, move || function.spout()).recovers_alone();
            }
        }
    }
    for (part, wiring) in parts.into_iter().zip(wirings.into_iter().map(Arc::new)) {
        let mut bolt = (part.add)(topology, &part.id, wiring.clone());
        bolt.parallelism(part.parallelism);
        part.config.iter().for_each(|(key, value)| _ = bolt.config(key, value.clone()));
        for Input { component, stream, partitioning } in part.inputs {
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
