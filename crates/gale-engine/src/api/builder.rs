//! Wires spouts and bolts into a topology.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, bail};
use gale_model::capabilities;
use gale_model::config::Config;
use gale_model::graph::{
    Component, DEAD_LETTER_STREAM, DEFAULT_STREAM, Graph, Grouping, Input, Kind, Stream,
};
use gale_model::manifest::Description;
use gale_model::settings::DEAD_LETTERS;
use serde_json::Value;

use super::wiring::{Wiring, WiringCheck};
use crate::executor::bolt::MakeBolt;
use crate::executor::spout::{MakeSpouts, spouts_of};
use crate::{Bolt, CustomGrouping, Result, Spout, Streams};

/// Makes a component's instances.
#[derive(Clone)]
pub(crate) enum Factory {
    Spout(Arc<MakeSpouts>),
    Bolt(Arc<MakeBolt>),
}

pub(crate) type GroupingFactory = Arc<dyn Fn() -> Box<dyn CustomGrouping> + Send + Sync>;

/// The part of a topology that is code and not data.
#[derive(Clone, Default)]
pub(crate) struct Code {
    pub factories: HashMap<String, Factory>,
    /// By subscribing bolt and stream.
    pub groupings: HashMap<(String, StreamId), GroupingFactory>,
}

/// A topology: its components, their wiring and its settings. Mistakes are reported when it is run.
#[derive(Clone)]
pub struct TopologyBuilder {
    description: Description,
    pub(crate) code: Code,
    /// By component, in order.
    checks: Vec<Vec<WiringCheck>>,
    refusal_if_new: Option<String>,
}

/// A stream to subscribe to: `"component"` for its default stream, or `("component", "stream")`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StreamId {
    pub(crate) component: String,
    pub(crate) stream: String,
}

impl StreamId {
    /// The component and the stream.
    pub fn into_parts(self) -> (String, String) {
        (self.component, self.stream)
    }
}

impl From<&str> for StreamId {
    fn from(component: &str) -> Self {
        (component, DEFAULT_STREAM).into()
    }
}

impl From<&String> for StreamId {
    fn from(component: &String) -> Self {
        component.as_str().into()
    }
}

impl<C: Into<String>, S: Into<String>> From<(C, S)> for StreamId {
    fn from((component, stream): (C, S)) -> Self {
        Self { component: component.into(), stream: stream.into() }
    }
}

impl TopologyBuilder {
    /// An empty topology with this name.
    pub fn new(name: impl Into<String>) -> Self {
        let description = Description { name: name.into(), graph: Graph::default(), config: Config::new() };
        Self { description, code: Code::default(), checks: Vec::new(), refusal_if_new: None }
    }

    /// A topology of [foreign](crate::foreign) components, which are described already.
    #[doc(hidden)]
    pub fn foreign<S: Spout, B: Bolt>(
        description: Description,
        make_spout: impl Fn() -> S + Send + Sync + 'static,
        make_bolt: impl Fn() -> B + Send + Sync + 'static,
    ) -> Self {
        let spout = Factory::Spout(spouts_of(Arc::new(make_spout)));
        let bolt = Factory::Bolt(Arc::new(move || Box::new(make_bolt())));
        let factory =
            |it: &Component| (it.id.clone(), if it.kind == Kind::Spout { &spout } else { &bolt }.clone());
        let code =
            Code { factories: description.graph.components.iter().map(factory).collect(), ..Code::default() };
        Self { description, code, checks: Vec::new(), refusal_if_new: None }
    }

    /// Sets a key for the whole topology, such as `topology.workers` or one of your own.
    pub fn config(&mut self, key: &str, value: impl Into<Value>) -> &mut Self {
        self.description.config.set(key, value);
        self
    }

