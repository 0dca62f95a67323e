//! A Trident topology as its operations, and how those become bolts.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{bail, ensure};
use gale_drpc::Function;
use gale_engine::{Result, Shape, TopologyBuilder};
use gale_model::config::Config;
use gale_windows::logic::Assigner;

use super::step::{Fused, Layout, Opener, Stage};
use crate::batch::wiring::{self, BatchGroup, BoltSpec, Input, Origin, Output, reachable};
use crate::coordinator::SpoutGroup;
use crate::source::Source;
use crate::{Guarantee, Partitioning, StateFactory};

#[derive(Default)]
pub struct Graph {
    pub name: String,
    /// Each comes after its inputs.
    pub nodes: Vec<Node>,
    pub states: Vec<StateNode>,
    pub mistakes: Vec<String>,
    pub allows_inexact: bool,
}

pub struct Node {
    /// The operation, such as `each`.
    pub label: &'static str,
    pub fields: Vec<String>,
    /// An input without a partitioning is in the same bolt.
    pub inputs: Vec<(usize, Option<Partitioning>)>,
    pub open: Opener,
    pub role: Role,
    pub parallelism: u32,
    pub name: Option<String>,
    pub config: Config,
}

impl Node {
    /// The index of the state that it updates or queries.
    fn state(&self) -> Option<usize> {
        if let Role::Update(state) | Role::Query(state) = self.role { Some(state) } else { None }
    }
}

pub enum Role {
    Plain,
    /// Its result depends on how a batch is shared among tasks, which a shuffle or a rebalance changes in a replay.
    ByTask,
    Spout(Source),
    Requests(Function),
    Reply,
    /// An update or a query runs in the bolt of the state with this index.
    Update(usize),
    Query(usize),
}

pub struct StateNode {
    pub guarantee: Guarantee,
    pub is_in_memory: bool,
    pub memory_id: Option<usize>,
    pub parallelism: u32,
    /// The windows that it holds, if that is what it is for.
    pub window: Option<Assigner>,
}

/// The connected components of a graph with these edges: for each node, the lowest node of its component.
fn connected(nodes: usize, edges: impl Iterator<Item = (usize, usize)>) -> Vec<usize> {
    let mut lowest = Vec::from_iter(0..nodes);
    for (a, b) in edges {
        let (kept, gone) = (lowest[a].min(lowest[b]), lowest[a].max(lowest[b]));
        lowest.iter_mut().filter(|own| **own == gone).for_each(|own| *own = kept);
    }
    lowest
}

impl Graph {
    /// Returns the state's index.
    pub fn add_state(&mut self, factory: &impl StateFactory, window: Option<Assigner>) -> usize {
        let (guarantee, is_in_memory, memory_id) =
            (factory.guarantee(), factory.is_in_memory(), factory.memory_id());
        self.states.push(StateNode { guarantee, is_in_memory, memory_id, parallelism: 1, window });
        self.states.len() - 1
    }

    fn edges(&self) -> impl Iterator<Item = (usize, usize, &Option<Partitioning>)> {
        (0..).zip(&self.nodes).flat_map(|(to, node)| {
            node.inputs.iter().map(move |(from, partitioning)| (*from, to, partitioning))
        })
    }

    pub fn build(&self) -> Result<TopologyBuilder> {
        ensure!(self.mistakes.is_empty(), "{}", self.mistakes.join("; "));
        self.check_spouts()?;
        self.check_memories()?;
        let (origins, groups) = self.groups()?;
        self.check_guarantees()?;
        let first_user = |state| self.nodes.iter().position(|node| node.state() == Some(state));
        let sharing = (0..).zip(&self.nodes).filter_map(|(at, node)| Some((at, first_user(node.state()?)?)));
        let fused =
            self.edges().filter(|(.., partitioning)| partitioning.is_none()).map(|(from, to, _)| (from, to));
        let bolts = connected(self.nodes.len(), fused.chain(sharing));
        self.check_queries(&bolts)?;
        let ids = self.bolt_ids(&bolts);
        let specs = ids.keys().map(|&bolt| self.spec(bolt, &bolts, &ids, &groups)).collect();
        let mut topology = TopologyBuilder::new(&self.name);
        wiring::add_all(&mut topology, origins, specs);
        Ok(topology)
    }

    fn check_spouts(&self) -> Result<()> {
        let mut ids = BTreeSet::new();
        for node in &self.nodes {
            let Role::Spout(source @ Source { id, .. }) = &node.role else { continue };
            source.check()?;
            ensure!(ids.insert(id), "two spouts have the id `{id}`, and would share progress");
        }
        Ok(())
    }

