//! The operations that update a state, and those that query one.

use std::cell::RefCell;
use std::collections::hash_map::Entry;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context as _, ensure};
use gale_engine::{Result, Shape, Tuple};
use gale_model::value::{Rows, Values};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::graph::{Graph, Role};
use super::state_steps::{Buffering, Reducing, Update, Updating};
use super::step::{Opener, Step, per_task};
use super::{Grouped, Stream, Trident};
use crate::aggregate::Combining;
use crate::keys::Keys;
use crate::{Aggregator, Combiner, Emitter, Map, Partitioning, Reducer, State, StateFactory};

/// A state in a topology, which streams can query.
pub struct StateHandle<F> {
    graph: Rc<RefCell<Graph>>,
    /// Its place among the graph's states.
    position: usize,
    factory: Arc<F>,
    updates: Option<Stream>,
    /// How many values its keys have, if Gale knows that it is partitioned by them.
    key_width: Option<usize>,
}

impl<F: StateFactory> StateHandle<F> {
    fn new(graph: &Rc<RefCell<Graph>>, factory: F) -> Self {
        let position = graph.borrow_mut().add_state(&factory, None);
        Self { graph: graph.clone(), position, factory: Arc::new(factory), updates: None, key_width: None }
    }

    /// Asks for this many executors of the bolt that holds the state.
    pub fn parallelism(self, executors: u32) -> Self {
        self.graph.borrow_mut().states[self.position].parallelism = executors;
        self
    }

    /// What each commit emits: for an aggregate, each key that changed and its new value.
    ///
    /// # Panics
    /// If the state is static.
    pub fn new_values(&self) -> Stream {
        self.updates.clone().expect("a static state has no new values")
    }

    fn opener<S: Step + 'static>(
        &self,
        start: impl Fn(Rc<RefCell<F::State>>) -> S + Clone + Send + Sync + 'static,
    ) -> Opener {
        let (position, factory) = (self.position, self.factory.clone());
        per_task(move |scope| {
            // All operations in a task use one instance.
            let state = match scope.states.entry(position) {
                Entry::Occupied(known) => known.get().clone(),
                Entry::Vacant(new) => new.insert(Rc::new(RefCell::new(factory.open(scope.context)?))).clone(),
            };
            let state = state.downcast::<RefCell<F::State>>().ok().context("a state has two types")?;
            let start = start.clone();
            Ok(move || start(state.clone()))
        })
    }

    /// An operation that gets a task's whole part of a batch at once.
    fn buffering<C>(&self, input: &Stream, call: C) -> Opener
    where
        C: Fn(&mut F::State, &[Tuple], &mut Emitter) -> Result<()> + Send + Sync + 'static,
    {
        let (shape, call) = (input.shape(), Arc::new(call));
        self.opener(move |state| Buffering {
            state,
            shape: shape.clone(),
            rows: Rows::default(),
            call: call.clone(),
        })
    }
}

impl Trident {
    /// A state that streams only query.
    pub fn static_state<F: StateFactory>(&self, factory: F) -> StateHandle<F> {
        StateHandle::new(&self.0, factory)
    }
}

impl Stream {
    pub(super) fn shape(&self) -> Shape {
        Shape::new("trident", self.graph.borrow().nodes[self.node].label, self.fields())
    }

    /// In each commit, gives `update` a task's state and all of its tuples. What it emits, with these `fields`, is
    /// the [`new_values`](StateHandle::new_values).
    ///
    /// With transactional state, a replay must bring each task the same tuples, so do not shuffle before it. With a
    /// [`Map`], partition by its key: two tasks that update one key lose each other's changes. If another state reads
    /// the new values, emit them in a replay too.
    pub fn partition_persist<F: StateFactory>(
        &self,
        state: F,
        fields: impl IntoIterator<Item: Into<String>>,
        update: impl Fn(&mut F::State, &[Tuple], &mut Emitter) -> Result<()> + Send + Sync + 'static,
    ) -> StateHandle<F> {
        if state.is_keyed() && !self.partitioning.as_ref().is_some_and(Partitioning::may_follow_keys) {
            self.mistake("`partition_persist` to a map needs `partition_by` its key, or `global`, before it");
        }
        let handle = StateHandle::new(&self.graph, state);
        let open = handle.buffering(self, move |state, tuples, out| {
            state.begin_commit(out.batch())?;
            // An emit that fails must keep the state from committing.
            out.after(Default::default(), |out| {
                if tuples.is_empty() { Ok(()) } else { update(state, tuples, out) }
            })?;
            state.commit(out.batch())
        });
        let key = self.partitioning.as_ref().map_or(&[][..], Partitioning::key_fields);
        let updates = self.then_as(Role::Update(handle.position), "persist", crate::names(fields), open);
        StateHandle { updates: Some(updates), key_width: (!key.is_empty()).then_some(key.len()), ..handle }
    }

