//! A Flux file as data.

use std::collections::HashMap;

use gale_model::config::Config;
use gale_model::format::Versioned;
use gale_model::graph::DEFAULT_STREAM;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A topology as its YAML gives it, with includes merged and placeholders filled in. A package carries one, so
/// workers need neither the files nor the variables. It may hold secrets.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Definition {
    pub(crate) name: Option<String>,
    pub(crate) config: Config,
    #[serde(skip_serializing)]
    pub(crate) includes: Vec<Include>,
    pub(crate) components: Vec<Object>,
    pub(crate) spouts: Vec<Object>,
    pub(crate) bolts: Vec<Object>,
    pub(crate) streams: Vec<Stream>,
    pub(crate) worker_hooks: Vec<Object>,
    pub(crate) topology_source: Option<Object>,
}

impl Versioned for Definition {
    const KIND: &'static str = "gale-flux";
    const VERSION: u32 = 1;
}

#[derive(Clone, PartialEq, Deserialize)]
pub struct Include {
    pub file: String,
    #[serde(default)]
    pub resource: bool,
    #[serde(default, rename = "override")]
    pub overrides: bool,
}

/// Whatever has a class: a spout, a bolt, a helper, a custom grouping, a hook or a topology source.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Object {
    pub id: String,
    pub class_name: String,
    pub constructor_args: Vec<Value>,
    pub factory: Option<String>,
    pub factory_args: Vec<Value>,
    pub method_name: Option<String>,
    pub options: Map<String, Value>,
    pub properties: Vec<Property>,
    pub config_methods: Vec<Method>,
    pub config: Config,
    pub parallelism: Option<u32>,
    pub num_tasks: Option<u32>,
    pub on_heap_memory_load: Option<f64>,
    pub off_heap_memory_load: Option<f64>,
    pub cpu_load: Option<f64>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Property {
    pub name: String,
    pub value: Option<Value>,
    #[serde(rename = "ref")]
    pub reference: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Method {
    pub name: String,
    #[serde(default)]
    pub args: Vec<Value>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Stream {
    /// A label that nothing reads.
    pub name: Option<Value>,
    pub from: String,
    pub to: String,
    pub grouping: Grouping,
}

impl Stream {
    pub fn id(&self) -> &str {
        self.grouping.stream_id.as_deref().unwrap_or(DEFAULT_STREAM)
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Grouping {
    #[serde(rename = "type")]
    pub kind: GroupingKind,
    pub stream_id: Option<String>,
    #[serde(default)]
    pub args: Vec<String>,
    pub custom_class: Option<Object>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum GroupingKind {
    Shuffle,
    LocalOrShuffle,
    Fields,
    PartialKey,
    All,
    Global,
    None,
    Direct,
    Custom,
}

impl Definition {
    /// Adds an included file. On a clash what is here stays, unless the include `overrides`.
    pub(crate) fn merge(&mut self, included: Self, overrides: bool) {
        if included.name.is_some() && (overrides || self.name.is_none()) {
            self.name = included.name;
        }
        self.config = if overrides {
            self.config.merged(&included.config)
        } else {
            included.config.merged(&self.config)
        };
        merge_by_id(&mut self.components, included.components, overrides);
        merge_by_id(&mut self.spouts, included.spouts, overrides);
        merge_by_id(&mut self.bolts, included.bolts, overrides);
        self.streams.extend(included.streams);
    }
}

fn merge_by_id(objects: &mut Vec<Object>, included: Vec<Object>, overrides: bool) {
    let mut places: HashMap<_, _> = objects.iter().map(|object| object.id.clone()).zip(0..).collect();
    for object in included {
        // Each id matches only once. If the included file repeats an id, the repeat is added, and is refused later.
        match places.remove(&object.id) {
            Some(place) if overrides => objects[place] = object,
            Some(_) => {}
            None => objects.push(object),
        }
    }
}