    /// Adds a spout. `make` is called once now, for its declarations, and then for each task.
    pub fn spout<S: Spout>(
        &mut self,
        id: impl Into<String>,
        make: impl Fn() -> S + Send + Sync + 'static,
    ) -> SpoutDeclarer<'_> {
        let mut streams = Streams::default();
        make().declare(&mut streams);
        self.add(id.into(), streams, Factory::Spout(spouts_of(Arc::new(make))));
        SpoutDeclarer(self)
    }

    /// Adds a bolt. `make` is called once now, for its declarations, and then for each task.
    pub fn bolt<B: Bolt>(
        &mut self,
        id: impl Into<String>,
        make: impl Fn() -> B + Send + Sync + 'static,
    ) -> BoltDeclarer<'_> {
        let streams = Streams::of_bolt(&mut make());
        self.add(id.into(), streams, Factory::Bolt(Arc::new(move || Box::new(make()))));
        BoltDeclarer(self)
    }

    /// The name, graph and settings, as data.
    pub fn description(&self) -> &Description {
        &self.description
    }

    /// Refuses a topology that is about to be submitted, or run here. One that a cluster has accepted is not asked
    /// again, so a rule that is added here stops none that runs.
    #[doc(hidden)]
    pub fn check_new(&self) -> Result<()> {
        for Component { id, config, .. } in &self.description.graph.components {
            if let Some((key, _)) = config.iter().find(|(key, _)| key.starts_with(capabilities::PREFIX)) {
                bail!(
                    "component `{id}`: `{key}` is no setting; a component's code declares that, so remove the key"
                );
            }
        }
        self.check_components()?;
        gale_model::checkpoints::check_new(&self.description)?;
        self.refusal_if_new.iter().try_for_each(|refusal| bail!("{refusal}"))
    }

    /// Has [`check_new`](Self::check_new) fail.
    #[doc(hidden)]
    pub fn refuse_if_new(&mut self, component: &str, reason: &str) {
        self.refusal_if_new.get_or_insert(format!("component `{component}`: {reason}"));
    }

    /// Runs the [checks](Streams::check) that the components have declared, as a run or a submit does.
    pub fn check_components(&self) -> Result<()> {
        let graph = &self.description.graph;
        for (component, checks) in graph.components.iter().zip(&self.checks) {
            let wiring = Wiring { graph, component };
            // The graph's own validation says more about a stream that does not exist.
            for check in checks.iter().filter(|_| wiring.is_resolved()) {
                check(&wiring).with_context(|| format!("component `{}`", component.id))?;
            }
        }
        Ok(())
    }

    fn add(
        &mut self,
        id: String,
        Streams { streams, config, capabilities, checks }: Streams,
        factory: Factory,
    ) {
        let kind = if matches!(factory, Factory::Spout(_)) { Kind::Spout } else { Kind::Bolt };
        self.checks.push(checks);
        self.code.factories.insert(id.clone(), factory);
        let component = Component { id, kind, parallelism: 1, config, capabilities, streams, inputs: vec![] };
        self.description.graph.components.push(component);
    }

    fn newest(&mut self) -> &mut Component {
        self.description.graph.components.last_mut().expect("a declarer follows an added component")
    }
}

/// Sets up the spout that was just added.
pub struct SpoutDeclarer<'a>(&'a mut TopologyBuilder);

/// Sets up the bolt that was just added.
pub struct BoltDeclarer<'a>(&'a mut TopologyBuilder);

macro_rules! component_settings {
    () => {
        /// The number of executors (threads). The default is 1.
        pub fn parallelism(&mut self, executors: u32) -> &mut Self {
            self.0.newest().parallelism = executors;
            self
        }

        /// The number of tasks (instances), shared among the executors. The default is one each.
        pub fn tasks(&mut self, tasks: u32) -> &mut Self {
            self.config("topology.tasks", tasks)
        }

        /// As [`Streams::recovers_alone`].
        #[doc(hidden)]
        pub fn recovers_alone(&mut self) -> &mut Self {
            self.0.newest().capabilities.recovers_alone = true;
            self
        }

        /// Sets a key for this component alone.
        pub fn config(&mut self, key: &str, value: impl Into<Value>) -> &mut Self {
            self.0.newest().config.set(key, value);
            self
        }
    };
}