    fn check_memories(&self) -> Result<()> {
        let mut seen = BTreeSet::new();
        // A state that nothing uses has been dropped, and another may have its address.
        let used = BTreeSet::from_iter(self.nodes.iter().filter_map(Node::state));
        ensure!(
            used.into_iter().filter_map(|state| self.states[state].memory_id).all(|id| seen.insert(id)),
            "two states share one `Memory`, and would overwrite each other; give each its own, and query a state \
             through its handle"
        );
        Ok(())
    }

    /// The engine refuses a cycle too, but in terms of bolts that the user never made.
    fn check_queries(&self, bolts: &[usize]) -> Result<()> {
        let edges = Vec::from_iter(self.edges().map(|(from, to, _)| (bolts[from], bolts[to])));
        let is_query = |node: usize| matches!(self.nodes[node].role, Role::Query(_));
        for (from, query, _) in self.edges().filter(|&(_, to, _)| is_query(to)) {
            ensure!(
                !reachable([bolts[query]], &edges).contains(&bolts[from]),
                "the state query that gives {:?} makes a cycle: operations on one state share a bolt, and this \
                 stream comes from that bolt. Query a state once, and not from its own new values",
                self.nodes[query].fields
            );
        }
        Ok(())
    }

    /// Streams that meet share their batches. Returns each batch group's origin, and each node's batch group.
    fn groups(&self) -> Result<(Vec<Origin>, Vec<BatchGroup>)> {
        let firsts = connected(self.nodes.len(), self.edges().map(|(from, to, _)| (from, to)));
        let distinct = Vec::from_iter(BTreeSet::from_iter(firsts.iter().copied()));
        let origins = distinct.iter().map(|&first| self.origin(self.members(first, &firsts)));
        let origins = origins.collect::<Result<_>>()?;
        Ok((origins, firsts.iter().map(|first| distinct.partition_point(|other| other < first)).collect()))
    }

