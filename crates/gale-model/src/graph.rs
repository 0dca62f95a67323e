//! A topology's shape as plain data: components, their streams, and who subscribes to what.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::capabilities::Capabilities;
use crate::config::{Config, ConfigError};

/// The id of the stream that has no name.
pub const DEFAULT_STREAM: &str = "default";
/// The id of the stream for input that a component has given up on.
pub const DEAD_LETTER_STREAM: &str = "dead_letter";

/// The components of a topology. [`crate::validate::check`] says whether they can run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Graph {
    /// Spouts and bolts, in the order in which they were added.
    pub components: Vec<Component>,
}

/// Whether a component is a source or a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A source of tuples.
    Spout,
    /// A step that processes tuples.
    Bolt,
}

/// One spout or bolt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "StoredComponent", into = "StoredComponent")]
pub struct Component {
    /// Its name, unique in the topology.
    pub id: String,
    /// Spout or bolt.
    pub kind: Kind,
    /// The executors (threads) asked for.
    pub parallelism: u32,
    /// Settings laid over the topology's.
    pub config: Config,
    /// What its code has declared.
    pub capabilities: Capabilities,
    /// What it emits.
    pub streams: Vec<Stream>,
    /// What it subscribes to.
    pub inputs: Vec<Input>,
}

/// A component in JSON, where its [capabilities](crate::capabilities) are among its settings.
#[derive(Serialize, Deserialize)]
struct StoredComponent {
    id: String,
    kind: Kind,
    parallelism: u32,
    config: Config,
    streams: Vec<Stream>,
    inputs: Vec<Input>,
}

impl From<Component> for StoredComponent {
    fn from(Component { id, kind, parallelism, config, capabilities, streams, inputs }: Component) -> Self {
        Self { id, kind, parallelism, config: capabilities.joined_with(&config), streams, inputs }
    }
}

impl TryFrom<StoredComponent> for Component {
    type Error = ConfigError;

    fn try_from(stored: StoredComponent) -> Result<Self, ConfigError> {
        let StoredComponent { id, kind, parallelism, config, streams, inputs } = stored;
        let (capabilities, config) = Capabilities::split_from(&config)?;
        Ok(Self { id, kind, parallelism, config, capabilities, streams, inputs })
    }
}

/// A stream that a component emits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stream {
    /// Its name, unique in the component.
    pub id: String,
    /// The names of a tuple's values, in order.
    pub fields: Vec<String>,
    /// Whether it was declared as one whose sender names each target task.
    pub direct: bool,
}

/// A bolt's subscription to a stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Input {
    /// The emitting component.
    pub component: String,
    /// The stream of that component.
    pub stream: String,
    /// How tuples are shared among the bolt's tasks.
    pub grouping: Grouping,
}

/// How a stream's tuples are shared among a bolt's tasks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grouping {
    /// Evenly, steering round a task that falls behind.
    Shuffle,
    /// As shuffle, among the tasks in the sender's worker if there are any.
    LocalOrShuffle,
    /// Equal values of these fields go to the same task.
    Fields(Vec<String>),
    /// Equal values of these fields go to the less used of two tasks.
    PartialKey(Vec<String>),
    /// A copy to every task.
    All,
    /// Everything to the task with the lowest id.
    Global,
    /// No preference.
    None,
    /// The sender names the task.
    Direct,
    /// User code picks the tasks.
    Custom,
}

impl Grouping {
    /// The fields that make up the key, for the groupings that have one.
    pub fn key_fields(&self) -> Option<&[String]> {
        match self {
            Self::Fields(fields) | Self::PartialKey(fields) => Some(fields),
            _ => None,
        }
    }
}

impl Component {
    /// The position and declaration of the stream with this id.
    pub fn stream(&self, id: &str) -> Option<(usize, &Stream)> {
        self.streams.iter().enumerate().find(|(_, stream)| stream.id == id)
    }
}

impl Graph {
    /// The components whose tuples can reach this one, directly or not.
    pub fn upstream_of(&self, id: &str) -> HashSet<&str> {
        let (mut upstream, mut unvisited) = (HashSet::new(), Vec::from_iter(self.component(id)));
        while let Some(component) = unvisited.pop() {
            let new = component.inputs.iter().filter(|input| upstream.insert(&*input.component));
            unvisited.extend(new.filter_map(|input| self.component(&input.component)));
        }
        upstream
    }

    /// The component with this id.
    pub fn component(&self, id: &str) -> Option<&Component> {
        self.components.iter().find(|component| component.id == id)
    }

    /// Whether any bolt subscribes to this stream of this component.
    pub fn has_reader(&self, component: &str, stream: &str) -> bool {
        let mut inputs = self.components.iter().flat_map(|bolt| &bolt.inputs);
        inputs.any(|input| input.component == component && input.stream == stream)
    }

    /// Whether every spout has said that its input ends.
    pub fn is_finite(&self) -> bool {
        self.components.iter().filter(|it| it.kind == Kind::Spout).all(|spout| spout.capabilities.is_finite)
    }

    /// Each component after all that it reads. Those on or below a cycle are left out.
    pub fn in_flow_order(&self) -> Vec<&Component> {
        let mut readers: HashMap<&str, Vec<usize>> = HashMap::new();
        for (index, bolt) in self.components.iter().enumerate() {
            bolt.inputs.iter().for_each(|input| readers.entry(&input.component).or_default().push(index));
        }
        let mut waiting = Vec::from_iter(self.components.iter().map(|component| component.inputs.len()));
        let mut ready =
            Vec::from_iter(self.components.iter().filter(|component| component.inputs.is_empty()));
        let mut order = Vec::new();
        while let Some(component) = ready.pop() {
            order.push(component);
            for &reader in readers.get(&*component.id).into_iter().flatten() {
                waiting[reader] -= 1;
                ready.extend((waiting[reader] == 0).then(|| &self.components[reader]));
            }
        }
        order
    }

    /// How `other` is wired differently, in words. Order, parallelism and settings may differ.
    pub fn wiring_difference(&self, other: &Graph) -> Option<String> {
        if let Some(extra) = other.components.iter().find(|theirs| self.component(&theirs.id).is_none()) {
            return Some(format!("component `{}` is new", extra.id));
        }
        self.components.iter().find_map(|ours| {
            let what = match other.component(&ours.id) {
                None => "is missing",
                Some(theirs) if theirs.kind != ours.kind => "changed between spout and bolt",
                Some(theirs) if !same_members(&theirs.streams, &ours.streams) => "declares other streams",
                Some(theirs) if !same_members(&theirs.inputs, &ours.inputs) => {
                    "has other inputs or groupings"
                }
                Some(_) => return None,
            };
            Some(format!("component `{}` {what}", ours.id))
        })
    }
}

fn same_members<T: PartialEq>(left: &[T], right: &[T]) -> bool {
    left.len() == right.len() && left.iter().all(|member| right.contains(member))
}
