//! The operations that sum up windows, which span batches.

use std::sync::Arc;

use gale_engine::Shape;
use gale_windows::logic::Assigner;
use gale_windows::{Bounds, Extent, Window};

use super::graph::Role;
use super::{Grouped, Stream};
use crate::window::{Plan, Sharding, committing};
use crate::{Aggregation, Map, Partitioning, Storage, WindowState};

impl Stream {
    /// Aggregates each window of the whole stream, in processing time. The result has the aggregate's fields,
    /// `window_start` and `window_end`. State after it must be opaque.
    ///
    /// Open windows are kept in `storage`, as an opaque map that nothing else uses.
    pub fn window(
        &self,
        window: Window,
        storage: impl Into<Storage<WindowState>>,
        aggregation: Aggregation,
    ) -> Self {
        self.group_by([""; 0]).window(window, storage, aggregation)
    }

    /// As [`window`](Self::window), with [`Window::tumbling`].
    pub fn tumbling_window(
        &self,
        length: impl Into<Extent>,
        storage: impl Into<Storage<WindowState>>,
        aggregation: Aggregation,
    ) -> Self {
        self.window(Window::tumbling(length), storage, aggregation)
    }

    /// As [`window`](Self::window), with [`Window::sliding`].
    pub fn sliding_window(
        &self,
        length: impl Into<Extent>,
        slide: impl Into<Extent>,
        storage: impl Into<Storage<WindowState>>,
        aggregation: Aggregation,
    ) -> Self {
        self.window(Window::sliding(length, slide), storage, aggregation)
    }
}

impl Grouped {
    /// As [`Stream::window`], for each key. The result starts with the key's fields.
    pub fn window(
        &self,
        window: Window,
        storage: impl Into<Storage<WindowState>>,
        aggregation: Aggregation,
    ) -> Stream {
        let (Self { stream, key }, bounds) = (self, crate::names(Bounds::FIELDS[..2].iter().copied()));
        let fields = [&key[..], &aggregation.fields, &bounds].concat();
        if window.needs_a_bolt() {
            stream.mistake("a Trident `window` has no event time, and takes its key from `group_by`");
        }
        let assigner = match window.check().and_then(|()| Assigner::new(&window)) {
            Ok(assigner) => assigner,
            Err(error) => {
                stream.mistake(error.to_string());
                return stream.then("window", fields, super::passing_on());
            }
        };
        stream.picker("window", &aggregation.reads);
        let merging = aggregation.merging(0);
        // Time alone puts all of a batch in the same windows, so combiners can run before the network.
        let is_combined = merging.is_some() && !assigner.counts_tuples();
        let input = if is_combined { stream.partial(key, aggregation.clone()) } else { stream.clone() };
        let sharding = Sharding(key.iter().map(|field| input.position("group_by", field)).collect());
        let plan = Arc::new(Plan {
            assigner,
            key: input.picker("group_by", key),
            sharding: sharding.clone(),
            description: format!(
                "{assigner} for each {key:?}, with {:?} of {:?}",
                aggregation.fields,
                input.fields()
            ),
            input: input.shape(),
            parts: Shape::new("trident", "window", &aggregation.fields),
            aggregation,
            merging,
            is_combined,
        });
        let map = Map::opaque(storage);
        let state = stream.graph.borrow_mut().add_state(&map, Some(assigner));
        let input = input.partition(Partitioning::custom(move || sharding.clone()));
        input.then_as(Role::Update(state), "window", fields, committing(map, plan))
    }
}
