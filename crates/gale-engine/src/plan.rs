//! A topology and its placement, resolved into the indexes that the tuple path uses.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context as _, ensure};
use gale_model::assignment::{ExecutorSpec, TaskId, deal};
use gale_model::checkpoints;
use gale_model::config::Config;
use gale_model::graph::{DEAD_LETTER_STREAM, Graph, Grouping, Kind};
use gale_model::manifest::Description;
use gale_model::settings::{ComponentSettings, TopologySettings};
use gale_model::time::{self, TimeRole};
use gale_model::validate;

use crate::Result;
use crate::api::tuple::Schema;

/// An executor's position in order of task id, which is the same in every worker.
pub(crate) type ExecutorId = usize;

/// Where a topology's executors run, and which of its workers this is.
#[derive(Clone, Debug)]
pub struct Placement {
    /// The id of this run.
    pub topology_id: String,
    /// Each worker's executors.
    pub workers: Vec<Vec<ExecutorSpec>>,
    /// This worker's index.
    pub worker: usize,
    /// The directory in which the topology was submitted or started.
    pub submit_dir: PathBuf,
}

impl Placement {
    /// Checks a topology and deals it to at most `workers` workers, as seen from the first.
    pub fn local(topology: &Description, workers: usize) -> Result<Self> {
        validate::check_name(&topology.name)?;
        let executors = validate::check(&topology.graph, &topology.config)?;
        // Stored progress names its run by this, and process ids repeat.
        let topology_id = format!("{}-local-{}", topology.name, RandomState::new().hash_one(()) as u32);
        let submit_dir = std::env::current_dir().context("cannot find the working directory")?;
        Ok(Self { topology_id, workers: deal(&executors, workers), worker: 0, submit_dir })
    }
}

pub(crate) struct Plan {
    pub name: String,
    pub topology_id: String,
    pub submit_dir: PathBuf,
    pub graph: Graph,
    pub config: Config,
    pub settings: TopologySettings,
    pub is_checkpointed: bool,
    /// Whether tuples carry their records' origins.
    pub has_origins: bool,
    /// The bolts that may count in memory which a rollback or a new process resets.
    pub undeclared_memory: Vec<String>,
    pub worker: usize,
    pub workers: usize,
    pub components: Vec<ComponentPlan>,
    pub executors: Vec<ExecutorPlan>,
    /// The executors of spouts. A root id names one by its position here.
    pub spouts: Vec<ExecutorId>,
}

pub(crate) struct ComponentPlan {
    pub id: String,
    pub kind: Kind,
    pub is_replayable: bool,
    pub is_foreign: bool,
    /// Whether a bolt reads the dead letters of this bolt or source.
    pub has_dead_letter_reader: bool,
    pub config: Config,
    pub settings: ComponentSettings,
    pub tasks: Range<TaskId>,
    pub executors: Range<ExecutorId>,
    pub streams: Vec<Arc<Schema>>,
    pub subscriptions: Vec<Subscription>,
    /// What it subscribes to, as the component and its stream, in order.
    pub inputs: Vec<(usize, usize)>,
    /// The same streams, each with the key by which it is grouped for this component.
    pub input_schemas: Vec<Arc<Schema>>,
    pub time: TimeRole,
    /// The components that this one reads, and those that read it.
    pub sources: BTreeSet<usize>,
    pub readers: BTreeSet<usize>,
}

/// A bolt's interest in one of a component's streams.
pub(crate) struct Subscription {
    pub stream: usize,
    pub reader: usize,
    pub grouping: Grouping,
}

pub(crate) struct ExecutorPlan {
    pub component: usize,
    pub tasks: Range<TaskId>,
    pub worker: usize,
}

impl Plan {
    pub fn new(topology: &Description, placement: &Placement) -> Result<Self> {
        validate::check(&topology.graph, &topology.config)?;
        let mut specs: Vec<_> = (placement.workers.iter().enumerate())
            .flat_map(|(worker, specs)| specs.iter().map(move |spec| (spec, worker)))
            .collect();
        specs.sort_by_key(|(spec, _)| spec.first_task);

        let (mut components, mut executors) = (Vec::new(), Vec::new());
        for group in specs.chunk_by(|(left, _), (right, _)| left.component == right.component) {
            let first = executors.len();
            executors.extend(group.iter().map(|&(spec, worker)| ExecutorPlan {
                component: components.len(),
                tasks: spec.first_task..spec.last_task + 1,
                worker,
            }));
            components.push(ComponentPlan::new(topology, &group[0].0.component, &executors, first)?);
        }
        subscribe(topology, &mut components)?;
        let mut roles = time::roles(&topology.graph)?;
        components.iter_mut().for_each(|it| it.time = roles.remove(&*it.id).unwrap_or_default());
        let is_checkpointed = checkpoints::is_checkpointed(&topology.graph, &topology.config);
        let mut settings = TopologySettings::read(&topology.config)?;
        if is_checkpointed {
            (settings.acking, settings.timeouts_enabled) = (false, false);
        }
        let spouts = components.iter().filter(|component| component.kind == Kind::Spout);
        Ok(Self {
            name: topology.name.clone(),
            topology_id: placement.topology_id.clone(),
            submit_dir: placement.submit_dir.clone(),
            graph: topology.graph.clone(),
            config: topology.config.clone(),
            settings,
            is_checkpointed,
            has_origins: topology.graph.components.iter().any(|it| it.capabilities.has_origins),
            undeclared_memory: checkpoints::undeclared_memory(topology)
                .map(|(bolt, _)| bolt.id.clone())
                .collect(),
            worker: placement.worker,
            workers: placement.workers.len(),
            spouts: spouts.flat_map(|spout| spout.executors.clone()).collect(),
            components,
            executors,
        })
    }