impl SpoutDeclarer<'_> {
    component_settings!();

    /// Stops polling while this many trees per task are open. Backpressure does not depend on it.
    pub fn max_spout_pending(&mut self, trees: u32) -> &mut Self {
        self.config("topology.max.spout.pending", trees)
    }
}

impl BoltDeclarer<'_> {
    component_settings!();

    /// Sends each task a [tick tuple](crate::Tuple::is_tick) at this interval.
    pub fn tick_every(&mut self, interval: Duration) -> &mut Self {
        self.config("topology.tick.tuple.freq.secs", interval.as_secs_f64())
    }

    /// As [`Streams::stateless`].
    pub fn stateless(&mut self) -> &mut Self {
        self.0.newest().capabilities.is_stateless = true;
        self
    }

    /// Sets each input aside that would fail: after an error, a panic or a refused emit, or when it is failed after
    /// being held. What the bolt did with it before that stands. It goes to the stream `dead_letter`, as `source`,
    /// `stream`, `values` and `error`, or to the state store if no bolt reads that.
    pub fn dead_letters(&mut self) -> &mut Self {
        let fields = ["source", "stream", "values", "error"].map(String::from).into();
        self.0.newest().streams.push(Stream { id: DEAD_LETTER_STREAM.to_owned(), fields, direct: false });
        self.config(DEAD_LETTERS, true)
    }

    /// Deals tuples evenly, and steers round a task that stays behind.
    pub fn shuffle_grouping(&mut self, source: impl Into<StreamId>) -> &mut Self {
        self.subscribe(source, Grouping::Shuffle)
    }

    /// Shuffles among the tasks in the sender's worker, or among all if it has none.
    pub fn local_or_shuffle_grouping(&mut self, source: impl Into<StreamId>) -> &mut Self {
        self.subscribe(source, Grouping::LocalOrShuffle)
    }

    /// Sends equal values of these fields to the same task.
    pub fn fields_grouping(
        &mut self,
        source: impl Into<StreamId>,
        fields: impl IntoIterator<Item: Into<String>>,
    ) -> &mut Self {
        self.subscribe(source, Grouping::Fields(fields.into_iter().map(Into::into).collect()))
    }

    /// Sends equal values of these fields to the less used of two tasks, which evens out hot keys.
    pub fn partial_key_grouping(
        &mut self,
        source: impl Into<StreamId>,
        fields: impl IntoIterator<Item: Into<String>>,
    ) -> &mut Self {
        self.subscribe(source, Grouping::PartialKey(fields.into_iter().map(Into::into).collect()))
    }

    /// Sends a copy to every task.
    pub fn all_grouping(&mut self, source: impl Into<StreamId>) -> &mut Self {
        self.subscribe(source, Grouping::All)
    }

    /// Sends everything to the task with the lowest id.
    pub fn global_grouping(&mut self, source: impl Into<StreamId>) -> &mut Self {
        self.subscribe(source, Grouping::Global)
    }

    /// Leaves the choice to Gale, which shuffles.
    pub fn none_grouping(&mut self, source: impl Into<StreamId>) -> &mut Self {
        self.subscribe(source, Grouping::None)
    }

    /// Lets the sender name the task, with [`Emit::direct`](crate::Emit::direct).
    pub fn direct_grouping(&mut self, source: impl Into<StreamId>) -> &mut Self {
        self.subscribe(source, Grouping::Direct)
    }

    /// Lets your code pick the tasks.
    pub fn custom_grouping<G: CustomGrouping>(
        &mut self,
        source: impl Into<StreamId>,
        make: impl Fn() -> G + Send + Sync + 'static,
    ) -> &mut Self {
        let source = source.into();
        let key = (self.0.newest().id.clone(), source.clone());
        self.0.code.groupings.insert(key, Arc::new(move || Box::new(make())));
        self.subscribe(source, Grouping::Custom)
    }

    fn subscribe(&mut self, source: impl Into<StreamId>, grouping: Grouping) -> &mut Self {
        let StreamId { component, stream } = source.into();
        self.0.newest().inputs.push(Input { component, stream, grouping });
        self
    }
}
