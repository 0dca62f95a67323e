//! The operations that sum up one batch.

use super::graph::Role;
use super::step::per_batch;
use super::{Grouped, Stream};
use crate::aggregate::step::{Aggregating, WhenEmpty};
use crate::aggregate::stock::FirstN;
use crate::{Aggregation, Aggregator};

impl Stream {
    /// Aggregates each task's part of each batch, even an empty one. Only the aggregate's fields remain.
    ///
    /// A replay may share a batch out in another way, so state after this must be opaque.
    pub fn partition_aggregate(&self, aggregation: Aggregation) -> Self {
        let parts = self.aggregating("partition_aggregate", &[], aggregation, WhenEmpty::All);
        // Every task has a result, wherever the batch was.
        Self { is_gathered: false, ..parts }.by_task()
    }

    /// Aggregates each whole batch, even an empty one. Only the aggregate's fields remain.
    pub fn aggregate(&self, aggregation: Aggregation) -> Self {
        let (stream, rest) =
            if self.is_gathered { (self.clone(), aggregation) } else { self.combined(&[], aggregation) };
        stream.gathered().aggregating("aggregate", &[], rest, WhenEmpty::Chosen)
    }

    /// The tuple with the least value of a field, in each task's part of each batch. State after it must be opaque.
    pub fn min_by(&self, field: &str) -> Self {
        self.first("min_by", 1, field, false).by_task()
    }

    /// The tuple with the greatest value of a field, in each task's part of each batch. State after it must be opaque.
    pub fn max_by(&self, field: &str) -> Self {
        self.first("max_by", 1, field, true).by_task()
    }

    /// The tuples of each whole batch with the least values of a field, in order.
    pub fn smallest(&self, count: usize, field: &str) -> Self {
        self.first("smallest", count, field, false).gathered().first("smallest", count, field, false)
    }

    /// The tuples of each whole batch with the greatest values of a field, in order.
    pub fn largest(&self, count: usize, field: &str) -> Self {
        self.first("largest", count, field, true).gathered().first("largest", count, field, true)
    }

    /// Notes that these tuples depend on which task had which part of the batch.
    fn by_task(self) -> Self {
        if !self.is_gathered {
            self.graph.borrow_mut().nodes[self.node].role = Role::ByTask;
        }
        self
    }

    fn first(&self, label: &'static str, count: usize, field: &str, is_descending: bool) -> Self {
        let first = FirstN { count, position: self.position(label, &field.to_owned()), is_descending };
        self.aggregating(label, &[], first.named(self.fields()), WhenEmpty::None)
    }

    /// Does what can be done before the network. Returns the result, and what is left to do to it.
    fn combined(&self, key: &[String], aggregation: Aggregation) -> (Self, Aggregation) {
        match aggregation.merging(key.len()) {
            Some(rest) => (self.partial(key, aggregation), rest),
            None => (self.clone(), aggregation),
        }
    }

    pub(super) fn partial(&self, key: &[String], aggregation: Aggregation) -> Self {
        self.aggregating("combine", key, aggregation, WhenEmpty::None)
    }

    fn aggregating(
        &self,
        label: &'static str,
        key: &[String],
        aggregation: Aggregation,
        when_empty: WhenEmpty,
    ) -> Self {
        self.picker("aggregate", &aggregation.reads);
        let (picker, fields) = (self.picker("group_by", key), [key, &aggregation.fields].concat());
        let open = per_batch(move || Aggregating::new(picker.clone(), &aggregation, when_empty));
        self.then(label, fields, open)
    }
}

impl Grouped {
    /// Aggregates each key's tuples in each batch. The result has the key's fields, and then the aggregate's.
    pub fn aggregate(&self, aggregation: Aggregation) -> Stream {
        let (stream, rest) = self.stream.combined(&self.key, aggregation);
        stream.partition_by(&self.key).aggregating("aggregate", &self.key, rest, WhenEmpty::None)
    }
}