    fn origin<'a>(&self, nodes: impl Iterator<Item = (usize, &'a Node)>) -> Result<Origin> {
        let (mut sources, mut functions, mut updated, mut replies) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for (_, node) in nodes {
            match &node.role {
                Role::Spout(source) => sources.push(source.clone()),
                Role::Requests(function) => functions.push(function.clone()),
                Role::Update(state) => updated.push(&self.states[*state]),
                Role::Reply => replies += 1,
                Role::Plain | Role::ByTask | Role::Query(_) => {}
            }
        }
        let Some(function) = functions.pop() else {
            ensure!(replies == 0, "`reply` ends a DRPC stream, and `{}` is a spout", sources[0].id);
            let is_volatile = !updated.is_empty() && updated.iter().all(|state| state.is_in_memory);
            let windows = updated.iter().filter_map(|state| state.window).collect();
            return Ok(Origin::Spouts(SpoutGroup { sources, is_volatile, windows }));
        };
        let name = function.name();
        ensure!(
            sources.is_empty() && functions.is_empty(),
            "the DRPC stream `{name}` is merged or joined with another; query a state instead"
        );
        ensure!(updated.is_empty(), "the DRPC stream `{name}` updates a state, but a request has no commit");
        ensure!(replies == 1, "the DRPC stream `{name}` must end in one call of `reply`, and has {replies}");
        Ok(Origin::Requests(function))
    }

    /// Refuses a state that cannot be exact, given the weakest guarantee among the operations upstream of it.
    fn check_guarantees(&self) -> Result<()> {
        let mut weakest: Vec<(Guarantee, String)> = Vec::new();
        for node in &self.nodes {
            let own = match &node.role {
                Role::Spout(source) => Some((source.guarantee, format!("spout `{}`", source.id))),
                Role::Query(_) => Some((Guarantee::Opaque, "a state query".to_owned())),
                Role::ByTask => Some((Guarantee::Opaque, format!("`{}`", node.label))),
                Role::Update(state) if self.states[*state].window.is_some() => {
                    Some((Guarantee::Opaque, "a window".to_owned()))
                }
                _ => None,
            };
            let inherited = node.inputs.iter().map(|(from, _)| weakest[*from].clone());
            let (replays, cause) = weakest
                .push_mut(inherited.chain(own).min().unwrap_or((Guarantee::NonTransactional, String::new())));
            let Role::Update(state) = node.role else { continue };
            let problem = match (*replays, self.states[state].guarantee) {
                _ if self.allows_inexact => continue,
                (_, Guarantee::NonTransactional) => {
                    "its state is non-transactional, and counts a replay twice".to_owned()
                }
                (Guarantee::NonTransactional, _) => {
                    format!("{cause} is non-transactional, and may lose or repeat tuples")
                }
                (Guarantee::Opaque, Guarantee::Transactional) => {
                    format!("{cause} may give other tuples in a replay, which needs opaque state")
                }
                _ => continue,
            };
            let Node { label, fields, .. } = node;
            bail!(
                "`{label}` of {fields:?} cannot be exact: {problem}. To run it anyway, call `allow_inexact`"
            );
        }
        Ok(())
    }

    /// The nodes of one component, given what [`connected`] has returned.
    fn members<'a>(&'a self, first: usize, firsts: &'a [usize]) -> impl Iterator<Item = (usize, &'a Node)> {
        (0..).zip(&self.nodes).filter(move |&(at, _)| firsts[at] == first)
    }

    /// A bolt is called what the user called it, or after its spout, or after its first operation.
    fn bolt_ids(&self, bolts: &[usize]) -> BTreeMap<usize, String> {
        let numbered = (0..).zip(BTreeSet::from_iter(bolts.iter().copied()));
        BTreeMap::from_iter(numbered.map(|(number, bolt): (usize, usize)| {
            let given = self.members(bolt, bolts).filter_map(|(_, node)| node.name.clone()).last();
            let id = given.unwrap_or_else(|| match &self.nodes[bolt].role {
                Role::Spout(source) => source.id.clone(),
                Role::Requests(function) => format!("{}-args", function.name()),
                _ => format!("b{number}-{}", self.nodes[bolt].label),
            });
            (bolt, id)
        }))
    }

    /// One bolt, made of its nodes. `bolts` and `groups` give each node's bolt and batch group.
    fn spec(
        &self,
        bolt: usize,
        bolts: &[usize],
        ids: &BTreeMap<usize, String>,
        groups: &[BatchGroup],
    ) -> BoltSpec {
        let members = Vec::from_iter(self.members(bolt, bolts));
        let (mut layout, mut inputs, mut outputs) = (Layout::default(), Vec::new(), Vec::new());
        let stream = |to: usize, side: usize| format!("s{to}-{side}");
        for (stage, &(at, node)) in members.iter().enumerate() {
            let (group, replies) = (groups[at], matches!(node.role, Role::Reply));
            let shape = Shape::new(&ids[&bolt], node.label, &node.fields);
            let (mut readers, mut own_outputs) = (Vec::new(), Vec::new());
            for (to, reader) in (0..).zip(&self.nodes) {
                for (side, (_, partitioning)) in
                    reader.inputs.iter().enumerate().filter(|(_, (from, _))| *from == at)
                {
                    if partitioning.is_some() {
                        own_outputs.push(outputs.len());
                        outputs.push(Output { stream: stream(to, side), fields: node.fields.clone(), group });
                    } else {
                        readers.push((members.partition_point(|&(member, _)| member < to) - stage, side));
                    }
                }
            }
            for (side, (from, partitioning)) in node.inputs.iter().enumerate() {
                let Some(partitioning) = partitioning.clone() else { continue };
                let component = ids[&bolts[*from]].clone();
                inputs.push(Input { component, stream: stream(at, side), partitioning });
                layout.inputs.push((stage, side));
            }
            layout.head = if node.inputs.is_empty() { stage } else { layout.head };
            let open = node.open.clone();
            layout.stages.push(Stage { open, group, shape, readers, outputs: own_outputs, replies });
        }
        let layout = Arc::new(layout);
        let mut spec = BoltSpec::new(ids[&bolt].clone(), move || Fused::new(layout.clone()));
        (spec.inputs, spec.outputs) = (inputs, outputs);
        for (at, node) in members {
            let state = node.state().map(|state| &self.states[state]);
            spec.parallelism =
                spec.parallelism.max(node.parallelism).max(state.map_or(1, |state| state.parallelism));
            spec.config = spec.config.merged(&node.config);
            spec.starts = spec.starts.or(node.inputs.is_empty().then_some(groups[at]));
            spec.commits.extend(matches!(node.role, Role::Update(_)).then_some(groups[at]));
            spec.replies.extend(matches!(node.role, Role::Reply).then_some(groups[at]));
            spec.is_volatile |= state.is_some_and(|state| state.is_in_memory);
        }
        spec
    }
}