    /// The worker that coordinates checkpoints.
    pub fn coordinator(&self) -> usize {
        self.executors[0].worker
    }

    pub fn is_local(&self, executor: ExecutorId) -> bool {
        self.executors[executor].worker == self.worker
    }

    pub fn local_executors(&self) -> impl Iterator<Item = ExecutorId> {
        (0..self.executors.len()).filter(|&executor| self.is_local(executor))
    }

    pub fn component_of(&self, executor: ExecutorId) -> &ComponentPlan {
        &self.components[self.executors[executor].component]
    }

    /// The executors that `executor` may send tuples to, in ascending order.
    pub fn receivers(&self, executor: ExecutorId) -> impl Iterator<Item = ExecutorId> {
        self.executors_of(&self.component_of(executor).readers)
    }

    /// The executors that may send tuples to `executor`, in ascending order.
    pub fn senders(&self, executor: ExecutorId) -> impl Iterator<Item = ExecutorId> {
        self.executors_of(&self.component_of(executor).sources)
    }

    /// The spout executors whose trees can reach `executor`.
    pub fn upstream_spouts(&self, executor: ExecutorId) -> Vec<ExecutorId> {
        let mut upstream = BTreeSet::new();
        let mut unvisited = vec![self.executors[executor].component];
        while let Some(component) = unvisited.pop() {
            unvisited.extend(self.components[component].sources.iter().filter(|&&id| upstream.insert(id)));
        }
        upstream.retain(|&component| self.components[component].kind == Kind::Spout);
        self.executors_of(&upstream).collect()
    }

    fn executors_of(&self, components: &BTreeSet<usize>) -> impl Iterator<Item = ExecutorId> {
        components.iter().flat_map(|&component| self.components[component].executors.clone())
    }
}

impl ComponentPlan {
    /// The component that `executors[first..]` run.
    fn new(topology: &Description, id: &str, executors: &[ExecutorPlan], first: ExecutorId) -> Result<Self> {
        let component = (topology.graph.component(id))
            .with_context(|| format!("the assignment names unknown component `{id}`"))?;
        let config = topology.config.merged(&component.config);
        let schemas = component.streams.iter().map(|stream| Schema {
            component: id.to_owned(),
            stream: stream.id.clone(),
            fields: stream.fields.clone(),
            key: None,
        });
        Ok(Self {
            id: id.to_owned(),
            kind: component.kind,
            is_replayable: component.capabilities.is_replayable,
            is_foreign: component.capabilities.is_foreign,
            has_dead_letter_reader: topology.graph.has_reader(id, DEAD_LETTER_STREAM)
                && (component.kind == Kind::Bolt || component.capabilities.is_replayable),
            settings: ComponentSettings::read(&config)?,
            config,
            tasks: executors[first].tasks.start..executors[executors.len() - 1].tasks.end,
            executors: first..executors.len(),
            streams: schemas.map(Arc::new).collect(),
            subscriptions: Vec::new(),
            inputs: Vec::new(),
            input_schemas: Vec::new(),
            time: TimeRole::default(),
            sources: BTreeSet::new(),
            readers: BTreeSet::new(),
        })
    }

    pub fn stream_index(&self, id: &str) -> Option<usize> {
        self.streams.iter().position(|schema| schema.stream == id)
    }
}

fn subscribe(topology: &Description, components: &mut [ComponentPlan]) -> Result<()> {
    let index: HashMap<String, usize> = components.iter().map(|plan| plan.id.clone()).zip(0..).collect();
    ensure!(
        index.len() == components.len() && index.len() == topology.graph.components.len(),
        "the assignment does not give each component one range of tasks"
    );
    for bolt in &topology.graph.components {
        let (reader, mut inputs) = (index[&bolt.id], Vec::new());
        for input in &bolt.inputs {
            let source = index[&input.component];
            let stream = components[source].stream_index(&input.stream).expect("the graph was checked");
            let subscription = Subscription { stream, reader, grouping: input.grouping.clone() };
            components[source].subscriptions.push(subscription);
            components[source].readers.insert(reader);
            components[reader].sources.insert(source);
            inputs.push(((source, stream), components[source].streams[stream].grouped(&input.grouping)));
        }
        inputs.sort_unstable_by_key(|(input, _)| *input);
        (components[reader].inputs, components[reader].input_schemas) = inputs.into_iter().unzip();
    }
    Ok(())
}
