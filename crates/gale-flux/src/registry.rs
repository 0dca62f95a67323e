//! The classes that a Flux file can name.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::Arc;

use anyhow::Result;
use gale_engine::{Bolt, BoltDeclarer, CustomGrouping, Spout, SpoutDeclarer, StreamId, TopologyBuilder};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::calls::Calls;
use crate::definition::{GroupingKind, Stream};
use crate::reader::read;

/// What a component is made from: any type that serde can read, or `()` for one that takes nothing.
pub trait Options: DeserializeOwned + Clone + Send + Sync + 'static {}

impl<T: DeserializeOwned + Clone + Send + Sync + 'static> Options for T {}

/// Spouts, bolts and groupings by the names that `className` may give.
pub struct Registry {
    classes: Vec<Class>,
    by_name: HashMap<String, usize>,
}

type AddSpout = dyn for<'t> Fn(&'t mut TopologyBuilder, &str, &Value) -> Result<SpoutDeclarer<'t>>;
type AddBolt = dyn for<'t> Fn(&'t mut TopologyBuilder, &str, &Value) -> Result<BoltDeclarer<'t>>;
type Subscribe = dyn Fn(&mut BoltDeclarer, StreamId, &Value) -> Result<()>;
type Check = dyn Fn(&Value) -> Result<()>;
/// Rewrites a component's setup, given the streams that feed it, before that becomes its options.
type Adapt = fn(&mut Calls, &[&Stream]) -> Result<()>;

pub(crate) enum Maker {
    Spout(Box<AddSpout>),
    Bolt(Box<AddBolt>),
    Grouping(Box<Subscribe>),
    /// A custom grouping of Storm's that is one of Gale's own.
    StandardGrouping(GroupingKind),
    /// An entry of `components`, which is plain data for a `ref`.
    Helper(fn(Calls) -> Result<Value>),
}

impl Maker {
    pub fn role(&self) -> &'static str {
        match self {
            Self::Spout(_) => "spout",
            Self::Bolt(_) => "bolt",
            Self::Grouping(_) | Self::StandardGrouping(_) => "grouping",
            Self::Helper(_) => "component",
        }
    }
}

pub(crate) struct Class {
    pub maker: Maker,
    pub checks: Vec<Box<Check>>,
    /// The options that `constructorArgs` give, in order.
    pub arguments: Vec<String>,
    /// A Java property's name, and the option that it sets.
    pub properties: Vec<(String, String)>,
    pub adapt: Adapt,
}

impl Default for Registry {
    fn default() -> Self {
        Self::new()
    }
}

impl Registry {
    /// A registry of the built-in components.
    pub fn new() -> Self {
        let mut registry = Self { classes: Vec::new(), by_name: HashMap::new() };
        crate::builtin::register(&mut registry);
        registry
    }

    /// Registers a spout, in place of any class of this name. `make` is called for each task, and once when
    /// the file is read, so it leaves I/O to `open`.
    pub fn spout<O: Options, S: Spout>(
        &mut self,
        name: &str,
        make: impl Fn(O) -> S + Send + Sync + 'static,
    ) -> Registration<'_, O> {
        let make = Arc::new(make);
        let add: Box<AddSpout> =
            Box::new(move |topology, id, options| Ok(topology.spout(id, factory(&make, options)?)));
        self.add(name, Maker::Spout(add))
    }

    /// Registers a bolt, as [`spout`](Self::spout) does a spout.
    pub fn bolt<O: Options, B: Bolt>(
        &mut self,
        name: &str,
        make: impl Fn(O) -> B + Send + Sync + 'static,
    ) -> Registration<'_, O> {
        let make = Arc::new(make);
        let add: Box<AddBolt> =
            Box::new(move |topology, id, options| Ok(topology.bolt(id, factory(&make, options)?)));
        self.add(name, Maker::Bolt(add))
    }

    /// Registers what the `customClass` of a `CUSTOM` grouping may name.
    pub fn grouping<O: Options, G: CustomGrouping>(
        &mut self,
        name: &str,
        make: impl Fn(O) -> G + Send + Sync + 'static,
    ) -> Registration<'_, O> {
        let make = Arc::new(make);
        let subscribe = move |bolt: &mut BoltDeclarer, source: StreamId, options: &Value| {
            bolt.custom_grouping(source, factory(&make, options)?);
            Ok(())
        };
        self.add(name, Maker::Grouping(Box::new(subscribe)))
    }

    /// Every name, in no order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name.keys().map(String::as_str)
    }

    pub(crate) fn add<O>(&mut self, name: &str, maker: Maker) -> Registration<'_, O> {
        self.classes.push(Class {
            maker,
            checks: Vec::new(),
            arguments: Vec::new(),
            properties: Vec::new(),
            adapt: |_, _| Ok(()),
        });
        let mut registration = Registration { registry: self, options: PhantomData };
        registration.alias(name);
        registration
    }

    pub(crate) fn class(&self, name: &str) -> Option<&Class> {
        let index = self.by_name.get(name).or_else(|| self.by_name.get(&modern(name)))?;
        Some(&self.classes[*index])
    }
}

/// The name that a class of Storm 0.10 has had since 1.0.
pub(crate) fn modern(name: &str) -> String {
    match name.strip_prefix("backtype.").unwrap_or(name) {
        old if old.starts_with("storm.") => format!("org.apache.{old}"),
        _ => name.to_owned(),
    }
}

fn factory<O: Options, T, F: Fn(O) -> T + Send + Sync + 'static>(
    make: &Arc<F>,
    options: &Value,
) -> Result<impl Fn() -> T + Send + Sync + use<O, T, F>> {
    let (make, options) = (Arc::clone(make), read::<O>(options)?);
    Ok(move || make(options.clone()))
}

/// Says more about the class that was just registered.
pub struct Registration<'a, O> {
    registry: &'a mut Registry,
    options: PhantomData<O>,
}

impl<O> Registration<'_, O> {
    /// Gives it another name, such as that of the Java class which it replaces.
    pub fn alias(&mut self, name: &str) -> &mut Self {
        self.registry.by_name.insert(name.to_owned(), self.registry.classes.len() - 1);
        self
    }

    /// Names the options that `constructorArgs` give, in order.
    pub fn arguments(&mut self, options: impl IntoIterator<Item: Into<String>>) -> &mut Self {
        self.class().arguments = options.into_iter().map(Into::into).collect();
        self
    }

    /// Lets a Java property or setter of another name set `option`.
    pub fn property(&mut self, name: &str, option: &str) -> &mut Self {
        self.class().properties.push((name.to_owned(), option.to_owned()));
        self
    }

    /// Refuses a file whose options fail this check, which does no I/O. It runs before the component is made.
    pub fn check<T, E: Into<anyhow::Error>>(
        &mut self,
        check: impl Fn(&O) -> Result<T, E> + 'static,
    ) -> &mut Self
    where
        O: Options,
    {
        self.class()
            .checks
            .push(Box::new(move |options| check(&read(options)?).map(drop).map_err(Into::into)));
        self
    }

    pub(crate) fn adapt(&mut self, adapt: Adapt) -> &mut Self {
        self.class().adapt = adapt;
        self
    }

    fn class(&mut self) -> &mut Class {
        self.registry.classes.last_mut().expect("a registration follows an added class")
    }
}