    /// Keeps one aggregate of all batches, under the key of no values.
    pub fn persistent_aggregate<C: Combiner>(
        &self,
        state: Map<C::Value>,
        combiner: C,
        field: &str,
    ) -> StateHandle<Map<C::Value>> {
        self.group_by([""; 0]).persistent_aggregate(state, combiner, field)
    }

    /// As [`persistent_aggregate`](Self::persistent_aggregate), with a reducer.
    pub fn persistent_reduce<R: Reducer>(
        &self,
        state: Map<R::Value>,
        reducer: R,
        field: &str,
    ) -> StateHandle<Map<R::Value>> {
        self.group_by([""; 0]).persistent_reduce(state, reducer, field)
    }

    /// Appends to each tuple the values that `query` returns for it. The query runs where the state is, on a task's
    /// whole part of a batch; partition the stream as the state is. It sees the commits made so far, which include
    /// its own batch's if the state is fed by the same spout.
    pub fn state_query<F: StateFactory, V: Values>(
        &self,
        state: &StateHandle<F>,
        fields: impl IntoIterator<Item: Into<String>>,
        query: impl Fn(&mut F::State, &[Tuple]) -> Result<Vec<V>> + Send + Sync + 'static,
    ) -> Self {
        if state.updates.is_some() && self.partitioning.is_none() {
            self.mistake("`state_query` needs a partitioning before it, which brings each tuple to its part of the state");
        }
        if !Rc::ptr_eq(&self.graph, &state.graph) {
            self.mistake("`state_query` names a state of another topology");
        }
        let open = state.buffering(self, move |state, tuples, out| {
            let results = if tuples.is_empty() { Vec::new() } else { query(state, tuples)? };
            let (given, asked) = (results.len(), tuples.len());
            ensure!(given == asked, "a state query gave {given} results for {asked} tuples");
            let mut pairs = tuples.iter().zip(results);
            pairs.try_for_each(|(input, result)| out.after(input.values(), |out| out.try_emit(result)))
        });
        self.detached().then_as(Role::Query(state.position), "state_query", self.fields_and(fields), open)
    }

    /// Appends a map's value for the key in these fields, or null. It partitions the stream by that key itself.
    pub fn map_get<V>(
        &self,
        map: &StateHandle<Map<V>>,
        key: impl IntoIterator<Item: Into<String>>,
        field: &str,
    ) -> Self
    where
        V: Serialize + DeserializeOwned + Clone + Send + 'static,
    {
        let key = crate::names(key);
        if map.updates.is_some() && map.key_width != Some(key.len()) {
            self.mistake(format!(
                "`map_get` looks for {key:?}, but its map is not partitioned by a key of that length"
            ));
        }
        let picker = self.picker("map_get", &key);
        self.partition_by(key).state_query(map, [field], move |map, tuples| {
            let (mut picker, mut keys) = (picker.clone(), Rows::default());
            tuples.iter().try_for_each(|input| picker.pick(input.values()).map(|key| keys.push(key)))?;
            Ok(map.get(keys.iter())?.into_iter().map(|value| (value,)).collect())
        })
    }
}

impl Grouped {
    /// Keeps an aggregate of all batches for each key. Each task combines its own tuples before the network.
    pub fn persistent_aggregate<C: Combiner>(
        &self,
        state: Map<C::Value>,
        combiner: C,
        field: &str,
    ) -> StateHandle<Map<C::Value>> {
        self.stream.picker("aggregate", &combiner.reads());
        let combiner = Arc::new(combiner);
        let partial = Combining { combiner: combiner.clone(), parts_at: None }.named([field]);
        let parts = self.stream.partial(&self.key, partial);
        self.persist(&parts, state, field, Combining { combiner, parts_at: Some(self.key.len()) })
    }

    /// As [`persistent_aggregate`](Self::persistent_aggregate), with a reducer. Every tuple crosses the network.
    pub fn persistent_reduce<R: Reducer>(
        &self,
        state: Map<R::Value>,
        reducer: R,
        field: &str,
    ) -> StateHandle<Map<R::Value>> {
        self.persist(&self.stream, state, field, Reducing { reducer, shape: self.stream.shape() })
    }

    fn persist<U: Update>(
        &self,
        input: &Stream,
        state: Map<U::Value>,
        field: &str,
        update: U,
    ) -> StateHandle<Map<U::Value>> {
        let (handle, key, update) =
            (StateHandle::new(&input.graph, state), input.picker("group_by", &self.key), Arc::new(update));
        let open = handle.opener(move |state| Updating {
            state,
            key: key.clone(),
            keys: Keys::default(),
            gathered: Vec::new(),
            update: update.clone(),
        });
        let fields = [&self.key[..], &[field.to_owned()]].concat();
        let input = input.partition_by(&self.key);
        let updates = input.then_as(Role::Update(handle.position), "persist", fields, open);
        StateHandle { updates: Some(updates), key_width: Some(self.key.len()), ..handle }
    }
}
